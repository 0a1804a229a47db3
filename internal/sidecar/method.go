package sidecar

import (
	"encoding/binary"
	"fmt"
)

// A method is an AMQP class and a method of it.
type method uint32

const (
	connectionStart   method = 10<<16 | 10
	connectionStartOk method = 10<<16 | 11
	connectionTune    method = 10<<16 | 30
	connectionTuneOk  method = 10<<16 | 31
	connectionOpen    method = 10<<16 | 40
	connectionOpenOk  method = 10<<16 | 41
	connectionClose   method = 10<<16 | 50
	connectionCloseOk method = 10<<16 | 51
	channelOpen       method = 20<<16 | 10
	channelClose      method = 20<<16 | 40
	queueDeclare      method = 50<<16 | 10
	basicQos          method = 60<<16 | 10
	basicQosOk        method = 60<<16 | 11
	basicConsume      method = 60<<16 | 20
	basicConsumeOk    method = 60<<16 | 21
	basicCancel       method = 60<<16 | 30
	basicCancelOk     method = 60<<16 | 31
	basicPublish      method = 60<<16 | 40
	basicDeliver      method = 60<<16 | 60
	basicGet          method = 60<<16 | 70
	basicGetOk        method = 60<<16 | 71
	basicGetEmpty     method = 60<<16 | 72
	basicAck          method = 60<<16 | 80
	basicReject       method = 60<<16 | 90
	basicRecoverAsync method = 60<<16 | 100
	basicRecover      method = 60<<16 | 110
	basicRecoverOk    method = 60<<16 | 111
	basicNack         method = 60<<16 | 120
	txSelect          method = 90<<16 | 10
	txCommit          method = 90<<16 | 20
	txRollback        method = 90<<16 | 30
)

func (m method) String() string { return fmt.Sprintf("%d.%d", m>>16, m&0xFFFF) }

// The bits of the methods' flag octets.
const (
	declarePassive   = 1 << 0
	qosGlobal        = 1 << 0
	consumeNoAck     = 1 << 1
	consumeExclusive = 1 << 2
	consumeNoWait    = 1 << 3
	cancelNoWait     = 1 << 0
	getNoAck         = 1 << 0
	ackMultiple      = 1 << 0
	nackRequeue      = 1 << 1
	rejectRequeue    = 1 << 0
)

// The reply codes of connection.close.
const (
	replySuccess    = 200
	replyForced     = 320
	replyFrameError = 501
	replyNotAllowed = 530
)

// maxShortString is the most bytes that a name can have.
const maxShortString = 255

// A decoder reads fields in turn. Past the end it gives zeros, and err says so.
type decoder struct {
	rest   []byte
	broken bool
}

func (d *decoder) take(n uint32) []byte {
	if int64(n) > int64(len(d.rest)) {
		d.rest, d.broken = nil, true
		return nil
	}
	field := d.rest[:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) number(size uint32) (n uint64) {
	for _, b := range d.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) octet() byte         { return byte(d.number(1)) }
func (d *decoder) short() uint16       { return uint16(d.number(2)) }
func (d *decoder) long() uint32        { return uint32(d.number(4)) }
func (d *decoder) longLong() uint64    { return d.number(8) }
func (d *decoder) method() method      { return method(d.long()) }
func (d *decoder) shortString() []byte { return d.take(uint32(d.octet())) }
func (d *decoder) longString() []byte  { return d.take(d.long()) }

func (d *decoder) err(m method) error {
	if d.broken {
		return fmt.Errorf("%w: the fields of method %s cannot be read", errMalformed, m)
	}
	return nil
}

// An encoder appends frames to a buffer: begin, the method's fields, end.
type encoder struct {
	buffer []byte
	start  int
}

func begin(buffer []byte, channel uint16, m method) encoder {
	return encoder{buffer, len(buffer)}.octet(frameMethod).short(channel).long(0).long(uint32(m))
}

func (e encoder) raw(b []byte) encoder { return encoder{append(e.buffer, b...), e.start} }
func (e encoder) octet(n byte) encoder { return encoder{append(e.buffer, n), e.start} }

func (e encoder) short(n uint16) encoder {
	return encoder{binary.BigEndian.AppendUint16(e.buffer, n), e.start}
}

func (e encoder) long(n uint32) encoder {
	return encoder{binary.BigEndian.AppendUint32(e.buffer, n), e.start}
}

func (e encoder) longLong(n uint64) encoder {
	return encoder{binary.BigEndian.AppendUint64(e.buffer, n), e.start}
}

func (e encoder) shortString(s string) encoder {
	s = s[:min(len(s), maxShortString)]
	return e.octet(byte(len(s))).raw([]byte(s))
}

func (e encoder) longString(b []byte) encoder { return e.long(uint32(len(b))).raw(b) }

func (e encoder) end() []byte {
	binary.BigEndian.PutUint32(e.buffer[e.start+3:], uint32(len(e.buffer)-e.start-framePrefix))
	return append(e.buffer, frameEnd)
}

func appendClose(buffer []byte, code uint16, reason string) []byte {
	return begin(buffer, 0, connectionClose).short(code).shortString("workqueue-sidecar: " + reason).long(0).end()
}

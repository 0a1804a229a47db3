package codec

import "fmt"

// A Method is an AMQP class, in the upper 16 bits, and one of its methods.
type Method uint32

// The methods that this project reads or writes.
const (
	ConnectionStart   Method = 10<<16 | 10
	ConnectionStartOk Method = 10<<16 | 11
	ConnectionTune    Method = 10<<16 | 30
	ConnectionTuneOk  Method = 10<<16 | 31
	ConnectionOpen    Method = 10<<16 | 40
	ConnectionOpenOk  Method = 10<<16 | 41
	ConnectionClose   Method = 10<<16 | 50
	ConnectionCloseOk Method = 10<<16 | 51
	ChannelOpen       Method = 20<<16 | 10
	ChannelClose      Method = 20<<16 | 40
	QueueDeclare      Method = 50<<16 | 10
	QueueDeclareOk    Method = 50<<16 | 11
	QueuePurge        Method = 50<<16 | 30
	QueueDelete       Method = 50<<16 | 40
	BasicQos          Method = 60<<16 | 10
	BasicQosOk        Method = 60<<16 | 11
	BasicConsume      Method = 60<<16 | 20
	BasicConsumeOk    Method = 60<<16 | 21
	BasicCancel       Method = 60<<16 | 30
	BasicCancelOk     Method = 60<<16 | 31
	BasicPublish      Method = 60<<16 | 40
	BasicDeliver      Method = 60<<16 | 60
	BasicGet          Method = 60<<16 | 70
	BasicGetOk        Method = 60<<16 | 71
	BasicGetEmpty     Method = 60<<16 | 72
	BasicAck          Method = 60<<16 | 80
	BasicReject       Method = 60<<16 | 90
	BasicRecoverAsync Method = 60<<16 | 100
	BasicRecover      Method = 60<<16 | 110
	BasicRecoverOk    Method = 60<<16 | 111
	BasicNack         Method = 60<<16 | 120
	TxSelect          Method = 90<<16 | 10
	TxCommit          Method = 90<<16 | 20
	TxCommitOk        Method = 90<<16 | 21
	TxRollback        Method = 90<<16 | 30
)

func (m Method) String() string { return fmt.Sprintf("%d.%d", m>>16, m&0xFFFF) }

// The reply codes of a Close.
const (
	ReplySuccess    = 200
	ReplyForced     = 320
	ReplyFrameError = 501
	ReplyNotAllowed = 530
)

// CheckFields returns an error if the decoder could not read the fields of the frame's method.
func CheckFields(f Frame, d *Decoder) error {
	if d.Failed() {
		return fmt.Errorf("%w: the fields of method %s cannot be read", ErrMalformed, f.Method())
	}
	return nil
}

// A Request is a method that can be written as a frame.
type Request interface {
	Append(buffer []byte, channel uint16) []byte
}

// Close is connection.close on channel 0, and channel.close on any other.
type Close struct {
	Code   uint16
	Reason string
}

// ReadClose reads as much as it can, since the connection or channel ends whatever the frame says.
func ReadClose(f Frame) Close {
	d := f.Fields()
	code := d.Short()
	return Close{Code: code, Reason: string(d.ShortString())}
}

// Append writes the method as a frame.
func (c Close) Append(buffer []byte, channel uint16) []byte {
	const noFailedMethod = 0
	m := ChannelClose
	if channel == 0 {
		m = ConnectionClose
	}
	return BeginMethod(buffer, channel, m).Short(c.Code).ShortString(c.Reason).Long(noFailedMethod).End()
}

func (c Close) String() string { return fmt.Sprintf("%d %s", c.Code, c.Reason) }

// Declare is queue.declare.
type Declare struct {
	Queue                                           string
	Passive, Durable, Exclusive, AutoDelete, NoWait bool
	Arguments                                       Table
}

// ReadDeclare gives arguments that share the frame's memory.
func ReadDeclare(f Frame) (Declare, error) {
	var m Declare
	d := f.Fields()
	d.Short() // reserved
	m.Queue = string(d.ShortString())
	d.Flags(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	m.Arguments = d.Table()
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Declare) Append(buffer []byte, channel uint16) []byte {
	e := BeginMethod(buffer, channel, QueueDeclare).Short(0).ShortString(m.Queue)
	return e.Flags(m.Passive, m.Durable, m.Exclusive, m.AutoDelete, m.NoWait).LongString(m.Arguments).End()
}

// DeclareOk is queue.declare-ok.
type DeclareOk struct {
	Queue               string
	Messages, Consumers uint32
}

// ReadDeclareOk reads a queue.declare-ok.
func ReadDeclareOk(f Frame) (DeclareOk, error) {
	var m DeclareOk
	d := f.Fields()
	m.Queue = string(d.ShortString())
	m.Messages = d.Long()
	m.Consumers = d.Long()
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m DeclareOk) Append(buffer []byte, channel uint16) []byte {
	return BeginMethod(buffer, channel, QueueDeclareOk).ShortString(m.Queue).Long(m.Messages).Long(m.Consumers).End()
}

// Qos is basic.qos. In RabbitMQ, a global prefetch is for the channel, and any other for each new consumer.
type Qos struct {
	Prefetch uint16
	Global   bool
}

// ReadQos ignores the limit in bytes, which RabbitMQ does not implement.
func ReadQos(f Frame) (Qos, error) {
	var m Qos
	d := f.Fields()
	d.Long()
	m.Prefetch = d.Short()
	d.Flags(&m.Global)
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Qos) Append(buffer []byte, channel uint16) []byte {
	return BeginMethod(buffer, channel, BasicQos).Long(0).Short(m.Prefetch).Flags(m.Global).End()
}

// Consume is basic.consume.
type Consume struct {
	Queue, Tag                        string
	NoLocal, NoAck, Exclusive, NoWait bool
	Arguments                         Table
}

// ReadConsume gives arguments that share the frame's memory.
func ReadConsume(f Frame) (Consume, error) {
	var m Consume
	d := f.Fields()
	d.Short() // reserved
	m.Queue = string(d.ShortString())
	m.Tag = string(d.ShortString())
	d.Flags(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	m.Arguments = d.Table()
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Consume) Append(buffer []byte, channel uint16) []byte {
	e := BeginMethod(buffer, channel, BasicConsume).Short(0).ShortString(m.Queue).ShortString(m.Tag)
	return e.Flags(m.NoLocal, m.NoAck, m.Exclusive, m.NoWait).LongString(m.Arguments).End()
}

// Cancel is basic.cancel, which either peer can send.
type Cancel struct {
	Tag    string
	NoWait bool
}

// ReadCancel reads a basic.cancel.
func ReadCancel(f Frame) (Cancel, error) {
	var m Cancel
	d := f.Fields()
	m.Tag = string(d.ShortString())
	d.Flags(&m.NoWait)
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Cancel) Append(buffer []byte, channel uint16) []byte {
	return BeginMethod(buffer, channel, BasicCancel).ShortString(m.Tag).Flags(m.NoWait).End()
}

// A Reply is basic.consume-ok or basic.cancel-ok, whose one field is a consumer's tag, or
// basic.get-empty, which has an empty field in that place.
type Reply struct {
	Method Method
	Tag    string
}

// ReadReply reads any of the three.
func ReadReply(f Frame) (Reply, error) {
	d := f.Fields()
	m := Reply{Method: f.Method(), Tag: string(d.ShortString())}
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Reply) Append(buffer []byte, channel uint16) []byte {
	return BeginMethod(buffer, channel, m.Method).ShortString(m.Tag).End()
}

// Get is basic.get.
type Get struct {
	Queue string
	NoAck bool
}

// ReadGet reads a basic.get.
func ReadGet(f Frame) (Get, error) {
	var m Get
	d := f.Fields()
	d.Short() // reserved
	m.Queue = string(d.ShortString())
	d.Flags(&m.NoAck)
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Get) Append(buffer []byte, channel uint16) []byte {
	return BeginMethod(buffer, channel, BasicGet).Short(0).ShortString(m.Queue).Flags(m.NoAck).End()
}

// Deliver is basic.deliver or basic.get-ok, either of which comes before a message's content.
type Deliver struct {
	Method Method
	// ConsumerTag is only in a basic.deliver.
	ConsumerTag          []byte
	Tag                  uint64
	Redelivered          bool
	Exchange, RoutingKey []byte
	// MessagesLeft is only in a basic.get-ok.
	MessagesLeft uint32
}

// ReadDeliver gives names that share the frame's memory, so that a delivery allocates nothing.
func ReadDeliver(f Frame) (Deliver, error) {
	m := Deliver{Method: f.Method()}
	d := f.Fields()
	if m.Method == BasicDeliver {
		m.ConsumerTag = d.ShortString()
	}
	m.Tag = d.LongLong()
	d.Flags(&m.Redelivered)
	m.Exchange = d.ShortString()
	m.RoutingKey = d.ShortString()
	if m.Method == BasicGetOk {
		m.MessagesLeft = d.Long()
	}
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Deliver) Append(buffer []byte, channel uint16) []byte {
	e := BeginMethod(buffer, channel, m.Method)
	if m.Method == BasicDeliver {
		e = e.ShortBytes(m.ConsumerTag)
	}
	e = e.LongLong(m.Tag).Flags(m.Redelivered).ShortBytes(m.Exchange).ShortBytes(m.RoutingKey)
	if m.Method == BasicGetOk {
		e = e.Long(m.MessagesLeft)
	}
	return e.End()
}

// A Settlement is basic.ack, basic.nack or basic.reject.
type Settlement struct {
	Method Method
	Tag    uint64
	// Multiple makes an ack or a nack cover all earlier deliveries too, or with tag 0 every delivery.
	Multiple bool
	// Requeue makes a nack or a reject put the message back. Otherwise it is dead-lettered or dropped.
	Requeue bool
}

// SettlementSize is the size of a Settlement's frame.
const SettlementSize = Overhead + 4 + 8 + 1

// ReadSettlement reads any of the three.
func ReadSettlement(f Frame) (Settlement, error) {
	m := Settlement{Method: f.Method()}
	d := f.Fields()
	m.Tag = d.LongLong()
	switch m.Method {
	case BasicAck:
		d.Flags(&m.Multiple)
	case BasicNack:
		d.Flags(&m.Multiple, &m.Requeue)
	case BasicReject:
		d.Flags(&m.Requeue)
	}
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Settlement) Append(buffer []byte, channel uint16) []byte {
	e := BeginMethod(buffer, channel, m.Method).LongLong(m.Tag)
	if m.Method == BasicReject {
		return e.Flags(m.Requeue).End()
	}
	return e.Flags(m.Multiple, m.Requeue).End()
}

// Recover is basic.recover, which asks for all of a channel's unacknowledged messages again.
type Recover struct {
	Requeue bool
}

// ReadRecover reads a basic.recover or a basic.recover-async.
func ReadRecover(f Frame) (Recover, error) {
	var m Recover
	d := f.Fields()
	d.Flags(&m.Requeue)
	return m, CheckFields(f, &d)
}

// Append writes the method as a frame.
func (m Recover) Append(buffer []byte, channel uint16) []byte {
	return BeginMethod(buffer, channel, BasicRecover).Flags(m.Requeue).End()
}

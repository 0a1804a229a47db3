package codec

import (
	"bytes"
	"hash/crc32"
)

// FingerprintBodyBytes is how much of a body counts toward its fingerprint. That much is always in its
// first frame: AMQP's smallest frame size is 4,096 bytes, and a [Reader] splits none shorter.
const FingerprintBodyBytes = 4000

// The flags of the properties that lie between the headers and the message's id.
const (
	hasDeliveryMode  = 1 << 12
	hasPriority      = 1 << 11
	hasCorrelationID = 1 << 10
	hasReplyTo       = 1 << 9
	hasExpiration    = 1 << 8
	hasMessageID     = 1 << 7
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// IDs gives a message's message-id and correlation-id, which share the frame's memory.
func (h ContentHeader) IDs() (messageID, correlationID []byte) {
	start := NewDecoder(h.Properties)
	flags := start.Short()
	_, laterProperties := h.SplitAtHeaders()
	d := NewDecoder(laterProperties)
	if flags&hasDeliveryMode != 0 {
		d.Octet()
	}
	if flags&hasPriority != 0 {
		d.Octet()
	}
	if flags&hasCorrelationID != 0 {
		correlationID = d.ShortString()
	}
	if flags&hasReplyTo != 0 {
		d.ShortString()
	}
	if flags&hasExpiration != 0 {
		d.ShortString()
	}
	if flags&hasMessageID != 0 {
		messageID = d.ShortString()
	}
	return messageID, correlationID
}

// Fingerprint recognises a message that is delivered again or has been dead-lettered, whether or not it
// has an id. It is made from the ids, the publisher's own headers, and the size and start of the body.
// Messages that are alike in all of those share it.
func Fingerprint(h ContentHeader, body []byte) uint64 {
	messageID, correlationID := h.IDs()
	properties := crc32.Update(crc32.Checksum(messageID, castagnoli), castagnoli, correlationID)
	for name, value := range h.Headers().All() {
		if isChangedByBroker(name) {
			continue
		}
		// The sums are added, because the broker may put the headers in another order.
		properties += crc32.Update(crc32.Checksum(name, castagnoli), castagnoli, value)
	}
	start := body[:min(len(body), FingerprintBodyBytes)]
	return uint64(properties)<<32 | uint64(crc32.Update(uint32(h.BodySize), castagnoli, start))
}

func isChangedByBroker(header []byte) bool {
	return bytes.HasPrefix(header, []byte("x-")) || string(header) == "CC" || string(header) == "BCC"
}

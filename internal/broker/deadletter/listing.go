package deadletter

import (
	"fmt"
	"hash/maphash"
	"maps"

	"workqueue.dev/operator/internal/broker/failure"
)

// identityBodyBytes is how much of a body helps to tell one message from another.
const identityBodyBytes = 4 << 10

var identitySeed = maphash.MakeSeed()

// A Listing recognises the messages that [Scanner.List] selected. It is valid only in this process.
type Listing map[identity]struct{}

// An identity stands in for an id, which a message need not have. It covers the headers, which say when
// the message failed and which redrive last moved it. So a message that fails again has a new identity.
type identity uint64

func (l Listing) add(m failure.Message) { l[identify(m)] = struct{}{} }

func (l Listing) has(m failure.Message) bool {
	_, found := l[identify(m)]
	return found
}

// identify needs the first identityBodyBytes of the body.
func identify(m failure.Message) identity {
	// A quorum queue changes these with each delivery.
	headers := maps.Clone(m.Headers)
	delete(headers, "x-delivery-count")
	delete(headers, "x-acquired-count")

	var hash maphash.Hash
	hash.SetSeed(identitySeed)
	// Package fmt prints a map in the order of its keys.
	_, _ = fmt.Fprintln(&hash, m.MessageID, m.CorrelationID, m.RoutingKey, m.Size, headers)
	_, _ = hash.Write(m.Body[:keepIdentityBody(len(m.Body))])
	return identity(hash.Sum64())
}

func keepIdentityBody(size int) int { return min(size, identityBodyBytes) }

package simulation

import (
	"cmp"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// defaultDeliveryLimit is that of a quorum queue from RabbitMQ 4.0.
	defaultDeliveryLimit = 20
	noDeliveryLimit      = -1
)

// A queue is one of the broker's work queues, together with its retry delays and its dead-letter queue.
type queue struct {
	*world
	name string

	// returned are the messages that have come back to a quorum queue. They go before those that wait.
	returned, waiting []*storedMessage
	// consumers take turns, beginning with the first.
	consumers []*brokerConsumer
	unacked   int64
	acks      int64
	lastPlace int
}

// A returnCause is why a message goes back to its queue.
type returnCause string

const (
	byNack          returnCause = "a nack"
	byReject        returnCause = "a reject with requeue"
	byLostChannel   returnCause = "the end of its channel"
	byAckTimeout    returnCause = "the ack timeout"
	byCrossedCancel returnCause = "a cancel that it crossed"
)

// A deathCause is why a queue dead-letters a message.
type deathCause string

const (
	rejected          deathCause = "rejected"
	expired           deathCause = "expired"
	overDeliveryLimit deathCause = "over the delivery limit"
)

func (q *queue) ready() int64 { return int64(len(q.returned) + len(q.waiting)) }

// publish stores a new copy of a message, as soon as the broker is there to take it.
func (q *queue) publish(m *storedMessage) {
	m.copies++
	q.broker.whenUp(func() {
		q.lastPlace++
		m.place = q.lastPlace
		m.expiresAt = never
		if ttl := q.spec().Queue.MessageTTL.Or(0); ttl > 0 {
			m.expiresAt = q.now + ttl
			q.at(m.expiresAt, q.dispatch)
		}
		q.waiting = append(q.waiting, m)
		q.dispatch()
	})
}

// dispatch hands messages to the consumers that have room for them. It follows every change.
func (q *queue) dispatch() {
	q.poller.brokerChanged()
	q.expire()
	for q.ready() > 0 {
		i := slices.IndexFunc(q.consumers, (*brokerConsumer).hasRoom)
		if i < 0 {
			return
		}
		consumer := q.consumers[i]
		q.consumers = append(slices.Delete(q.consumers, i, i+1), consumer)
		consumer.deliver(q.take())
	}
}

// take gives the next message, which is unacked from then on. The queue must have one.
func (q *queue) take() *storedMessage {
	from := &q.waiting
	if len(q.returned) > 0 {
		from = &q.returned
	}
	m := (*from)[0]
	*from = (*from)[1:]
	q.unacked++
	return m
}

func (q *queue) expire() {
	if q.spec().Queue.MessageTTL == "" {
		return
	}
	hasExpired := func(m *storedMessage) bool {
		if m.expiresAt > q.now {
			return false
		}
		q.deadLetter(m, expired)
		return true
	}
	q.returned = slices.DeleteFunc(q.returned, hasExpired)
	q.waiting = slices.DeleteFunc(q.waiting, hasExpired)
}

func (q *queue) ack(m *storedMessage) {
	q.unacked--
	q.acks++
	m.copies--
}

func (q *queue) reject(m *storedMessage) {
	q.unacked--
	q.deadLetter(m, rejected)
}

// requeue puts an unacked message back. Where it goes, and whether that counts, depends on the broker.
func (q *queue) requeue(m *storedMessage, cause returnCause) {
	kind := q.scenario.broker
	q.unacked--
	m.redelivered = true
	m.returns++
	isFree := kind.version == rabbitMQ43 && cause != byReject && cause != byLostChannel
	if !isFree {
		m.countedReturns++
	}
	q.log("%s returns to the queue through %s", m.message, cause)

	limit := q.deliveryLimit()
	wasAskedFor := cause == byNack || cause == byReject
	switch {
	case !kind.quorum:
		i, _ := slices.BinarySearchFunc(q.waiting, m, func(a, b *storedMessage) int { return cmp.Compare(a.place, b.place) })
		q.waiting = slices.Insert(q.waiting, i, m)
	case limit != noDeliveryLimit && m.countedReturns > limit:
		q.deadLetter(m, overDeliveryLimit)
	case limit == noDeliveryLimit && wasAskedFor:
		q.waiting = append(q.waiting, m)
	default:
		q.returned = append(q.returned, m)
	}
}

func (q *queue) deliveryLimit() int {
	if q.spec().Workers.EffectiveSidecar() != nil {
		return math.MaxInt32 // the operator lifts it
	}
	if stated := q.spec().Failures.DeliveryLimit; stated != nil {
		return int(*stated)
	}
	if q.scenario.broker.version == rabbitMQ313 {
		return noDeliveryLimit
	}
	return defaultDeliveryLimit
}

// deadLetter also does the operator's part, which is to move a rejected message through the retry delays.
func (q *queue) deadLetter(m *storedMessage, cause deathCause) {
	// reason is the sidecar's, which the operator learns from its reports.
	var reason, knownReason contract.FailureReason
	if cause == rejected {
		reason = q.failureReasons[m.fingerprint()]
	}
	if q.now >= q.reportsBlockedUntil {
		knownReason = reason
	}
	words := cmp.Or(string(reason), string(cause))

	delays := q.spec().Failures.RetryDelays
	if cause == rejected && m.attempt <= len(delays) && knownReason != contract.ReasonDeliveryLimit {
		delay := delays[m.attempt-1].Or(time.Second)
		q.log("%s has failed (%s), and waits %s for its next attempt", m.message, words, delay)
		m.awaitsRetry = true
		q.at(max(q.now, q.operator.awayUntil)+delay, func() {
			m.awaitsRetry = false
			m.copies--
			q.publish(&storedMessage{message: m.message, attempt: m.attempt + 1, lastFailure: knownReason})
		})
	} else {
		q.log("%s is dead (%s)", m.message, words)
		m.copies--
		m.dead = true
	}
	q.judge.messageFailed(m.message, cause, reason)
}

// Package flowcontrol decides which messages a worker gets, and when. It is a state machine with no
// I/O, no goroutines and no clock: it is given the frames that the worker and the broker send and the
// time, and it leaves the frames that each of them is to get in a buffer.
//
// # The problem
//
// The sidecar has to pause a worker, limit its rate and change its prefetch, without the worker's help
// and without storing messages or sending them back. AMQP has only one way to limit deliveries: a consumer's
// prefetch, which is fixed when the consumer starts. Each ack then lets the broker send one more.
//
// # Upstream consumers
//
// So the broker never sees the worker's own [consumer]. For each one the sidecar starts and cancels
// consumers of its own, called [upstream] consumers, and passes their messages on under the worker's
// tag. The number of messages that an upstream consumer can still bring is its credit.
//
//   - To allow more, the sidecar starts a further upstream consumer, with the difference as its prefetch.
//   - To allow less, it cancels one before it passes on the worker's next ack, which then renews nothing.
//
// An upstream consumer goes through these states:
//
//	open ──close──▶ closing ──cancel──▶ cancelled ──cancel-ok──▶ gone
//
// While it is open, acks renew its credit. A quorum queue counts a message that crosses a cancel toward
// its delivery limit, so a closing one first gets a moment to use the credit that it has left. The
// channel's acks wait during that moment, in its [settlementBuffer].
//
// For example, a worker holds 5 messages at prefetch 5, and the prefetch is lowered to 3. Its upstream
// consumer has no credit left, and is cancelled. The first two acks start nothing, since the worker still
// holds 3. Each of the next three starts an upstream consumer with prefetch 1. Those renew themselves from
// then on, and are merged into one with prefetch 3 once the worker has been idle for a moment.
//
// # The allocator
//
// The [allocator] keeps two things true. The credit of all upstream consumers is within the room that
// package gate gives the pod. And each consumer's credit, together with the messages that it holds, is
// within its prefetch. It runs only when something has made the present allocation stale. With an open
// gate and unchanged settings, nothing does: there is one upstream consumer for each of the worker's,
// and acks renew it as they would without a sidecar.
//
// Where the settings state no prefetch, a consumer has a share of the pod's concurrency in its place. That
// is also how urgent queues go first: the share of a queue with slow jobs leaves slots free. See shares.go.
//
// # The types
//
//	Pod                    the settings, the gate, the allocator and the counters
//	└─ Connection          one of the worker's, with the frames for each side
//	   └─ channel          handles the frames (fromworker.go, frombroker.go)
//	      ├─ ledger        the deliveries that the worker has yet to settle
//	      └─ consumer      one of the worker's
//	         └─ upstream   one at the broker
//
// # Jobs that go wrong
//
// Besides acking for the ack mode Auto, the sidecar changes what becomes of a message in these cases.
//
//	mishaps.go      a crash or a requeue is passed to package suspect, which may blame the message
//	trials.go       a suspect is withheld while others pass, and is then tried again
//	jobtimeout.go   a job that passes its timeout is rejected once it has ended
//	acktimeout.go   a job that would outlast the broker's ack timeout is rejected just before
//	withhold.go     a reject is held back while the broker would drop the message
//	lostjobs.go     a job whose channel has ended may still be running
//	handler.go      a handler says when each job starts and ends, and why it went wrong
//
// # Using it
//
// Nothing here is safe for concurrent use. The caller holds one lock for a Pod and all its connections.
// Each time it takes that lock, it calls [Pod.SetTime] first and [Pod.Allocate] last, and it does so
// again at [Pod.WakeAt] if nothing else happens by then. After frames that were read together it calls
// [Connection.EndBatch]. All times are the sidecar's uptime.
package flowcontrol

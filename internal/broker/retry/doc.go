// Package retry moves failed messages on, to a delay queue or to the dead-letter queue.
//
// The broker can dead-letter a message to only one place, whichever attempt has failed. So it puts
// every failure in the failed queue, and a mover consumes that queue and chooses:
//
//	work queue ──broker──▶ failed queue ──mover──▶ delay queue ──broker, after the delay──▶ work queue
//	                                        └────▶ dead-letter queue, or nowhere
//
// The choice is a pure function (plan.go) of the message's headers and of the sidecar's record of the
// failure, which comes by another way and is waited for briefly (causes.go). A queue with no delays has
// a mover only so that its dead-lettered messages get their causes.
//
// The mover (mover.go) carries the choice out
// with the parts of package transfer: it acks a message only when the broker has confirmed its
// copy, so a crash leaves a duplicate at worst. Package deadletter deals with the messages that have
// reached the dead-letter queue.
//
// The tests that need a broker are in test/failures.
package retry

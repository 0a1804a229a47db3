// Package deadletter looks at, purges and redrives the messages in a dead-letter queue (DLQ).
//
// # The problem
//
// AMQP cannot browse a queue. The only way to see a message is to have it delivered, and the only
// way to see the next one is not to give the first one back. Yet the messages that are not selected
// have to stay as they are, in their order, even if this process is killed.
//
// # A scan
//
// A [Scanner] says which messages to select. Each of its methods Peek, Purge and Redrive runs a [scan]
// with a different [action]. The scan counts the queue, so that it ends even if messages keep coming,
// and then repeats these steps:
//
//  1. Take a batch of messages.
//  2. Apply the action to those that match. It returns an [outcome] for each.
//  3. Ack those that are to be removed. The action has saved them, or the broker has confirmed their copies.
//  4. Leave the others unacked, in the [unackedBuffer].
//
// At the end the buffer requeues what it holds, in order. If the process dies instead, the broker
// requeues it. Nothing is lost either way, and a redrive leaves a duplicate at worst.
//
// The broker closes a channel that leaves a message unacked for too long. So a scan that takes long,
// because it has a rate limit or the work queue is full, is made of several passes. Between two passes
// everything is requeued, and the next pass starts from the front of the queue again.
//
// # Asking before a purge
//
// Nothing is held while a person decides, so the queue can change meanwhile. [Scanner.List] makes a
// [Listing] of the messages beforehand, and [Scanner.Only] keeps the purge to those.
//
// # Queues with a delivery limit
//
// The operator's dead-letter queues have no delivery limit in effect, but one that it adopted may.
// Such a queue drops a message that is requeued too often. With [Scanner.HasDeliveryLimit] a scan
// avoids requeueing a selected message: it takes small batches, keeps every body, makes a single pass,
// and moves a message that the work queue refuses to the back of the dead-letter queue.
//
// The tests that need a broker are in test/failures.
package deadletter

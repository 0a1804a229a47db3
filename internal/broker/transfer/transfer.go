// Package transfer has the parts that packages retry and deadletter both use to move messages from
// one queue to another without losing any.
//
// AMQP has no move. A message is taken from a [Source], a copy of it is sent by a [Publisher], and
// the original is acked only when the broker has confirmed that the copy is stored. A crash at any
// point therefore leaves a duplicate at worst.
//
// Messages can be very large, and nothing warns of that in advance, so memory is limited in two
// ways. A [Window] adapts the prefetch to the size of recent messages. And a [Reservation] keeps
// the bodies of all transfers in the process within one budget.
//
// The tests that need a broker are in test/failures.
package transfer

import (
	"context"
	"time"
)

// MaxBatch is the most messages that one transfer may have under way.
const MaxBatch = 256

// shutdownGrace is how long a batch that is under way may take once its context has ended.
const shutdownGrace = 3 * time.Second

// Run calls work, and returns its error. If ctx ends first, it waits only a little longer.
//
// No call of the AMQP library takes a context, and the connection is shared, so it cannot be closed
// to interrupt one. Work that is stuck on a hung broker is left behind, and ends with the connection.
// It may thus still be running when Run has returned.
func Run(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()

	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(shutdownGrace):
		return ctx.Err()
	}
}

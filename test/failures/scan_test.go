//go:build integration

package failures_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"

	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/test/await"
)

func bodiesOf(messages []failure.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func (f *fixture) peekOften() {
	const stored = 700
	f.Publish(f.Dead, numbers(0, stored)...)
	for _, limit := range append(slices.Repeat([]int{1}, deliveryLimit+1), 5, 2, 40, 0, 3, 1000, 1) { // past the broker's default limit
		if got, want := bodiesOf(f.peek(f.scanner(limit))), numbers(0, min(limit, stored)); !slices.Equal(got, want) {
			f.t.Fatalf("with limit %d: %v, want %v", limit, got, want)
		}
	}
	f.wantBodies(f.Dead, numbers(0, stored))
}

func TestLookingHarmsNothingAndKeepsTheOrder(t *testing.T) {
	everywhere(t, 0, func(_ *testing.T, f *fixture) { f.peekOften() })
}

// as43 counts a nack as RabbitMQ 4.3 does, under another name of the same length. It changes nothing
// on a real 4.3.
type as43 struct {
	net.Conn
	frame bytes.Buffer
	// counted is how many deliveries have had that header.
	counted *int
}

func (c *as43) Read(p []byte) (int, error) {
	if c.frame.Len() == 0 {
		if _, err := io.CopyN(&c.frame, c.Conn, 7); err != nil {
			return 0, err
		}
		if _, err := io.CopyN(&c.frame, c.Conn, int64(binary.BigEndian.Uint32(c.frame.Bytes()[3:]))+1); err != nil {
			return 0, err
		}
		if at := bytes.Index(c.frame.Bytes(), []byte("x-delivery-count")); at >= 0 {
			copy(c.frame.Bytes()[at:], "x-acquired-count")
		}
		if bytes.Contains(c.frame.Bytes(), []byte("x-acquired-count")) {
			*c.counted++
		}
	}
	return c.frame.Read(p)
}

func TestLookingKeepsTheOrderWhereANackSetsOnlyTheAcquiredCount(t *testing.T) {
	t.Parallel()
	f, counted := newFixture(t, current, quorum, 0), 0
	f.conn = f.connect(func(socket net.Conn) net.Conn { return &as43{Conn: socket, counted: &counted} })
	f.peekOften()
	if counted == 0 {
		t.Error("no delivery had a count")
	}
}

func endsIn(digits string) func(failure.Message) bool {
	return func(m failure.Message) bool { return strings.ContainsAny(string(m.Body[len(m.Body)-1:]), digits) }
}

func (f *fixture) wantLeft(want []string) {
	f.t.Helper()
	f.awaitReady(f.Dead, len(want))
	if got := bodiesOf(f.peek(f.scanner(math.MaxInt))); !slices.Equal(got, want) {
		f.t.Errorf("the dead queue has %d messages, starting %v, want %d, starting %v", len(got), got[:min(len(got), 40)], len(want), want[:min(len(want), 40)])
	}
}

func TestWhatDoesNotMatchStaysInItsOrder(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		all := numbers(0, 5000) // more than one channel holds
		f.Publish(f.Dead, all...)
		var saved []string
		purged, err := deadletter.Scanner{Queue: f.Dead, Match: endsIn("7"), Limit: math.MaxInt, Classic: f.kind == classic}.Purge(t.Context(), f.conn, func(batch []failure.Message) error {
			saved = append(saved, bodiesOf(batch)...)
			return nil
		})
		if f.must(err); purged != 500 || len(saved) != 500 || saved[499] != "4997" {
			t.Fatalf("purged %d and saved %d", purged, len(saved))
		}
		moved, err := f.tryRedrive("id", deadletter.Scanner{Queue: f.Dead, Match: endsIn("3"), Limit: 3})
		if f.must(err); moved != 3 {
			t.Errorf("moved %d", moved)
		}
		f.wantBodies(f.Work, []string{"3", "13", "23"})
		f.wantLeft(slices.DeleteFunc(all, func(n string) bool { return strings.HasSuffix(n, "7") || n == "3" || n == "13" || n == "23" }))
		purged, err = f.scanner(math.MaxInt).Purge(t.Context(), f.conn, nil)
		if f.must(err); purged != 4497 {
			t.Errorf("purged %d of the rest", purged)
		}
		f.Publish(f.Dead, "last") // it is confirmed after any that the closed channel gave back
		f.wantBodies(f.Dead, []string{"last"})
	})
}

func TestPurgeRemovesNothingThatWasNotSaved(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		f.Publish(f.Dead, numbers(0, 100)...)
		errDisk, batches := errors.New("the disk is full"), 0
		purged, err := f.scanner(100).Purge(t.Context(), f.conn, func([]failure.Message) error {
			if batches++; batches > 1 {
				return errDisk
			}
			return nil
		})
		if !errors.Is(err, errDisk) || purged == 0 {
			t.Errorf("purged %d; error: %v", purged, err)
		}
		f.wantLeft(numbers(purged, 100))
	})
}

// cutAfter breaks off in the middle of a write, as a killed process does.
type cutAfter struct {
	net.Conn
	writes int
}

func (c *cutAfter) Write(p []byte) (int, error) {
	if c.writes--; c.writes < 0 {
		_, _ = c.Conn.Write(p[:len(p)/2])
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return c.Conn.Write(p)
}

func TestARedriveThatIsCutAnywhereDuplicatesAtWorst(t *testing.T) {
	everywhere(t, 0, func(t *testing.T, f *fixture) {
		const stored = 200
		f.Publish(f.Dead, numbers(0, stored)...)
		scanner, cuts := deadletter.Scanner{Queue: f.Dead, Match: endsIn("02468"), Limit: stored}, 0
		for writes := 6; writes < 70; writes += 3 {
			conn := f.connect(func(socket net.Conn) net.Conn { return &cutAfter{socket, writes} })
			if _, err := scanner.Redrive(t.Context(), conn, deadletter.RedriveOptions{WorkQueue: f.Work, ID: "id"}); err != nil {
				cuts++
			}
		}
		await.Until(t, timeout, func() error { // the broker may not have seen the last cut yet
			_, err := f.tryRedrive("id", scanner)
			f.must(err)
			moved := slices.Compact(slices.Sorted(slices.Values(bodiesOf(f.peek(deadletter.Scanner{Queue: f.Work, Limit: math.MaxInt})))))
			left := f.peek(f.scanner(stored))
			if cuts < 5 || len(moved) != stored/2 || len(left) != stored/2 || slices.ContainsFunc(left, scanner.Match) {
				return fmt.Errorf("after %d cuts, %v are moved and %v left", cuts, moved, bodiesOf(left))
			}
			return nil
		})
	})
}

//go:build integration

package failures_test

import (
	"errors"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/failure"
)

// fill stores messages of which every tenth has the header "pick", without holding them all at once.
func (f *fixture) fill(queue string, n, size int) {
	body := []byte(strings.Repeat("x", size))
	for some := range slices.Chunk(make([]struct{}, n), 5000) {
		messages := make([]amqp.Publishing, len(some))
		for i := range messages {
			messages[i] = amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body, Headers: amqp.Table{"pick": i%10 == 0}}
		}
		f.PublishMessages(queue, messages...)
	}
}

// measure runs work, which handles n messages, and reports its speed and the most memory in use.
func measure(b *testing.B, n int, work func()) {
	debug.FreeOSMemory()
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	var heap, process uint64
	done := make(chan struct{})
	b.ResetTimer()
	go func() { defer close(done); work() }()
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(2 * time.Millisecond):
		}
		metrics.Read(samples)
		heap, process = max(heap, samples[0].Value.Uint64()), max(process, samples[1].Value.Uint64()-samples[2].Value.Uint64())
	}
	b.StopTimer()
	b.ReportMetric(float64(n)/b.Elapsed().Seconds(), "messages/s")
	b.ReportMetric(float64(heap)/(1<<20), "peak-heap-MiB")
	b.ReportMetric(float64(process)/(1<<20), "peak-memory-MiB")
}

func forBothTypes(b *testing.B, run func(*testing.B, *fixture)) {
	for _, kind := range []string{quorum, classic} {
		b.Run(kind, func(b *testing.B) { run(b, newFixture(b, current, kind, 0)) })
	}
}

func (f *fixture) awaitDeaths(n int) {
	for f.deaths.Load() < int64(n) && !f.t.Failed() {
		time.Sleep(2 * time.Millisecond)
	}
}

// BenchmarkMove works off a backlog of failures. Give it a count, as in -benchtime=20000x.
func BenchmarkMove(b *testing.B) {
	forBothTypes(b, func(b *testing.B, f *fixture) {
		f.fill(f.Failed, b.N, 1<<10)
		measure(b, b.N, func() { f.move(); f.awaitDeaths(b.N) })
	})
}

// BenchmarkRedrive is to be set beside BenchmarkMove, with the same count.
func BenchmarkRedrive(b *testing.B) {
	forBothTypes(b, func(b *testing.B, f *fixture) {
		f.fill(f.Dead, b.N, 1<<10)
		measure(b, b.N, func() { f.redrive("id", b.N, b.N) })
	})
}

// BenchmarkTriage counts the dead messages, redrives a tenth and purges the rest: three passes.
// Compare the memory of -benchtime=10000x and 100000x.
func BenchmarkTriage(b *testing.B) {
	forBothTypes(b, func(b *testing.B, f *fixture) {
		f.fill(f.Dead, b.N, 1<<10)
		measure(b, 3*b.N, func() {
			all, some := f.scanner(math.MaxInt), f.scanner(math.MaxInt)
			some.Match = func(m failure.Message) bool { return m.Headers["pick"] == true }
			seen, lookErr := all.Peek(b.Context(), f.conn, 0, func(failure.Message) {})
			moved, moveErr := f.tryRedrive("id", some)
			purged, purgeErr := all.Purge(b.Context(), f.conn, func([]failure.Message) error { return nil })
			if err := errors.Join(lookErr, moveErr, purgeErr); err != nil || seen != b.N || moved != (b.N+9)/10 || purged != b.N-moved {
				b.Errorf("saw %d, moved %d and purged %d; error: %v", seen, moved, purged, err)
			}
		})
	})
}

// BenchmarkMoveHugeBehindSmall has 16 MB bodies meet a wide prefetch. Give it -benchtime=1x.
func BenchmarkMoveHugeBehindSmall(b *testing.B) {
	forBothTypes(b, func(b *testing.B, f *fixture) {
		f.fill(f.Failed, 500, 1)
		f.fill(f.Failed, 20*b.N, hugeBody)
		measure(b, 500+20*b.N, func() { f.move(); f.awaitDeaths(500 + 20*b.N) })
	})
}

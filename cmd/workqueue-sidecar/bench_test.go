//go:build integration

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/broker"
)

// A contest has a worker that dials the broker and one that dials the built sidecar. They take
// turns, so that a busy moment of the machine falls on both.
type contest struct {
	b               *testing.B
	vhost           *broker.Vhost
	sidecar         *sidecartest.Process
	direct, proxied *amqp.Channel
	// Each has a time for each of its turns, or for each message.
	directTimes, proxiedTimes []time.Duration
}

func newContest(b *testing.B, prefetch int) *contest {
	pod, v := newPod(b)
	pod.SetSettings(sidecartest.Settings(sidecartest.Prefetch(uint16(prefetch))))
	c := &contest{b: b, vhost: v, direct: v.Channel(), sidecar: rig.Serve(pod)}
	_, c.proxied = pod.Connect()
	must(b, c.direct.Qos(prefetch, 0, false))
	return c
}

// run gives the medians. In its turn a worker acks, one by one, all of a backlog.
func (c *contest) run(messages, size int, timeEach bool) (direct, proxied time.Duration) {
	backlog := slices.Repeat([]amqp.Publishing{{Body: make([]byte, size)}}, messages)
	turn := func(ch *amqp.Channel, times *[]time.Duration) {
		c.vhost.PublishMessages(queue, backlog...)
		began := time.Now()
		deliveries := consume(c.b, ch)
		var d amqp.Delivery
		for i := range messages {
			d = <-deliveries
			if timeEach || i == messages-1 {
				now := time.Now()
				*times, began = append(*times, now.Sub(began)), now
			}
			must(c.b, d.Ack(false))
		}
		must(c.b, ch.Cancel(d.ConsumerTag, false))
	}
	for c.b.Loop() {
		turn(c.direct, &c.directTimes)
		turn(c.proxied, &c.proxiedTimes)
	}
	c.b.ReportMetric(0, "ns/op")
	c.b.ReportMetric(peakResidentMB(c.b, c.sidecar), "peak-MB")
	c.sidecar.Signal(syscall.SIGTERM)
	c.sidecar.ExitCode()
	cpu := c.sidecar.ProcessState.UserTime() + c.sidecar.ProcessState.SystemTime()
	c.b.ReportMetric(float64(cpu.Microseconds())/float64(c.b.N*messages), "cpu-µs/msg")
	return median(c.directTimes), median(c.proxiedTimes)
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func peakResidentMB(t testing.TB, p *sidecartest.Process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	must(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(peak, &kibibytes)
	must(t, err)
	return kibibytes * 1024 / 1e6
}

func BenchmarkThroughput(b *testing.B) {
	for _, c := range []struct {
		name           string
		messages, size int
	}{{"100B", 10_000, 100}, {"4kB", 5000, 4000}, {"16MB", 8, 16_000_000}} {
		b.Run(c.name, func(b *testing.B) {
			direct, proxied := newContest(b, 100).run(c.messages, c.size, false)
			b.ReportMetric(float64(c.messages)/direct.Seconds(), "direct-msg/s")
			b.ReportMetric(float64(c.messages)/proxied.Seconds(), "sidecar-msg/s")
			b.ReportMetric(100*direct.Seconds()/proxied.Seconds(), "%-of-direct")
		})
	}
}

// At prefetch 1, the time from one delivery to the next is that of an ack and a delivery.
func BenchmarkDeliveryAndAck(b *testing.B) {
	direct, proxied := newContest(b, 1).run(1000, 100, true)
	b.ReportMetric(direct.Seconds()*1000, "direct-ms")
	b.ReportMetric(proxied.Seconds()*1000, "sidecar-ms")
	b.ReportMetric((proxied-direct).Seconds()*1000, "added-ms")
}

// This is the sidecar's whole share of an idle pod's life, hooks included.
func BenchmarkStartDrainAndExit(b *testing.B) {
	pod, _ := newPod(b)
	pod.SetSettings(sidecartest.Settings())
	for b.Loop() {
		sidecar := rig.Serve(pod)
		rig.Drain(pod)
		pod.PreStop().Returns("drained")
		sidecar.Signal(syscall.SIGTERM)
		sidecar.ExitCode()
	}
}

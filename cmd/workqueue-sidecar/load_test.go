//go:build integration

package main

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

// crowd has each of so many connections take messages of 200 kB and publish as much, all at once,
// and gives the sidecar's peak memory.
func crowd(t testing.TB, connections, rounds int) (peakMB float64) {
	pod, v := newPod(t)
	settings := contract.Settings{Queues: []contract.Queue{{Name: queue}}, Prefetch: new(uint16(1)), Paused: true}
	pod.SetSettings(settings)
	sidecar := rig.Serve(pod)
	v.PublishMessages(queue, slices.Repeat([]amqp.Publishing{{Body: make([]byte, 200_000)}}, connections*rounds)...)
	var done atomic.Int64
	for range connections {
		_, ch := pod.Connect()
		go func(deliveries <-chan amqp.Delivery) {
			for d := range deliveries {
				if len(d.Body) == 200_000 && ch.Publish("", "nowhere", false, false, amqp.Publishing{Body: d.Body}) == nil && d.Ack(false) == nil {
					done.Add(1)
				}
			}
		}(consume(t, ch))
	}
	settings.Paused = false
	pod.Configure(settings)
	await.Until(t, 3*sidecartest.Patience, func() error {
		if n := done.Load(); n < int64(connections*rounds) {
			return fmt.Errorf("%d jobs are done", n)
		}
		return nil
	})
	return peakResidentMB(t, sidecar)
}

func TestManyConnectionsWithLargeMessagesAllFinish(t *testing.T) {
	t.Parallel()
	t.Logf("%.1f MB", crowd(t, 80, 2))
}

func Benchmark500Connections(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(crowd(b, 500, 4), "peak-MB")
	}
	b.ReportMetric(0, "ns/op")
}

// An idle pod has a consumer, and the operator reads its reports.
func BenchmarkIdle(b *testing.B) {
	pod, _ := newPod(b)
	pod.SetSettings(contract.Settings{Queues: []contract.Queue{{Name: queue}}})
	sidecar := rig.Serve(pod)
	_, ch := pod.Connect()
	consume(b, ch)
	reports, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", pod.DrainPort, contract.ReportsPath))
	must(b, err)
	defer reports.Body.Close()
	for b.Loop() {
		time.Sleep(3 * time.Second)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(peakResidentMB(b, sidecar), "peak-MB")
}

// Pods share a limit on one quorum queue with a backlog. Some also have consumers of an idle queue.
func BenchmarkRateLimit(b *testing.B) {
	const window = 5 * time.Second
	for _, c := range []struct{ rate, pods, idle int }{{20, 1, 0}, {20, 10, 0}, {1000, 1, 0}, {20, 1, 2}, {20, 10, 2}} {
		b.Run(fmt.Sprintf("%d-over-%d-with-%d-idle", c.rate, c.pods, c.idle), func(b *testing.B) {
			v := rig.Broker.NewVhost(b)
			v.Declare(queue, amqp.Table{"x-queue-type": "quorum"})
			v.Declare("idle", amqp.Table{"x-queue-type": "quorum"})
			sidecartest.Fill(v, queue, 20*c.rate)
			starts := make(chan time.Time, 20*c.rate)
			for range c.pods {
				pod := sidecartest.NewPod(b, v.URL())
				share := map[string]float64{"worker-0": float64(c.rate) / float64(c.pods)}
				pod.SetSettings(contract.Settings{Queues: []contract.Queue{{Name: queue}, {Name: "idle"}}, Concurrency: 50, Rate: &contract.Rate{Shares: share}})
				rig.Serve(pod)
				_, ch := pod.Connect()
				for range c.idle {
					_, err := ch.Consume("idle", "", false, false, false, false, nil)
					must(b, err)
				}
				go func(deliveries <-chan amqp.Delivery) {
					for d := range deliveries {
						starts <- time.Now()
						_ = d.Ack(false) // a lost ack shows in the rate
					}
				}(consume(b, ch))
			}
			var times []time.Time
			for began := time.Now(); time.Since(began) < 2*window; {
				if start := <-starts; start.After(began) {
					times = append(times, start)
				}
			}
			most := 0
			for i, start := range times {
				end, _ := slices.BinarySearchFunc(times, start.Add(window), time.Time.Compare)
				most = max(most, end-i)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(times))/(2*window).Seconds(), "jobs/s")
			b.ReportMetric(float64(most), "most-in-5s")
		})
	}
}

//go:build integration

package main

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/broker"
	"workqueue.dev/operator/worker"
)

// A lap times a backlog from the start of its first job to that of its last.
type lap struct {
	jobs, size int64
	count      atomic.Int64
	began      atomic.Int64
	took       chan time.Duration
}

func (l *lap) job() {
	switch l.count.Add(1) % l.jobs {
	case 1:
		l.began.Store(time.Now().UnixNano())
	case 0:
		l.took <- time.Since(time.Unix(0, l.began.Load()))
	}
}

// run publishes while the pod is paused, so that the two do not compete.
func (l *lap) run(p *handlerPod) time.Duration {
	p.settings.Paused = true
	p.Configure(p.settings)
	p.vhost.PublishMessages(queue, slices.Repeat([]amqp.Publishing{{Body: make([]byte, l.size)}}, int(l.jobs))...)
	p.settings.Paused = false
	p.Configure(p.settings)
	return <-l.took
}

// The two take turns, so that a busy moment of the machine falls on both.
func BenchmarkHTTPHandler(b *testing.B) {
	for name, concurrency := range map[string]uint16{"concurrency=1": 1, "concurrency=16": 16} {
		b.Run(name, func(b *testing.B) {
			l := &lap{jobs: 5000, size: 100, took: make(chan time.Duration, 1)}
			web, native := newHandlerPod(b, classic), newHandlerPod(b, classic)
			web.settings.Concurrency, native.settings.Concurrency = concurrency, concurrency
			web.listen(func(http.ResponseWriter, *http.Request) { l.job() })
			web.startSidecar()
			web.AwaitReport(func(r contract.Report) bool { return r.Total().Consumers == 1 })
			idle := web.residentMB("VmRSS")

			native.settings.Handler = nil
			native.SetSettings(native.settings)
			rig.Serve(native.Pod)
			config := worker.Config{URL: native.URL(), Queue: queue, Concurrency: int(concurrency), Logger: slog.New(slog.DiscardHandler)}
			go func() {
				_ = config.Run(b.Context(), func(context.Context, worker.Message) error { l.job(); return nil })
			}()

			var webTimes, nativeTimes []time.Duration
			for b.Loop() {
				webTimes, nativeTimes = append(webTimes, l.run(web)), append(nativeTimes, l.run(native))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(l.jobs)/median(webTimes).Seconds(), "http-msg/s")
			b.ReportMetric(float64(l.jobs)/median(nativeTimes).Seconds(), "worker-msg/s")
			b.ReportMetric(100*median(nativeTimes).Seconds()/median(webTimes).Seconds(), "%-of-worker")
			b.ReportMetric(idle, "idle-MB")
		})
	}
}

// The time for each job has the broker's round trip in it, since the pod holds one message.
func BenchmarkExecHandler(b *testing.B) {
	const jobs = 500
	program, err := exec.LookPath("true")
	must(b, err)
	p := newHandlerPod(b, classic)
	p.startSidecar()
	p.startRunner(program)
	var direct, handled []time.Duration
	for b.Loop() {
		began := time.Now()
		for range jobs {
			must(b, exec.Command(program).Run())
		}
		direct = append(direct, time.Since(began)/jobs)

		began = time.Now()
		sidecartest.Fill(p.vhost, queue, jobs)
		p.awaitOutcomes(int64(jobs*len(direct)), 0)
		handled = append(handled, time.Since(began)/jobs)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(direct).Seconds()*1000, "direct-ms")
	b.ReportMetric((median(handled)-median(direct)).Seconds()*1000, "added-ms")
}

// This needs a broker that takes such a body.
func BenchmarkHandlerWith100MB(b *testing.B) {
	shared := rig.Broker
	defer func() { rig.Broker = shared }()
	var err error
	rig.Broker, err = broker.Launch(broker.Options{Config: "max_message_size = 134217728"})
	must(b, err)
	b.Cleanup(rig.Broker.Close)

	p, body := newHandlerPod(b, classic), make([]byte, 100_000_000)
	p.listen(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n != int64(len(body)) {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	p.startSidecar()
	for done := int64(1); b.Loop(); done++ {
		p.vhost.PublishMessages(queue, amqp.Publishing{Body: body})
		p.awaitOutcomes(done, 0)
	}
	b.ReportMetric(p.residentMB("VmHWM"), "peak-MB")
}

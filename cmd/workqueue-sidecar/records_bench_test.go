//go:build integration

package main

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// The worker is as quick as it can be, and fails every tenth job. The first round fills the log of jobs.
func BenchmarkMemoryOverManyJobs(b *testing.B) {
	const jobsEachRound = 20_000
	pod, v := newPod(b)
	pod.SetSettings(sidecartest.Settings(sidecartest.Prefetch(100)))
	sidecar := rig.Serve(pod)
	_, ch := pod.Connect()
	deliveries := consume(b, ch)
	jobs := 0
	round := func() {
		backlog := make([]amqp.Publishing, jobsEachRound)
		for i := range backlog {
			backlog[i].MessageId = fmt.Sprintf("%036d", jobs+i)
		}
		v.PublishMessages(queue, backlog...)
		for range backlog {
			jobs++
			if d := <-deliveries; jobs%10 == 0 {
				must(b, d.Reject(false))
			} else {
				must(b, d.Ack(false))
			}
		}
	}

	round()
	first := peakResidentMB(b, sidecar)
	for b.Loop() {
		round()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(jobs), "jobs")
	b.ReportMetric(first, "first-peak-MB")
	b.ReportMetric(peakResidentMB(b, sidecar), "last-peak-MB")
}

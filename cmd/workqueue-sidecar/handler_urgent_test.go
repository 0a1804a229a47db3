//go:build integration

package main

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

const urgentQueue = "high"

// newUrgentPod has a backlog of slow jobs, each of which runs until finishOne is called, and an empty urgent queue.
func newUrgentPod(t *testing.T, concurrency uint16) (p *handlerPod, finishOne func()) {
	p = newHandlerPod(t, nil)
	p.vhost.Declare(urgentQueue, nil)
	p.settings.Concurrency = concurrency
	p.settings.Queues = []contract.Queue{{Name: queue, TargetWait: time.Hour}, {Name: urgentQueue, TargetWait: 200 * time.Millisecond}}
	finish := make(chan struct{})
	p.serve(func(_ http.ResponseWriter, _ *http.Request, body string) {
		if body == "urgent" {
			return
		}
		time.Sleep(300 * time.Millisecond) // it must outlast the urgent target
		select {
		case <-finish:
		case <-t.Context().Done():
		}
	})
	sidecartest.Fill(p.vhost, queue, 10)
	p.startSidecar()
	return p, func() { finish <- struct{}{} }
}

func (p *handlerPod) awaitJobsOf(name string, jobs int) {
	p.t.Helper()
	for i := range jobs {
		if got := p.awaitRequests(1).header.Get("X-Workqueue-Queue"); got != name {
			p.t.Fatalf("job %d of %d is from %s, want %s", i+1, jobs, got, name)
		}
	}
}

func TestAHandlerKeepsASlotForUrgentJobs(t *testing.T) {
	t.Parallel()
	p, finishOne := newUrgentPod(t, 4)
	p.awaitJobsOf(queue, 3)
	for range 2 {
		p.vhost.Publish(urgentQueue, slices.Repeat([]string{"urgent"}, 5)...)
		p.awaitJobsOf(urgentQueue, 5)
		finishOne()
		p.awaitJobsOf(queue, 1)
	}
	p.AwaitReport(func(r contract.Report) bool { return r.KeptSlots == 1 && r.Total().Held == 3 })
	p.holds(queue, 5)
}

func TestAHandlerWithOneSlotTakesAllUrgentJobsBeforeTheNextSlowOne(t *testing.T) {
	t.Parallel()
	p, finishOne := newUrgentPod(t, 1)
	p.awaitJobsOf(queue, 1)
	p.vhost.Publish(urgentQueue, slices.Repeat([]string{"urgent"}, 5)...)
	p.AwaitReport(func(r contract.Report) bool { return r.Total().Held == 2 })
	finishOne()
	p.awaitJobsOf(urgentQueue, 5)
	p.awaitJobsOf(queue, 1)
}

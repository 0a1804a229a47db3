//go:build clients

package clients

import (
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

func TestCeleryRunsUrgentTasksBesideABacklogOfSlowOnes(t *testing.T) {
	t.Parallel()
	p, settings := newQuorumPod(t, 4, "high", queue, "low")
	for i, target := range []time.Duration{2 * time.Second, 10 * time.Second, time.Hour} {
		settings.Queues[i].TargetWait = target
	}
	p.Configure(settings)
	// The first slow task ends, and its slot goes to the next. The others outlast the test.
	p.sendThroughSidecar(`for seconds in [3] + [600] * 9: work.apply_async(["slow" + "." * seconds], queue="low")`)
	p.Start(p.command("celery", p.URL(), tools+"/bin/python", "-m", "celery", "-A", "tasks", "worker", "--concurrency=4", "--queues=low,high,"+queue))
	awaitQueue := func(name string, wanted func(contract.QueueReport) bool) {
		t.Helper()
		p.AwaitReport(func(r contract.Report) bool {
			return slices.ContainsFunc(r.Queues, func(q contract.QueueReport) bool { return q.Name == name && wanted(q) })
		})
	}
	awaitQueue("low", func(q contract.QueueReport) bool { return q.Acked == 1 && q.Held >= 3 })

	// A task with an ETA raises Celery's prefetch, which must let in no slow task.
	p.sendThroughSidecar(`
work.apply_async(["in an hour"], queue="high", countdown=3600)
for _ in range(5): work.apply_async(["urgent"], queue="high")`)
	awaitQueue("high", func(q contract.QueueReport) bool { return q.Acked == 5 && q.Deferred == 1 })
	awaitQueue("low", func(q contract.QueueReport) bool { return q.Delivered == 4 && q.Held == 3 })
}

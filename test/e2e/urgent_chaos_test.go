//go:build e2e && chaos

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

const (
	urgentTarget = 2 * time.Second
	urgentSlots  = 8
	slowJobTime  = 25 * time.Second
	slowBacklog  = 100
	// urgentPeriod is longer than the time for which a new pod keeps a slot in any case.
	urgentPeriod = 150 * time.Second
)

// celeryJob is a task for examples/celery that does what a job of test/replay does.
const celeryJob = `

import socket

@app.task
def job(id, millis, reportTo):
    host, port = reportTo.rsplit(":", 1)
    with socket.create_connection((host, int(port))) as test:
        test.sendall(f"start {id}\n".encode())
        time.sleep(millis / 1000)
        test.sendall(f"done {id}\n".encode())
`

// This is also the benchmark of priorities: it logs the urgent wait, and what the slow queue keeps.
func TestUrgentJobsAreInTimeBehindABacklogOfSlowOnes(t *testing.T) {
	t.Run("handler", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		s.applyWorkQueue("concurrency: 4, handler: {http: {port: 8080}}",
			"maxReplicas: 2, extraQueues: [{name: high, declare: true, targetWait: 2s}, {name: low, declare: true, targetWait: 5m}]")
		s.Apply(workerDeployment + `{name: worker, image: "localhost/replay:local", args: [serve]}`)
		s.AwaitReady("tasks")
		s.AwaitPods(0)
		s.measureUrgentJobs(func(_ int, job string) amqp.Publishing { return amqp.Publishing{Body: []byte(job)} })
	})
	t.Run("celery", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		s.Namespace = newShop(t).Namespace
		code := kube.File(t, "examples/celery/shop.py") + celeryJob
		s.Kubectl("patch", "configmap", "app", fmt.Sprintf(`--patch={"data":{"shop.py":%q}}`, code))
		s.Kubectl("patch", "workqueue", "shop", "--type=merge", `--patch={"spec":{"workers":{"concurrency":4},"scaling":{"maxReplicas":2}}}`)
		s.AwaitReady("shop")
		s.AwaitPods(0)
		s.measureUrgentJobs(func(id int, job string) amqp.Publishing {
			return amqp.Publishing{
				Headers:         amqp.Table{"task": "shop.job", "id": fmt.Sprint(id)},
				ContentType:     "application/json",
				ContentEncoding: "utf-8",
				Body:            fmt.Appendf(nil, "[[], %s, {}]", job),
			}
		})
	})
}

// measureUrgentJobs starts the pods with a backlog on the queue low, and then sends about a job a second to high.
func (s *site) measureUrgentJobs(message func(id int, job string) amqp.Publishing) {
	var backlog []amqp.Publishing
	for range slowBacklog {
		backlog = append(backlog, message(s.nextJob(slowJobTime)))
	}
	s.Vhost.PublishMessages("low", backlog...)
	await.Until(s.t, cluster.Patience, func() error {
		if running := s.runningSlowJobs(); running <= urgentSlots/2 {
			return fmt.Errorf("%d slow jobs run, so the second pod has yet to start", running)
		}
		return nil
	})

	const tick = 20 * time.Millisecond
	channel, random := s.Vhost.Channel(), rand.New(rand.NewPCG(1, 0))
	sentAt := map[int]time.Time{}
	var waits []time.Duration
	var ticks, slowSlots float64
	for end := time.Now().Add(urgentPeriod); time.Now().Before(end); time.Sleep(tick) {
		if random.Float64() < tick.Seconds() {
			id, job := s.nextJob(100 * time.Millisecond)
			sentAt[id] = time.Now()
			must(s.t, channel.Publish("", "high", false, false, message(id, job)))
		}
		for id, at := range sentAt {
			if s.hasStarted(id) {
				waits = append(waits, time.Since(at))
				delete(sentAt, id)
			}
		}
		ticks++
		slowSlots += float64(s.runningSlowJobs())
	}
	for _, at := range sentAt {
		waits = append(waits, time.Since(at))
	}

	slices.Sort(waits)
	p95, kept := waits[len(waits)*95/100], slowSlots/ticks/urgentSlots
	s.t.Logf("%d urgent jobs waited %s at the 95th percentile, and at most %s. Slow jobs had %.1f%% of the slots.", len(waits), p95, slices.Max(waits), 100*kept)
	if p95 > urgentTarget || kept < 0.7 {
		s.t.Errorf("want a wait within %s, and at least 70%% of the slots", urgentTarget)
	}
}

func (s *site) hasStarted(id int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.started[id]
}

func (s *site) runningSlowJobs() (running int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := 1; id <= slowBacklog; id++ {
		if s.started[id] && !s.done[id] {
			running++
		}
	}
	return running
}

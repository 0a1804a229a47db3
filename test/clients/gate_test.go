//go:build clients

package clients

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// newQuorumPod has quorum queues that the operator has declared, and an unset prefetch.
func newQuorumPod(t *testing.T, concurrency uint16, queues ...string) (*pod, contract.Settings) {
	v := rig.Broker.NewVhost(t)
	settings := contract.Settings{Concurrency: concurrency}
	for _, name := range queues {
		v.Declare(name, amqp.Table{"x-queue-type": "quorum"})
		settings.Queues = append(settings.Queues, contract.Queue{Name: name, Declared: true})
	}
	p := &pod{sidecartest.NewPod(t, v.URL()), t, v}
	p.SetSettings(settings)
	rig.Serve(p.Pod)
	return p, settings
}

// sendThroughSidecar is for a producer that declares the queue plainly, as Celery's does.
func (p *pod) sendThroughSidecar(python string) {
	p.t.Helper()
	p.run(p.command("celery", p.URL(), tools+"/bin/python", "-c", "from tasks import work\n"+python))
}

func (p *pod) counts(wanted func(contract.QueueReport) bool) contract.QueueReport {
	p.t.Helper()
	r := p.AwaitReport(func(r contract.Report) bool { return wanted(r.Total()) })
	return r.Total()
}

func TestPlainCeleryRunsOnAQuorumQueueWithETATasksAndAPause(t *testing.T) {
	t.Parallel()
	p, settings := newQuorumPod(t, 1, queue)
	p.startWorker("celery", "")
	p.counts(func(q contract.QueueReport) bool { return q.Consumers == 1 })
	p.sendThroughSidecar(`
for _ in range(5): work.apply_async(["job in an hour"], countdown=3600)
work.apply_async(["job soon"], countdown=5)
work.delay("job now")`)
	p.AwaitLog("done job now")
	p.AwaitLog("done job soon")
	p.counts(func(q contract.QueueReport) bool { return q.Held == 5 && q.Deferred == 5 && q.Acked == 2 })

	settings.Paused = true
	p.Configure(settings)
	p.sendThroughSidecar(`work.delay("job after the pause")`)
	if q, err := p.vhost.Inspect(queue); err != nil || q.Messages != 1 {
		t.Errorf("during the pause the queue is %+v (%v)", q, err)
	}
	settings.Paused = false
	p.Configure(settings)
	p.AwaitLog("done job after the pause")
	if r := p.Report(); r.Refusals > 0 {
		t.Errorf("the report is %+v", r)
	}
}

func TestAProducerOutsideTheSidecarIsStillRefused(t *testing.T) {
	t.Parallel()
	p, _ := newQuorumPod(t, 1, queue)
	out, err := p.command("celery", p.vhost.URL(), tools+"/bin/python", "-c", `from tasks import work; work.delay("job")`).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "(406)") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestCeleryOnThreeQueuesHoldsAboutItsConcurrency(t *testing.T) {
	t.Parallel()
	p, _ := newQuorumPod(t, 4, "high", queue, "low")
	p.Start(p.command("celery", p.URL(), tools+"/bin/python", "-m", "celery", "-A", "tasks", "worker", "--concurrency=4", "--queues=high,low,"+queue))
	p.counts(func(q contract.QueueReport) bool { return q.Consumers == 3 })
	p.sendThroughSidecar(fmt.Sprintf(`for queue in ["high", "low", %q] * 4: work.apply_async(["job...."], queue=queue)`, queue))
	var most int64
	p.counts(func(q contract.QueueReport) bool {
		most = max(most, q.Held)
		return q.Acked == 12
	})
	if most < 4 || most > 7 {
		t.Errorf("it held up to %d", most)
	}
}

func TestAmqplibMayDeclareAQuorumQueueAsItLikes(t *testing.T) {
	t.Parallel()
	p, _ := newQuorumPod(t, 1, queue)
	p.vhost.Publish(queue, "one", "two")
	p.Start(p.command("amqplib", p.URL(), tools+"/bin/node", "-e", `
require("amqplib").connect(process.env.WORKQUEUE_URL).then(async (connection) => {
  const channel = await connection.createChannel();
  await channel.assertQueue(process.env.WORKQUEUE_QUEUE, { maxPriority: 10 });
  await channel.prefetch(10, true);
  await channel.consume(process.env.WORKQUEUE_QUEUE, (message) => channel.ack(message));
})`))
	p.counts(func(q contract.QueueReport) bool { return q.Acked == 2 })
	if asked := fmt.Sprint(p.Report().Queues[0].AskedArguments); asked != "[x-max-priority]" {
		t.Errorf("it asked for %s", asked)
	}
}

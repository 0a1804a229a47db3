package controllers

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/operator/autoscaler"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/session"
)

var (
	messagesMetric     = describe("messages", "Messages that are ready, unacked, retrying or dead. Absent while unknown.", "state")
	consumersMetric    = describe("consumers", "Consumers of the queue at the broker.")
	replicasMetric     = describe("replicas", "Worker pods: current, busy, desired, draining, and the most allowed.", "state")
	jobMetric          = describe("job_duration_seconds", "How long a job takes, as learned.")
	expectedWaitMetric = describe("expected_wait_seconds", "How long a message that arrives now should wait for a worker.")
	targetWaitMetric   = describe("target_wait_seconds", "The spec's targetWait.")
	ageMetric          = describe("observation_age_seconds", "The time since all the queue's counts were read.")
	conditionMetric    = describe("condition", "1 if the condition is true, and 0 if it is false or unknown.", "type")
	errorsMetric       = describe("broker_errors_total", "Failed connections and listings at the WorkQueue's broker.")
	queueMetric        = describe("queue_messages", "The messages of each queue or pattern, where there are extraQueues.", "queue", "state")
	queueJobMetric     = describe("queue_job_duration_seconds", "How long a job of each queue or pattern takes, as learned.", "queue")
	jobsMetric         = describe("jobs_total", "Jobs that the pods reported as done, failed, crashed or set aside.", "result")
	waitP95Metric      = describe("wait_p95_seconds", "The 95th percentile of the last minutes' waits.")
	startMetric        = describe("pod_start_seconds", "How long a pod takes from its creation to taking work, as learned.")
	suspendedMetric    = describe("suspended", "1 while spec.suspend is true.")
	pausedMetric       = describe("paused", "1 while spec.workers.paused is true.")
	movesMetric        = describe("moves_total", "Messages that the operator moved to a retry queue, the dead queue or back to work, or discarded.", "to")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("workqueue_operator_"+name, help, append([]string{"namespace", "workqueue"}, labels...), nil)
}

type moves struct{ toRetry, toDead, toWork, discarded atomic.Int64 }

func (m *moves) count(to retry.Destination) {
	switch to {
	case retry.Retry:
		m.toRetry.Add(1)
	case retry.Dead:
		m.toDead.Add(1)
	default:
		m.discarded.Add(1)
	}
}

// A snapshot is what the last pass found.
type snapshot struct {
	status            *v1alpha1.WorkQueueStatus
	policy            config.Policy
	expectedWait      *time.Duration
	session           *session.Session
	countedAt         time.Time
	suspended, paused bool
	waits             waits
	// jobs is nil without a sidecar.
	jobs *pods.Jobs
}

// publish leaves what a reconcile found for the next scrape.
func (last *state) publish(wq *v1alpha1.WorkQueue, scaled autoscaler.Result, broker brokerLink) {
	s := &snapshot{status: last.status.DeepCopy(), expectedWait: scaled.Decision.ExpectedWait, session: broker.session, countedAt: last.countedAt}
	if before := last.snapshot.Load(); before != nil {
		s.waits = before.waits
	}
	if scaled.Snapshot != nil {
		s.waits.add(scaled.Snapshot.Waits)
	}
	s.suspended = wq.Spec.Suspend
	if wq.Spec.Workers != nil && wq.Spec.Workers.EffectiveSidecar() != nil {
		s.paused = wq.Spec.Workers.Paused
		s.jobs = new(last.tracker.TotalJobs())
	}
	if wq.Spec.Scaling != nil {
		s.policy = config.PolicyOf(&wq.Spec)
	}
	last.snapshot.Store(s)
}

// The collector makes its series at each scrape, so they go with their WorkQueue.
type collector struct{ states *states }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for key, state := range c.states.all() {
		if s := state.snapshot.Load(); s != nil {
			series := series{out, key}
			series.ofStatus(s.status)
			series.ofWorkers(s)
			series.ofScaling(s)
			series.ofWaits(s.waits)
			series.ofBroker(s, &state.moves)
		}
	}
}

type series struct {
	out chan<- prometheus.Metric
	key session.Key
}

func (s series) add(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, kind, value, append([]string{s.key.Namespace, s.key.Name}, labels...)...)
}

func (s series) addFlag(desc *prometheus.Desc, is bool, labels ...string) {
	var value float64
	if is {
		value = 1
	}
	s.add(desc, prometheus.GaugeValue, value, labels...)
}

func (s series) addTime(desc *prometheus.Desc, known v1alpha1.Duration, labels ...string) {
	if known != "" {
		s.add(desc, prometheus.GaugeValue, known.Or(0).Seconds(), labels...)
	}
}

func addKnown[N int32 | int64](s series, desc *prometheus.Desc, value *N, labels ...string) {
	if value != nil {
		s.add(desc, prometheus.GaugeValue, float64(*value), labels...)
	}
}

func (s series) ofStatus(status *v1alpha1.WorkQueueStatus) {
	addKnown(s, messagesMetric, status.MessagesReady, "ready")
	addKnown(s, messagesMetric, status.MessagesUnacked, "unacked")
	addKnown(s, messagesMetric, status.MessagesRetrying, "retrying")
	addKnown(s, messagesMetric, status.MessagesDead, "dead")
	addKnown(s, consumersMetric, status.Consumers)
	addKnown(s, replicasMetric, status.Replicas, "current")
	addKnown(s, replicasMetric, status.BusyReplicas, "busy")
	addKnown(s, replicasMetric, status.DesiredReplicas, "desired")
	addKnown(s, replicasMetric, status.DrainingReplicas, "draining")
	s.addTime(jobMetric, status.JobDuration)
	s.addTime(waitP95Metric, status.WaitP95)
	s.addTime(startMetric, status.PodStartDuration)
	for _, c := range status.Conditions {
		s.addFlag(conditionMetric, c.Status == metav1.ConditionTrue, c.Type)
	}
	for _, q := range status.Queues {
		name := q.Name
		if q.Pattern != "" {
			name = "~" + q.Pattern // or it could equal a name, and fail the whole scrape
		}
		addKnown(s, queueMetric, q.MessagesReady, name, "ready")
		addKnown(s, queueMetric, q.MessagesUnacked, name, "unacked")
		addKnown(s, queueMetric, q.MessagesRetrying, name, "retrying")
		addKnown(s, queueMetric, q.MessagesDead, name, "dead")
		s.addTime(queueJobMetric, q.JobDuration, name)
	}
}

func (s series) ofWorkers(last *snapshot) {
	s.addFlag(suspendedMetric, last.suspended)
	if jobs := last.jobs; jobs != nil {
		s.addFlag(pausedMetric, last.paused)
		for result, count := range map[string]int64{"done": jobs.Done, "failed": jobs.Failed, "crashed": jobs.Crashed, "set_aside": jobs.DeadLettered} {
			s.add(jobsMetric, prometheus.CounterValue, float64(count), result)
		}
	}
}

func (s series) ofScaling(last *snapshot) {
	if last.policy.Max == 0 {
		return
	}
	addKnown(s, replicasMetric, &last.policy.Max, "max")
	if last.policy.MessagesPerPod == 0 {
		s.add(targetWaitMetric, prometheus.GaugeValue, last.policy.TargetWait.Seconds())
	}
	if last.expectedWait != nil {
		s.add(expectedWaitMetric, prometheus.GaugeValue, last.expectedWait.Seconds())
	}
}

// ofBroker asks the poller itself, since an idle WorkQueue has no passes.
func (s series) ofBroker(last *snapshot, moved *moves) {
	countedAt := last.countedAt
	if last.session != nil {
		seen := last.session.Poller.Observe(s.key)
		if seen.Counts.Listing != nil {
			countedAt = seen.Counts.Listing.At
		}
		s.add(errorsMetric, prometheus.CounterValue, float64(seen.Failures))
	}
	s.add(ageMetric, prometheus.GaugeValue, time.Since(countedAt).Seconds())
	s.add(movesMetric, prometheus.CounterValue, float64(moved.toRetry.Load()), string(retry.Retry))
	s.add(movesMetric, prometheus.CounterValue, float64(moved.toDead.Load()), string(retry.Dead))
	s.add(movesMetric, prometheus.CounterValue, float64(moved.toWork.Load()), "work")
	s.add(movesMetric, prometheus.CounterValue, float64(moved.discarded.Load()), "discarded")
}

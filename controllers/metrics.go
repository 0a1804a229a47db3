package controllers

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/session"
)

var (
	messagesMetric     = describe("messages", "Messages that are ready, unacked, retrying or dead-lettered. Absent while unknown.", "state")
	consumersMetric    = describe("consumers", "Consumers of the queue at the broker.")
	replicasMetric     = describe("replicas", "Worker pods: current, busy, desired, draining, and the most allowed.", "state")
	jobMetric          = describe("job_duration_seconds", "How long a job takes, as measured.")
	expectedWaitMetric = describe("expected_wait_seconds", "How long a message that arrives now should wait for a worker.")
	targetWaitMetric   = describe("target_wait_seconds", "The spec's targetWait.")
	ageMetric          = describe("observation_age_seconds", "The time since all the queue's counts were read.")
	conditionMetric    = describe("condition", "1 if the condition is true, and 0 if it is false or unknown.", "type")
	errorsMetric       = describe("broker_errors_total", "Failed connections and listings at the WorkQueue's broker.")
	queueMetric        = describe("queue_messages", "The messages of each queue or pattern, where there are extraQueues.", "queue", "state")
	queueJobMetric     = describe("queue_job_duration_seconds", "How long a job of each queue or pattern takes, as measured.", "queue")
	queueWaitMetric    = describe("queue_wait_p95_seconds", "The 95th percentile of the last minutes' waits in each queue or pattern.", "queue")
	queueTargetMetric  = describe("queue_target_wait_seconds", "The targetWait of each queue or pattern.", "queue")
	jobsMetric         = describe("jobs_total", "Jobs that the pods reported as done, failed, crashed, or set_aside (failed by the sidecar as poison messages).", "result")
	waitP95Metric      = describe("wait_p95_seconds", "The 95th percentile of the last minutes' waits.")
	startMetric        = describe("pod_start_seconds", "How long a pod takes from its creation to taking work, as measured.")
	suspendedMetric    = describe("suspended", "1 while spec.suspend is true.")
	pausedMetric       = describe("paused", "1 while spec.workers.paused is true.")
	movesMetric        = describe("moves_total", "Messages that the operator moved to a retry queue, the dead-letter queue or the work queue, or discarded.", "to")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("workqueue_operator_"+name, help, append([]string{"namespace", "workqueue"}, labels...), nil)
}

// moveCounters count the messages that the operator has moved, by where they went.
type moveCounters struct {
	toRetry   atomic.Int64
	toDead    atomic.Int64
	toWork    atomic.Int64
	discarded atomic.Int64
}

func (m *moveCounters) count(to retry.Destination) {
	switch to {
	case retry.Retry:
		m.toRetry.Add(1)
	case retry.Dead:
		m.toDead.Add(1)
	default:
		m.discarded.Add(1)
	}
}

// A metricsSnapshot is what the last pass found. It does not change once it is published.
type metricsSnapshot struct {
	status       *v1alpha1.WorkQueueStatus
	policy       config.Policy
	expectedWait *time.Duration
	session      *session.Session
	// countedAt is when the counts were last known to be whole.
	countedAt time.Time
	suspended bool
	paused    bool
	waits     waits
	// jobs is nil without a sidecar.
	jobs *pods.Jobs
}

// publishMetrics leaves what a pass found for the next scrape.
func (s *state) publishMetrics(p *pass, broker brokerLink, scaled scaleResult) {
	spec := &p.wq.Spec
	next := &metricsSnapshot{
		status:       s.status,
		expectedWait: scaled.Decision.ExpectedWait,
		session:      broker.session,
		countedAt:    p.now,
		suspended:    spec.Suspend,
	}
	if last := s.metrics.Load(); last != nil {
		next.waits = last.waits
		// Counts that the last pass had were whole until now, since losing them brings a pass.
		if last.status.MessagesUnacked == nil {
			next.countedAt = last.countedAt
		}
	}
	if scaled.Snapshot != nil {
		next.waits.add(scaled.Snapshot.Waits)
	}
	if hasSidecar(p.wq) {
		next.paused = spec.Workers.Paused
		next.jobs = new(s.tracker.TotalJobs())
	}
	if spec.Scaling != nil {
		next.policy = config.PolicyOf(spec)
	}
	s.metrics.Store(next)
}

// The collector makes its series at each scrape, so they go with their WorkQueue.
type collector struct{ states *states }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for key, state := range c.states.all() {
		if s := state.metrics.Load(); s != nil {
			series := series{out, key}
			series.ofStatus(s.status)
			series.ofWorkers(s)
			series.ofRevisions(s.status)
			series.ofScaling(s)
			series.ofWaits(s.waits)
			series.ofBroker(s, &state.moves)
		}
	}
}

// series sends the samples of one WorkQueue.
type series struct {
	out chan<- prometheus.Metric
	key session.Key
}

func (s series) add(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, kind, value, append([]string{s.key.Namespace, s.key.Name}, labels...)...)
}

func (s series) addCount(desc *prometheus.Desc, count int64, labels ...string) {
	s.add(desc, prometheus.CounterValue, float64(count), labels...)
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
		name := queueLabel(q)
		addKnown(s, queueMetric, q.MessagesReady, name, "ready")
		addKnown(s, queueMetric, q.MessagesUnacked, name, "unacked")
		addKnown(s, queueMetric, q.MessagesRetrying, name, "retrying")
		addKnown(s, queueMetric, q.MessagesDead, name, "dead")
		s.addTime(queueJobMetric, q.JobDuration, name)
		s.addTime(queueWaitMetric, q.WaitP95, name)
	}
}

func queueLabel(q v1alpha1.QueueStatus) string {
	if q.Pattern != "" {
		// Without the prefix it could equal a queue's name, and fail the whole scrape.
		return "~" + q.Pattern
	}
	return q.Name
}

func (s series) ofWorkers(last *metricsSnapshot) {
	s.addFlag(suspendedMetric, last.suspended)
	if jobs := last.jobs; jobs != nil {
		s.addFlag(pausedMetric, last.paused)
		s.addCount(jobsMetric, jobs.Done, "done")
		s.addCount(jobsMetric, jobs.Failed, "failed")
		s.addCount(jobsMetric, jobs.Crashed, "crashed")
		s.addCount(jobsMetric, jobs.DeadLettered, "set_aside")
	}
}

func (s series) ofScaling(last *metricsSnapshot) {
	if last.policy.Max == 0 {
		return
	}
	addKnown(s, replicasMetric, &last.policy.Max, "max")
	if last.policy.MessagesPerPod == 0 {
		s.add(targetWaitMetric, prometheus.GaugeValue, last.policy.TargetWait.Seconds())
		for _, q := range last.status.Queues {
			s.add(queueTargetMetric, prometheus.GaugeValue, last.policy.TargetWaitOf(q.Name, q.Pattern).Seconds(), queueLabel(q))
		}
	}
	if last.expectedWait != nil {
		s.add(expectedWaitMetric, prometheus.GaugeValue, last.expectedWait.Seconds())
	}
}

// ofBroker asks the poller itself, since an idle WorkQueue has no passes.
func (s series) ofBroker(last *metricsSnapshot, moved *moveCounters) {
	countedAt := last.countedAt
	if last.session != nil {
		seen := last.session.Poller.Observe(s.key)
		if seen.Counts.Listing != nil {
			countedAt = seen.Counts.Listing.At
		}
		s.add(errorsMetric, prometheus.CounterValue, float64(seen.Failures))
	}
	s.add(ageMetric, prometheus.GaugeValue, time.Since(countedAt).Seconds())
	s.addCount(movesMetric, moved.toRetry.Load(), string(retry.Retry))
	s.addCount(movesMetric, moved.toDead.Load(), string(retry.Dead))
	s.addCount(movesMetric, moved.toWork.Load(), "work")
	s.addCount(movesMetric, moved.discarded.Load(), "discarded")
}

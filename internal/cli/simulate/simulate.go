// Package simulate plays a trace of jobs against the operator's scaling, and measures the waits and
// the cost. Its figures are defined as those of test/replay.
//
// The parts that decide are the real ones: the pod tracker, the autoscaler and the rate allocator
// (operator.go), and each sidecar's gate (pod.go). Around them are two models:
//
//   - The cluster (cluster.go) is what really happens in the queues and the pods. It plays each event at its own time.
//   - The broker's statistics (stats.go) are what the operator gets to see of that, and as late as on a real quorum queue.
//
// Time advances in steps of 100 ms. After each, the operator reconciles if it would have been woken.
// All times count from the start of the trace.
package simulate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate/plot"
	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// step divides all the periods of the broker and the operator's poller.
const step = 100 * time.Millisecond

// Conditions are what a WorkQueue does not say.
type Conditions struct {
	// Begin is the time at which the trace starts, for schedules.
	Begin time.Time
	// PodStart lasts from a pod's creation to its first job, and PodStop from the end of its drain to its removal.
	PodStart time.Duration
	PodStop  time.Duration
	// PodSpacing is the least time between two pods coming up.
	PodSpacing time.Duration
	// Jobs that arrive in the WarmUp count toward the cost, but not the waits.
	WarmUp time.Duration
	// Tail is how long after the last job pods still count.
	Tail time.Duration
}

// A Result is one run.
type Result struct {
	// Waits are by queue, in the order in which the jobs started. A retry's counts from its return.
	Waits       [][]time.Duration
	PodSeconds  float64
	PodsCreated int
	PeakPods    int
	// Interrupted jobs were cut off by a pod's removal, and Dead ones failed at every attempt.
	Interrupted int
	Dead        int
	Changes     []Change
	Timeline    []plot.Moment
	// Status and Caveat are the operator's when the last job ended.
	Status v1alpha1.WorkQueueStatus
	Caveat problem.Problem
}

// A Change is a write of the replicas.
type Change struct {
	At       time.Duration
	Replicas int32
	Reason   string
}

// Percentile is that of some waits, or 0 of none.
func Percentile(waits []time.Duration, percent int) time.Duration {
	if len(waits) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(waits))
	return sorted[min(len(sorted)*percent/100, len(sorted)-1)]
}

// WaitP95 is over all queues.
func (r Result) WaitP95() time.Duration { return Percentile(slices.Concat(r.Waits...), 95) }

// Run starts with nothing learned and no pods, but for those that the spec asks for in any case.
func Run(wq *v1alpha1.WorkQueue, c Conditions, jobs []trace.Job) (Result, error) {
	s, err := setupOf(wq, c)
	if err != nil {
		return Result{}, err
	}
	if jobs[len(jobs)-1].At < c.WarmUp {
		return Result{}, fmt.Errorf("every job arrives within the warm-up of %s; give a shorter one", c.WarmUp)
	}
	for _, job := range jobs {
		if s.queueOf(job) < 0 {
			return Result{}, fmt.Errorf(
				"the trace has a job for queue %q, which WorkQueue %q does not consume; add it to spec.scaling.extraQueues",
				job.Queue, wq.Name)
		}
	}
	run := newSimulation(&s, jobs)
	for !run.cluster.isOver() {
		run.step()
	}
	return run.cluster.result, nil
}

// A setup is all that stays the same through a run.
type setup struct {
	Conditions
	policy config.Policy
	// queues are the main queue and then the extra ones.
	queues      []v1alpha1.QueueReference
	retryDelays []time.Duration
	breaker     *contract.Breaker
	// With the sidecar, a pod that is removed finishes its jobs. Otherwise it drops them.
	hasSidecar bool
	// podsReport is true if the operator gets the pods' reports.
	podsReport bool
}

func setupOf(wq *v1alpha1.WorkQueue, c Conditions) (setup, error) {
	if err := check(wq); err != nil {
		return setup{}, fmt.Errorf("WorkQueue %q: %w", wq.Name, err)
	}
	spec := &wq.Spec
	if spec.Workers.Paused {
		return setup{}, errors.New("spec.workers.paused is true, so no job would run; remove it")
	}
	s := setup{Conditions: c, policy: config.PolicyOf(spec), queues: []v1alpha1.QueueReference{{Name: wq.QueueName()}}}
	for _, extra := range spec.Scaling.ExtraQueues {
		if extra.Name != wq.QueueName() {
			s.queues = append(s.queues, extra)
		}
	}
	for _, delay := range spec.Failures.RetryDelays {
		s.retryDelays = append(s.retryDelays, delay.Or(0))
	}
	if settings := workload.Settings(wq, nil, nil, nil); settings != nil {
		s.hasSidecar = true
		s.podsReport = true
		s.breaker = settings.Breaker
	}
	return s, nil
}

// queueOf is the index of a job's queue, or -1.
func (s *setup) queueOf(job trace.Job) int {
	if job.Queue == "" {
		return 0
	}
	if i := slices.IndexFunc(s.queues, func(q v1alpha1.QueueReference) bool { return q.Name == job.Queue }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s.queues, func(q v1alpha1.QueueReference) bool {
		matches, _ := regexp.MatchString(q.Pattern, job.Queue) // check has compiled it
		return q.Pattern != "" && matches
	})
}

// jobsAreHidden is true if jobs count as done when they are delivered, and no report says otherwise.
func (s *setup) jobsAreHidden() bool { return s.policy.AutoAck && !s.podsReport }

// A simulation is one run.
type simulation struct {
	cluster  *cluster
	stats    *brokerStats
	operator *operator
	// statusTaken is true once the result has the operator's status.
	statusTaken bool
}

func newSimulation(s *setup, jobs []trace.Job) *simulation {
	c := newCluster(s, jobs)
	return &simulation{cluster: c, stats: newBrokerStats(s), operator: newOperator(c, &v1alpha1.WorkQueueStatus{})}
}

func (s *simulation) step() {
	c := s.cluster
	c.advance(c.now + step)
	countsChanged := s.stats.update(c)
	podsChanged := c.announceChanges()
	if !countsChanged && !podsChanged && c.now < s.operator.wakeAt {
		return
	}
	caveat := s.operator.reconcile(c, s.stats)
	if c.jobsLeft == 0 && !s.statusTaken {
		c.result.Status = s.operator.status(c.setup)
		c.result.Caveat = caveat
		s.statusTaken = true
	}
}

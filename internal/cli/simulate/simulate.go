// Package simulate plays a trace against the operator's own scaling decision, with a model of a
// quorum queue and of the pods. Its figures are defined as those of test/replay.
package simulate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate/plot"
	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/operator/scaling"
	"workqueue.dev/operator/internal/problem"
)

// patience ends a run in which no job has started or ended for so long.
const patience = 32 * 24 * time.Hour

// Conditions are what a WorkQueue does not say.
type Conditions struct {
	// Begin is the time at which the trace starts, for schedules.
	Begin time.Time
	// PodStart lasts from a pod's creation to its first job, and PodStop from the end of its drain to
	// its removal. PodSpacing is the least time between two pods coming up.
	PodStart, PodSpacing, PodStop time.Duration
	// Jobs that arrive in the WarmUp count toward the cost, but not the waits.
	WarmUp time.Duration
	// Tail is how long after the last job pods still count.
	Tail time.Duration
}

type setup struct {
	Conditions
	policy scaling.Policy
	// queues are the main queue and then the extra ones.
	queues      []v1alpha1.QueueReference
	retryDelays []time.Duration
	// breaker is how many failures in a row open it, or 0, and probe how often it then lets a job through.
	breaker int
	probe   time.Duration
	// Without the sidecar, pods do not report, and one that is removed drops its jobs.
	sidecar bool

	// The broker's counter resets, and the operator restarts, with these periods if they are not 0.
	resetEvery, restartEvery time.Duration
	// unreachable pods drain, but do not report.
	unreachable bool
	// phase shifts the broker's tick, by a multiple of step.
	phase time.Duration
}

// A Result is one run.
type Result struct {
	// Waits are by queue, in the order in which the jobs started. A retry's counts from its return.
	Waits                                    [][]time.Duration
	PodSeconds                               float64
	PodsCreated, PeakPods, Interrupted, Dead int
	Changes                                  []Change
	Timeline                                 []plot.Moment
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
	return slices.Sorted(slices.Values(waits))[min(len(waits)*percent/100, len(waits)-1)]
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
			return Result{}, fmt.Errorf("the trace has a job for queue %q, which WorkQueue %q does not consume; add it to spec.scaling.extraQueues", job.Queue, wq.Name)
		}
	}
	return simulate(s, jobs), nil
}

func setupOf(wq *v1alpha1.WorkQueue, c Conditions) (setup, error) {
	if err := check(wq); err != nil {
		return setup{}, fmt.Errorf("WorkQueue %q: %w", wq.Name, err)
	}
	spec := &wq.Spec
	s := setup{Conditions: c, policy: scaling.PolicyOf(spec), sidecar: spec.Workers.EffectiveSidecar() != nil}
	s.queues = []v1alpha1.QueueReference{{Name: wq.QueueName()}}
	for _, extra := range spec.Scaling.ExtraQueues {
		if extra.Name != wq.QueueName() {
			s.queues = append(s.queues, extra)
		}
	}
	for _, delay := range spec.Failures.RetryDelays {
		s.retryDelays = append(s.retryDelays, delay.Or(0))
	}
	if b := spec.Failures.Breaker; b != nil {
		s.breaker, s.probe = int(ptr.Deref(b.ConsecutiveFailures, v1alpha1.DefaultBreakerFailures)), b.ProbeInterval.Or(v1alpha1.DefaultProbeInterval)
	}
	if s.policy.Paused {
		return s, errors.New("spec.workers.paused is true, so no job would run; remove it")
	}
	return s, nil
}

func simulate(s setup, jobs []trace.Job) Result {
	w, v := newWorld(s, jobs), newView(s)
	memory, status := scaling.NewMemory(s.Begin.Add(w.now), 0), v1alpha1.WorkQueueStatus{}
	if len(s.queues) > 1 {
		for _, q := range s.queues {
			status.Queues = append(status.Queues, v1alpha1.QueueStatus{Name: q.Name, Pattern: q.Pattern})
		}
	}
	due := func(period time.Duration) bool { return period > 0 && w.now > 0 && w.now%period == 0 }
	for wakeAt, recorded := w.now, false; !w.over(); {
		w.advance(w.now + step)
		now := s.Begin.Add(w.now)
		if due(s.resetEvery) {
			clear(w.acks)
		}
		if due(s.restartEvery) {
			memory.Record(&status)
			memory, wakeAt = scaling.Recall(now, &status), w.now
		}
		if !v.update(w) && w.now < wakeAt {
			continue
		}
		var d scaling.Decision
		fleet := v.fleet(w)
		d, memory = scaling.Decide(s.policy, memory, v.counts(), fleet, now)
		if wakeAt = w.now + d.Again; d.Again == 0 {
			wakeAt += patience
		}
		if d.Replicas != fleet.Replicas {
			w.resize(int(d.Replicas), d.Remove)
			w.Changes = append(w.Changes, Change{w.now, d.Replicas, d.Reason})
		}
		if w.left == 0 && !recorded {
			memory.Record(&status)
			w.Status, w.Caveat, recorded = *status.DeepCopy(), d.Caveat, true
		}
	}
	return w.Result
}

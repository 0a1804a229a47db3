// Package autoscaler decides how many pods a WorkQueue needs, and which should go. It does no I/O and
// reads no clock. The controller and the simulator both call [Autoscaler.Step], and act on the result.
//
//	config     the user's policy, and the tuning constants
//	metrics    a collector, which remembers the past and produces a plain snapshot
//	forecast   the pods to keep warm, which the collector puts into the snapshot
//	bottleneck the most pods that a saturated dependency can use, which goes into the snapshot too
//	decision   a pure function from the policy and a snapshot to the replicas
//
// # From one ack to the replica count
//
//  1. The worker acks. Its sidecar adds the job and its time to the counters in its contract.Report.
//  2. The pod tracker subtracts the previous report, which gives a pods.QueueDelta.
//  3. The collector feeds that to the queue's job timer, which gives metrics.Queue.JobSeconds in the snapshot.
//  4. The decision multiplies that by the waiting messages and divides by the time that they may wait,
//     which gives the slots that are needed, and from them the pods.
//
// For a pod that does not report, the broker's ack counter takes the place of the first two steps.
//
// For one queue with a backlog, and before any floor or ceiling, the last step is:
//
//	backlog = waiting × job time / (target wait - allowance for pod starts)
//	slots   = max(backlog + spare, load)
//	pods    = slots / slots per pod, rounded up
//
// The load is the slots that arrivals keep busy, and the spare is for arrivals that come together by chance.
package autoscaler

import (
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/decision"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/problem"
)

// An Autoscaler scales one Deployment.
type Autoscaler struct {
	collector *metrics.Collector
	targets   targetMonitor
}

// A Result is a decision, and what it was made from.
type Result struct {
	Decision decision.Decision
	Snapshot *metrics.Snapshot
	// Caveat is a schedule that cannot be read, a saturated dependency, or a target that is missed.
	Caveat problem.Problem
}

// New starts from what Record has left in a status, which may be nothing. It removes no pod for one scale-down delay.
func New(status *v1alpha1.WorkQueueStatus, now time.Time) *Autoscaler {
	return &Autoscaler{collector: metrics.NewCollector(status, now)}
}

// Step measures and decides. It is to be called with each state of the pod tracker, and again after Decision.Again.
func (a *Autoscaler) Step(policy *config.Policy, in metrics.Input) Result {
	return a.decide(policy, a.collector.Collect(policy, in))
}

func (a *Autoscaler) decide(policy *config.Policy, snapshot *metrics.Snapshot) Result {
	decided := decision.Decide(policy, snapshot)
	result := Result{Decision: decided, Snapshot: snapshot, Caveat: decided.InvalidSchedule}
	if snapshot.Counts.Probe != nil {
		a.collector.Remember(decided.Demand, decided.Saturated, snapshot.Now)
		result.Caveat = result.Caveat.And(decision.DependencySaturated(snapshot.Bottleneck))
		result.Caveat = result.Caveat.And(a.targets.check(policy, snapshot, decided.WaitCause))
	}
	return result
}

// Record puts what has been learned into a status, whose Queues are those of the last counts.
func (a *Autoscaler) Record(status *v1alpha1.WorkQueueStatus) { a.collector.Record(status) }

// Resume is for when the decisions begin or cease to be applied. It keeps what was learned, but removes
// no pod for one scale-down delay.
func (a *Autoscaler) Resume(now time.Time) { a.collector.Resume(now) }

// Package decision turns a policy and a snapshot into a number of replicas. [Decide] is a pure
// function: it has no memory, and changes neither of its arguments.
//
// A decision is a chain of steps, each a number of pods with its reason, and each overruling the one
// before (steps.go). The chain is also the text of status.decision. In order:
//
//  1. The pods that the work calls for (demand.go), and those kept for the recent load or by the forecast (size.go).
//  2. At most as many as can help, given a pause, a rate limit, a bottleneck or failing jobs (limit.go).
//  3. Replacements for pods that take no work, on top of that ceiling, unless it is for a pause or a fault (size.go).
//  4. At least minReplicas, and what a schedule asks for (schedule.go).
//  5. At least the pods that cannot be removed safely yet (holds.go).
//  6. At least fallbackReplicas, once a count has been missing for config.CountsTimeout, unless paused.
//  7. Exactly the present replicas, while failed messages would not be kept (Policy.AwaitsDeadLettering).
//  8. At most maxReplicas.
//
// While the broker cannot be read, the present replicas take the place of steps 1 to 3, and 5 is left out.
//
// Besides, removal.go chooses the pods that go, and cause.go says why messages wait.
package decision

import (
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/forecast"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/problem"
)

// A Decision is a number of pods, and its explanation.
type Decision struct {
	Replicas int32
	// Reason lets a user check the arithmetic. It does not change while nothing happens.
	Reason string
	// Remove names the pods that should be the ones to go.
	Remove []string
	// InvalidSchedule names the schedules that were left out.
	InvalidSchedule problem.Problem
	// Again is how soon the next decision is due even if no input changes, or 0 for never.
	Again time.Duration

	// The rest is zero while the broker cannot be read.

	// ExpectedWait is that of a message that arrives now, or nil if it is unknown.
	ExpectedWait *time.Duration
	// WaitCause is why a message would be waiting now.
	WaitCause Cause
	// Demand is the pods that the work could use now, and comes back as History.PeakDemand. When scaling
	// by wait, it is a slot for every waiting and running job, whatever the target. With messagesPerPod,
	// or until a job time is known, it is the chain's first step, capped by the limit.
	Demand int32
	// Saturated is true if there is work for every slot, and comes back as History.SaturatedAt.
	Saturated bool
}

// Decide says how many pods there should be.
func Decide(p *config.Policy, s *metrics.Snapshot) Decision {
	scheduled := evaluateSchedules(p.Schedules, s.StartLead, s.Now)
	minimums := []step{{pods: p.Min, why: "minReplicas"}, scheduled.floor}
	replicas := s.Deployment.Replicas
	d := Decision{InvalidSchedule: scheduled.invalid}

	chain := steps{{pods: replicas, why: "the broker cannot be read, so nothing changes"}}
	if s.Counts.Probe != nil {
		limit := findLimit(p, s)
		d.Saturated = isSaturated(s, limit)
		d.ExpectedWait = expectedWait(p, s)
		d.WaitCause = waitCause(p, s, limit)

		chain, d.Demand = size(p, s, limit)
		// The minimums come before the holds, so that holds that come and go do not show in an idle queue's reason.
		chain = chain.atLeast(minimums...)
		chain = chain.atLeast(holds(p, s, limit)...)
	}
	if s.UnknownFor >= config.CountsTimeout && !p.Paused {
		chain = chain.atLeast(step{pods: p.Fallback, why: "fallbackReplicas"})
	}
	chain = chain.atLeast(minimums...)
	if p.AwaitsDeadLettering {
		// No pod is removed either, since it could not be started again when work comes.
		chain = append(chain, step{pods: replicas, why: "nothing changes until failed messages are kept"})
	}
	chain = chain.atMost(step{pods: p.Max, why: "maxReplicas"})

	d.Replicas = chain.pods()
	d.Reason = chain.String()
	d.Remove = podsToRemove(s.Pods, replicas, d.Replicas)
	d.Again = nextDecisionIn(p, s, scheduled)
	return d
}

func nextDecisionIn(p *config.Policy, s *metrics.Snapshot, scheduled scheduleState) time.Duration {
	var routine time.Time
	if hasSomethingToTime(p, s, max(p.Min, scheduled.floor.pods)) {
		routine = s.Now.Add(config.DecisionPeriod)
	}
	next := forecast.Earliest(s.Now, routine, scheduled.changesAt, s.Forecast.ChangesAt, s.WaitsExpireAt)
	if next.IsZero() {
		return 0
	}
	return next.Sub(s.Now)
}

// hasSomethingToTime is false at the minimum with no work. Only news brings the next decision then.
func hasSomethingToTime(p *config.Policy, s *metrics.Snapshot, minimum int32) bool {
	if s.Deployment.Replicas > minimum {
		return true
	}
	probe, listing := s.Counts.Probe, s.Counts.Listing
	if probe != nil && listing != nil {
		return listing.Unacked > 0 || probe.Ready > 0 && !p.Paused
	}
	hasPods := s.Deployment.Replicas > 0 || len(s.Pods) > 0
	return hasPods || s.UnknownFor <= config.CountsTimeout
}

func expectedWait(p *config.Policy, s *metrics.Snapshot) *time.Duration {
	if s.Capacity.Waiting == 0 {
		if s.Capacity.UnseenBuffered > 0 {
			return nil // it would go straight into a pod's buffer, and wait there
		}
		return new(time.Duration(0))
	}
	backlog, known := backlogSeconds(s)
	if !known || s.Capacity.Slots == 0 || p.Paused {
		return nil
	}
	seconds := backlog / float64(s.Capacity.Slots)
	if p.Rate > 0 {
		seconds = max(seconds, float64(s.Capacity.Waiting)/p.Rate)
	}
	return new(metrics.Rounded(seconds))
}

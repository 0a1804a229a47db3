package decision

import (
	"fmt"
	"math"
	"slices"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
)

var noCeiling = step{pods: math.MaxInt32}

// A limit is a ceiling above which pods would do no good.
type limit struct {
	ceiling step
	// cause is CausePodStarts where there is no limit, since messages then wait only for pods to start.
	cause Cause
}

// stopsGrowth tells whether no further pod would help, for whatever purpose.
func (l limit) stopsGrowth() bool { return l.cause == CausePause || l.cause.IsFault() }

// explainsBacklog tells whether messages wait by design, so that a backlog is no reason to keep pods.
func (l limit) explainsBacklog() bool {
	switch l.cause {
	case CausePause, CauseRateLimit, CauseSingleActive, CauseBottleneck:
		return true
	}
	return false
}

func findLimit(p *config.Policy, s *metrics.Snapshot) limit {
	present := max(s.Deployment.Replicas, 1)
	allSingleActive := !slices.ContainsFunc(s.Queues, func(q metrics.Queue) bool { return !q.Counts.SingleActive })
	// A pod whose breaker is open is among TakingPods too, as long as its worker believes it has a consumer.
	mostBreakersAreOpen := 2*s.Capacity.OpenBreakers > s.Capacity.TakingPods
	switch {
	case p.Paused:
		return limit{cause: CausePause, ceiling: step{pods: 0, why: "paused"}}
	case s.Deployment.Crashing:
		return limit{cause: CausePodsCannotRun, ceiling: step{pods: present, why: "no pod is added while most keep crashing"}}
	case mostBreakersAreOpen:
		return limit{cause: CauseFailures, ceiling: step{pods: present, why: "no pod is added while most breakers are open"}}
	case s.Outage:
		return limit{cause: CauseFailures, ceiling: step{pods: present, why: "no pod is added while pods back off from failing jobs"}}
	case s.MostJobsFail:
		return limit{cause: CauseFailures, ceiling: step{pods: present, why: "no pod is added while most jobs fail"}}
	case s.Bottleneck.Pods > 0:
		return limit{cause: CauseBottleneck, ceiling: bottleneckCeiling(s.Bottleneck)}
	case allSingleActive:
		return limit{cause: CauseSingleActive, ceiling: podsForSingleActive(s)}
	case p.Rate > 0:
		return limit{cause: CauseRateLimit, ceiling: podsForRate(p, s)}
	}
	return limit{cause: CausePodStarts, ceiling: noCeiling}
}

// podsForSingleActive is a pod for each queue, where each delivers to one consumer at a time.
func podsForSingleActive(s *metrics.Snapshot) step {
	var active int64
	for i := range s.Queues {
		active += activePods(&s.Queues[i])
	}
	if active == 1 {
		return step{pods: 1, why: "the queue has a single active consumer"}
	}
	return step{pods: int32(active), why: "each queue has a single active consumer"}
}

// activePods is the most pods that can work on a single-active queue, or on a pattern of such queues.
func activePods(queue *metrics.Queue) int64 { return max(queue.Counts.MatchesWithMessages, 1) }

// podsForRate is the pods that the rate limit keeps busy.
func podsForRate(p *config.Policy, s *metrics.Snapshot) step {
	allIdle := s.Capacity.Waiting+s.Capacity.Running == 0
	var longestJob float64
	for i := range s.Queues {
		queue := &s.Queues[i]
		seconds := queue.SlotSeconds
		if seconds == 0 {
			seconds = queue.RunningSeconds // until a job has ended, its age stands for its time
		}
		if allIdle || queue.Waiting > 0 || queue.Running > 0 {
			longestJob = max(longestJob, seconds)
		}
	}
	return step{
		pods: max(podsForSlots(p.Rate*longestJob*config.RateHeadroom, &s.Capacity), 1),
		why:  fmt.Sprintf("the rate limit of %.4g a second keeps no more busy", p.Rate),
	}
}

// urgentMessages is the waiting messages that are a reason to keep every pod.
func urgentMessages(s *metrics.Snapshot, limit limit) int64 {
	// Under a rate limit any pod could be handed a message at any time, so only one that drains may go.
	mayInterrupt := limit.cause == CauseRateLimit && !s.Capacity.AllProtected
	if limit.explainsBacklog() && !mayInterrupt {
		return 0
	}
	return s.Capacity.Waiting
}

// isSaturated tells whether there is work for every slot.
func isSaturated(s *metrics.Snapshot, limit limit) bool {
	slots := max(int64(s.Deployment.Replicas)*s.Capacity.SlotsPerPod, 1)
	return limit.cause != CauseSingleActive && urgentMessages(s, limit)+s.Capacity.Running >= slots
}

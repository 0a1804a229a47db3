package rollout

import (
	"math"

	"workqueue.dev/operator/internal/operator/pods"
)

// margin is how much larger its share of failures must be for a revision to be worse than another.
const margin = 0.15

// outcomes count jobs that have ended. The counts are fractions where a sample has been scaled down.
type outcomes struct {
	jobs   float64
	failed float64
}

// outcomesOf counts a crash as one failed job, however many messages the worker held.
func outcomesOf(ended pods.Jobs) outcomes {
	failed := float64(ended.Failed) + float64(ended.Crashed)
	return outcomes{jobs: float64(ended.Done) + failed, failed: failed}
}

// failedAttempts leaves out the crashes and requeues of a message that was redelivered. Each retry is an attempt.
func failedAttempts(ended pods.Jobs) int64 { return rejects(ended) + ended.FirstMishaps }

// isMoreThanOneMessage tells whether more has failed than one poison message can explain. No report tells a
// retry from a new message, so it discounts one message's retries. It does so twice, because an attempt can
// crash or be requeued, and then be rejected too.
func isMoreThanOneMessage(ended pods.Jobs, retries int64) bool {
	otherRejects := max(rejects(ended)-retries, 0)
	otherMishaps := max(ended.FirstMishaps-retries, 0)
	return otherRejects+otherMishaps >= failuresToHalt
}

// rejects are the failed jobs whose messages did not go back to their queue.
func rejects(ended pods.Jobs) int64 { return max(ended.Failed-ended.Requeued, 0) }

func (o outcomes) plus(more outcomes) outcomes {
	return outcomes{jobs: o.jobs + more.jobs, failed: o.failed + more.failed}
}

func (o outcomes) minus(part outcomes) outcomes {
	return outcomes{jobs: o.jobs - part.jobs, failed: o.failed - part.failed}
}

// atMost scales the counts down to so many jobs.
func (o outcomes) atMost(jobs float64) outcomes {
	if o.jobs <= jobs {
		return o
	}
	return outcomes{jobs: jobs, failed: o.share() * jobs}
}

func (o outcomes) rounded() outcomes {
	return outcomes{jobs: math.Round(o.jobs), failed: math.Round(o.failed)}
}

// share is the part of the jobs that failed, and 0 if there were none.
func (o outcomes) share() float64 {
	if o.jobs == 0 {
		return 0
	}
	return o.failed / o.jobs
}

func (o outcomes) percent() int32 { return int32(math.Round(100 * o.share())) }

func (o outcomes) isWorseThan(other outcomes) bool { return o.share() > other.share()+margin }

// chanceOfFailingAsOften is the probability that o has this many of the two samples' failures or more, if both
// revisions are equally good. This is the one-sided Fisher exact test, which holds for the smallest samples.
func (o outcomes) chanceOfFailingAsOften(other outcomes) float64 {
	jobs := math.Round(o.jobs)
	otherJobs := math.Round(other.jobs)
	failed := math.Round(o.failed)
	allFailed := failed + math.Round(other.failed)

	var chance float64
	for k := failed; k <= min(jobs, allFailed); k++ {
		chance += math.Exp(logBinomial(jobs, k) + logBinomial(otherJobs, allFailed-k) - logBinomial(jobs+otherJobs, allFailed))
	}
	return chance
}

// logBinomial is the logarithm of n choose k.
func logBinomial(n, k float64) float64 {
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

func logFactorial(n float64) float64 {
	value, _ := math.Lgamma(n + 1)
	return value
}

package pods

import (
	"math"
	"time"
)

// RecentPeriod is how long a job counts in Outcomes.Recent.
const RecentPeriod = time.Minute

// These are the thresholds of the signs of failure in Outcomes.
const (
	// FailuresForAlarm are enough to tell an outage from bad luck. HighRecentFailureRate needs that many.
	FailuresForAlarm = 10

	// Scaling stops (TooManyFailuresToScale) much sooner, after failuresToStopScaling,
	// since each new pod would use up more messages' retries. But it takes shareToStopScaling of the
	// jobs, since a worker that rejects much as a matter of course must still get its pods.
	failuresToStopScaling = 3
	shareToStopScaling    = 0.8
	// That share is of about the last weighedOutcomes jobs and not of a period, so that it works for jobs
	// of any length. It is forgotten FailureExpiry after the last of them, so that scaling tries again.
	weighedOutcomes = 20
	FailureExpiry   = 5 * time.Minute

	// A job is evidence against earlier failures once it has run for outlastFactor times as long as any
	// of them did, and at least for shortestEvidence.
	outlastFactor    = 2
	shortestEvidence = 10 * time.Second
	// With each further failure only this share of an earlier one's time counts, so that the one long job
	// that an outage has cut off does not stand for all the quick failures after it.
	failureTookKept = 0.8
)

// Outcomes say how the pods' jobs have lately ended.
type Outcomes struct {
	// Latest is the jobs that this observation has learned of, and Recent those of the RecentPeriod.
	Latest Jobs
	Recent Jobs

	// TooManyFailuresToScale is true if so many of about the last weighedOutcomes jobs were
	// rejected or crashed that scaling should stop. It ends as soon as a job outlasts those failures.
	TooManyFailuresToScale bool
	// HighRecentFailureRate is true if at least half of the jobs that were done or rejected in the
	// RecentPeriod were rejected, and those are at least FailuresForAlarm. That deserves a warning.
	HighRecentFailureRate bool

	// SucceededAt is when a job was last done, and AckTimedOutAt when one last outlasted the broker's ack timeout.
	// Each is the time that was passed to the Observe that learned of it.
	SucceededAt   time.Time
	AckTimedOutAt time.Time
}

// An outcomeLog adds up the pods' deltas over time, so that the sums outlive the pods.
type outcomeLog struct {
	total Jobs
	// recent has an entry for each second of the RecentPeriod in which a job ended, oldest first.
	recent        []outcomeSecond
	succeededAt   time.Time
	ackTimedOutAt time.Time

	// weighedFailures out of weighedJobs have failed or crashed. Both fade as further jobs end.
	weighedFailures float64
	weighedJobs     float64
	weighedAt       time.Time

	// failedAt is when a job last failed or crashed, and failureTook about the longest that the
	// latest of those can have run. A success resets it.
	failedAt    time.Time
	failureTook time.Duration
}

type outcomeSecond struct {
	began time.Time
	jobs  Jobs
}

// record takes what one pod's report has added. busyFor is how long the pod had been running jobs with no job ending.
func (l *outcomeLog) record(delta reportDelta, noAck bool, busyFor time.Duration, now time.Time) {
	if delta.ackTimedOut {
		l.ackTimedOutAt = now
	}
	if noAck && delta.delivered {
		l.succeededAt = now // nothing else is ever heard of such a job
	}
	if delta.ended == (Jobs{}) {
		return
	}
	l.total.Add(delta.ended)
	if delta.ended.Done > 0 {
		l.succeededAt = now
		l.failureTook = 0
	}
	if delta.ended.wentWrong() {
		l.failedAt = now
		l.failureTook = max(time.Duration(failureTookKept*float64(l.failureTook)), busyFor)
	}
	if len(l.recent) == 0 || now.Sub(l.recent[len(l.recent)-1].began) >= time.Second {
		l.recent = append(l.recent, outcomeSecond{began: now})
	}
	l.recent[len(l.recent)-1].jobs.Add(delta.ended)
}

// recordLate takes what a pod has done while its reports were missing.
func (l *outcomeLog) recordLate(delta reportDelta, now time.Time) {
	if delta.ackTimedOut {
		l.ackTimedOutAt = now
	}
	l.total.Add(delta.ended)
}

// weigh updates the weighed share of failures. It takes the jobs of all pods together, so that the order
// of the pods does not matter. outlasted is true if some pod has OutlastsFailures.
func (l *outcomeLog) weigh(ended Jobs, outlasted bool, now time.Time) {
	l.addWeighed(float64(ended.Done), float64(ended.Failed), now)
	l.addWeighed(0, float64(ended.Crashed), now)
	// One job that hangs must not hide that the others go on failing, so the failures must have stopped too.
	if outlasted && l.outlastsFailures(l.failedAt, now) {
		l.weighedFailures = 0
	}
}

func (l *outcomeLog) outlastsFailures(since, now time.Time) bool {
	return !since.IsZero() && now.Sub(since) >= max(shortestEvidence, outlastFactor*l.failureTook)
}

func (l *outcomeLog) addWeighed(done, failed float64, now time.Time) {
	if done+failed == 0 {
		return
	}
	kept := math.Exp(-(done + failed) / weighedOutcomes)
	if now.Sub(l.weighedAt) >= FailureExpiry {
		kept = 0
	}
	l.weighedFailures = l.weighedFailures*kept + failed
	l.weighedJobs = l.weighedJobs*kept + done + failed
	l.weighedAt = now
}

// summarize forgets what is no longer recent, and sums up the rest.
func (l *outcomeLog) summarize(latest Jobs, now time.Time) Outcomes {
	for len(l.recent) > 0 && now.Sub(l.recent[0].began) >= RecentPeriod {
		l.recent = l.recent[1:]
	}
	if len(l.recent) == 0 {
		l.recent = nil
	}
	var recent Jobs
	for i := range l.recent {
		recent.Add(l.recent[i].jobs)
	}
	enoughWeighed := now.Sub(l.weighedAt) < FailureExpiry && math.Round(l.weighedFailures) >= failuresToStopScaling
	return Outcomes{
		Recent:                 recent,
		Latest:                 latest,
		TooManyFailuresToScale: enoughWeighed && l.weighedFailures >= shareToStopScaling*l.weighedJobs,
		HighRecentFailureRate:  recent.Failed >= FailuresForAlarm && recent.Failed >= recent.Done,
		SucceededAt:            l.succeededAt,
		AckTimedOutAt:          l.ackTimedOutAt,
	}
}

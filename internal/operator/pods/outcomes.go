package pods

import (
	"math"
	"time"
)

// RecentPeriod is how long a job counts in Outcomes.Recent.
const RecentPeriod = time.Minute

// These are the thresholds of the three signs of failure in Outcomes.
const (
	// FailuresForAlarm are enough to tell an outage from bad luck. Both FailureStreak and
	// HighRecentFailureRate need that many.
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
)

// Outcomes say how the pods' jobs have lately ended.
type Outcomes struct {
	// Recent is the jobs of the RecentPeriod.
	Recent Jobs

	// The three signs of failure are not degrees on one scale. Each looks at a different window of jobs.

	// FailureStreak is true if at least FailuresForAlarm jobs in a row were rejected, which means that
	// no work gets done. A done job ends the streak, and so does a RecentPeriod in which no job ends.
	FailureStreak bool
	// TooManyFailuresToScale is true if so many of about the last weighedOutcomes jobs were
	// rejected or crashed that scaling should stop. It is the only one of the three that counts crashes.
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
	recent         []outcomeSecond
	failuresInARow int64
	succeededAt    time.Time
	ackTimedOutAt  time.Time

	// weighedFailures out of weighedJobs have failed or crashed. Both fade as further jobs end.
	weighedFailures float64
	weighedJobs     float64
	weighedAt       time.Time
}

type outcomeSecond struct {
	began time.Time
	jobs  Jobs
}

// record takes what one pod's report has added.
func (l *outcomeLog) record(delta reportDelta, noAck bool, now time.Time) {
	if delta.ackTimedOut {
		l.ackTimedOutAt = now
	}
	if noAck && delta.delivered {
		l.succeededAt = now // nothing else is ever heard of such a job
	}
	if delta.ended == (Jobs{}) {
		return
	}
	l.total.add(delta.ended)
	if delta.ended.Done > 0 {
		l.succeededAt = now
	}
	if len(l.recent) == 0 || now.Sub(l.recent[len(l.recent)-1].began) >= time.Second {
		l.recent = append(l.recent, outcomeSecond{began: now})
	}
	l.recent[len(l.recent)-1].jobs.add(delta.ended)
}

// weigh updates the failure streak and the weighed share of failures. It takes the changes of all pods
// together, so that the order of the pods does not matter.
func (l *outcomeLog) weigh(news changes, now time.Time) {
	var ended Jobs
	for _, queue := range news.queues {
		ended.add(queue.Ended)
	}
	// Reports do not say in which order jobs ended. A done job is taken to be the last, so that the
	// streak never counts failures that may have come before a success.
	if ended.Done > 0 {
		l.failuresInARow = 0
	} else {
		l.failuresInARow += ended.Failed
	}
	l.addWeighed(float64(ended.Done), float64(ended.Failed), now)
	l.addWeighed(0, float64(news.crashes), now)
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
func (l *outcomeLog) summarize(now time.Time) Outcomes {
	for len(l.recent) > 0 && now.Sub(l.recent[0].began) >= RecentPeriod {
		l.recent = l.recent[1:]
	}
	if len(l.recent) == 0 {
		// No job has ended for a whole RecentPeriod. That clears the streak, so that the alarm does not
		// stay on for a queue that has gone quiet.
		l.recent = nil
		l.failuresInARow = 0
	}
	var recent Jobs
	for i := range l.recent {
		recent.add(l.recent[i].jobs)
	}
	enoughWeighed := now.Sub(l.weighedAt) < FailureExpiry && math.Round(l.weighedFailures) >= failuresToStopScaling
	return Outcomes{
		Recent:                 recent,
		FailureStreak:          l.failuresInARow >= FailuresForAlarm,
		TooManyFailuresToScale: enoughWeighed && l.weighedFailures >= shareToStopScaling*l.weighedJobs,
		HighRecentFailureRate:  recent.Failed >= FailuresForAlarm && recent.Failed >= recent.Done,
		SucceededAt:            l.succeededAt,
		AckTimedOutAt:          l.ackTimedOutAt,
	}
}

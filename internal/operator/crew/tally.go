package crew

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// recently is the period that failures and crashes count for.
const recently = time.Minute

// Jobs counts how jobs have ended, from the reports.
type Jobs struct {
	Done, Failed, Crashed, SetAside int64
	// Timed of them took Time in all.
	Timed int64
	Time  time.Duration
}

func (j Jobs) plus(more Jobs) Jobs {
	return Jobs{j.Done + more.Done, j.Failed + more.Failed, j.Crashed + more.Crashed, j.SetAside + more.SetAside, j.Timed + more.Timed, j.Time + more.Time}
}

// A tally adds up the pods' counters, which come and go with them.
type tally struct {
	total Jobs
	// seconds has an entry for each recent second in which a job ended.
	seconds []second
	// streak is the failures since a job was last done.
	streak int64
	doneAt time.Time
	// ackTimeoutAt is when a job last outlasted the ack timeout, and ackTimeout what the spec stated then.
	ackTimeoutAt time.Time
	ackTimeout   time.Duration
}

// A pod's counters have no upper bound, but what one report adds to them has, so that no claim can
// overflow the sums. Both bounds are far beyond any real pod.
const (
	maxCountGrowth = 1 << 40
	maxTimeGrowth  = 1 << 56 // nanoseconds
)

func growth(difference int64) int64 { return min(max(difference, 0), maxCountGrowth) }

type second struct {
	at time.Time
	Jobs
}

func (t *tally) add(before, after contract.QueueReport, crashed, setAside int64, now time.Time) {
	more := Jobs{
		Done:     growth(after.Acked - before.Acked),
		Failed:   growth(after.Rejected - before.Rejected),
		Crashed:  growth(crashed),
		SetAside: growth(setAside),
	}
	// The difference is right even if JobTime has overflowed between the two reports.
	if elapsed := after.JobTime - before.JobTime; elapsed >= 0 && elapsed <= maxTimeGrowth {
		more.Timed = growth(after.Timed - before.Timed)
		more.Time = elapsed
	}
	if after.AckTimeouts > before.AckTimeouts {
		t.ackTimeoutAt = now
	}
	if after.NoAck && after.Delivered > before.Delivered {
		t.doneAt = now // nothing else is ever heard of such a job
	}
	if more == (Jobs{}) {
		return
	}
	if t.total, t.streak = t.total.plus(more), t.streak+more.Failed; more.Done > 0 {
		t.streak, t.doneAt = 0, now
	}
	if last := len(t.seconds) - 1; last >= 0 && now.Sub(t.seconds[last].at) < time.Second {
		t.seconds[last].Jobs = t.seconds[last].plus(more)
	} else {
		t.seconds = append(t.seconds, second{now, more})
	}
}

func (t *tally) forget(now time.Time) {
	if t.seconds = slices.DeleteFunc(t.seconds, func(s second) bool { return now.Sub(s.at) >= recently }); len(t.seconds) == 0 {
		t.seconds, t.streak = nil, 0
	}
}

// Recent is the last minute's jobs.
func (m *Memory) Recent() (sum Jobs) {
	for _, s := range m.jobs.seconds {
		sum = sum.plus(s.Jobs)
	}
	return sum
}

// Total is the jobs since the operator started.
func (m *Memory) Total() Jobs { return m.jobs.total }

// FailurePercent is nil if no job has ended.
func (j Jobs) FailurePercent() *int32 {
	if j.Done+j.Failed == 0 {
		return nil
	}
	return new(int32((100*j.Failed + (j.Done+j.Failed)/2) / (j.Done + j.Failed)))
}

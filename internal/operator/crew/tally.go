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
}

type second struct {
	at time.Time
	Jobs
}

func (t *tally) add(before, after contract.QueueReport, crashed, setAside int64, now time.Time) {
	more := Jobs{
		Done: max(after.Acked-before.Acked, 0), Failed: max(after.Rejected-before.Rejected, 0), Crashed: max(crashed, 0), SetAside: max(setAside, 0),
		Timed: max(after.Timed-before.Timed, 0), Time: max(after.JobTime-before.JobTime, 0),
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

package scaling

import (
	"math"
	"slices"
	"time"
)

const (
	// waitWindow is how far back status.waitP95 reaches. It forgets a waitSlice at a time.
	waitWindow, waitSlice = 5 * time.Minute, 15 * time.Second
	// Each class of waits is classRatio times the one before, from shortestWait to beyond a month.
	shortestWait, classRatio, waitClasses = 100 * time.Millisecond, 1.08, 256
)

// A waitRecord is the recent waits of one queue. Its figure changes only while jobs start or wait, so
// that an idle WorkQueue writes nothing.
type waitRecord struct {
	tallies []waitTally
	// p95 was worked out at this time.
	at  time.Time
	p95 time.Duration
	// blame is the seconds that messages have waited for each cause, fading with their age as of blamedAt.
	blame    [causes]float64
	blamedAt time.Time
}

type waitTally struct {
	slice int32
	class uint8
	jobs  float32
}

type waitCounts [waitClasses]float64

func classOf(wait time.Duration) uint8 {
	if wait < shortestWait {
		return 0
	}
	return uint8(min(1+math.Round(math.Log(float64(wait)/float64(shortestWait))/math.Log(classRatio)), waitClasses-1))
}

func sliceOf(t time.Time) int32 { return int32(t.Unix() / int64(waitSlice.Seconds())) }

// with counts the messages that still wait where they make it worse, so that a queue which has stopped shows.
func (r *waitRecord) with(now time.Time, started, waiting []Wait) *waitRecord {
	if len(started)+len(waiting) == 0 {
		return r
	}
	next := waitRecord{}
	if r != nil {
		next = *r
	}
	oldest := sliceOf(now.Add(waitSlice/2 - waitWindow))
	next.at, next.tallies = now, slices.DeleteFunc(slices.Clone(next.tallies), func(t waitTally) bool { return t.slice < oldest })
	for _, wait := range started {
		tally := waitTally{sliceOf(now), classOf(wait.Time), float32(wait.Jobs)}
		if i := slices.IndexFunc(next.tallies, func(t waitTally) bool { return t.slice == tally.slice && t.class == tally.class }); i >= 0 {
			next.tallies[i].jobs += tally.jobs
		} else {
			next.tallies = append(next.tallies, tally)
		}
	}
	var counts waitCounts
	counts.add(next.tallies)
	next.p95 = counts.p95()
	for _, wait := range waiting {
		counts[classOf(wait.Time)] += float64(wait.Jobs)
	}
	next.p95 = max(next.p95, counts.p95())
	return &next
}

func (r *waitRecord) unlessExpired(now time.Time) *waitRecord {
	if r != nil && now.Sub(r.at) >= waitWindow {
		return nil
	}
	return r
}

func (c *waitCounts) add(tallies []waitTally) {
	for _, t := range tallies {
		c[t.class] += float64(t.jobs)
	}
}

func (c *waitCounts) p95() time.Duration {
	var all, below float64
	for _, jobs := range c {
		all += jobs
	}
	for class, jobs := range c {
		if below += jobs; below > 0.95*all && class > 0 {
			wait := rounded(shortestWait.Seconds() * math.Pow(classRatio, float64(class-1)))
			return wait.Round(shortestWait)
		} else if below > 0.95*all {
			break
		}
	}
	return 0
}

// waitP95 is that of the queue where it is longest.
func (m Memory) waitP95() (p95 time.Duration, known bool) {
	for _, q := range m.queues {
		if q.waits != nil {
			p95, known = max(p95, q.waits.p95), true
		}
	}
	return p95, known
}

func (m Memory) waitsExpireAt() (first time.Time) {
	for _, q := range m.queues {
		if q.waits != nil && (first.IsZero() || q.waits.at.Add(waitWindow).Before(first)) {
			first = q.waits.at.Add(waitWindow)
		}
	}
	return first
}

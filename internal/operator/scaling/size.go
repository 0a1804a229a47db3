package scaling

import (
	"fmt"
	"math"
	"strings"
)

// size is the pods that the work calls for, before any hold or bound.
func (e estimate) size(m *Memory) steps {
	s := steps{e.demand()}
	needed := min(s.pods(), e.atOnce(), e.limit.pods)
	if e.byWait() {
		s = s.atMost(step{e.atOnce(), "a slot each is enough"}, e.inTime())
		m.peaks = withPeak(m.peaks, peak{e.now, e.atOnce()}, e.ScaleDownDelay)
		if e.now.Sub(m.activeAt) < e.ScaleDownDelay {
			s = s.atLeast(e.forLoad(m.peaks[0].pods))
		}
	} else {
		m.peaks = withPeak(m.peaks, peak{e.now, min(s.pods(), e.limit.pods)}, e.ScaleDownDelay)
		s = s.atLeast(step{min(m.peaks[0].pods, e.Replicas), "needed within the last " + words(e.ScaleDownDelay)})
	}
	s = s.atLeast(m.forecast.floors(e.now)...).atMost(e.limit.step)
	// Only as many again, in case the new ones take none either.
	if e.idle > 0 && e.waiting > 0 && e.limit.cause < causePause {
		s = s.atLeast(step{min(s.pods(), e.Max) + min(e.idle, s.pods()), "no work is taken by " + countPods(e.idle)})
	}
	if _, retired := e.onlyHoldingRejects(); retired > 0 && needed > 0 && e.limit.cause < causePause {
		s = s.atLeast(step{min(needed, e.Max) + retired, "only rejected messages are held by " + countPods(retired)})
	}
	if e.pressing()+e.running >= max(int64(e.Replicas)*e.perPod, 1) && e.limit.cause != causeSingleActive {
		m.fullAt = e.now
	}
	return s
}

// pressing is the waiting messages that are a reason to keep every pod.
func (e estimate) pressing() int64 {
	// Only a pod that drains may go while it could be handed a message.
	if e.limit.sheds && (e.protected || e.limit.cause != causeRate) {
		return 0
	}
	return e.waiting
}

// atOnce is the pods that would leave no message waiting.
func (e estimate) atOnce() int32 { return podsFor(float64(e.waiting+e.running), e.perPod) }

func (e estimate) demand() step {
	counted, perPod := fmt.Sprintf("%d waiting and %d running", e.waiting, e.running), ""
	if e.perPod < e.Concurrency {
		perPod = fmt.Sprintf(", prefetch leaves a pod %d of its %d slots", e.perPod, e.Concurrency)
	} else if e.perPod > 1 {
		perPod = fmt.Sprintf(", %d slots a pod", e.perPod)
	}
	switch {
	case e.waiting+e.unacked+e.running == 0 && e.Listing != nil:
		return step{0, "nothing waiting or running"}
	case e.MessagesPerPod > 0:
		unacked := fmt.Sprint(e.unacked)
		if e.Listing == nil {
			unacked = "an unknown number"
		}
		return step{podsFor(float64(e.waiting+e.unacked), e.MessagesPerPod), fmt.Sprintf("%d waiting and %s unacked, %d a pod", e.waiting, unacked, e.MessagesPerPod)}
	case e.waiting == 0:
		return step{e.atOnce(), counted + perPod}
	case !e.byWait():
		return step{e.atOnce(), counted + perPod + ", a slot each until the job time is learned"}
	}
	load := "no new arrivals"
	if e.load > 0 {
		load = fmt.Sprintf("load %.1f, %.1f spare", e.load, e.spare)
	}
	if len(e.queues) == 1 {
		q := e.queues[0]
		return step{podsFor(max(q.inTime()+e.spare, e.load), e.perPod), fmt.Sprintf("%s, %s, %s%s", counted, q.terms(), load, perPod)}
	}
	slots, each := e.overQueues()
	return step{podsFor(max(slots+e.spare, e.load), e.perPod), fmt.Sprintf("%s (%s), %s%s", counted, each, load, perPod)}
}

// inTime is the slots that reach the last waiting message within the target.
func (q queueEstimate) inTime() float64 {
	return float64(q.waiting) * q.slotSeconds / (q.target - q.forStarts).Seconds()
}

func (q queueEstimate) terms() string {
	job := words(rounded(q.jobSeconds)) + " a job"
	if q.jobSeconds == 0 {
		return "a slot each until the job time is learned"
	} else if q.slotSeconds > q.jobSeconds {
		job += " and " + words(rounded(q.slotSeconds-q.jobSeconds)) + " for a new pod"
	}
	if q.forStarts > 0 {
		return job + ", target " + words(q.target) + " less " + words(q.forStarts) + " for starts"
	}
	return job + ", target " + words(q.target)
}

// overQueues adds up the slots that each queue needs for its own target.
func (e estimate) overQueues() (slots float64, sentence string) {
	const mostNamed = 4
	var parts []string
	for _, q := range e.queues {
		atOnce := float64(q.waiting) + q.running
		// The slots that its jobs have taken are of no use to another queue.
		need := min(max(q.inTime(), q.load), atOnce)
		if q.jobSeconds == 0 {
			need = atOnce
		} else if q.holdsUp(e.queues) {
			need = max(need, q.running)
		}
		terms := q.terms()
		if q.SingleActive && need > float64(e.perPod) {
			need, terms = float64(e.perPod), "a single active consumer"
		}
		if slots += need; need >= 0.05 && len(parts) < mostNamed {
			parts = append(parts, fmt.Sprintf("%.1f slots for %d waiting in %s, %s", need, q.waiting, key(q.Name, q.Pattern), terms))
		} else if need >= 0.05 && len(parts) == mostNamed {
			parts = append(parts, "more")
		}
	}
	if len(parts) == 0 {
		return slots, "all within their targets"
	}
	return slots, strings.Join(parts, " + ")
}

// holdsUp tells whether the queue's jobs last longer than another's waiting messages may wait.
func (q queueEstimate) holdsUp(queues []queueEstimate) bool {
	for _, other := range queues {
		if other.key != q.key && other.waiting > 0 && q.jobSeconds > other.target.Seconds() {
			return true
		}
	}
	return false
}

// inTime leaves out the pods that would start only after the backlog has gone.
func (e estimate) inTime() step {
	const why = "more would start after the backlog has gone"
	backlog, known := e.backlog()
	var sustained, longest float64
	for _, q := range e.queues {
		sustained, longest = sustained+q.sustained, max(longest, q.slotSeconds)
	}
	// The jobs that are running may all have just begun.
	horizon := e.start.Seconds() - longest
	if !known || horizon <= 0 || e.Replicas == 0 || e.idle > 0 {
		return step{e.atOnce(), why}
	}
	// Chance can add √load to the arrivals.
	left := backlog + (sustained+math.Sqrt(sustained)-float64(e.slots))*horizon - float64(e.perPod)*max(e.headStart.Seconds()-longest*float64(e.starting), 0)
	return step{e.Replicas + min(podsFor(max(left, 0)/longest, e.perPod), e.Max), why}
}

// forLoad keeps the pods that the load needs, and the spare ones among those that were used lately.
func (e estimate) forLoad(used int32) step {
	keep := min(podsFor(e.load+e.spare, e.perPod), max(used, podsFor(e.load, e.perPod)))
	// Pods that are all used stay through the whole swing, so that steady load gives a steady count.
	if used >= e.Replicas && e.Replicas <= podsFor(e.load+2*e.spare, e.perPod) {
		keep = e.Replicas
	}
	return step{min(keep, e.Replicas), fmt.Sprintf("load %.1f, and %.1f spare", e.load, e.spare)}
}

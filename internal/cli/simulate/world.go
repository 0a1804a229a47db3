package simulate

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate/plot"
	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/contract"
)

// A world is what really happens in the queues and the pods. Its times count from the start of the trace.
type world struct {
	setup
	Result
	now time.Duration
	// future messages are not published yet, and delayed ones wait for a retry, the next first.
	future, delayed []message
	ready           [][]message
	acks            []int64
	pods            []*pod
	podsChanged     bool
	// left is the jobs that have not ended for good, and lastEndAt when one last did.
	left      int
	lastEndAt time.Duration
	// The broker offers pods and queues their turns. nextStartAt is when the rate limit allows the next job.
	podTurn, queueTurn int
	nextStartAt        time.Duration
	lastPodUpAt        time.Duration
}

func (s setup) queueOf(job trace.Job) int {
	if i := slices.IndexFunc(s.queues, func(q v1alpha1.QueueReference) bool { return job.Queue == "" || q.Name == job.Queue }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s.queues, func(q v1alpha1.QueueReference) bool {
		matches, _ := regexp.MatchString(q.Pattern, job.Queue) // check has compiled it
		return q.Pattern != "" && matches
	})
}

// newWorld begins early enough for the pods of minReplicas and of a schedule to be there.
func newWorld(s setup, jobs []trace.Job) *world {
	n := len(s.queues)
	w := &world{setup: s, ready: make([][]message, n), acks: make([]int64, n), left: len(jobs), Result: Result{Waits: make([][]time.Duration, n)}}
	w.now = -(s.PodStart + time.Duration(s.policy.Max)*s.PodSpacing + brokerTick).Truncate(step)
	w.nextStartAt, w.lastPodUpAt = w.now, w.now
	indexes := map[string]int{}
	for _, job := range jobs {
		if _, known := indexes[job.Queue]; !known {
			indexes[job.Queue] = s.queueOf(job)
		}
		w.future = append(w.future, message{queue: indexes[job.Queue], takes: job.Takes, rejects: job.Rejects, readyAt: job.At, counted: job.At >= s.WarmUp})
	}
	return w
}

func (w *world) over() bool {
	if w.left > 0 {
		return len(w.future) == 0 && w.now > w.lastEndAt+patience
	}
	return len(w.pods) <= int(w.policy.Min) && w.now > w.lastEndAt+time.Second || w.now >= w.lastEndAt+max(w.Tail, time.Second)
}

// advance plays every event up to a moment, each at its own time.
func (w *world) advance(until time.Duration) {
	for w.now < until {
		next := w.nextEvent(until)
		w.PodSeconds += float64(len(w.pods)) * (max(next, 0) - max(w.now, 0)).Seconds()
		w.now = next
		w.future, w.delayed = w.publish(w.future), w.publish(w.delayed)
		for _, p := range w.pods {
			if !p.up && !p.draining && p.startsAt <= w.now {
				p.up, p.changed, w.podsChanged = true, true, true
			}
			if w.finish(p); p.gate(&w.setup) == contract.GateSpent && p.held() == 0 {
				w.remove(p)
				w.create()
			}
		}
		w.pods = slices.DeleteFunc(w.pods, func(p *pod) bool { return p.draining && p.held() == 0 && w.now >= p.idleAt+w.PodStop })
		w.deliver()
	}
	moment := plot.Moment{At: w.now.Seconds(), Backlog: w.backlog(), Pods: len(w.pods)}
	if n := len(w.Timeline); w.now >= 0 && (n == 0 || w.Timeline[n-1].Backlog != moment.Backlog || w.Timeline[n-1].Pods != moment.Pods || w.over()) {
		w.Timeline, w.PeakPods = append(w.Timeline, moment), max(w.PeakPods, len(w.pods))
	}
}

func (w *world) backlog() (messages int) {
	for _, queue := range w.ready {
		messages += len(queue)
	}
	return messages
}

func (w *world) nextEvent(next time.Duration) time.Duration {
	for _, coming := range [][]message{w.future, w.delayed} {
		if len(coming) > 0 {
			next = min(next, coming[0].readyAt)
		}
	}
	if w.nextStartAt > w.now {
		next = min(next, w.nextStartAt)
	}
	for _, p := range w.pods {
		if !p.up && !p.draining {
			next = min(next, p.startsAt)
		}
		for _, m := range p.running {
			next = min(next, m.startedAt+m.takes)
		}
	}
	return max(next, w.now)
}

func (w *world) publish(coming []message) []message {
	for ; len(coming) > 0 && coming[0].readyAt <= w.now; coming = coming[1:] {
		w.ready[coming[0].queue] = append(w.ready[coming[0].queue], coming[0])
	}
	return coming
}

func (w *world) finish(p *pod) {
	p.running = slices.DeleteFunc(p.running, func(m message) bool {
		if m.startedAt+m.takes > w.now {
			return false
		}
		w.settle(p, m)
		return true
	})
	for len(p.buffered) > 0 && int64(len(p.running)) < w.policy.Concurrency {
		m := p.buffered[0]
		m.startedAt = w.now
		if p.buffered, p.running = p.buffered[1:], append(p.running, m); m.counted {
			w.Waits[m.queue] = append(w.Waits[m.queue], w.now-m.readyAt)
		}
	}
}

func (w *world) settle(p *pod, m message) {
	use := &p.use[m.queue]
	use.Held, p.idleAt, p.changed, w.lastEndAt = use.Held-1, w.now, true, w.now
	if m.retries >= m.rejects {
		use.Acked, use.Timed, use.JobTime, p.failures, w.left = use.Acked+1, use.Timed+1, use.JobTime+m.takes, 0, w.left-1
		if !w.blind() {
			w.acks[m.queue]++
		}
		return
	}
	use.Rejected, p.failures, p.probeAt = use.Rejected+1, p.failures+1, w.now+w.probe
	if m.retries >= len(w.retryDelays) {
		w.Dead, w.left = w.Dead+1, w.left-1
		return
	}
	m.readyAt, m.retries = w.now+w.retryDelays[m.retries], m.retries+1
	i, _ := slices.BinarySearchFunc(w.delayed, m.readyAt+1, func(m message, at time.Duration) int { return cmp.Compare(m.readyAt, at) })
	w.delayed = slices.Insert(w.delayed, i, m)
}

// blind is true if jobs count as done when they are delivered, and no report says otherwise.
func (s *setup) blind() bool { return s.policy.AutoAck && (!s.sidecar || s.unreachable) }

// deliver deals messages in turn to the consumers that have room.
func (w *world) deliver() {
	for refused := 0; refused < len(w.pods) && w.nextStartAt <= w.now && w.backlog() > 0; refused++ {
		w.podTurn = (w.podTurn + 1) % len(w.pods)
		p := w.pods[w.podTurn]
		if !p.hasRoom(&w.setup, w.now) {
			continue
		}
		for w.queueTurn = (w.queueTurn + 1) % len(w.ready); len(w.ready[w.queueTurn]) == 0; {
			w.queueTurn = (w.queueTurn + 1) % len(w.ready)
		}
		q := w.queueTurn
		p.buffered, w.ready[q], refused = append(p.buffered, w.ready[q][0]), w.ready[q][1:], -1
		p.use[q].Delivered, p.use[q].Held, p.taken, p.changed = p.use[q].Delivered+1, p.use[q].Held+1, p.taken+1, true
		if w.finish(p); w.blind() {
			w.acks[q]++
		}
		if w.policy.Rate > 0 {
			w.nextStartAt = w.now + time.Duration(float64(time.Second)/w.policy.Rate)
		}
	}
}

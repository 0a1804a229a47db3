package simulate

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"time"

	"workqueue.dev/operator/internal/cli/simulate/plot"
	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

const (
	// stallTimeout ends a run in which no job has ended for so long.
	stallTimeout = 32 * 24 * time.Hour
	// shortestTail lets the operator see the last job end.
	shortestTail = time.Second
)

// A cluster is what really happens in the queues and the pods.
type cluster struct {
	setup  *setup
	now    time.Duration
	result Result

	// unpublished messages are still to come, and delayed ones wait for a retry. Both have the next first.
	unpublished []message
	delayed     []message
	// ready and acks are by queue.
	ready [][]message
	acks  []int64
	// jobsLeft have not ended for good, and lastEndAt is when an attempt last ended.
	jobsLeft  int
	lastEndAt time.Duration
	// The broker offers pods and queues their turns.
	podTurn   int
	queueTurn int

	pods        []*pod
	lastPodUpAt time.Duration
	// podsChanged is true if a pod has been made or has become ready since the operator was last told.
	podsChanged bool
	// settings are those of every sidecar, and reports the last that each has sent.
	settings contract.Settings
	reports  map[string]*contract.Report
}

func newCluster(s *setup, jobs []trace.Job) *cluster {
	// It begins early enough for the pods of minReplicas and of a schedule to be there.
	lead := (s.PodStart + time.Duration(s.policy.Max)*s.PodSpacing + statsPeriod).Truncate(step)
	c := &cluster{
		setup:       s,
		now:         -lead,
		result:      Result{Waits: make([][]time.Duration, len(s.queues))},
		ready:       make([][]message, len(s.queues)),
		acks:        make([]int64, len(s.queues)),
		jobsLeft:    len(jobs),
		lastPodUpAt: -lead,
		settings:    contract.Settings{Breaker: s.breaker, JobsPerPod: int(s.policy.JobsPerPod)},
		reports:     map[string]*contract.Report{},
	}
	if s.policy.Rate > 0 {
		c.settings.Rate = &contract.Rate{}
	}
	indexes := map[string]int{}
	for _, job := range jobs {
		if _, known := indexes[job.Queue]; !known {
			indexes[job.Queue] = s.queueOf(job)
		}
		c.unpublished = append(c.unpublished, message{
			queue:   indexes[job.Queue],
			takes:   job.Takes,
			rejects: job.Rejects,
			readyAt: job.At,
			counted: job.At >= s.WarmUp,
		})
	}
	return c
}

// clock is the time of day.
func (c *cluster) clock() time.Time { return c.setup.Begin.Add(c.now) }

func (c *cluster) isOver() bool {
	quietFor := c.now - c.lastEndAt
	if c.jobsLeft > 0 {
		return len(c.unpublished) == 0 && quietFor > stallTimeout
	}
	scaledDown := len(c.pods) <= int(c.setup.policy.Min) && quietFor > shortestTail
	return scaledDown || quietFor >= max(c.setup.Tail, shortestTail)
}

// advance plays every event up to a moment, each at its own time.
func (c *cluster) advance(until time.Duration) {
	for c.now < until {
		next := c.nextEventAt(until)
		paidFor := max(next, 0) - max(c.now, 0) // the time before the trace is free
		c.result.PodSeconds += float64(len(c.pods)) * paidFor.Seconds()
		c.now = next

		c.unpublished = c.publishDue(c.unpublished)
		c.delayed = c.publishDue(c.delayed)
		for _, p := range c.pods {
			c.advancePod(p)
		}
		c.deleteDrainedPods()
		c.deliver()
	}
	c.recordMoment()
}

func (c *cluster) nextEventAt(latest time.Duration) time.Duration {
	next := latest
	if len(c.unpublished) > 0 {
		next = min(next, c.unpublished[0].readyAt)
	}
	if len(c.delayed) > 0 {
		next = min(next, c.delayed[0].readyAt)
	}
	for _, p := range c.pods {
		next = min(next, p.gateChangesAt)
		if p.isStarting() {
			next = min(next, p.startsAt)
		}
		for i := range p.running {
			next = min(next, p.running[i].endsAt())
		}
	}
	return max(next, c.now)
}

// recordMoment adds to the timeline if that shows a change, or the end.
func (c *cluster) recordMoment() {
	if c.now < 0 {
		return
	}
	moment := plot.Moment{At: c.now.Seconds(), Backlog: c.backlog(), Pods: len(c.pods)}
	if timeline := c.result.Timeline; len(timeline) > 0 {
		last := timeline[len(timeline)-1]
		if last.Backlog == moment.Backlog && last.Pods == moment.Pods && !c.isOver() {
			return
		}
	}
	c.result.Timeline = append(c.result.Timeline, moment)
	c.result.PeakPods = max(c.result.PeakPods, moment.Pods)
}

// The queues.

func (c *cluster) backlog() int {
	var messages int
	for _, queue := range c.ready {
		messages += len(queue)
	}
	return messages
}

// publishDue returns the messages whose time has not come.
func (c *cluster) publishDue(coming []message) []message {
	for len(coming) > 0 && coming[0].readyAt <= c.now {
		queue := coming[0].queue
		c.ready[queue] = append(c.ready[queue], coming[0])
		coming = coming[1:]
	}
	return coming
}

// deliver deals messages in turn to the pods that have room, until all have refused.
func (c *cluster) deliver() {
	refusals := 0
	for refusals < len(c.pods) && c.backlog() > 0 {
		c.podTurn = (c.podTurn + 1) % len(c.pods)
		p := c.pods[c.podTurn]
		if !p.canTake(c.setup.policy.Prefetch) {
			refusals++
			continue
		}
		refusals = 0
		m := c.nextMessage()
		p.take(m, c.now)
		c.runJobs(p)
		if c.setup.jobsAreHidden() {
			c.acks[m.queue]++
		}
	}
}

// nextMessage takes one from the next queue in turn that has any. There must be a backlog.
func (c *cluster) nextMessage() message {
	for {
		c.queueTurn = (c.queueTurn + 1) % len(c.ready)
		if queue := c.ready[c.queueTurn]; len(queue) > 0 {
			c.ready[c.queueTurn] = queue[1:]
			return queue[0]
		}
	}
}

// retry puts a rejected message into its next delay, or into the dead-letter queue.
func (c *cluster) retry(m message) {
	if m.retries >= len(c.setup.retryDelays) {
		c.result.Dead++
		c.jobsLeft--
		return
	}
	m.readyAt = c.now + c.setup.retryDelays[m.retries]
	m.retries++
	place := sort.Search(len(c.delayed), func(i int) bool { return c.delayed[i].readyAt > m.readyAt })
	c.delayed = slices.Insert(c.delayed, place, m)
}

// The workers.

func (c *cluster) advancePod(p *pod) {
	if p.isStarting() && p.startsAt <= c.now {
		p.up = true
		p.object.ReadySince = c.clock()
		c.podsChanged = true
	}
	if p.gateChangesAt <= c.now {
		p.readGate(c.now)
	}
	c.runJobs(p)
	// The operator deletes a pod that has done its jobsPerPod, and the ReplicaSet makes another.
	if p.held() == 0 && p.gateState == contract.GateExhausted {
		c.removePod(p)
		c.createPod()
	}
}

// runJobs ends the pod's jobs that are due, and starts buffered ones in the free slots.
func (c *cluster) runJobs(p *pod) {
	for i := 0; i < len(p.running); {
		if p.running[i].endsAt() > c.now {
			i++
			continue
		}
		ended := p.running[i]
		p.running = slices.Delete(p.running, i, i+1)
		c.endJob(p, ended)
	}
	for len(p.buffered) > 0 && int64(len(p.running)) < c.setup.policy.Concurrency {
		m := p.buffered[0]
		m.startedAt = c.now
		p.buffered = p.buffered[1:]
		p.running = append(p.running, m)
		if m.counted {
			c.result.Waits[m.queue] = append(c.result.Waits[m.queue], c.now-m.readyAt)
		}
	}
}

func (c *cluster) endJob(p *pod, m message) {
	succeeded := m.retries >= m.rejects
	p.settle(m, succeeded, c.now)
	c.lastEndAt = c.now
	if !succeeded {
		c.retry(m)
		return
	}
	c.jobsLeft--
	if !c.setup.jobsAreHidden() {
		c.acks[m.queue]++
	}
}

// configure gives every sidecar new settings at once.
func (c *cluster) configure(settings contract.Settings) {
	c.settings = settings
	for _, p := range c.pods {
		p.configure(settings, c.now)
	}
}

// announceChanges sends the reports that are due, and tells whether the operator has news of the pods.
func (c *cluster) announceChanges() bool {
	changed := c.podsChanged
	c.podsChanged = false
	for _, p := range c.pods {
		if c.setup.podsReport && p.reportIsDue(c.now) {
			c.reports[p.object.Name] = p.report(c.settings.Revision, c.setup.policy.Prefetch, c.now)
			changed = true
		}
	}
	return changed
}

// The ReplicaSet.

func (c *cluster) listPods() pods.List {
	list := make(pods.List, len(c.pods))
	for i, p := range c.pods {
		list[i] = &p.object
	}
	return list
}

func (c *cluster) replicas() int32 {
	var live int32
	for _, p := range c.pods {
		if !p.object.Terminating {
			live++
		}
	}
	return live
}

// resize removes unready pods first, then the marked ones, then the newest.
func (c *cluster) resize(replicas int, marked []string) {
	live := slices.DeleteFunc(slices.Clone(c.pods), func(p *pod) bool { return p.object.Terminating })
	for range replicas - len(live) {
		c.createPod()
	}
	rank := func(p *pod) int {
		switch {
		case !p.up:
			return 0
		case slices.Contains(marked, p.object.Name):
			return 1
		}
		return 2
	}
	slices.SortFunc(live, func(a, b *pod) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.startsAt, a.startsAt)) })
	surplus := max(len(live)-replicas, 0)
	for _, p := range live[:surplus] {
		c.removePod(p)
	}
}

func (c *cluster) createPod() {
	c.result.PodsCreated++
	c.lastPodUpAt = max(c.now+c.setup.PodStart, c.lastPodUpAt+c.setup.PodSpacing)
	p := newPod(c.setup, strconv.Itoa(c.result.PodsCreated), c.now, c.lastPodUpAt)
	p.configure(c.settings, c.now)
	c.pods = append(c.pods, p)
	c.podsChanged = true
}

// removePod lets a pod with the sidecar drain. Any other dies, and the broker takes its unacked messages back.
func (c *cluster) removePod(p *pod) {
	p.terminate(c.now)
	if c.setup.hasSidecar {
		return
	}
	c.result.Interrupted += len(p.running)
	for _, m := range slices.Concat(p.running, p.buffered) {
		p.counters[m.queue].Held--
		if c.setup.policy.AutoAck {
			c.jobsLeft-- // it is lost
			c.lastEndAt = c.now
		} else {
			c.ready[m.queue] = slices.Insert(c.ready[m.queue], 0, m)
		}
	}
	p.running = nil
	p.buffered = nil
}

func (c *cluster) deleteDrainedPods() {
	c.pods = slices.DeleteFunc(c.pods, func(p *pod) bool {
		isGone := p.object.Terminating && p.held() == 0 && c.now >= p.idleAt+c.setup.PodStop
		if isGone {
			delete(c.reports, p.object.Name)
		}
		return isGone
	})
}

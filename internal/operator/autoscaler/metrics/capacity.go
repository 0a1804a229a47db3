package metrics

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/pods"
)

// Capacity is what the pods do and could do, over all queues. It leaves out the pods that are
// terminating and their messages, which are spoken for.
type Capacity struct {
	// Waiting messages can go to any pod. Unacked ones are on a pod, and have not passed their timeout.
	Waiting int64
	Unacked int64
	// Running is the jobs in progress. Unacked messages beyond them are buffered or deferred.
	Running int64
	// Guessed is the part of Running that is on silent pods.
	Guessed int64
	// UnseenBuffered is the unacked messages on silent pods that those have no slot for. Nothing shows when they start.
	UnseenBuffered int64
	// Stranded is the jobs that may still run although they no longer count: those that are overdue or lost.
	Stranded int64
	// Draining is the messages and lost jobs of the terminating pods, and the only field that looks at those.
	Draining int64
	// Slots is how many jobs the pods that take work can run, and SlotsPerPod how many a further pod could.
	Slots       int64
	SlotsPerPod int64
	// RestrainedPods can run fewer jobs than usual, as after a crash or a timeout, and have RestrainedSlots left.
	RestrainedPods  int32
	RestrainedSlots int64
	// ExhaustedPods have taken their jobsPerPod, and have both running jobs and empty slots.
	ExhaustedPods int32
	// UnusableSlots is what those two kinds of pod lack.
	UnusableSlots int64
	// KeptSlots are part of Slots, but are kept free for urgent queues, and do nothing for a backlog of slow jobs.
	KeptSlots int64

	// Each pod is either reporting or silent.
	ReportingPods int32
	SilentPods    int32
	// TakingPods take work, and BusyPods may hold some.
	TakingPods int32
	BusyPods   int32
	// StartingPods have yet to take work, and have spent StartProgress on that in all.
	StartingPods  int32
	StartProgress time.Duration
	// NotConsumingPods are ready and have had time to start taking work, but neither consume nor poll.
	NotConsumingPods int32
	OpenBreakers     int32
	// BackingOffPods try one message now and then, since every job goes wrong in them.
	BackingOffPods int32

	// AllProtected is true if every pod finishes its jobs when it is removed.
	AllProtected bool
	// HasHiddenJobs is true if auto-acked jobs may be running, which no count shows.
	HasHiddenJobs bool
	// GuessMayBeDeferred is true if a silent pod holds so much that Guessed may be no jobs at all.
	GuessMayBeDeferred bool
	// BrokerViewIsBehind is true if a message is unacked that the broker's view of the pods does not show yet.
	BrokerViewIsBehind bool
	// UnreadyPodMayBeBusy is true if such a message could be on a pod that is not ready and does not drain.
	UnreadyPodMayBeBusy bool
	// HolderIsUnknown is true if a message is unacked, and may be on a pod that does not drain and that
	// the broker cannot tell from the others, as behind a NAT or with AMQP 1.0.
	HolderIsUnknown bool

	// takingAsUsual are the TakingPods that are not restrained.
	takingAsUsual int32
}

// presentCapacity takes the pods that report at their word, and judges the silent ones from what is
// left of the broker's counts.
func presentCapacity(policy *config.Policy, s *Snapshot) Capacity {
	c := Capacity{Waiting: s.Counts.Probe.Ready, AllProtected: true}
	silent := silentGroup{consumers: s.Counts.Probe.Consumers}
	if s.Counts.Listing != nil {
		silent.unacked = s.Counts.Listing.Unacked
	}
	for _, pod := range s.Pods {
		if !pod.DrainsSafely && !pod.Terminating {
			c.AllProtected = false
		}
		if pod.Terminating {
			c.Draining += pod.Held + pod.LostJobs
		}
		if !pod.ReportsJobs() {
			silent.pods = append(silent.pods, pod)
			continue
		}
		silent.unacked -= pod.Held
		if pod.Gate == contract.GateOpen { // behind any other gate, the broker may not see its consumers
			silent.consumers = max(silent.consumers-pod.Consumers, 0)
		}
		if !pod.Terminating {
			addReportingPod(&c, policy, pod)
		}
	}
	silent.addTo(&c, policy, s)
	return c
}

func addReportingPod(c *Capacity, policy *config.Policy, pod *pods.Pod) {
	running := runningJobs(policy, pod)
	c.ReportingPods++
	c.Unacked += max(pod.Held-pod.Overdue, 0)
	c.Running += running
	c.Stranded += pod.Overdue + pod.LostJobs
	if IsBusy(pod) {
		c.BusyPods++
	}
	switch pod.Gate {
	case contract.GateBreaker:
		c.OpenBreakers++
	case contract.GateBackoff:
		c.BackingOffPods++
	}

	usual := policy.MostSlots()
	if prefetch := pod.Consumers * int64(pod.Report.Prefetch); prefetch > 0 {
		usual = min(usual, max(prefetch, running))
	}
	if pod.Exhausted() {
		// It is replaced once its last job has ended. Until then its other slots stand empty.
		if running > 0 && running < usual {
			c.ExhaustedPods++
			c.UnusableSlots += usual - running
		}
		return
	}
	if !pod.TakesWork && pod.LostJobs == 0 {
		return
	}
	var slots int64
	if pod.TakesWork {
		slots = min(usual, max(pod.Slots(policy.Concurrency), running))
		c.TakingPods++
		c.Slots += slots
		c.KeptSlots += min(pod.Report.KeptSlots, max(slots-running, 0))
	}
	if slots == usual {
		c.takingAsUsual++
		return
	}
	c.RestrainedPods++
	c.RestrainedSlots += slots
	c.UnusableSlots += usual - slots
}

// IsBusy tells whether the pod holds a message, or may still run a job whose message has gone back.
func IsBusy(pod *pods.Pod) bool { return pod.Held > 0 || pod.LostJobs > 0 }

// runningJobs leaves out the overdue jobs of a pod that reports. They have failed, and say nothing of the load.
func runningJobs(policy *config.Policy, pod *pods.Pod) int64 {
	return max(min(pod.Held-pod.Deferred, policy.Concurrency)-pod.Overdue, 0)
}

// A silentGroup is the silent pods, with the part of the broker's counts that no report explains.
type silentGroup struct {
	// pods includes those that are terminating.
	pods      pods.List
	consumers int64
	unacked   int64

	// addTo works out the rest, step by step.
	live     pods.List
	replicas int32
	taking   int32
	slots    int64
	busy     int32
}

func (g *silentGroup) addTo(c *Capacity, policy *config.Policy, s *Snapshot) {
	g.live = g.pods.Live()
	c.SilentPods = int32(len(g.live))
	c.HasHiddenJobs = g.live.Any(func(p *pods.Pod) bool { return mayHideJobs(p, policy) })

	// With no report at all, the replicas stand for pods that the cache may not show yet.
	g.replicas = max(s.Deployment.Replicas-c.ReportingPods, 0)
	if c.ReportingPods > 0 {
		g.replicas = min(g.replicas, c.SilentPods)
	}
	g.countSlots(policy, s)

	allReport := c.ReportingPods > 0 && c.SilentPods == 0
	if s.Counts.Listing != nil && !allReport {
		g.placeUnacked(c, policy, s)
	}
	// A backlog is fresher than any unacked count.
	if g.consumers > 0 && backlogMeansFull(policy, s.Queues) {
		c.Guessed = g.slots
		c.GuessMayBeDeferred = false
		g.busy = max(g.busy, g.taking)
	}
	c.TakingPods += g.taking
	c.takingAsUsual += g.taking
	c.Slots += g.slots
	c.BusyPods += g.busy
	c.Running += c.Guessed
}

func mayHideJobs(pod *pods.Pod, policy *config.Policy) bool {
	mayHaveStarted := pod.Ready() || pod.TakesWork || !pod.DrainsSafely
	return pod.JobsUntracked || policy.AutoAck && mayHaveStarted
}

// backlogMeansFull tells whether messages wait that any consumer with room would have been sent.
func backlogMeansFull(policy *config.Policy, queues []Queue) bool {
	if policy.Paused || policy.Rate > 0 {
		return false
	}
	return slices.ContainsFunc(queues, func(q Queue) bool {
		return q.Waiting > 0 && q.Counts.Probe.Consumers > 0 && !q.Counts.SingleActive
	})
}

// countSlots goes by the ready pods, unless the broker's consumers say otherwise.
func (g *silentGroup) countSlots(policy *config.Policy, s *Snapshot) {
	ready := int64(len(g.live.Where(func(p *pods.Pod) bool { return p.Ready() || p.TakesWork })))
	taking := ready // if the queue has no consumer at all, they may use basic.get
	if s.Counts.Probe.Consumers > 0 && (ready == 0 || g.consumers < ready) {
		taking = g.consumers
	}
	g.taking = int32(min(taking, int64(g.replicas)))
	g.slots = int64(g.taking) * policy.MostSlots()
	if g.consumers > 0 && policy.Prefetch > 0 {
		g.slots = min(g.slots, g.consumers*policy.Prefetch)
	}
}

// placeUnacked guesses how many pods the unacked messages are on, and how many of them are running.
func (g *silentGroup) placeUnacked(c *Capacity, policy *config.Policy, s *Snapshot) {
	var placed, draining, seenBusy int64
	for _, pod := range g.pods {
		placed += pod.Held
		if pod.Terminating {
			draining += pod.Held
		} else if pod.Held > 0 {
			seenBusy++
			c.UnseenBuffered += max(pod.Held-policy.Concurrency, 0)
		}
	}
	unacked := max(g.unacked-draining, 0)
	brokerShowsEveryPod := len(g.pods) > 0 && !g.live.Any(func(p *pods.Pod) bool { return !p.ActivityKnown })

	// Each message that is not known to be on a pod may be on one of its own, if that has a consumer.
	unplaced := max(g.unacked-placed, 0)
	if unplaced > 0 && g.mayHoldUnseen() {
		c.HolderIsUnknown = len(g.live) > 1 // if only one pod is silent, it is the holder
		c.UnseenBuffered = max(c.UnseenBuffered, g.unacked-int64(len(g.pods))*policy.Concurrency)
	}
	someAreUnmatched := !brokerShowsEveryPod && g.consumers > 0
	// The queue's count is older than the reports. Messages that a reporting pod has acked since are
	// still in it, and look as if silent pods held them. Where all pods drain, it is safe to doubt that.
	countMayBeStale := c.ReportingPods > 0 && c.AllProtected && s.Counts.Probe.Consumers > 0
	if someAreUnmatched || countMayBeStale {
		// Each unplaced message counts as a busy pod below, and each such pod needs a consumer.
		unplaced = min(unplaced, g.consumers)
	}
	busy := min(seenBusy+unplaced, int64(g.replicas))
	// The queue's count and the view of the pods differ in age. A mistake is harmless only if pods drain.
	if c.AllProtected {
		busy = min(busy, unacked)
	} else {
		busy = max(busy, seenBusy)
	}
	g.busy = int32(busy)

	slotsEach := policy.MostSlots()
	if g.taking > 0 {
		slotsEach = divideRoundingUp(g.slots, int64(g.taking))
	}
	c.Unacked += unacked
	c.Guessed = min(unacked, busy*slotsEach)
	c.GuessMayBeDeferred = g.someHoldBeyondPrefetch(policy)
	c.BrokerViewIsBehind = brokerShowsEveryPod && unplaced > 0
	// A pod that has no address in its status yet cannot be matched to its consumer.
	mayLackAddress := func(p *pods.Pod) bool { return !p.Ready() && !p.DrainsSafely && !p.TakesWork }
	c.UnreadyPodMayBeBusy = unplaced > 0 && g.live.Any(mayLackAddress)
}

// mayHoldUnseen tells whether a pod that does not drain could hold messages without the broker ever showing it.
func (g *silentGroup) mayHoldUnseen() bool {
	// The broker counts a consumer that uses AMQP 1.0, but lists no channel for it.
	shown := int64(len(g.pods.Where(func(p *pods.Pod) bool { return p.TakesWork })))
	someAreUnlisted := g.consumers > shown
	return g.live.Any(func(p *pods.Pod) bool {
		mayBeUnlisted := someAreUnlisted && !p.TakesWork
		return !p.DrainsSafely && (!p.ActivityKnown || mayBeUnlisted)
	})
}

// someHoldBeyondPrefetch finds a worker that has raised its prefetch to make room for deferred messages.
func (g *silentGroup) someHoldBeyondPrefetch(policy *config.Policy) bool {
	if policy.Prefetch == 0 || g.consumers == 0 {
		return false
	}
	taking := int64(g.taking)
	perConsumer := max(policy.Concurrency, policy.Prefetch)
	// This allows each pod one consumer more than its share.
	allowedConsumers := g.consumers + taking
	mostOnAllPods := perConsumer * allowedConsumers
	mostOnOnePod := mostOnAllPods / max(taking, 1)
	return g.pods.Any(func(p *pods.Pod) bool { return p.Held > mostOnOnePod })
}

func divideRoundingUp(amount, parts int64) int64 { return (amount + parts - 1) / parts }

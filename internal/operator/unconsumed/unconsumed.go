// Package unconsumed finds the queues that match a pattern although the workers do not consume them, such
// as the error queues that some libraries keep beside each queue. Their messages are nobody's work, so
// they are left out of the counts that scaling and the health checks read. It does no I/O and reads no clock.
//
// Only a pod can show that a queue is not consumed: it is idle and has consumers, and yet none is on that
// queue. Without pods every queue looks unconsumed, so the verdict is remembered, and tested again now and then.
package unconsumed

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

const (
	// confirmAfter is how long a pod must pass a queue over before the queue counts as unconsumed. The broker
	// takes some seconds to list a new consumer.
	confirmAfter = 30 * time.Second
	// retestPeriod is how long a verdict holds without pods. The worker may have been changed meanwhile.
	retestPeriod = time.Hour
)

// A Filter remembers the unconsumed queues of one WorkQueue. Its zero value is ready for use.
type Filter struct {
	// queues are the matches that are unattended at present, by name.
	queues map[string]*evidence
	// backlogAt is when a message last waited in a queue that counts.
	backlogAt time.Time
}

// evidence is what is known against one queue.
type evidence struct {
	firstSeen time.Time
	// passedOverSince is when an idle pod was first seen to leave its messages waiting, or zero.
	passedOverSince time.Time
	unconsumed      bool
	// provenAt is when it was last passed over by a pod that is younger than its backlog, or zero. An older pod
	// proves less, since many workers look for their queues only when they start.
	provenAt time.Time
	// retesting is true from when the last pod has gone without a recent proof, until a new pod has had its chance.
	retesting bool
}

// A Result is the counts without the unconsumed queues.
type Result struct {
	Counts queuestats.Counts
	// Problem names those queues.
	Problem problem.Problem
	// Again is how soon Apply is due even if nothing changes, or 0 for never.
	Again time.Duration
}

// Apply weighs the evidence, and leaves the unconsumed queues out. It does not change its arguments.
func (f *Filter) Apply(counts queuestats.Counts, workers pods.State, now time.Time) Result {
	result := Result{Counts: counts}
	if counts.Probe == nil {
		return result
	}
	f.follow(counts, now)
	if len(f.queues) == 0 {
		f.backlogAt = counts.Probe.BacklogAt
		return result
	}

	idle := idleConsumers(workers)
	hasPods := len(workers.Pods.Live()) > 0
	for _, e := range f.queues {
		e.weigh(idle, hasPods, now)
	}
	result.Again = f.nextCheck(now)

	var names []string
	for name, e := range f.queues {
		if e.unconsumed {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		f.backlogAt = counts.Probe.BacklogAt
		return result
	}
	result.Counts = f.subtract(counts, now)
	result.Problem = describe(slices.Min(names), len(names))
	return result
}

// follow keeps evidence for the queues that are unattended, and for no others.
func (f *Filter) follow(counts queuestats.Counts, now time.Time) {
	var present map[string]*evidence
	for _, pattern := range counts.Queues {
		for _, backlog := range pattern.Unattended {
			if present == nil {
				present = map[string]*evidence{}
			}
			present[backlog.Queue] = f.queues[backlog.Queue]
			if present[backlog.Queue] == nil {
				present[backlog.Queue] = &evidence{firstSeen: now}
			}
		}
	}
	if counts.Listing == nil && f.queues != nil {
		// A queue that is missing now may only be uncounted.
		maps.Copy(f.queues, present)
		return
	}
	f.queues = present
}

// idleConsumers are the pods that would be sent a message of any queue that they consume.
func idleConsumers(workers pods.State) pods.List {
	broker := workers.Broker
	// A worker that polls has no consumer on its queues, and may come by only now and then.
	polls := func(p *pods.Pod) bool {
		return broker.ByPod[p.Name].Polls || p.Report != nil && p.Report.Total().Polls > 0
	}
	if !broker.Known || broker.Unmatched.Polls || workers.Pods.Any(polls) {
		return nil
	}
	return workers.Pods.Live().Where(func(p *pods.Pod) bool {
		// Behind any other gate, a sidecar may be holding consumers back.
		isOpen := !p.HasSidecar() || p.Gate == contract.GateOpen
		isIdle := p.Held+p.LostJobs == 0
		return isOpen && isIdle && len(broker.ByPod[p.Name].Consumers) > 0
	})
}

func (e *evidence) weigh(idle pods.List, hasPods bool, now time.Time) {
	if !hasPods {
		e.passedOverSince = time.Time{}
		e.retesting = now.Sub(e.provenAt) >= retestPeriod
	}
	if len(idle) == 0 {
		return
	}
	e.passedOverSince = pods.Since(e.passedOverSince, true, now)
	if now.Sub(e.passedOverSince) < confirmAfter {
		return
	}
	e.unconsumed = true
	// Creation times are in whole seconds.
	backlogBegan := e.firstSeen.Truncate(time.Second)
	if e.retesting || idle.Any(func(p *pods.Pod) bool { return !p.CreatedAt.Before(backlogBegan) }) {
		e.provenAt = now
	}
	e.retesting = false
}

// ignored is how many of its messages do not count. During a retest one does, which starts one pod.
func (e *evidence) ignored(ready int64) int64 {
	switch {
	case !e.unconsumed:
		return 0
	case e.retesting:
		return ready - 1
	}
	return ready
}

// nextCheck is when a retest falls due. While messages count and wait, the caller comes back by itself.
func (f *Filter) nextCheck(now time.Time) time.Duration {
	var soonest time.Duration
	for _, e := range f.queues {
		left := e.provenAt.Add(retestPeriod).Sub(now)
		if left > 0 && (soonest == 0 || left < soonest) {
			soonest = left
		}
	}
	return soonest
}

// subtract takes the messages of the unconsumed queues off each pattern, and off the sum.
func (f *Filter) subtract(counts queuestats.Counts, now time.Time) queuestats.Counts {
	counts.Queues = slices.Clone(counts.Queues)
	var total int64
	for i := range counts.Queues {
		pattern := &counts.Queues[i]
		var ignored int64
		for _, backlog := range pattern.Unattended {
			messages := f.queues[backlog.Queue].ignored(backlog.Ready)
			ignored += messages
			if messages == backlog.Ready {
				pattern.MatchesWithMessages--
			}
		}
		pattern.Probe, pattern.Listing = withFewerReady(pattern.Probe, pattern.Listing, ignored)
		total += ignored
	}
	counts.Probe, counts.Listing = withFewerReady(counts.Probe, counts.Listing, total)

	// The poller's BacklogAt follows the ignored messages too, and would keep every pod for ever.
	if counts.Probe.Ready > 0 {
		f.backlogAt = now
	}
	counts.Probe.BacklogAt = f.backlogAt
	return counts
}

func withFewerReady(probe *queuestats.Probe, listing *queuestats.Listing, messages int64) (*queuestats.Probe, *queuestats.Listing) {
	if probe != nil {
		probe = new(*probe)
		probe.Ready = max(probe.Ready-messages, 0)
	}
	if listing != nil {
		listing = new(*listing)
		listing.Ready = max(listing.Ready-messages, 0)
	}
	return probe, listing
}

func describe(first string, count int) problem.Problem {
	which := fmt.Sprintf("%q", first)
	if count > 1 {
		which += fmt.Sprintf(" (and %d more)", count-1)
	}
	return problem.New(v1alpha1.ReasonNotConsuming,
		"Queue %s matches a pattern of spec.scaling.extraQueues, but no worker consumes it, so its messages are not counted. "+
			"Narrow the pattern, or have the workers consume it.", which)
}

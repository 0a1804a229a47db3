package scaling

import (
	"math"
	"slices"

	"workqueue.dev/operator/internal/contract"
)

// work is what the counts and the pods add up to at one moment.
type work struct {
	// waiting messages can go to any pod.
	waiting int64
	// unacked leaves out the messages of draining pods, which are spoken for.
	unacked int64
	// running is the jobs in progress. Unacked messages beyond them are buffered or parked.
	running int64
	// slots is how many jobs the pods that take work can run.
	slots int64
	// taking and holding are the pods that take work, and those that may have some.
	taking, holding int32
	// autoAck is true if jobs may run that no count shows.
	autoAck bool
	// protected is true if every pod finishes its jobs when it is removed.
	protected bool
	// unplaced is true if a message is held that the broker's view of the pods does not show yet.
	unplaced bool
	// unsafe is why a busy pod could be the one that goes, if it could.
	unsafe string

	// reporting and silent are the pods that do and do not tell their jobs, and guessed the part of
	// running that is on the latter. parked is true if that part may be no jobs at all.
	reporting, silent int32
	guessed           int64
	parked            bool
	// breakers is how many are open.
	breakers int32
}

// reports tells whether the pod's report shows all its jobs. A worker that dials the broker itself
// leaves an empty one, and a no-ack worker one without the ends of its jobs.
func (pod Pod) reports() bool {
	if pod.Report == nil {
		return false
	}
	use := pod.Report.Total()
	return !use.NoAck && use.Held >= pod.Unacked && (use.Consumers > 0 || use.Polls+use.Delivered > 0 || !pod.TakesWork)
}

// believable takes a pod whose report cannot be true for one that is silent.
func believable(pods []Pod) []Pod {
	absurd := func(q contract.QueueReport) bool {
		// Counters grow for as long as a pod lives, and JobTime may even overflow, so only what it holds has a bound.
		const mostHeld = 1 << 32
		negative := min(int64(q.Consumers), q.Parked, q.Held-q.Parked, q.Held, q.HeldRejects, q.Delivered, q.Acked, q.Rejected, q.Returned, q.Timed) < 0
		return negative || max(int64(q.Consumers), q.Held, q.HeldRejects) > mostHeld
	}
	for i, pod := range pods {
		if r := pod.Report; r != nil && (r.Prefetch > math.MaxUint16 || slices.ContainsFunc(r.Queues, absurd)) {
			pods = slices.Clone(pods)
			pods[i].Report, pods[i].Known, pods[i].Unacked = nil, false, min(max(pod.Unacked, 0), math.MaxInt32)
		}
	}
	return pods
}

func (pod Pod) gate() contract.Gate {
	if pod.Report == nil {
		return ""
	}
	return pod.Report.Gate
}

// measure takes the pods that report at their word, and judges the rest from what is left of the
// broker's counts. full is true if a message waits only when every consumer is full.
func measure(at moment, full bool) work {
	w := work{waiting: at.Probe.Ready, protected: true}
	var silent []Pod
	var held, consumers int64
	for _, pod := range at.Pods {
		w.protected = w.protected && (pod.Protected || pod.Terminating)
		if !pod.reports() {
			silent = append(silent, pod)
			continue
		}
		use := pod.Report.Total()
		if held += use.Held; pod.gate() == contract.GateOpen {
			consumers += int64(use.Consumers)
		}
		if !pod.Terminating {
			w.addReporting(at, pod, use)
		}
	}
	w.addSilent(at, silent, held, max(at.Probe.Consumers-consumers, 0), full)
	for _, pod := range at.Pods {
		switch {
		case pod.Terminating || pod.Protected:
		case pod.Unacked > 0 && !pod.Ready:
			w.unsafe = "a busy pod is not ready, and would be the first to go"
		case pod.Unacked > 0 && at.Mixed:
			w.unsafe = "idle pods cannot be chosen across two pod templates"
		}
	}
	return w
}

func (w *work) addReporting(at moment, pod Pod, use contract.QueueReport) {
	running := min(use.Held-use.Parked, at.Concurrency)
	w.reporting, w.unacked, w.running = w.reporting+1, w.unacked+use.Held, w.running+running
	if use.Held > 0 {
		w.holding++
	}
	if pod.gate() == contract.GateBreaker {
		w.breakers++
	}
	if !pod.TakesWork || pod.gate() == contract.GateSpent {
		return
	}
	room := at.Concurrency
	if use.Consumers > 0 && pod.Report.Prefetch > 0 {
		room = min(room, max(int64(use.Consumers)*int64(pod.Report.Prefetch), running, 1))
	}
	w.taking, w.slots = w.taking+1, w.slots+room
}

func (w *work) addSilent(at moment, pods []Pod, reportedHeld, consumers int64, full bool) {
	var ready, busy int32
	var placed, draining int64
	allKnown, unready := len(pods) > 0, false
	for _, pod := range pods {
		if placed += pod.Unacked; pod.Terminating {
			draining += pod.Unacked
			continue
		}
		w.silent++
		allKnown, unready = allKnown && pod.Known, unready || !pod.Ready && !pod.Protected && !pod.TakesWork
		noAck := pod.Report != nil && pod.Report.Total().NoAck
		w.autoAck = w.autoAck || pod.AutoAck || noAck || at.AutoAck && (pod.Ready || pod.TakesWork || !pod.Protected)
		if pod.Ready || pod.TakesWork {
			ready++
		}
		if pod.Unacked > 0 {
			busy++
		}
	}
	replicas := max(at.Replicas-w.reporting, 0)
	if w.reporting > 0 {
		replicas = min(replicas, w.silent)
	}
	taking := min(ready, replicas) // with no consumer, they may use basic.get
	if at.Probe.Consumers > 0 && (ready == 0 || consumers < int64(ready)) {
		taking = int32(min(consumers, int64(replicas)))
	}
	slots := int64(taking) * at.Concurrency
	if consumers > 0 && at.Prefetch > 0 {
		slots = min(slots, consumers*at.Prefetch)
	}

	var holding int32
	room := at.Concurrency
	if taking > 0 {
		room = (slots + int64(taking) - 1) / int64(taking)
	}
	if at.Listing != nil && (w.reporting == 0 || w.silent > 0) {
		unacked := max(at.Listing.Unacked-reportedHeld-draining, 0)
		// Each message that is not known to be on a pod may be on one of its own.
		unplaced := max(at.Listing.Unacked-reportedHeld-placed, 0)
		if !allKnown && consumers > 0 || w.reporting > 0 && w.protected && at.Probe.Consumers > 0 {
			unplaced = min(unplaced, consumers)
		}
		holding = int32(min(int64(busy)+unplaced, int64(replicas)))
		if w.protected {
			holding = int32(min(int64(holding), unacked))
		} else {
			holding = max(holding, busy)
		}
		w.unplaced, w.unacked, w.guessed = allKnown && unplaced > 0, w.unacked+unacked, min(unacked, int64(holding)*room)
		w.parked = at.Prefetch > 0 && consumers > 0 && slices.ContainsFunc(pods, func(pod Pod) bool {
			return pod.Unacked > max(at.Concurrency, at.Prefetch)*(consumers+int64(taking))/int64(max(taking, 1))
		})
		// A pod that has no address in its status yet cannot be matched to its consumer.
		if unplaced > 0 && unready {
			w.unsafe = "a pod that is not ready may be busy, and would be the first to go"
		}
	}
	// That is fresher than any unacked count.
	if full && consumers > 0 {
		w.guessed, w.parked, holding = slots, false, max(holding, taking)
	}
	w.taking, w.slots, w.holding, w.running = w.taking+taking, w.slots+slots, w.holding+holding, w.running+w.guessed
}

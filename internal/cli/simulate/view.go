package simulate

import (
	"slices"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/scaling"
)

// The periods of the sampler, and of a broker with a quorum queue.
const (
	probePeriod, listPeriod, detailPeriod = 200 * time.Millisecond, time.Second, 2 * time.Second
	brokerTick                            = 5 * time.Second
	quorumLag                             = 5500 * time.Millisecond
	// counterLag makes the ack counter up to 9 s old when it is used.
	counterLag = 2 * time.Second
	// step divides all of them.
	step = 100 * time.Millisecond
)

// A view is what the operator gets to see of the world, and as late.
type view struct {
	queues []queueView
	// channels is the broker's count of each pod's unacked messages, and readChannels the sampler's copy.
	channels, readChannels map[string]int64
}

type queueView struct {
	name, pattern string
	// These are the broker's statistics.
	totals             scaling.Listing
	collected, counter int64
	// These are the sampler's copies.
	probe    scaling.Probe
	listing  scaling.Listing
	finished *int64
}

func newView(s setup) *view {
	v := &view{}
	for _, q := range s.queues {
		v.queues = append(v.queues, queueView{name: q.Name, pattern: q.Pattern})
	}
	return v
}

// update is called each step. It tells whether the controller would be woken.
func (v *view) update(w *world) (woken bool) {
	tick := ((w.now+w.phase)%brokerTick + brokerTick) % brokerTick
	if tick == 0 {
		v.channels = map[string]int64{}
	}
	var consumers int64
	woken, w.podsChanged = w.podsChanged, false
	for _, p := range w.pods {
		if p.up && tick == 0 && w.blind() {
			v.channels[p.name] = 0
		} else if p.up && tick == 0 {
			v.channels[p.name] = p.held()
		}
		if p.up && p.gate(&w.setup) == contract.GateOpen {
			consumers++
		}
		if w.sidecar && !w.unreachable && p.changed && p.up && (p.report == nil || w.now-p.reportedAt >= contract.ReportGap) {
			p.report = &contract.Report{Run: p.name, Gate: p.gate(&w.setup), Queues: slices.Clone(p.use), Prefetch: int(w.policy.Prefetch)}
			p.reportedAt, p.changed, woken = w.now, false, true
		}
	}
	if len(w.pods) == 0 {
		v.readChannels = nil
	} else if w.now%detailPeriod == 0 {
		v.readChannels = v.channels
	}
	for i := range v.queues {
		woken = v.queues[i].update(w, i, tick, consumers) || woken
	}
	return woken
}

func (v *queueView) update(w *world, queue int, tick time.Duration, consumers int64) bool {
	now, ready := w.Begin.Add(w.now), int64(len(w.ready[queue]))
	if tick == 0 {
		v.totals, v.collected = scaling.Listing{Ready: ready}, w.acks[queue]
		for _, p := range w.pods {
			if !w.blind() {
				v.totals.Unacked += p.use[queue].Held
			}
		}
	}
	if tick == counterLag {
		v.counter = v.collected
	}
	if len(w.pods) == 0 {
		v.finished = nil
	} else if w.now%detailPeriod == 0 {
		v.finished = new(v.counter)
	}

	before := *v
	if w.now%listPeriod == 0 || v.listing.At.IsZero() {
		v.listing = scaling.Listing{Ready: v.totals.Ready, Unacked: v.totals.Unacked, At: now, AsOf: now.Add(-quorumLag)}
	}
	if w.now%probePeriod == 0 {
		if v.probe.Ready, v.probe.Consumers = ready, consumers; ready > 0 {
			v.probe.BacklogAt = now
		}
	}
	return v.probe.Ready != before.probe.Ready || v.probe.Consumers != before.probe.Consumers ||
		v.listing.Ready != before.listing.Ready || v.listing.Unacked != before.listing.Unacked
}

func (v *view) counts() scaling.Counts {
	sum := scaling.Counts{Probe: &scaling.Probe{}, Listing: &scaling.Listing{At: v.queues[0].listing.At, AsOf: v.queues[0].listing.AsOf}}
	if v.queues[0].finished != nil {
		sum.Finished = new(int64)
	}
	for _, q := range v.queues {
		sum.Queues = append(sum.Queues, scaling.QueueCounts{Name: q.name, Pattern: q.pattern, Probe: new(q.probe), Listing: new(q.listing), Finished: q.finished})
		sum.Probe.Ready, sum.Probe.Consumers = sum.Probe.Ready+q.probe.Ready, sum.Probe.Consumers+q.probe.Consumers
		sum.Listing.Ready, sum.Listing.Unacked = sum.Listing.Ready+q.listing.Ready, sum.Listing.Unacked+q.listing.Unacked
		if q.probe.BacklogAt.After(sum.Probe.BacklogAt) {
			sum.Probe.BacklogAt = q.probe.BacklogAt
		}
		if q.finished != nil {
			*sum.Finished += *q.finished
		}
	}
	return sum
}

func (v *view) fleet(w *world) scaling.Fleet {
	f := scaling.Fleet{Pods: make([]scaling.Pod, len(w.pods))}
	for i, p := range w.pods {
		unacked, listed := v.readChannels[p.name]
		if p.report != nil {
			unacked, listed = p.report.Total().Held, true
		}
		f.Pods[i] = scaling.Pod{
			Name: p.name, CreatedAt: w.Begin.Add(p.createdAt).Truncate(time.Second), Ready: p.up, Terminating: p.draining,
			Protected: w.sidecar, Known: true, TakesWork: listed && !p.draining, AutoAck: listed && w.blind(), Unacked: unacked, Report: p.report,
		}
		if !p.draining {
			f.Replicas++
		}
	}
	return f
}

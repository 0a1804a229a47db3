package simulate

import (
	"cmp"
	"slices"
	"strconv"

	"workqueue.dev/operator/internal/contract"
)

// resize does what a ReplicaSet does: it removes unready pods, then the named ones, then the newest.
func (w *world) resize(replicas int, remove []string) {
	live := slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.draining })
	for range replicas - len(live) {
		w.create()
	}
	rank := func(p *pod) int {
		switch {
		case !p.up:
			return 0
		case slices.Contains(remove, p.name):
			return 1
		}
		return 2
	}
	slices.SortFunc(live, func(a, b *pod) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.startsAt, a.startsAt)) })
	for _, p := range live[:max(len(live)-replicas, 0)] {
		w.remove(p)
	}
}

func (w *world) create() {
	w.PodsCreated, w.podsChanged = w.PodsCreated+1, true
	w.lastPodUpAt = max(w.now+w.PodStart, w.lastPodUpAt+w.PodSpacing)
	p := &pod{name: strconv.Itoa(w.PodsCreated), createdAt: w.now, startsAt: w.lastPodUpAt}
	for _, q := range w.queues {
		p.use = append(p.use, contract.QueueReport{Name: q.Name, Pattern: q.Pattern, Consumers: 1})
	}
	w.pods = append(w.pods, p)
}

// remove lets a pod behind the sidecar drain. Any other dies, and the broker takes its messages back.
func (w *world) remove(p *pod) {
	p.draining, p.idleAt, p.changed = true, w.now, true
	if w.sidecar {
		return
	}
	w.Interrupted += len(p.running)
	for _, m := range slices.Concat(p.running, p.buffered) {
		if p.use[m.queue].Held--; w.blind() {
			w.left, w.lastEndAt = w.left-1, w.now
		} else {
			w.ready[m.queue] = slices.Insert(w.ready[m.queue], 0, m)
		}
	}
	p.running, p.buffered = nil, nil
}

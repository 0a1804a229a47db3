// Package causes holds the sidecars' records of failed jobs until their messages come to be moved.
//
//	sidecar ──reject──▶ broker ──▶ failed queue ──▶ mover ──▶ a copy with the cause in its headers
//	   └─────record───▶ report listener ──▶ Store ────┘
//
// A record and a message belong together if they have the same queue, fingerprint and attempt. Identical
// messages share those, and a record may be left over from a message that was moved without it, so the
// times decide between candidates. Each record is used once.
//
// Records are users' data. They leave this package only in a message's headers.
package causes

import (
	"container/heap"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/contract"
)

const (
	// budgetBytes is the memory for the records of all WorkQueues. Beyond it the oldest failures make way, since
	// their messages are the likeliest to have been moved. After a restart, the sidecars send many of those again.
	budgetBytes = 16 << 20
	// recordBytes is what a record takes besides its text.
	recordBytes = 512
	// sameMoment is how far two clocks' times for one event can differ. The broker and the kubelet give whole seconds.
	sameMoment = 3 * time.Second
)

// Sources are where a Store learns what it is not told. Neither function may block.
type Sources struct {
	// LastExit says how a container of a pod last ended, if one has.
	LastExit func(pod types.NamespacedName) (Exit, bool)
	// ExpectRecords says that a record of a WorkQueue is missing, and gives the longest that it may take to come.
	ExpectRecords func(owner types.NamespacedName) time.Duration
}

// A Store has the records of all WorkQueues. It is safe for concurrent use.
type Store struct {
	sources Sources

	mu    sync.Mutex
	byKey map[key][]*record
	byAge oldestFirst
	bytes int
}

// A key is what a record and its message have in common.
type key struct {
	owner       types.NamespacedName
	queue       string
	fingerprint uint64
	attempt     int
}

type record struct {
	key       key
	pod       string
	reason    failure.Reason
	text      string
	permanent bool
	endedAt   time.Time
	duration  time.Duration
	// exit is the pod's latest known, for a crash.
	exit Exit

	// index is its place in Store.byAge.
	index int
}

func (r *record) size() int { return recordBytes + len(r.key.queue) + len(r.pod) + len(r.text) }

// NewStore gives an empty store.
func NewStore(sources Sources) *Store {
	return &Store{sources: sources, byKey: map[key][]*record{}}
}

// Add keeps a pod's record of a failure. A record is only that pod's claim, so its text is made safe.
func (s *Store) Add(owner types.NamespacedName, pod string, job contract.JobRecord) {
	r := &record{
		key:       key{owner: owner, queue: job.Queue, fingerprint: job.Fingerprint, attempt: job.Attempt},
		pod:       pod,
		reason:    reasonOf(job.Reason),
		text:      cleanText(job.Error),
		permanent: job.Permanent,
		endedAt:   time.Now().Add(-max(job.Age, 0)),
		duration:  max(job.Duration, 0),
	}
	// The pod may be gone by the time that the message comes.
	s.lookUpExit(r)
	s.put(r)
}

func reasonOf(reason contract.FailureReason) failure.Reason {
	switch reason {
	case contract.ReasonCrashed, contract.ReasonRequeued, contract.ReasonTimeout, contract.ReasonDeliveryLimit:
		return failure.Reason(reason)
	default:
		return failure.Rejected
	}
}

func (s *Store) put(r *record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byKey[r.key] = append(s.byKey[r.key], r)
	heap.Push(&s.byAge, r)
	s.bytes += r.size()

	for len(s.byAge) > 0 {
		oldest := s.byAge[0]
		if s.bytes <= budgetBytes && time.Since(oldest.endedAt) <= contract.FailureRetention {
			break
		}
		s.remove(oldest)
	}
}

// remove is called with the lock held.
func (s *Store) remove(r *record) {
	heap.Remove(&s.byAge, r.index)
	s.bytes -= r.size()
	alike := s.byKey[r.key]
	if len(alike) == 1 {
		delete(s.byKey, r.key)
		return
	}
	at := slices.Index(alike, r)
	s.byKey[r.key] = slices.Delete(alike, at, at+1)
}

func (s *Store) lookUpExit(r *record) {
	if r.reason != failure.Crashed || r.exit.isAt(r.endedAt) {
		return
	}
	if exit, found := s.sources.LastExit(types.NamespacedName{Namespace: r.key.owner.Namespace, Name: r.pod}); found {
		r.exit = exit
	}
}

// Of gives the records of one WorkQueue, for its movers.
func (s *Store) Of(owner types.NamespacedName) retry.Causes {
	return ownerCauses{store: s, owner: owner}
}

type ownerCauses struct {
	store *Store
	owner types.NamespacedName
}

func (o ownerCauses) Expect() time.Duration { return o.store.sources.ExpectRecords(o.owner) }

func (o ownerCauses) Take(queue string, m failure.Message, lastChance bool) *retry.Match {
	s := o.store
	s.mu.Lock()
	defer s.mu.Unlock()
	candidates := s.byKey[key{owner: o.owner, queue: queue, fingerprint: m.Fingerprint, attempt: m.Failure.Origin.Attempt}]
	r, isTimely := choose(candidates, m.Failure.Time)
	if r == nil {
		return nil
	}
	s.lookUpExit(r)
	awaitsExit := r.reason == failure.Crashed && !r.exit.isAt(r.endedAt)
	if (!isTimely || awaitsExit) && !lastChance {
		return nil
	}

	dropDisputedPermanence(candidates, r)
	s.remove(r)
	match := &retry.Match{
		Reason: r.reason,
		Cause: failure.Cause{
			Error:     r.exit.explain(r.text, r.endedAt),
			Pod:       r.pod,
			StartedAt: r.endedAt.Add(-r.duration),
			Duration:  r.duration,
		},
		Permanent: r.permanent,
		PutBack:   func() { s.put(r) },
	}
	// A record from another time may be another message's, and must not cost this one its retries.
	if !isTimely {
		match.Permanent = false
		if match.Reason == failure.DeliveryLimit {
			match.Reason = failure.Rejected
		}
	}
	return match
}

// choose picks the record for a message that failed at this time by the broker's clock. A timely record is
// one from that moment, or, since the broker's clock may be wrong, from just now. Of those, the first
// to arrive goes with the first message. With none, the latest record is the best guess.
func choose(candidates []*record, failedAt time.Time) (_ *record, isTimely bool) {
	for _, moment := range []time.Time{failedAt, time.Now()} {
		for _, r := range candidates {
			if areClose(r.endedAt, moment) {
				return r, true
			}
		}
	}
	if len(candidates) == 0 {
		return nil, false
	}
	return candidates[len(candidates)-1], false
}

// dropDisputedPermanence is for messages that look alike and failed together, but only some of them for
// good. Nothing says which, so all keep their retries.
func dropDisputedPermanence(candidates []*record, chosen *record) {
	isDisputed := slices.ContainsFunc(candidates, func(r *record) bool {
		return r.permanent != chosen.permanent && areClose(r.endedAt, chosen.endedAt)
	})
	if !isDisputed {
		return
	}
	for _, r := range candidates {
		if areClose(r.endedAt, chosen.endedAt) {
			r.permanent = false
		}
	}
}

func areClose(a, b time.Time) bool { return a.Sub(b).Abs() <= sameMoment }

package controllers

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/internal/operator/workload"
)

// A state is what one pass leaves for the next. Losing it is safe: a new one starts from the
// stored status, and removes no pod for a whole scaleDownDelay.
type state struct {
	uid types.UID
	// status runs ahead of the stored one, which is written only every few seconds.
	status v1alpha1.WorkQueueStatus
	// countedAt is when the counts were last known to be whole.
	countedAt time.Time

	logins     logins
	declaring  declaring
	configured configured
	tracker    pods.Tracker
	health     health.Monitor
	durations  health.Durations
	scaler     scaler
	writes     statusWrites

	// These are read by the metrics' goroutine.
	snapshot atomic.Pointer[snapshot]
	moves    moves
}

func newState(wq *v1alpha1.WorkQueue, now time.Time) *state {
	s := &state{uid: wq.UID, countedAt: now, status: *wq.Status.DeepCopy(), writes: statusWrites{since: now}}
	if c := meta.FindStatusCondition(s.status.Conditions, v1alpha1.ConditionQueueDeclared); c != nil && s.status.Declared != nil {
		s.declaring.generation = c.ObservedGeneration
	}
	if specWasConfigured(wq) {
		s.status.WorkersDigest = workload.WorkersDigest(wq)
	}
	s.durations = health.Durations{Job: s.status.JobDuration.Or(0), PodStart: s.status.PodStartDuration.Or(0)}
	flowing := meta.FindStatusCondition(s.status.Conditions, v1alpha1.ConditionFlowing)
	timedOut := flowing != nil && flowing.Reason == string(v1alpha1.ReasonAckTimeoutExceeded)
	if timedOut && flowing.ObservedGeneration == wq.Generation && wq.Spec.Workers != nil {
		s.health.NoteAckTimeout(&wq.Spec, now)
	}
	// No operator has written this status yet.
	if s.status.ObservedGeneration <= 0 {
		s.status.Redrive = redriveAtCreation(wq)
	}
	return s
}

// specWasConfigured tells whether the stored status shows that the present spec.workers has been
// dealt with. A Deployment whose sidecar is outdated then waits its turn, whichever release wrote the status.
func specWasConfigured(wq *v1alpha1.WorkQueue) bool {
	configured := meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionWorkersConfigured)
	if configured == nil || configured.ObservedGeneration != wq.Generation {
		return false
	}
	if wq.Spec.Workers == nil || wq.Spec.Workers.EffectiveSidecar() == nil || wq.Spec.Suspend {
		return false
	}
	if wq.Status.WorkersDigest == "" {
		// A release that wrote no digest did not know the gate's fields either.
		return health.GatedFields(&wq.Spec) == ""
	}
	return configured.Reason == string(v1alpha1.ReasonSidecarOutdated)
}

// states needs no lock for a state itself, since a WorkQueue has one pass at a time.
type states struct {
	mu    sync.Mutex
	byKey map[session.Key]*state
}

func newStates() *states { return &states{byKey: map[session.Key]*state{}} }

func (s *states) of(wq *v1alpha1.WorkQueue, now time.Time) (_ *state, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(wq)
	if fresh = s.byKey[key] == nil || s.byKey[key].uid != wq.UID; fresh {
		s.byKey[key] = newState(wq, now)
	}
	return s.byKey[key], fresh
}

func (s *states) drop(key session.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, key)
}

func (s *states) all() map[session.Key]*state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byKey)
}

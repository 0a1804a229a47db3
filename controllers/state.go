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
	"workqueue.dev/operator/internal/operator/rollout"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/operator/unconsumed"
	"workqueue.dev/operator/internal/operator/workload"
)

// A state is what one pass of a WorkQueue leaves for the next. Each step is handed the parts that it uses.
// After a restart a new one starts from the stored status and the workers' Secret. Its timers and the guard's
// rounds begin again, so it scales no pod away for a whole scaleDownDelay.
type state struct {
	uid types.UID
	// status runs ahead of the stored one, which is written only every few seconds. A pass replaces
	// it, and never changes it in place.
	status  *v1alpha1.WorkQueueStatus
	history *status.History
	writes  statusWrites

	secrets secretCache
	// declaredGeneration is the last one whose queue was wholly set up. What is made for it later is a repair.
	declaredGeneration int64
	configurer         configurer
	tracker            pods.Tracker
	unconsumed         unconsumed.Filter
	revisions          revisions
	health             health.Monitor
	durations          health.Durations
	scaler             scaler

	// These two are also read by the goroutine that serves metrics.
	metrics atomic.Pointer[metricsSnapshot]
	moves   moveCounters
}

// restoreState makes the state of a WorkQueue that this process has not seen yet.
func restoreState(wq *v1alpha1.WorkQueue, now time.Time) *state {
	stored := wq.Status.DeepCopy()
	s := &state{
		uid:       wq.UID,
		status:    stored,
		history:   status.NewHistory(stored.Conditions),
		revisions: revisions{tracker: rollout.Restore(stored.Revisions)},
		writes:    statusWrites{firstSeen: now},
		durations: health.Durations{Job: stored.JobDuration.Or(0), PodStart: stored.PodStartDuration.Or(0)},
	}
	declared := meta.FindStatusCondition(stored.Conditions, v1alpha1.ConditionQueueDeclared)
	if declared != nil && stored.Declared != nil {
		s.declaredGeneration = declared.ObservedGeneration
	}
	if specWasConfigured(wq) {
		stored.WorkersDigest = workload.WorkersDigest(wq)
	}
	if showsAckTimeout(wq) {
		s.health.NoteAckTimeout(&wq.Spec, now)
	}
	neverWritten := stored.ObservedGeneration <= 0
	if neverWritten {
		stored.Redrive = redriveAtCreation(wq)
	}
	return s
}

// showsAckTimeout reports whether the stored status says that a job outlasted this spec's ack timeout.
func showsAckTimeout(wq *v1alpha1.WorkQueue) bool {
	c := meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionFlowing)
	if c == nil || wq.Spec.Workers == nil {
		return false
	}
	return c.Reason == string(v1alpha1.ReasonAckTimeoutExceeded) && c.ObservedGeneration == wq.Generation
}

// specWasConfigured reports whether the stored status shows that the present spec.workers has been
// dealt with. A Deployment whose sidecar is outdated then waits its turn, whichever release wrote the status.
func specWasConfigured(wq *v1alpha1.WorkQueue) bool {
	c := meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionWorkersConfigured)
	if c == nil || c.ObservedGeneration != wq.Generation {
		return false
	}
	if !hasSidecar(wq) || wq.Spec.Suspend {
		return false
	}
	if wq.Status.WorkersDigest == "" {
		// A release that wrote no digest did not know the gate's fields either.
		return health.GatedFields(&wq.Spec) == ""
	}
	return c.Reason == string(v1alpha1.ReasonSidecarOutdated)
}

// states locks only its map. A state itself needs no lock, since a WorkQueue has one pass at a time.
type states struct {
	mu    sync.Mutex
	byKey map[session.Key]*state
}

func newStates() *states {
	return &states{byKey: map[session.Key]*state{}}
}

func (s *states) of(wq *v1alpha1.WorkQueue, now time.Time) (_ *state, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(wq)
	if known := s.byKey[key]; known != nil && known.uid == wq.UID {
		return known, false
	}
	s.byKey[key] = restoreState(wq, now)
	return s.byKey[key], true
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

package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

// A fault is something that happens to the system from outside. A change by its user is one too.
type fault struct {
	kind faultKind
	at   time.Duration
	// lasts is 0 for one that is over at once.
	lasts time.Duration
	// setting is for a settingChange.
	setting setting
}

type faultKind string

const (
	dependencyOutage faultKind = "what the jobs depend on is down"
	brokerOutage     faultKind = "the broker is down"
	closedConnection faultKind = "the broker closes a connection"
	goodRelease      faultKind = "a good release is rolled out"
	badRelease       faultKind = "a release that fails every job is the latest"
	eviction         faultKind = "a pod is evicted"
	operatorRestart  faultKind = "the operator is away"
	sidecarRestart   faultKind = "a sidecar is killed"
	blockedReports   faultKind = "the reports are blocked"
	pause            faultKind = "the workers are paused"
	settingChange    faultKind = "a setting changes"
)

func (f fault) String() string {
	if f.lasts > 0 {
		return fmt.Sprintf("%s for %s", f.kind, f.lasts)
	}
	return cmp.Or(f.setting.words, string(f.kind))
}

func pickFaults(r random, s *scenario) []fault {
	kinds := []faultKind{dependencyOutage, dependencyOutage, brokerOutage, closedConnection,
		goodRelease, badRelease, eviction, operatorRestart, settingChange}
	if s.hasSidecar() {
		kinds = append(kinds, sidecarRestart, blockedReports, pause)
	}
	// Most faults should meet running jobs.
	working := s.traffic.jobTime * time.Duration(s.traffic.count) / 3
	busyTime := s.podStartTime + s.worker.loadTime + max(s.traffic.span, working, 5*time.Second)

	faults := make([]fault, pick(r, 0, 1, 1, 1, 2, 3))
	for i := range faults {
		f := fault{kind: pick(r, kinds...), at: r.upTo(busyTime)}
		switch f.kind {
		case dependencyOutage:
			f.lasts = pick(r, 5*time.Second, 90*time.Second, 90*time.Second, 10*time.Minute)
		case badRelease:
			f.lasts = pick(r, 30*time.Second, 4*time.Minute)
		case brokerOutage, operatorRestart, blockedReports, pause:
			f.lasts = pick(r, 3*time.Second, 20*time.Second, 3*time.Minute)
		case settingChange:
			f.setting = pick(r, liveSettings(r, s)...)
		}
		faults[i] = f
	}
	if s.spec.Workers.RolloutGuard != nil {
		// The guard has nothing to do without one.
		release := pick(r, fault{kind: goodRelease}, fault{kind: goodRelease}, fault{kind: badRelease, lasts: 2 * time.Minute})
		release.at = r.upTo(busyTime)
		faults = append(faults, release)
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
	return faults
}

func (w *world) inject(f fault) {
	w.log("FAULT: %s", f)
	until := w.now + f.lasts
	w.faultsUntil = max(w.faultsUntil, until)
	if f.lasts > 0 {
		w.at(until, func() {
			w.log("FAULT OVER: %s", f)
			w.judge.faultEnded(f.kind)
		})
	}

	switch f.kind {
	case dependencyOutage:
		w.dependencyDownUntil = max(w.dependencyDownUntil, until)
	case brokerOutage:
		if !w.broker.down {
			w.broker.stop()
			w.at(until, w.broker.start)
		}
	case closedConnection:
		if len(w.broker.connections) > 0 {
			pick(w.random, w.broker.connections...).forceClose("CONNECTION_FORCED - Closed via management plugin")
		}
	case goodRelease:
		w.deployment.release(false)
	case badRelease:
		w.deployment.release(true)
		w.at(until, func() { w.deployment.release(false) })
	case eviction:
		if len(w.deployment.pods) > 0 {
			pick(w.random, w.deployment.pods...).delete(removedByEviction)
		}
	case operatorRestart:
		w.operator.stopUntil(until)
		w.judge.operatorRestarted()
	case sidecarRestart:
		if len(w.deployment.pods) > 0 {
			pick(w.random, w.deployment.pods...).crashSidecar()
		}
	case blockedReports:
		w.reportsBlockedUntil = max(w.reportsBlockedUntil, until)
		w.at(until, w.operator.wake)
		w.operator.wake()
	case pause:
		w.changeSpec(func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.Paused = true })
		w.at(until, func() { w.changeSpec(func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.Paused = false }) })
	case settingChange:
		w.changeSpec(f.setting.apply)
	}
}

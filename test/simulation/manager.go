package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/decision"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/workload"
)

// Passes are most of a run's cost, so this operator is as slow as one with many WorkQueues. News
// waits until minPassGap after the last pass. A pass that only a timer asks for comes later the longer
// there has been no news, by up to maxTimerSlack.
const (
	minPassGap    = 500 * time.Millisecond
	maxTimerSlack = 15 * time.Second
)

// A manager is the operator's process. It decides when a pass runs, and carries out what the pass decides.
type manager struct {
	*world
	// state is nil while the operator is away.
	state     *operatorState
	awayUntil time.Duration
	// settings are those in the workers' Secret, and madeFrom what they were made from.
	settings *contract.Settings
	madeFrom settingsInput

	passTimer          *alarm
	lastPass, lastNews time.Duration
	ready              metav1.Condition
}

func newManager(w *world) *manager {
	m := &manager{world: w, lastPass: -minPassGap}
	m.passTimer = newAlarm(&w.clock, m.reconcile)
	return m
}

func (m *manager) start() {
	m.state = restoreState(&m.workQueue.Status, m.timeOfDay())
	m.wake()
}

func (m *manager) stopUntil(t time.Duration) {
	if m.state != nil && m.spec().Scaling != nil {
		// The real operator does this in each pass, but only its successor reads the result.
		m.state.autoscaler.Record(&m.workQueue.Status)
	}
	m.state = nil
	m.awayUntil = max(m.awayUntil, t)
	m.at(t, func() {
		if m.state == nil && m.now >= m.awayUntil {
			m.start()
		}
	})
}

// wake asks for a pass, because something has changed.
func (m *manager) wake() {
	m.lastNews = m.now
	m.passTimer.setFor(max(m.now, m.lastPass+minPassGap))
}

func (m *manager) reconcile() {
	if m.state == nil {
		return
	}
	m.lastPass = m.now
	p := &pass{world: m.world, operatorState: m.state, nextPass: never}
	p.run()
	m.judge.checkVerdicts()
	if p.nextPass != never {
		slack := min((m.now-m.lastNews)/4, maxTimerSlack)
		m.passTimer.setFor(m.now + max(p.nextPass, slack, minPassGap))
	}

	ready := *meta.FindStatusCondition(m.workQueue.Status.Conditions, v1alpha1.ConditionReady)
	if ready.Status != m.ready.Status || ready.Reason != m.ready.Reason {
		m.log("Ready is %s (%s): %s", ready.Status, ready.Reason, ready.Message)
	}
	m.ready = ready
}

func (m *manager) isReady() bool { return m.ready.Status == metav1.ConditionTrue }

// reportOf is nil if the operator has no fresh report of the pod.
func (m *manager) reportOf(p *pod) *contract.Report {
	if p.sidecar == nil || m.now < m.reportsBlockedUntil {
		return nil
	}
	return p.sidecar.latestReport()
}

// A settingsInput is all that can change in a run and that the settings depend on. Making them is costly.
type settingsInput struct {
	generation int64
	shares     map[string]float64
	evidence   []contract.Evidence
	rollout    *contract.Rollout
}

func (in settingsInput) equals(other settingsInput) bool {
	sameSpec := in.generation == other.generation && maps.Equal(in.shares, other.shares)
	return sameSpec && slices.Equal(in.evidence, other.evidence) && reflect.DeepEqual(in.rollout, other.rollout)
}

func (m *manager) writeSettings(in settingsInput) {
	if in.equals(m.madeFrom) {
		return
	}
	if m.recording && !slices.Equal(in.evidence, m.madeFrom.evidence) {
		m.log("the operator shares evidence against %s", m.describeEvidence(in.evidence))
	}
	m.madeFrom = in
	if m.deployment.newest().concurrency != int(m.spec().Workers.EffectiveConcurrency()) {
		// Workers read it from their environment, so it takes a rollout.
		m.deployment.release(m.deployment.newest().bad)
	}
	m.workQueue.Status.Declared = declared(m.scenario, m.spec())
	m.settings = workload.Settings(m.workQueue, m.workQueue.Status.Declared, in.shares, in.evidence)
	m.settings = workload.WithRollout(m.settings, in.rollout)
	m.after(settingsDelay, func() {
		for _, p := range m.deployment.pods {
			if p.sidecar != nil && p.sidecar.flow.Settings().Revision != m.settings.Revision {
				p.sidecar.readSettings()
			}
		}
	})
}

func (m *manager) describeEvidence(all []contract.Evidence) string {
	var parts []string
	for _, e := range all {
		i := slices.IndexFunc(m.messages, func(other *message) bool { return (&storedMessage{message: other}).fingerprint() == e.Fingerprint })
		parts = append(parts, fmt.Sprintf("%s (%d mishaps, %d alone, %d trials%s%s)", m.messages[i], e.Mishaps, e.Alone, e.Trials,
			ifSo(e.Contrast, ", a contrast"), ifSo(e.Blamed != "", ", blamed")))
	}
	return cmp.Or(strings.Join(parts, ", "), "no message")
}

func (m *manager) setReplicas(decided decision.Decision) {
	from := int32(m.deployment.replicas())
	if decided.Replicas == from {
		return
	}
	if decided.Replicas < from {
		for _, p := range m.deployment.pods {
			p.markForRemoval(slices.Contains(decided.Remove, p.name))
		}
	}
	m.log("the operator scales from %d to %d: %s", from, decided.Replicas, decided.Reason)
	m.deployment.scale(decided.Replicas)
}

func (m *manager) replace(r health.Replacement) {
	p := m.deployment.pods[slices.IndexFunc(m.deployment.pods, func(p *pod) bool { return p.name == r.Pod.Name })]
	m.log("the operator replaces %s, because %s", p, r.Cause)
	if !r.IsRoutine() {
		m.judge.podReplaced(p)
	}
	p.deleteWithin(cmp.Or(r.GracePeriod(), p.gracePeriod()), replacedByOperator)
}

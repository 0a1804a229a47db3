// Package gate decides how many more messages a pod may take, which is called its room.
//
// A [Gate] combines all that can hold a pod back: a drain, a pause, jobsPerPod, the rate limit, the circuit
// breaker, a job past its timeout, the caution after a crash, the back-off in an outage and the rollout guard.
// [Priorities.Spread] divides the pod's concurrency among its consumers, by their demand and their target waits.
// The package does no I/O and reads no clock: every time is the sidecar's uptime.
package gate

import (
	"math"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// Unlimited is the room of an open gate.
	Unlimited = 1 << 30
	// Never is later than any time.
	Never = time.Duration(math.MaxInt64)
)

// A Gate is told what a pod takes and how its jobs end.
type Gate struct {
	settings  contract.Settings
	draining  bool
	taken     int
	succeeded int
	rate      tokenBucket

	// failures are those in a row. probedAt is when the breaker opened, or last let a message through.
	failures int
	probedAt time.Duration

	caution caution
	backoff backoff
	canary  canary
	// emptying is true while the pod lets its jobs end, so that a suspect message can run alone.
	emptying bool
	// hasOverdueJob is true while a job runs on past its timeout.
	hasOverdueJob bool
}

// Configure puts settings in force for the pod of this name.
func (g *Gate) Configure(settings contract.Settings, pod string, now time.Duration) {
	g.settings = settings
	g.rate.configure(settings.Rate, pod, now)
	if settings.Breaker == nil {
		g.failures = 0
	}
}

// Room is how many more messages the pod may take now, besides its prefetch, and what most limits
// that. Running is the messages that it holds and has not deferred.
func (g *Gate) Room(now time.Duration, running int) (room int, state contract.Gate) {
	switch {
	case g.draining:
		return 0, contract.GateDraining
	case g.hasOverdueJob:
		return 0, contract.GateTimedOut
	case g.settings.JobsPerPod > 0 && g.taken >= g.settings.JobsPerPod:
		return 0, contract.GateExhausted
	case g.settings.Paused:
		return 0, contract.GatePaused
	case g.canary.halted:
		return 0, contract.GateHalted
	case g.canary.isOn(now) && g.canaryRoom() == 0:
		return 0, contract.GateCanary
	}
	room = Unlimited
	state = contract.GateOpen
	if g.settings.JobsPerPod > 0 {
		room = min(g.settings.JobsPerPod-g.taken, Unlimited-1)
	}
	if g.canary.isOn(now) {
		room = min(room, g.canaryRoom())
	}
	if g.settings.Rate != nil {
		room = min(room, g.rate.wholeTokens(now))
		if room == 0 {
			state = contract.GateRate
		}
	}
	if g.caution.isOn(now) {
		room = min(room, max(1-running, 0))
		state = contract.GateCautious
	}
	if g.emptying {
		room = 0
		state = contract.GateCautious
	}
	if g.backoff.isOn(now) {
		room = min(room, g.backoff.room(now))
		state = contract.GateBackoff
	}
	if g.breakerIsOpen() {
		room = min(room, 1)
		state = contract.GateBreaker
		if now-g.probedAt < g.settings.Breaker.Probe {
			room = 0
		}
	}
	return room, state
}

// Next is when time alone may next make more room.
func (g *Gate) Next(now time.Duration) time.Duration {
	next := min(g.rate.nextToken(now), g.backoff.next(now))
	if g.canary.isOn(now) {
		next = min(next, g.canary.until)
	}
	if g.caution.isOn(now) {
		next = min(next, g.caution.until)
	}
	if g.breakerIsOpen() {
		if probe := g.probedAt + g.settings.Breaker.Probe; probe > now {
			next = min(next, probe)
		}
	}
	return next
}

// Took counts a message that is on its way to the worker.
func (g *Gate) Took(now time.Duration, redelivered bool) {
	g.taken++
	g.rate.spend(now)
	g.probedAt = now
	g.caution.took(now, redelivered)
	g.backoff.took(now)
}

// Returned is for a message that was given back unstarted, and so was no job.
func (g *Gate) Returned(now time.Duration) {
	g.taken--
	g.backoff.tryProvedNothing(now)
}

// Succeeded closes the breaker, and ends a back-off.
func (g *Gate) Succeeded() {
	g.succeeded++
	g.failures = 0
	g.backoff = backoff{}
}

// Failed counts toward the breaker.
func (g *Gate) Failed(now time.Duration) {
	g.backoff.tryProvedNothing(now)
	if g.settings.Breaker != nil && !g.breakerIsOpen() {
		g.failures++
		g.probedAt = now
	}
}

// WentWrong counts a mishap toward a back-off.
func (g *Gate) WentWrong(m Mishap, now time.Duration) { g.backoff.wentWrong(m, now) }

// BeCautious has the pod take one message at a time, after a job that went wrong in this time. With
// forLonger, that goes on even when new messages come.
func (g *Gate) BeCautious(took time.Duration, forLonger bool) {
	g.caution = caution{patience: patienceFor(took), until: Never, outlastsNewMessages: forLonger}
}

// SetEmptying stops the flow of work while it is true, so that a suspect message can run alone.
func (g *Gate) SetEmptying(emptying bool) { g.emptying = emptying }

// SetOverdue stops the flow of work while a job runs on past its timeout.
func (g *Gate) SetOverdue(overdue bool) { g.hasOverdueJob = overdue }

// Drain shuts the gate for good.
func (g *Gate) Drain() { g.draining = true }

// Draining tells whether Drain was called.
func (g *Gate) Draining() bool { return g.draining }

func (g *Gate) breakerIsOpen() bool {
	return g.settings.Breaker != nil && g.failures >= g.settings.Breaker.Failures
}

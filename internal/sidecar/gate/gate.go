// Package gate decides how many more messages a pod may take, which is called its room.
//
// A [Gate] combines all that can hold a pod back: a drain, a pause, jobsPerPod, the rate limit, the circuit
// breaker, and the caution after a crash. [Spread] divides the pod's concurrency among its consumers.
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

	// minCaution is how long a pod stays cautious after the last message that may have crashed it.
	minCaution = 30 * time.Second
)

// A Gate is told what a pod takes and how its jobs end.
type Gate struct {
	settings contract.Settings
	draining bool
	taken    int
	rate     tokenBucket

	// failures are those in a row. probedAt is when the breaker opened, or last let a message through.
	failures int
	probedAt time.Duration

	// After a crash the pod is cautious: it takes one message at a time. That lasts for caution from its
	// next message, and again from each redelivered one. Until that next message, cautiousUntil is Never.
	caution, cautiousUntil time.Duration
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
	case g.settings.JobsPerPod > 0 && g.taken >= g.settings.JobsPerPod:
		return 0, contract.GateExhausted
	case g.settings.Paused:
		return 0, contract.GatePaused
	}
	room = Unlimited
	state = contract.GateOpen
	if g.settings.JobsPerPod > 0 {
		room = min(g.settings.JobsPerPod-g.taken, Unlimited-1)
	}
	if g.settings.Rate != nil {
		room = min(room, g.rate.wholeTokens(now))
		if room == 0 {
			state = contract.GateRate
		}
	}
	if now < g.cautiousUntil {
		room = min(room, max(1-running, 0))
		state = contract.GateCautious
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
	next := g.rate.nextToken(now)
	if now < g.cautiousUntil {
		next = min(next, g.cautiousUntil)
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
	isFirstSinceCrash := g.cautiousUntil == Never
	mayBePoison := redelivered && now < g.cautiousUntil
	if isFirstSinceCrash || mayBePoison {
		g.cautiousUntil = now + g.caution
	}
}

// Returned is for a message that was given back unstarted, and so was no job.
func (g *Gate) Returned() { g.taken-- }

// Succeeded closes the breaker.
func (g *Gate) Succeeded() { g.failures = 0 }

// Failed counts toward the breaker.
func (g *Gate) Failed(now time.Duration) {
	if g.settings.Breaker != nil && !g.breakerIsOpen() {
		g.failures++
		g.probedAt = now
	}
}

// Crashed makes the pod cautious, for long enough that a message which takes this long to kill
// the worker is still alone when it does so again.
func (g *Gate) Crashed(held time.Duration) {
	g.caution = max(minCaution, 2*held)
	g.cautiousUntil = Never
}

// Drain shuts the gate for good.
func (g *Gate) Drain() { g.draining = true }

// Draining tells whether Drain was called.
func (g *Gate) Draining() bool { return g.draining }

func (g *Gate) breakerIsOpen() bool {
	return g.settings.Breaker != nil && g.failures >= g.settings.Breaker.Failures
}

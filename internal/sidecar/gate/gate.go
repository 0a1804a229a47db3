// Package gate decides how many more messages a pod may take. It does no I/O and reads no clock:
// every time is the sidecar's uptime.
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

	// leastCaution is how long a pod stays cautious after the last message that may have crashed it.
	leastCaution = 30 * time.Second
)

// A Gate is told what a pod takes and how its jobs end.
type Gate struct {
	settings contract.Settings
	draining bool
	taken    int
	rate     bucket

	// failures are those in a row. probed is when the breaker opened, or last let a message through.
	failures int
	probed   time.Duration

	// caution lasts from a message until cautiousUntil, which is Never until the first after a crash.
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
// that. Running is the messages that it holds and has not parked.
func (g *Gate) Room(now time.Duration, running int) (room int, state contract.Gate) {
	switch {
	case g.draining:
		return 0, contract.GateDraining
	case g.settings.JobsPerPod > 0 && g.taken >= g.settings.JobsPerPod:
		return 0, contract.GateSpent
	case g.settings.Paused:
		return 0, contract.GatePaused
	}
	room, state = Unlimited, contract.GateOpen
	if g.settings.JobsPerPod > 0 {
		room = min(g.settings.JobsPerPod-g.taken, Unlimited-1)
	}
	if g.settings.Rate != nil {
		if room = min(room, g.rate.whole(now)); room == 0 {
			state = contract.GateRate
		}
	}
	if now < g.cautiousUntil {
		room, state = min(room, max(1-running, 0)), contract.GateCautious
	}
	if g.broken() {
		room, state = min(room, 1), contract.GateBreaker
		if now-g.probed < g.settings.Breaker.Probe {
			room = 0
		}
	}
	return room, state
}

// Next is when time alone may next make more room.
func (g *Gate) Next(now time.Duration) time.Duration {
	next := g.rate.next(now)
	if now < g.cautiousUntil {
		next = min(next, g.cautiousUntil)
	}
	if g.broken() {
		if probe := g.probed + g.settings.Breaker.Probe; probe > now {
			next = min(next, probe)
		}
	}
	return next
}

// Took counts a message that is on its way to the worker.
func (g *Gate) Took(now time.Duration, redelivered bool) {
	g.taken++
	g.rate.spend(now)
	g.probed = now
	if g.cautiousUntil == Never || redelivered && now < g.cautiousUntil {
		g.cautiousUntil = now + g.caution
	}
}

// Returned is for a message that was given back unstarted, and so was no job.
func (g *Gate) Returned() { g.taken-- }

// Succeeded closes the breaker.
func (g *Gate) Succeeded() { g.failures = 0 }

// Failed counts toward the breaker.
func (g *Gate) Failed(now time.Duration) {
	if g.settings.Breaker != nil && !g.broken() {
		g.failures++
		g.probed = now
	}
}

// Crashed makes the pod cautious, for long enough that a message which takes this long to kill
// the worker is still alone when it does so again.
func (g *Gate) Crashed(held time.Duration) {
	g.caution, g.cautiousUntil = max(leastCaution, 2*held), Never
}

// Drain shuts the gate for good.
func (g *Gate) Drain() { g.draining = true }

// Draining tells whether Drain was called.
func (g *Gate) Draining() bool { return g.draining }

func (g *Gate) broken() bool {
	return g.settings.Breaker != nil && g.failures >= g.settings.Breaker.Failures
}

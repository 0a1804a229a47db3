package simulation

import (
	"math/rand/v2"
	"time"
)

// random makes a run's choices.
type random struct{ *rand.Rand }

// Each part of a run draws from a stream of its own, so that a new choice in one leaves the others as they were.
const (
	brokerStream = iota
	workerStream
	trafficStream
	settingsStream
	faultStream
	worldStream
)

func newRandom(seed, stream uint64) random { return random{rand.New(rand.NewPCG(seed, stream))} }

// oneIn is true once in n times.
func (r random) oneIn(n int) bool { return r.IntN(n) == 0 }

func (r random) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.Float64() * float64(limit)).Truncate(time.Millisecond)
}

// around is from half to one and a half times d.
func (r random) around(d time.Duration) time.Duration { return d/2 + r.upTo(d) }

// pick takes one of the options. To make one likelier, list it more than once.
func pick[T any](r random, options ...T) T { return options[r.IntN(len(options))] }

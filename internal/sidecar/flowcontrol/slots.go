package flowcontrol

import (
	"slices"
	"time"
)

// slots estimates when jobs start, so that a job's time leaves out its wait in the worker's buffer.
// A worker does not say when it starts a job. It is taken to run as many at once as its concurrency,
// in the order in which they came. The same estimate says which job has outlasted the ack timeout.
//
// A handler does say when it starts a job, so its messages never wait here.
type slots struct {
	size             int
	running, waiting []*delivery
}

func (s *slots) resize(size int, now time.Duration) {
	s.size = size
	s.fill(now)
}

func (s *slots) enter(d *delivery, now time.Duration) {
	s.waiting = append(s.waiting, d)
	s.fill(now)
}

func (s *slots) isRunning(d *delivery) bool { return slices.Contains(s.running, d) }

// leave gives the time of the job, unless it has left before.
func (s *slots) leave(d *delivery, now time.Duration) (duration time.Duration, timed bool) {
	if remove(&s.running, d) {
		s.fill(now)
		return now - d.startedAt, true
	}
	if !remove(&s.waiting, d) {
		return 0, false
	}
	if !d.deferred {
		// It ran out of turn, so the time that another job seemed to run was this one's.
		other := s.running[len(s.running)-1]
		d.startedAt = other.startedAt
		other.startedAt = now
	}
	return now - d.startedAt, true
}

func (s *slots) fill(now time.Duration) {
	for len(s.running) < s.size && len(s.waiting) > 0 {
		s.start(shift(&s.waiting), now)
	}
}

func (s *slots) start(d *delivery, now time.Duration) {
	d.startedAt = now
	d.waited = now - d.deliveredAt
	s.running = append(s.running, d)
}

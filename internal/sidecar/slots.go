package sidecar

import (
	"slices"
	"time"
)

// slots time jobs. A worker does not say when it starts one, so it is taken to run as many as its
// concurrency, in the order in which they came, while the rest wait in its buffer.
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

// leave gives the time of the job, if it is still here.
func (s *slots) leave(d *delivery, now time.Duration) (took time.Duration, timed bool) {
	switch {
	case remove(&s.running, d):
		s.fill(now)
	case !remove(&s.waiting, d):
		return 0, false
	case d.parked:
	default:
		// It ran out of turn, so the time that another seemed to run was this one's.
		other := s.running[len(s.running)-1]
		d.began, other.began = other.began, now
	}
	return now - d.began, true
}

func (s *slots) fill(now time.Duration) {
	for len(s.running) < s.size && len(s.waiting) > 0 {
		d := s.waiting[0]
		remove(&s.waiting, d)
		d.began = now
		d.waited = now - d.came
		s.running = append(s.running, d)
	}
}

// remove takes an element out of a list, and reports whether it was there.
func remove[T comparable](list *[]T, element T) bool {
	i := slices.Index(*list, element)
	if i >= 0 {
		cut(list, i, i+1)
	}
	return i >= 0
}

// cut deletes a range. At the front, which is usual, that costs no more for a long list.
func cut[T any](list *[]T, from, to int) {
	if from == 0 && to < len(*list) {
		clear((*list)[:to])
		*list = (*list)[to:]
		return
	}
	*list = slices.Delete(*list, from, to)
}

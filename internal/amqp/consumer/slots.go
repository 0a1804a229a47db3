package consumer

import (
	"slices"
	"sync"
)

// Slots limit the jobs that run at once, over any number of queues and connections, which are served
// in the order of asking. The zero value has no slot.
type Slots struct {
	mu         sync.Mutex
	size, used int
	waiting    []ticket
}

// A ticket is closed once it has a slot.
type ticket chan struct{}

// Resize stops no job.
func (s *Slots) Resize(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = size
	s.grant()
}

// Used counts the running jobs.
func (s *Slots) Used() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

func (s *Slots) ask() ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := make(ticket)
	s.waiting = append(s.waiting, t)
	s.grant()
	return t
}

// release gives up a ticket's slot, or its place in the line.
func (s *Slots) release(t ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := slices.Index(s.waiting, t); at >= 0 {
		s.waiting = slices.Delete(s.waiting, at, at+1)
		return
	}
	s.used--
	s.grant()
}

func (s *Slots) grant() {
	for s.used < s.size && len(s.waiting) > 0 {
		s.used++
		close(s.waiting[0])
		s.waiting = slices.Delete(s.waiting, 0, 1)
	}
}

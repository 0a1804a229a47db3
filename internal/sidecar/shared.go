package sidecar

import (
	"sync"
	"time"

	"workqueue.dev/operator/internal/sidecar/gate"
)

// A sharedPod gives a pod its clock, and one lock for it and all of its trackers.
type sharedPod struct {
	mu      sync.Mutex
	pod     *pod
	started time.Time
	// timer is set for the pod's wake, which was alarm.
	timer *time.Timer
	alarm time.Duration
}

func newSharedPod(name string) *sharedPod {
	s := &sharedPod{pod: newPod(name), started: time.Now(), alarm: gate.Never}
	s.timer = time.AfterFunc(gate.Never, func() { s.with(func(*pod) { s.alarm = gate.Never }) })
	return s
}

func (s *sharedPod) with(change func(*pod)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pod
	p.now = time.Since(s.started)
	change(p)
	if p.obey(); p.wake != s.alarm {
		s.alarm = p.wake
		s.timer.Reset(p.wake - p.now)
	}
}

// Package sidecar is an AMQP 0-9-1 proxy on a pod's loopback. It logs a worker in, holds it to the
// operator's settings, reports what it sees, and says when a terminating pod holds no more work.
//
// A pod and its trackers make every decision, with no I/O; a session moves a connection's bytes.
package sidecar

import (
	"errors"
	"fmt"
	"regexp"

	"workqueue.dev/operator/internal/contract"
)

// A policy is settings that have been checked.
type policy struct {
	contract.Settings
	// patterns has an entry for each of Queues, which is nil for a name.
	patterns []*regexp.Regexp
}

// blindPolicy is for a sidecar that has never had good settings. They might pause any queue.
func blindPolicy() *policy {
	return &policy{
		Settings: contract.Settings{Queues: []contract.Queue{{Pattern: "."}}, Mode: contract.DrainOnly, AckMode: contract.AckManual, Concurrency: 1, Paused: true},
		patterns: []*regexp.Regexp{regexp.MustCompile(".")},
	}
}

func newPolicy(s contract.Settings) (*policy, error) {
	switch {
	case s.Version < 1 || s.Version > contract.SettingsVersion:
		return nil, fmt.Errorf("they are of version %d, and this sidecar knows up to %d", s.Version, contract.SettingsVersion)
	case len(s.Queues) == 0:
		return nil, errors.New("they name no queue")
	case s.Mode != contract.Enforce && s.Mode != contract.DrainOnly:
		return nil, fmt.Errorf("the mode %q is unknown", s.Mode)
	case s.AckMode != contract.AckManual && s.AckMode != contract.AckAuto:
		return nil, fmt.Errorf("the ack mode %q is unknown", s.AckMode)
	case s.JobsPerPod < 0:
		return nil, errors.New("jobsPerPod is negative")
	case s.Breaker != nil && (s.Breaker.Failures < 1 || s.Breaker.Probe <= 0):
		return nil, errors.New("the breaker lacks its failures or its probe interval")
	}
	s.Concurrency = max(s.Concurrency, 1)
	p := &policy{Settings: s, patterns: make([]*regexp.Regexp, len(s.Queues))}
	for i, q := range s.Queues {
		if (q.Name == "") == (q.Pattern == "") {
			return nil, fmt.Errorf("queue %d needs either a name or a pattern", i+1)
		}
		if q.Pattern != "" {
			var err error
			if p.patterns[i], err = regexp.Compile(q.Pattern); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// entry finds a queue in Queues. Its name goes before a pattern, and an earlier pattern before a later.
func (p *policy) entry(queue string) (entry contract.Queue, found bool) {
	_, helper := contract.WorkQueueOf(queue)
	for i, q := range p.Queues {
		if p.patterns[i] == nil && q.Name == queue {
			return q, true
		}
		if !found && !helper && p.patterns[i] != nil && p.patterns[i].MatchString(queue) {
			entry, found = q, true
		}
	}
	return entry, found
}

// prefetch is the most that one consumer may hold under Enforce; 0 is unlimited.
func (p *policy) prefetch() uint16 {
	if p.Prefetch == nil {
		return p.Concurrency
	}
	return *p.Prefetch
}

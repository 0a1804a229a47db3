package flowcontrol

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// Settings are the operator's settings, once they are known to be valid.
type Settings struct {
	contract.Settings
	// Template is the hash of this pod's template, by which Rollout names it, or "".
	Template string
	// patterns has an element for each of Queues, which is nil for a queue that has a name.
	patterns []*regexp.Regexp
}

// NewSettings says what is wrong with settings that a Pod could not follow.
func NewSettings(s contract.Settings) (*Settings, error) {
	if err := validate(s); err != nil {
		return nil, err
	}
	s.Concurrency = max(s.Concurrency, 1)
	patterns := make([]*regexp.Regexp, len(s.Queues))
	for i, queue := range s.Queues {
		if (queue.Name == "") == (queue.Pattern == "") {
			return nil, fmt.Errorf("queue %d needs either a name or a pattern", i+1)
		}
		if queue.Pattern == "" {
			continue
		}
		pattern, err := regexp.Compile(queue.Pattern)
		if err != nil {
			return nil, err
		}
		patterns[i] = pattern
	}
	return &Settings{Settings: s, patterns: patterns}, nil
}

func validate(s contract.Settings) error {
	switch {
	case s.Version < 1 || s.Version > contract.SettingsVersion:
		return fmt.Errorf("they are of version %d, and this sidecar knows up to %d", s.Version, contract.SettingsVersion)
	case len(s.Queues) == 0:
		return errors.New("they name no queue")
	case s.Mode != contract.Enforce && s.Mode != contract.DrainOnly:
		return fmt.Errorf("the mode %q is unknown", s.Mode)
	case s.AckMode != contract.AckManual && s.AckMode != contract.AckAuto:
		return fmt.Errorf("the ack mode %q is unknown", s.AckMode)
	case s.JobsPerPod < 0:
		return errors.New("jobsPerPod is negative")
	case s.Breaker != nil && (s.Breaker.Failures < 1 || s.Breaker.Probe <= 0):
		return errors.New("the breaker lacks its failures or its probe interval")
	}
	return nil
}

// placeholderSettings are for a sidecar that has never read valid ones. The real settings might pause
// any queue, so these pause them all. They have no Version.
func placeholderSettings() *Settings {
	const anyQueue = "."
	return &Settings{
		Settings: contract.Settings{
			Queues:      []contract.Queue{{Pattern: anyQueue}},
			Mode:        contract.DrainOnly,
			AckMode:     contract.AckManual,
			Concurrency: 1,
			Paused:      true,
		},
		patterns: []*regexp.Regexp{regexp.MustCompile(anyQueue)},
	}
}

func (s *Settings) isPlaceholder() bool { return s.Version == 0 }

// Enforces reports whether the sidecar sets the worker's prefetch and ack mode.
func (s *Settings) Enforces() bool { return s.Mode == contract.Enforce }

// ConsumerPrefetch is the most that one consumer may hold if the settings enforce that; 0 is unlimited.
func (s *Settings) ConsumerPrefetch() uint16 {
	if s.Prefetch == nil {
		return s.Concurrency
	}
	return *s.Prefetch
}

// findQueue gives a queue's entry. A name goes before a pattern, and an earlier pattern before a later.
func (s *Settings) findQueue(name string) (entry contract.Queue, found bool) {
	for i, queue := range s.Queues {
		if s.patterns[i] == nil && queue.Name == name {
			return queue, true
		}
	}
	// A pattern never matches the queues that hold another's failed messages.
	if _, isAuxiliary := contract.WorkQueueOf(name); isAuxiliary {
		return contract.Queue{}, false
	}
	for i, queue := range s.Queues {
		if s.patterns[i] != nil && s.patterns[i].MatchString(name) {
			return queue, true
		}
	}
	return contract.Queue{}, false
}

func (s *Settings) targets() []gate.Target {
	targets := make([]gate.Target, len(s.Queues))
	for i, queue := range s.Queues {
		targets[i] = gate.Target{Queue: cmp.Or(queue.Name, queue.Pattern), Wait: queue.TargetWait}
	}
	return targets
}

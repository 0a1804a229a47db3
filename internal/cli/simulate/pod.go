package simulate

import (
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A message is one attempt at a job.
type message struct {
	queue   int
	takes   time.Duration
	rejects int
	retries int
	// readyAt is when it was published, or came back from a retry delay.
	readyAt, startedAt time.Duration
	counted            bool
}

type pod struct {
	name                string
	createdAt, startsAt time.Duration
	up, draining        bool
	// idleAt is when it last finished a job, or began to drain.
	idleAt            time.Duration
	buffered, running []message
	// use is by queue. taken and failures count for jobsPerPod and for the breaker.
	use             []contract.QueueReport
	taken, failures int
	// probeAt is when an open breaker lets the next job through.
	probeAt time.Duration

	// report is the last one sent. changed is true if there is news since.
	report     *contract.Report
	reportedAt time.Duration
	changed    bool
}

func (p *pod) held() int64 { return int64(len(p.buffered) + len(p.running)) }

func (p *pod) gate(s *setup) contract.Gate {
	switch {
	case p.draining:
		return contract.GateDraining
	case s.policy.JobsPerPod > 0 && int64(p.taken) >= s.policy.JobsPerPod:
		return contract.GateSpent
	case s.breaker > 0 && p.failures >= s.breaker:
		return contract.GateBreaker
	}
	return contract.GateOpen
}

func (p *pod) hasRoom(s *setup, now time.Duration) bool {
	switch gate := p.gate(s); {
	case !p.up:
		return false
	case gate == contract.GateBreaker:
		return p.held() == 0 && now >= p.probeAt
	default:
		return gate == contract.GateOpen && (s.policy.Prefetch == 0 || p.held() < s.policy.Prefetch)
	}
}

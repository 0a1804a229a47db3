package simulate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/sidecar/gate"
)

// A message is one attempt at a job.
type message struct {
	queue int
	takes time.Duration
	// The job fails at its first rejects attempts, and has been retried so many times.
	rejects int
	retries int
	// readyAt is when it was published, or came back from a retry delay.
	readyAt   time.Duration
	startedAt time.Duration
	// counted is false for a job of the warm-up.
	counted bool
}

func (m *message) endsAt() time.Duration { return m.startedAt + m.takes }

// A pod is a worker with its sidecar. Without a sidecar its gate has no settings that could close it.
type pod struct {
	// object is the pod as the operator reads it from Kubernetes.
	object pods.Pod

	createdAt time.Duration
	startsAt  time.Duration
	up        bool
	// idleAt is when it last finished a job, or began to drain.
	idleAt   time.Duration
	buffered []message
	running  []message

	gate gate.Gate
	// room and gateState are the gate's last answer, which holds until gateChangesAt unless the gate is told something.
	room          int
	gateState     contract.Gate
	gateChangesAt time.Duration

	// counters are by queue. hasNews is true if anything has changed since the last report, which was sent at reportedAt.
	counters   []contract.QueueReport
	hasNews    bool
	reportedAt time.Duration
}

func newPod(s *setup, name string, now, startsAt time.Duration) *pod {
	p := &pod{
		object: pods.Pod{
			Name:      name,
			UID:       types.UID(name),
			CreatedAt: s.Begin.Add(now).Truncate(time.Second),
			Drains:    s.hasSidecar,
		},
		createdAt:  now,
		startsAt:   startsAt,
		reportedAt: now - contract.ReportGap,
	}
	if s.hasSidecar {
		p.object.SidecarImage = "simulated"
	}
	for _, queue := range s.queues {
		p.counters = append(p.counters, contract.QueueReport{Name: queue.Name, Pattern: queue.Pattern, Consumers: 1})
	}
	return p
}

func (p *pod) held() int64 { return int64(len(p.buffered) + len(p.running)) }

func (p *pod) isStarting() bool { return !p.up && !p.object.Terminating }

// uptime is the sidecar's own clock, which its gate goes by.
func (p *pod) uptime(now time.Duration) time.Duration { return now - p.createdAt }

func (p *pod) configure(settings contract.Settings, now time.Duration) {
	p.gate.Configure(settings, p.object.Name, p.uptime(now))
	p.readGate(now)
}

// readGate is called after each thing that the gate is told, and at gateChangesAt.
func (p *pod) readGate(now time.Duration) {
	p.room, p.gateState = p.gate.Room(p.uptime(now), int(p.held()))
	p.gateChangesAt = never
	if next := p.gate.Next(p.uptime(now)); next != gate.Never {
		p.gateChangesAt = p.createdAt + next
	}
	p.hasNews = true
}

// canTake tells whether the broker may send it another message. A prefetch of 0 is unlimited.
func (p *pod) canTake(prefetch int64) bool {
	withinPrefetch := prefetch == 0 || p.held() < prefetch
	return p.up && p.room > 0 && withinPrefetch
}

func (p *pod) take(m message, now time.Duration) {
	p.buffered = append(p.buffered, m)
	p.counters[m.queue].Delivered++
	p.counters[m.queue].Held++
	p.gate.Took(p.uptime(now), false)
	p.readGate(now)
}

// settle acks or rejects a message whose job has ended.
func (p *pod) settle(m message, succeeded bool, now time.Duration) {
	counters := &p.counters[m.queue]
	counters.Held--
	if succeeded {
		counters.Acked++
		counters.Timed++
		counters.JobTime += m.takes
		p.gate.Succeeded()
	} else {
		counters.Rejected++
		p.gate.Failed(p.uptime(now))
	}
	p.idleAt = now
	p.readGate(now)
}

func (p *pod) terminate(now time.Duration) {
	p.object.Terminating = true
	p.idleAt = now
	p.gate.Drain()
	p.readGate(now)
}

func (p *pod) reportIsDue(now time.Duration) bool {
	return p.up && p.hasNews && now-p.reportedAt >= contract.ReportGap
}

func (p *pod) report(revision string, prefetch int64, now time.Duration) *contract.Report {
	p.hasNews = false
	p.reportedAt = now
	return &contract.Report{
		Run:      p.object.Name,
		Uptime:   p.uptime(now),
		Revision: revision,
		Gate:     p.gateState,
		Queues:   slices.Clone(p.counters),
		Prefetch: int(prefetch),
	}
}

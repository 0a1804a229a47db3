package flowcontrol

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// A model is a worker that does anything that AMQP allows, an operator that keeps changing its mind,
// and a broker, with the pod between them. What is allowed is worked out here, apart from the gate.
type model struct {
	*testing.T
	random *rand.Rand
	pod    *Pod
	links  []*link
	// empty are the queues that have no message at present.
	empty map[string]bool
	// mostAdded is the most that the worker ever adds to a channel's prefetch.
	mostAdded int
	// mostConsumers is the most that the worker has on a channel at once.
	mostConsumers int

	settings contract.Settings
	// Since the pod reported the settings to be in force: when that was, and the work that it took.
	inForce    bool
	since      time.Duration
	took, ever int
}

func TestTheGateHoldsAgainstRandomWorkers(t *testing.T) {
	t.Parallel()
	var seed uint64
	defer func() { t.Log("the last seed was", seed) }()
	for seed = range uint64(250) {
		m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), pod: NewPod(podName), empty: map[string]bool{}, mostAdded: int(seed % 2 * 2)}
		m.mostConsumers = pick(m, 3, 3, 3, 3, 3, 3, 9, 12)
		m.links = []*link{m.newLink(), m.newLink()}
		ackMode := pick(m, contract.AckManual, contract.AckAuto)
		for phase := range 4 {
			m.configure(m.randomSettings(), ackMode)
			m.run(300)
			if phase%2 == 1 {
				m.configure(m.randomPrefetch(), ackMode)
				m.fills()
			}
		}
		m.pod.Drain()
		m.run(100)
		m.drains()
	}
}

func pick[T any](m *model, from ...T) T { return from[m.random.IntN(len(from))] }

func (m *model) randomPrefetch() contract.Settings {
	s := sidecartest.Settings()
	s.Prefetch, s.Concurrency = pick(m, nil, nil, new(uint16(0)), new(uint16(1)), new(uint16(3)), new(uint16(14))), pick[uint16](m, 1, 6)
	return s
}

func (m *model) randomSettings() contract.Settings {
	s := m.randomPrefetch()
	s.Mode = pick(m, contract.Enforce, contract.Enforce, contract.DrainOnly)
	s.Paused = m.random.IntN(6) == 0
	s.JobsPerPod = pick(m, 0, 0, 0, m.ever+3)
	s.Rate = pick(m, nil, nil, &contract.Rate{Shares: map[string]float64{"worker-0": pick(m, 0, 2, 30.0)}})
	s.Queues[1].HoldRejects = m.random.IntN(3) == 0
	s.Queues[0].TargetWait = time.Second
	s.Queues[1].TargetWait = pick(m, time.Second, 10*time.Millisecond, 3*time.Second)
	s.Breaker = pick(m, nil, &contract.Breaker{Failures: 2, Probe: time.Second})
	return s
}

func (m *model) configure(s contract.Settings, ackMode contract.AckMode) {
	s.AckMode, s.Revision = ackMode, fmt.Sprint(m.random.Uint64())
	m.settings, m.inForce = s, false
	if !s.Queues[1].HoldRejects {
		for _, l := range m.links {
			clear(l.mustStay)
		}
	}
	configure(m, m.pod, s)
	m.check()
}

func (m *model) run(steps int) {
	for ; steps > 0; steps-- {
		l := pick(m, m.links...)
		pick(m, l.workerActs, l.workerActs, l.brokerDelivers, l.brokerDelivers, l.brokerReads, l.brokerReads, l.brokerReads,
			l.sidecarReads, l.sidecarReads, l.sidecarReads, m.timePasses)()
		m.check()
	}
}

func (m *model) timePasses() {
	m.pod.now += pick(m, time.Millisecond, 30*time.Millisecond, 400*time.Millisecond)
	m.empty[pick(m, tasks, "spare")] = m.random.IntN(4) == 0
}

func (m *model) check() {
	for _, l := range m.links {
		l.conn.EndBatch()
	}
	for _, l := range m.links {
		l.check()
	}
	if m.pod.WakeAt() <= m.pod.now {
		m.Fatalf("at %s the pod asks to be woken at %s", m.pod.now, m.pod.WakeAt())
	}
	if !m.inForce && m.pod.report.Revision == m.settings.Revision {
		m.inForce, m.since, m.took = true, m.pod.now, 0
	}
}

// allows judges a message of a work queue that has reached the worker. from is nil for a basic.get.
func (m *model) allows(from *modelConsumer) {
	m.took, m.ever = m.took+1, m.ever+1
	switch s := m.settings; {
	case !m.inForce:
	case s.Paused:
		m.Fatal("a message came during a pause")
	case s.JobsPerPod > 0 && m.ever > s.JobsPerPod:
		m.Fatalf("message %d came with jobsPerPod %d", m.ever, s.JobsPerPod)
	case s.Rate != nil && float64(m.took) > 1+s.Rate.Shares["worker-0"]*(m.pod.now-m.since+100*time.Millisecond).Seconds()+1e-9:
		m.Fatalf("%d messages came in %s at %v", m.took, m.pod.now-m.since, s.Rate.Shares)
	case from == nil || from.noAck || s.Mode != contract.Enforce:
	case s.Prefetch != nil:
		if *s.Prefetch > 0 && from.held > int(*s.Prefetch)+m.mostAdded {
			m.Fatalf("a consumer holds %d at prefetch %d", from.held, *s.Prefetch)
		}
	case from.held > 1+m.mostAdded:
		beyondOne := 0
		for _, c := range m.workConsumers() {
			beyondOne += max(c.held-1, 0)
		}
		if beyondOne > int(s.Concurrency)+len(m.links)*m.mostAdded {
			m.Fatalf("beyond one each, the consumers hold %d at concurrency %d", beyondOne, s.Concurrency)
		}
	}
}

func (m *model) workConsumers() (all []*modelConsumer) {
	for _, l := range m.links {
		for _, c := range l.consumers {
			if c.queue != other && !c.noAck && !c.cancelled {
				all = append(all, c)
			}
		}
	}
	return all
}

// rest lets everything that is under way arrive, and the pod's timers fire.
func (m *model) rest(deliver bool) {
	for range 40 {
		m.pod.now += 60 * time.Millisecond
		for _, l := range m.links {
			for deliveries := 0; deliver && deliveries < 3; deliveries++ {
				l.brokerDelivers()
			}
			for m.check(); len(l.inbound)+len(l.outbound) > 0; m.check() {
				l.brokerReads()
				l.sidecarReads()
			}
		}
	}
}

func (m *model) ackAll() {
	m.rest(false)
	for _, l := range m.links {
		if len(l.held) > 0 {
			l.settle(codec.BasicAck, 0, codectest.Multiple)
		}
	}
}

// fills shows that nothing is stuck: under an open gate and a backlog, the worker gets all that it may hold.
func (m *model) fills() {
	clear(m.empty)
	m.ackAll()
	// The worker's requeues may have made the pod back off or be cautious, which a job that succeeds ends.
	m.pod.now += time.Minute
	m.rest(true)
	m.ackAll()
	if m.settings.Prefetch != nil && *m.settings.Prefetch == 0 {
		m.rest(true) // the broker must have turns enough for each
		m.rest(true)
	}
	m.rest(true)
	if m.settings.Prefetch != nil {
		const deliveriesPerRest = 120
		for range int(*m.settings.Prefetch) * len(m.workConsumers()) / (deliveriesPerRest / 4) {
			m.rest(true)
		}
	}
	least, sum, consumers := 1, 0, m.workConsumers()
	if m.settings.Prefetch != nil {
		least = max(int(*m.settings.Prefetch), 1)
	}
	for _, c := range consumers {
		if sum += c.held; c.held < least {
			m.Fatalf("a consumer is stuck at %d of %d", c.held, least)
		}
	}
	if m.settings.Prefetch == nil && len(consumers) > 0 && sum < int(m.settings.Concurrency) {
		m.Fatalf("the pod is stuck at %d of %d", sum, m.settings.Concurrency)
	}
	if !m.inForce {
		m.Fatal("the settings never came into force")
	}
}

// drains lets the worker ack everything, after which the drain must be done.
func (m *model) drains() {
	m.ackAll()
	m.rest(false)
	for _, l := range m.links {
		if !l.conn.Drained() || len(l.awaiting) > 0 || len(l.unacked) > 0 {
			m.Fatalf("idle: %t; the worker awaits %v, the broker %d acks", l.conn.Drained(), l.awaiting, len(l.unacked))
		}
	}
}

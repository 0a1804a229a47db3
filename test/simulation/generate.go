package simulation

import (
	"fmt"
	"strings"
	"time"
)

// generate picks each part of a scenario on its own, so that the seeds meet combinations that nobody thought of.
func generate(seed uint64) *scenario {
	s := &scenario{
		broker: pickBroker(newRandom(seed, brokerStream)),
		worker: pickWorker(newRandom(seed, workerStream)),
	}
	trafficRandom := newRandom(seed, trafficStream)
	s.traffic = pickTraffic(trafficRandom)
	s.messages = pickMessages(trafficRandom, s)
	pickSettings(newRandom(seed, settingsStream), s)
	s.faults = pickFaults(newRandom(seed, faultStream), s)
	return s
}

func pickBroker(r random) brokerKind {
	return brokerKind{
		version:   pick(r, rabbitMQ313, rabbitMQ42, rabbitMQ43),
		quorum:    r.oneIn(2),
		latency:   pick(r, 200*time.Microsecond, time.Millisecond, 10*time.Millisecond),
		behindNAT: r.oneIn(5),
	}
}

func pickWorker(r random) workerKind {
	k := workerKind{
		style: pick(r, oneAtATime, oneAtATime, oneAtATime, pool, pool, pool, severalChannels, polling, batchAcks,
			noAck, earlyAck, webService, webService, webService, command),
		failsAtOnce:       r.oneIn(2),
		loadTime:          pick(r, 200*time.Millisecond, time.Second, 3*time.Second, 10*time.Second),
		hasReadinessProbe: r.oneIn(4),
		finishesOnSIGTERM: r.oneIn(3),
	}
	k.laterLoadTime = k.loadTime
	if r.oneIn(8) {
		k.laterLoadTime = pick(r, 45*time.Second, 150*time.Second)
		k.loadTime = pick(r, k.loadTime, k.laterLoadTime)
	}
	switch k.style {
	case webService:
		k.failure = pick(r, rejects, requeues, exits, losesProcess, closesChannel, hangs)
		k.singleThreaded = r.oneIn(4)
		k.listensEarly = r.oneIn(4)
		// Nothing but a probe could say that such a service is not ready.
		k.hasReadinessProbe = k.hasReadinessProbe || k.listensEarly
	case command:
		k.failure = pick(r, rejects, requeues, exits, losesProcess, hangs)
	default:
		pickClientHabits(r, &k)
	}
	return k
}

func pickClientHabits(r random, k *workerKind) {
	k.failure = pick(r, rejects, rejects, requeues, rejectsWithRequeue, exits, closesAndExits, losesProcess,
		closesChannel, breaksChannel, reconnects, hangs)
	k.retryDelay = pick(r, 100*time.Millisecond, time.Second, 5*time.Second)
	k.prefetchPerSlot = pick(r, 0, 1, 1, 1, 4)
	k.onDisconnect = pick(r, reconnectsLater, reconnectsLater, reconnectsLater, exitsOnDisconnect, neverReconnects)
	k.reconnectDelay = pick(r, time.Second, 5*time.Second, 30*time.Second)
	switch k.style {
	case polling:
		k.pollInterval = pick(r, time.Second, 10*time.Second, 90*time.Second)
	case batchAcks:
		k.prefetchPerSlot = 2 * batchSize
	case pool:
		k.holdsForLater = r.oneIn(5)
		k.usesETAHeader = k.holdsForLater && !r.oneIn(4)
	}
	k.probesConsumers = k.style != polling && r.oneIn(10)
	if r.oneIn(7) {
		k.recyclesAfter = pick(r, 1, 5, 20)
		k.closesOnRecycle = r.oneIn(2)
		k.supervised = !r.oneIn(3)
	}
}

func pickTraffic(r random) traffic {
	t := traffic{
		count:    pick(r, 1, 5, 12, 25, 25, 40, 80),
		arrivals: pick(r, allAtOnce, allAtOnce, steadily, inBursts),
		looks:    pick(r, withIDs, withIDs, sameSize, sameBodies),
		jobTime: pick(r, 5*time.Millisecond, 100*time.Millisecond, 500*time.Millisecond, 500*time.Millisecond,
			2*time.Second, 2*time.Second, 5*time.Second, 20*time.Second, 70*time.Second),
		queues: pick(r, 1, 1, 1, 1, 1, 1, 1, 2),
		goesOn: !r.oneIn(3),
	}
	// Long jobs are rare and few, since a run's cost grows with its virtual time.
	switch {
	case r.oneIn(40):
		t.jobTime = pick(r, 5*time.Minute, 5*time.Minute, time.Hour)
		t.count = min(t.count, 3)
	case t.jobTime >= 20*time.Second:
		t.count = min(t.count, 12)
	}
	if r.oneIn(15) {
		// Messages that expire usually come in a stream.
		t.ttl = pick(r, 20*time.Second, 5*time.Minute)
		t.arrivals = pick(r, steadily, steadily, t.arrivals)
		t.count = max(t.count, 40)
		t.jobTime = min(t.jobTime, 20*time.Second)
	}
	t.poison = min(pick(r, 0, 0, 0, 1, 1, 2, t.count/10), t.count)
	switch t.arrivals {
	case steadily:
		t.span = pick(r, 30*time.Second, 30*time.Second, 2*time.Minute, 6*time.Minute)
	case inBursts:
		t.span = pick(r, time.Minute, 5*time.Minute)
	}
	return t
}

func pickMessages(r random, s *scenario) []*message {
	t := &s.traffic
	timesVary := r.oneIn(2)
	messages := make([]*message, t.count)
	for i := range messages {
		m := &message{number: i + 1, queue: r.IntN(t.queues), jobTime: t.jobTime, publishAt: time.Second}
		if timesVary {
			m.jobTime = r.around(t.jobTime)
		}
		switch t.arrivals {
		case steadily:
			m.publishAt += t.span*time.Duration(i)/time.Duration(t.count) + r.upTo(t.span/time.Duration(t.count))
		case inBursts:
			const bursts = 3
			m.publishAt += t.span * time.Duration(i*bursts/t.count) / (bursts - 1)
		}
		if s.worker.holdsForLater && r.oneIn(4) {
			m.notBefore = m.publishAt + pick(r, 10*time.Second, 3*time.Minute)
			m.statesETA = s.worker.usesETAHeader
		}
		messages[i] = m
	}
	if t.jobTime < time.Minute && r.oneIn(5) {
		pick(r, messages...).jobTime = max(15*t.jobTime, 30*time.Second)
	}
	for _, i := range r.Perm(t.count)[:t.poison] {
		messages[i].poison = true
	}
	for _, m := range messages {
		t.dress(m)
		t.longestJob = max(t.longestJob, m.jobTime)
	}
	return messages
}

// dress gives a message what the product can see of it.
func (t traffic) dress(m *message) {
	switch t.looks {
	case withIDs:
		m.id = fmt.Sprint("id-", m.number)
		m.body = strings.Repeat("x", m.number%20)
	case sameSize:
		m.body = fmt.Sprintf("job %04d", m.number)
	case sameBodies:
		// What a job does follows from its message, so a poison one has to differ from a good one.
		m.body = "tick"
		if m.poison {
			m.body = "boom"
		}
	}
}

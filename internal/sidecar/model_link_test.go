package sidecar

import (
	"fmt"
	"maps"
	"slices"

	"workqueue.dev/operator/internal/contract"
)

// A link is one of a model's connections, with one channel and a slow way to the broker.
type link struct {
	*model
	tracker *tracker

	// The worker's side. A message of a basic.get has a consumer to itself.
	consumers []*modelConsumer
	held      map[uint64]*modelConsumer
	verdicts  map[uint64]method // what the broker is to be told of each delivery
	awaiting  []method          // the answers that the worker is due
	mustStay  map[uint64]bool   // the rejected deliveries that the broker would drop
	polls     []bool            // whether the ack mode was Auto at each basic.get under way

	// The broker's side.
	subscribed []*modelConsumer
	unacked    map[uint64]*modelConsumer
	prefetch   int
	lastTag    uint64
	// Frames that the broker has yet to read, and that it has sent and the tracker has yet to read.
	inbound, outbound []frame
}

type modelConsumer struct {
	queue, tag       string
	noAck, cancelled bool
	// lastAuto is whether the ack mode was Auto when it was cancelled.
	lastAuto       bool
	prefetch, held int
}

func (m *model) newLink() *link {
	l := &link{
		model: m, tracker: m.pod.connect(false, vhost{}, func() {}),
		held: map[uint64]*modelConsumer{}, verdicts: map[uint64]method{}, unacked: map[uint64]*modelConsumer{},
		mustStay: map[uint64]bool{},
	}
	l.say(one.open(), 0)
	return l
}

func countWork(deliveries map[uint64]*modelConsumer) (n int) {
	for _, from := range deliveries {
		if from.queue != other {
			n++
		}
	}
	return n
}

func (l *link) check() {
	for _, f := range take(&l.tracker.toBroker) {
		d := &decoder{rest: f.payload()}
		if m, _, _, flags := d.method(), d.long(), d.short(), d.octet(); m == basicQos && flags == qosGlobal && l.settings.Mode == contract.Enforce {
			l.Fatal("the broker was sent a channel-wide qos")
		}
		l.inbound = append(l.inbound, f)
	}
	for _, f := range take(&l.tracker.toWorker) {
		if f.kind() == frameMethod {
			l.workerReads(f)
		}
	}
	if got, want := l.tracker.channels[1].ledger.work, countWork(l.held); got != want {
		l.Fatalf("the tracker counts %d held, the model %d", got, want)
	}
	if l.pod.gate.Draining() && l.tracker.idle() && countWork(l.held)+countWork(l.unacked) > 0 {
		l.Fatalf("drained, though the worker holds %v and the broker awaits %v", l.held, l.unacked)
	}
}

func take(outbox *[]byte) (frames []frame) {
	frames, *outbox = wholeFrames(*outbox, maxFrame)
	return frames
}

func (l *link) say(f frame, answer method) {
	if answer != 0 {
		l.awaiting = append(l.awaiting, answer)
	}
	must(l, l.tracker.fromWorker(f))
}

func (l *link) workerActs() {
	if slices.Contains(l.awaiting, basicRecoverOk) {
		return // its tags are about to be void
	}
	m := l.model
	queue, noAck, noWait := pick(m, tasks, tasks, "spare", other), pick[byte](m, 0, 0, 0, 1), pick[byte](m, 0, 1)
	live := slices.DeleteFunc(slices.Clone(l.consumers), func(c *modelConsumer) bool { return c.cancelled })
	switch action := m.random.IntN(20); {
	case action < 2 && len(live) < m.mostConsumers:
		c := &modelConsumer{queue: queue, tag: fmt.Sprint("c", len(l.consumers)), noAck: noAck == 1}
		l.consumers = append(l.consumers, c)
		l.say(one.consume(queue, c.tag, noAck*consumeNoAck|noWait*consumeNoWait), basicConsumeOk*method(1-noWait))
	case action == 2 && len(live) > 0:
		c := pick(m, live...)
		c.cancelled, c.lastAuto = true, l.auto()
		l.say(one.cancel(c.tag, noWait), basicCancelOk*method(1-noWait))
	case action == 3:
		l.polls = append(l.polls, l.auto())
		l.say(one.get(queue, noAck), basicGetOk)
	case action == 4:
		l.say(pick(m, one.qos(0, 0), one.qos(5, 0), one.qos(uint16(5+m.random.IntN(m.mostAdded+1)), qosGlobal)), basicQosOk)
	case action == 5 && noWait == 1:
		l.say(one.recover(basicRecover), basicRecoverOk)
	case action == 6:
		l.settle(pick(m, basicAck, basicNack), 0, ackMultiple)
	default:
		for range 1 + m.random.IntN(3) {
			if tags := slices.Sorted(maps.Keys(l.held)); len(tags) > 0 {
				l.settle(pick(m, basicAck, basicAck, basicNack, basicReject), pick(m, tags[0], pick(m, tags...)), pick[byte](m, 0, 0, 1))
			}
		}
	}
}

func (l *link) settle(verb method, tag uint64, flags byte) {
	held := maps.Clone(l.held)
	discards := verb == basicNack || verb == basicReject && flags&rejectRequeue == 0
	for _, settled := range forget(l.held, verb, tag, flags) {
		if l.verdicts[settled] != 0 {
			continue
		}
		l.verdicts[settled] = verb
		if discards && held[settled].queue == tasks && l.settings.Queues[1].HoldRejects {
			l.mustStay[settled] = true
			l.verdicts[settled] = basicNack
		}
	}
	l.say(one.settle(verb, tag, flags), 0)
}

func forget(deliveries map[uint64]*modelConsumer, verb method, tag uint64, flags byte) (forgotten []uint64) {
	multiple := verb != basicReject && flags&ackMultiple != 0
	for t, from := range deliveries {
		if t == tag || multiple && (tag == 0 || t < tag) {
			from.held--
			delete(deliveries, t)
			forgotten = append(forgotten, t)
		}
	}
	return forgotten
}

func (l *link) workerReads(f frame) {
	d := &decoder{rest: f.payload()}
	got := d.method()
	switch got {
	case basicDeliver:
		tag := string(d.shortString())
		from := l.consumers[slices.IndexFunc(l.consumers, func(c *modelConsumer) bool { return c.tag == tag })]
		if l.receive(d.longLong(), from, from.lastAuto || !from.cancelled && l.auto()); from.queue != other && !from.cancelled {
			l.allows(from)
		} else if from.queue != other {
			l.allows(nil)
		}
		return
	case basicGetOk:
		tag, _, from := d.longLong(), d.octet(), &modelConsumer{queue: string(d.shortString()), noAck: d.octet() == 1}
		if l.receive(tag, from, shift(&l.polls)); from.queue != other {
			l.allows(nil)
		}
	case basicGetEmpty:
		got = basicGetOk
		shift(&l.polls)
	case basicRecoverOk:
		forget(l.held, basicNack, 0, ackMultiple)
	}
	if want := shift(&l.awaiting); got != want {
		l.Fatalf("the worker got %s, and was due %s", got, want)
	}
}

func (l *link) auto() bool {
	return l.settings.AckMode == contract.AckAuto && l.settings.Mode == contract.Enforce
}

func (l *link) receive(tag uint64, from *modelConsumer, auto bool) {
	if from.noAck || from.queue != other && auto {
		l.verdicts[tag] = basicAck
	}
	if !from.noAck {
		l.held[tag] = from
		from.held++
	}
}

func (l *link) trackerReads() {
	if len(l.outbound) > 0 {
		must(l, l.tracker.fromBroker(shift(&l.outbound)))
	}
}

func (l *link) emit(e encoder) { l.outbound = append(l.outbound, e.end()) }

// emitDelivery ends the method with two fields of its own, which tell the worker what it got.
func (l *link) emitDelivery(e encoder, from *modelConsumer) {
	l.lastTag++
	noAck := byte(1)
	if !from.noAck {
		noAck, l.unacked[l.lastTag] = 0, from
		from.held++
	}
	l.emit(e.longLong(l.lastTag).octet(0).shortString(from.queue).octet(noAck))
	l.outbound = append(l.outbound, one.header(0))
}

func (l *link) brokerDelivers() {
	able := slices.DeleteFunc(slices.Clone(l.subscribed), func(c *modelConsumer) bool {
		return l.empty[c.queue] || c.prefetch > 0 && c.held >= c.prefetch
	})
	if len(able) > 0 {
		c := able[0]
		remove(&l.subscribed, c)
		l.subscribed = append(l.subscribed, c)
		l.emitDelivery(one.begin(basicDeliver).shortString(c.tag), c)
	}
}

func (l *link) brokerReads() {
	if len(l.inbound) == 0 {
		return
	}
	d := &decoder{rest: shift(&l.inbound).payload()}
	switch verb := d.method(); verb {
	case basicConsume:
		_, queue, tag, flags := d.short(), string(d.shortString()), string(d.shortString()), d.octet()
		l.subscribed = append(l.subscribed, &modelConsumer{queue: queue, tag: tag, noAck: flags&consumeNoAck != 0, prefetch: l.prefetch})
		if len(l.subscribed) > max(maxConsumersPerChannel, l.mostConsumers) {
			l.Fatalf("the channel has %d consumers", len(l.subscribed))
		}
		if flags&consumeNoWait == 0 {
			l.emit(one.begin(basicConsumeOk).shortString(tag))
		}
	case basicCancel:
		tag := string(d.shortString())
		l.subscribed = slices.DeleteFunc(l.subscribed, func(c *modelConsumer) bool { return c.tag == tag })
		l.emit(one.begin(basicCancelOk).shortString(tag))
	case basicGet:
		_, queue, flags := d.short(), string(d.shortString()), d.octet()
		l.emitDelivery(one.begin(basicGetOk), &modelConsumer{queue: queue, noAck: flags&getNoAck != 0})
	case basicQos:
		// As in RabbitMQ 4.3, a channel-wide one is taken for each consumer.
		_, l.prefetch = d.long(), int(d.short())
		l.emit(one.begin(basicQosOk))
	case basicRecover:
		forget(l.unacked, basicNack, 0, ackMultiple)
		l.emit(one.begin(basicRecoverOk))
	case basicAck, basicNack, basicReject:
		tag, flags := d.longLong(), d.octet()
		if l.unacked[tag] == nil {
			l.Fatalf("the broker would close the channel over %s of tag %d", verb, tag)
		}
		for _, settled := range forget(l.unacked, verb, tag, flags) {
			if l.mustStay[settled] {
				l.Fatalf("the broker got %s for tag %d, which it would drop", verb, settled)
			}
			if verb != l.verdicts[settled] {
				l.Fatalf("the broker got %s for tag %d, want %s", verb, settled, l.verdicts[settled])
			}
		}
	}
}

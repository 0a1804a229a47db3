package flowcontrol

import (
	"fmt"
	"maps"
	"slices"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
)

// A link is one of a model's connections, with one channel and a slow way to the broker.
type link struct {
	*model
	conn *Connection

	// The worker's side. A message of a basic.get has a consumer to itself.
	consumers []*modelConsumer
	held      map[uint64]*modelConsumer
	verdicts  map[uint64]codec.Method // what the broker is to be told of each delivery
	awaiting  []codec.Method          // the answers that the worker is due
	mustStay  map[uint64]bool         // the rejected deliveries that the broker would drop
	polls     []bool                  // whether the ack mode was Auto at each basic.get under way

	// The broker's side.
	subscribed []*modelConsumer
	unacked    map[uint64]*modelConsumer
	prefetch   int
	lastTag    uint64
	// Frames that the broker has yet to read, and that it has sent and the sidecar has yet to read.
	inbound, outbound []codec.Frame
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
		model: m, conn: connect(m.pod),
		held: map[uint64]*modelConsumer{}, verdicts: map[uint64]codec.Method{}, unacked: map[uint64]*modelConsumer{},
		mustStay: map[uint64]bool{},
	}
	l.say(one.Open(), 0)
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
	for _, f := range take(&l.conn.ToBroker) {
		if f.Method() == codec.BasicQos && l.settings.Mode == contract.Enforce {
			if qos, _ := codec.ReadQos(f); qos.Global {
				l.Fatal("the broker was sent a channel-wide qos")
			}
		}
		l.inbound = append(l.inbound, f)
	}
	for _, f := range take(&l.conn.ToWorker) {
		if f.Type() == codec.FrameMethod {
			l.workerReads(f)
		}
	}
	if got, want := l.conn.channels[1].ledger.workCount, countWork(l.held); got != want {
		l.Fatalf("the sidecar counts %d held, the model %d", got, want)
	}
	if l.conn.Drained() && countWork(l.held)+countWork(l.unacked) > 0 {
		l.Fatalf("drained, though the worker holds %v and the broker awaits %v", l.held, l.unacked)
	}
}

func (l *link) say(f codec.Frame, answer codec.Method) {
	if answer != 0 {
		l.awaiting = append(l.awaiting, answer)
	}
	must(l, l.conn.FromWorker(f))
}

func (l *link) workerActs() {
	if slices.Contains(l.awaiting, codec.BasicRecoverOk) {
		return // its tags are about to be void
	}
	m := l.model
	queue, noAck, noWait := pick(m, tasks, tasks, "spare", other), pick[byte](m, 0, 0, 0, 1), pick[byte](m, 0, 1)
	live := slices.DeleteFunc(slices.Clone(l.consumers), func(c *modelConsumer) bool { return c.cancelled })
	switch action := m.random.IntN(20); {
	case action < 2 && len(live) < m.mostConsumers:
		c := &modelConsumer{queue: queue, tag: fmt.Sprint("c", len(l.consumers)), noAck: noAck == 1}
		l.consumers = append(l.consumers, c)
		l.say(one.Consume(queue, c.tag, noAck*codectest.ConsumeNoAck|noWait*codectest.ConsumeNoWait), codec.BasicConsumeOk*codec.Method(1-noWait))
	case action == 2 && len(live) > 0:
		c := pick(m, live...)
		c.cancelled, c.lastAuto = true, l.auto()
		l.say(one.Cancel(c.tag, noWait), codec.BasicCancelOk*codec.Method(1-noWait))
	case action == 3:
		l.polls = append(l.polls, l.auto())
		l.say(one.Get(queue, noAck), codec.BasicGetOk)
	case action == 4:
		l.say(pick(m, one.Qos(0, 0), one.Qos(5, 0), one.Qos(uint16(5+m.random.IntN(m.mostAdded+1)), codectest.QosGlobal)), codec.BasicQosOk)
	case action == 5 && noWait == 1:
		l.say(one.Recover(codec.BasicRecover), codec.BasicRecoverOk)
	case action == 6:
		l.settle(pick(m, codec.BasicAck, codec.BasicNack), 0, codectest.Multiple)
	default:
		for range 1 + m.random.IntN(3) {
			if tags := slices.Sorted(maps.Keys(l.held)); len(tags) > 0 {
				l.settle(pick(m, codec.BasicAck, codec.BasicAck, codec.BasicNack, codec.BasicReject), pick(m, tags[0], pick(m, tags...)), pick[byte](m, 0, 0, 1))
			}
		}
	}
}

func (l *link) settle(verb codec.Method, tag uint64, flags byte) {
	held := maps.Clone(l.held)
	discards := verb == codec.BasicNack || verb == codec.BasicReject && flags&codectest.RejectRequeue == 0
	for _, settled := range forget(l.held, verb, tag, flags) {
		if l.verdicts[settled] != 0 {
			continue
		}
		l.verdicts[settled] = verb
		if discards && held[settled].queue == tasks && l.settings.Queues[1].HoldRejects {
			l.mustStay[settled] = true
			l.verdicts[settled] = codec.BasicNack
		}
	}
	l.say(one.Settle(verb, tag, flags), 0)
}

func forget(deliveries map[uint64]*modelConsumer, verb codec.Method, tag uint64, flags byte) (forgotten []uint64) {
	multiple := verb != codec.BasicReject && flags&codectest.Multiple != 0
	for t, from := range deliveries {
		if t == tag || multiple && (tag == 0 || t < tag) {
			from.held--
			delete(deliveries, t)
			forgotten = append(forgotten, t)
		}
	}
	return forgotten
}

func (l *link) workerReads(f codec.Frame) {
	d := f.Fields()
	got := f.Method()
	switch got {
	case codec.BasicDeliver:
		tag := string(d.ShortString())
		from := l.consumers[slices.IndexFunc(l.consumers, func(c *modelConsumer) bool { return c.tag == tag })]
		if l.receive(d.LongLong(), from, from.lastAuto || !from.cancelled && l.auto()); from.queue != other && !from.cancelled {
			l.allows(from)
		} else if from.queue != other {
			l.allows(nil)
		}
		return
	case codec.BasicGetOk:
		tag, _, from := d.LongLong(), d.Octet(), &modelConsumer{queue: string(d.ShortString()), noAck: string(d.ShortString()) == "1"}
		if l.receive(tag, from, shift(&l.polls)); from.queue != other {
			l.allows(nil)
		}
	case codec.BasicGetEmpty:
		got = codec.BasicGetOk
		shift(&l.polls)
	case codec.BasicRecoverOk:
		forget(l.held, codec.BasicNack, 0, codectest.Multiple)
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
		l.verdicts[tag] = codec.BasicAck
	}
	if !from.noAck {
		l.held[tag] = from
		from.held++
	}
}

func (l *link) sidecarReads() {
	if len(l.outbound) > 0 {
		must(l, l.conn.FromBroker(shift(&l.outbound)))
	}
}

func (l *link) emit(e codec.Encoder) { l.outbound = append(l.outbound, e.End()) }

// emitDelivery uses the exchange and the routing key to tell the worker what it got.
func (l *link) emitDelivery(method codec.Method, from *modelConsumer) {
	l.lastTag++
	noAck := "1"
	if !from.noAck {
		noAck = "0"
		l.unacked[l.lastTag] = from
		from.held++
	}
	delivery := codec.Deliver{Method: method, ConsumerTag: []byte(from.tag), Tag: l.lastTag, Exchange: []byte(from.queue), RoutingKey: []byte(noAck)}
	l.outbound = append(l.outbound, delivery.Append(nil, 1), one.Header(0))
}

func (l *link) brokerDelivers() {
	able := slices.DeleteFunc(slices.Clone(l.subscribed), func(c *modelConsumer) bool {
		return l.empty[c.queue] || c.prefetch > 0 && c.held >= c.prefetch
	})
	if len(able) > 0 {
		c := able[0]
		remove(&l.subscribed, c)
		l.subscribed = append(l.subscribed, c)
		l.emitDelivery(codec.BasicDeliver, c)
	}
}

func (l *link) brokerReads() {
	if len(l.inbound) == 0 {
		return
	}
	f := shift(&l.inbound)
	d := f.Fields()
	switch verb := f.Method(); verb {
	case codec.BasicConsume:
		_, queue, tag, flags := d.Short(), string(d.ShortString()), string(d.ShortString()), d.Octet()
		l.subscribed = append(l.subscribed, &modelConsumer{queue: queue, tag: tag, noAck: flags&codectest.ConsumeNoAck != 0, prefetch: l.prefetch})
		if len(l.subscribed) > max(maxConsumersPerChannel, l.mostConsumers) {
			l.Fatalf("the channel has %d consumers", len(l.subscribed))
		}
		if flags&codectest.ConsumeNoWait == 0 {
			l.emit(one.Begin(codec.BasicConsumeOk).ShortString(tag))
		}
	case codec.BasicCancel:
		tag := string(d.ShortString())
		l.subscribed = slices.DeleteFunc(l.subscribed, func(c *modelConsumer) bool { return c.tag == tag })
		l.emit(one.Begin(codec.BasicCancelOk).ShortString(tag))
	case codec.BasicGet:
		_, queue, flags := d.Short(), string(d.ShortString()), d.Octet()
		l.emitDelivery(codec.BasicGetOk, &modelConsumer{queue: queue, noAck: flags&codectest.GetNoAck != 0})
	case codec.BasicQos:
		// As in RabbitMQ 4.3, a channel-wide one is taken for each consumer.
		_, l.prefetch = d.Long(), int(d.Short())
		l.emit(one.Begin(codec.BasicQosOk))
	case codec.BasicRecover:
		forget(l.unacked, codec.BasicNack, 0, codectest.Multiple)
		l.emit(one.Begin(codec.BasicRecoverOk))
	case codec.BasicAck, codec.BasicNack, codec.BasicReject:
		tag, flags := d.LongLong(), d.Octet()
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

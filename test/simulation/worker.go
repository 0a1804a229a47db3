package simulation

import (
	"fmt"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
)

const (
	// supervisorDelay is how long a supervisor in the container takes to start a process again.
	supervisorDelay = time.Second
	// A worker that acks in batches does so after batchSize jobs, or once it has been idle for batchFlushDelay.
	batchSize       = 5
	batchFlushDelay = 2 * time.Second

	livenessPeriod   = 20 * time.Second
	livenessFailures = 3
)

// A worker is a process with an AMQP client. What it does is up to the scenario's workerKind.
type worker struct {
	*pod
	workerKind
	dead, stopping bool

	// client is nil while it is not connected, and gaveUp is true once it will never be again.
	client *client
	gaveUp bool
	// afterJob is what a worker that a job blocks does once that has ended.
	afterJob func()

	// buffer has the messages that wait for a slot.
	buffer []*delivery
	// heldForLater counts the messages that are not due yet.
	heldForLater int
	// batch has the messages that are done, and yet to be acked.
	batch     []*delivery
	jobsDone  int
	nextQueue int
}

func startWorker(p *pod) *worker {
	w := &worker{pod: p, workerKind: p.scenario.worker}
	w.later(p.loadTime, func() {
		p.programLoaded()
		w.connect()
		if w.probesConsumers {
			w.probeLiveness(0)
		}
	})
	return w
}

// later does something after a delay, if the process is still there.
func (w *worker) later(delay time.Duration, do func()) {
	w.after(delay, func() {
		if !w.dead {
			do()
		}
	})
}

func (w *worker) slots() int { return w.replicaSet.concurrency }

func (w *worker) connect() {
	if w.stopping {
		return
	}
	w.client = dial(w.pod, false, w.connectionLost)
	if w.client == nil {
		w.recover()
		return
	}
	w.log("the worker in %s connects", w.pod)
	w.heldForLater = 0
	channels := 1
	if w.style == severalChannels {
		channels = w.slots()
	}
	for range channels {
		w.subscribe()
	}
}

func (w *worker) subscribe() {
	ch := w.client.openChannel()
	ch.onDelivery = w.receive
	ch.onLost = func() { w.channelLost(ch) }
	if w.style == polling {
		ch.onEmpty = func() { w.later(w.pollInterval/time.Duration(len(w.broker.queues)), func() { w.poll(ch) }) }
		w.poll(ch)
		return
	}
	w.setPrefetch(ch)
	var flags byte
	if w.style == noAck {
		flags = codectest.ConsumeNoAck
	}
	for i, q := range w.broker.queues {
		ch.send(ch.Consume(q.name, fmt.Sprint("worker-", i), flags))
	}
}

func (w *worker) setPrefetch(ch *clientChannel) {
	switch {
	case w.holdsForLater:
		ch.send(ch.Qos(uint16(w.slots()+w.heldForLater), codectest.QosGlobal))
	case w.prefetchPerSlot == 0:
	case w.style == severalChannels:
		ch.send(ch.Qos(uint16(w.prefetchPerSlot), 0))
	default:
		ch.send(ch.Qos(uint16(w.prefetchPerSlot*w.slots()), 0))
	}
}

func (w *worker) poll(ch *clientChannel) {
	if !w.stopping {
		w.nextQueue = (w.nextQueue + 1) % len(w.broker.queues)
		ch.send(ch.Get(queueNames[w.nextQueue], 0))
	}
}

func (w *worker) receive(d *delivery) {
	if d.notBefore <= w.now {
		w.buffer = append(w.buffer, d)
		w.startJobs()
		return
	}
	w.log("%s holds %s for later", w.pod, d.message)
	w.heldForLater++
	w.setPrefetch(d.channel)
	w.later(d.notBefore-w.now, func() {
		if !d.channel.closed {
			w.heldForLater--
			w.setPrefetch(d.channel)
			w.receive(d)
		}
	})
}

func (w *worker) startJobs() {
	if w.style != noAck {
		w.buffer = slices.DeleteFunc(w.buffer, func(d *delivery) bool { return d.channel.closed })
	}
	for len(w.jobs) < w.slots() && !w.stopping {
		i := slices.IndexFunc(w.buffer, w.canStart)
		if i < 0 {
			return
		}
		d := w.buffer[i]
		w.buffer = slices.Delete(w.buffer, i, i+1)
		d.waitsForExit = false
		if w.style == earlyAck {
			d.settle(codec.BasicAck, 0)
		}
		w.runJob(d.message, func(succeeded bool) { w.jobEnded(d, succeeded) }).delivery = d
	}
}

// canStart keeps a worker with a thread for each channel to one job on each.
func (w *worker) canStart(d *delivery) bool {
	return w.style != severalChannels || !slices.ContainsFunc(w.jobs, func(j *job) bool { return j.delivery.channel == d.channel })
}

func (w *worker) jobEnded(d *delivery, succeeded bool) {
	if succeeded {
		w.ack(d)
		w.jobsDone++
	} else {
		w.flushBatch()
		w.fail(d)
	}
	switch {
	case w.dead:
		return
	case w.stopping && len(w.jobs) == 0:
		w.exitInGoodOrder()
		return
	case w.recyclesAfter > 0 && w.jobsDone >= w.recyclesAfter:
		w.recycle()
		return
	}
	if afterJob := w.afterJob; afterJob != nil {
		w.afterJob = nil
		afterJob()
	}
	if w.dead {
		return
	}
	if w.style == polling {
		w.poll(d.channel)
	}
	w.startJobs()
}

func (w *worker) ack(d *delivery) {
	switch w.style {
	case noAck, earlyAck:
	case batchAcks:
		d.inBatch = true
		w.batch = append(w.batch, d)
		if len(w.batch) >= batchSize {
			w.flushBatch()
		}
		w.later(batchFlushDelay, func() {
			if len(w.jobs) == 0 {
				w.flushBatch()
			}
		})
	default:
		d.settle(codec.BasicAck, 0)
	}
}

func (w *worker) flushBatch() {
	if len(w.batch) > 0 {
		w.batch[len(w.batch)-1].settle(codec.BasicAck, codectest.Multiple)
	}
	for _, d := range w.batch {
		d.inBatch = false
	}
	w.batch = nil
}

// fail does what this kind of worker does about a job that has failed.
func (w *worker) fail(d *delivery) {
	ch := d.channel
	canSettle := w.style != noAck && w.style != earlyAck
	switch w.failure {
	case rejects:
		if canSettle && !ch.closed {
			d.verdicts++
			d.settle(codec.BasicReject, 0)
		}
	case requeues:
		if canSettle {
			d.settle(codec.BasicNack, codectest.NackRequeue)
		}
	case rejectsWithRequeue:
		if canSettle {
			d.settle(codec.BasicReject, codectest.RejectRequeue)
		}
	case exits:
		w.exit(exitCodeKilled)
	case closesAndExits:
		w.disconnect()
		w.exit(1)
	case losesProcess:
		w.restartProcess()
	case closesChannel:
		if !ch.closed {
			ch.close()
			w.resubscribe(ch)
		}
	case breaksChannel:
		ch.send(slices.Concat(ch.Publish(missingQueue), ch.Header(0)))
	case reconnects:
		if !ch.closed {
			w.disconnect()
			w.later(w.retryDelay, w.connect)
		}
	}
}

// resubscribe opens a channel in the place of one that has ended.
func (w *worker) resubscribe(old *clientChannel) {
	w.later(w.retryDelay, func() {
		if w.client == old.client && !w.client.socket.closed && !w.stopping {
			w.heldForLater = 0
			w.subscribe()
		}
	})
}

func (w *worker) channelLost(ch *clientChannel) {
	w.whenUnblocked(func() {
		switch {
		case w.client != ch.client:
		case w.failure == breaksChannel && ch.closed:
			w.resubscribe(ch)
		default:
			w.disconnect()
			w.recover()
		}
	})
}

func (w *worker) connectionLost() {
	w.log("the worker in %s loses its connection", w.pod)
	w.client = nil
	w.whenUnblocked(w.recover)
}

// whenUnblocked is for news from the broker, which a worker with one thread reads only between jobs.
func (w *worker) whenUnblocked(do func()) {
	if w.style.blocks() && len(w.jobs) > 0 {
		w.afterJob = do
	} else {
		do()
	}
}

// recover is what the worker does without a connection.
func (w *worker) recover() {
	switch {
	case w.stopping:
	case w.onDisconnect == exitsOnDisconnect:
		w.exit(1)
	case w.onDisconnect == neverReconnects:
		w.gaveUp = true
	case w.broker.down:
		// Without some jitter, an outage of three minutes would end just as every worker tries again.
		w.later(w.reconnectDelay-w.random.upTo(w.reconnectDelay/4), w.connect)
	default:
		w.later(w.reconnectDelay, w.connect)
	}
}

func (w *worker) disconnect() {
	if w.client != nil {
		w.client.close()
		w.client = nil
	}
}

// recycle ends the process after its share of jobs. One with several slots lets the others finish first.
func (w *worker) recycle() {
	if len(w.jobs) > 0 {
		for _, d := range w.buffer {
			d.waitsForExit = true
		}
		return
	}
	w.flushBatch()
	w.log("the worker in %s has done its %d jobs", w.pod, w.recyclesAfter)
	// By the time that it has gone, the broker has answered the last ack with another message.
	w.stopping = true
	w.later(50*time.Millisecond, func() {
		if w.closesOnRecycle {
			w.disconnect()
		}
		if w.supervised && !w.terminating() {
			w.restartProcess()
		} else {
			w.exit(0)
		}
	})
}

// restartProcess ends the worker under a supervisor, so that its container goes on.
func (w *worker) restartProcess() {
	w.log("the worker's process in %s ends, and its supervisor starts another", w.pod)
	w.endJobs()
	w.kill()
	next := &worker{pod: w.pod, workerKind: w.workerKind}
	w.program = next
	next.later(supervisorDelay, next.connect)
}

// probeLiveness is a probe of the user's own, which asks whether the queue has a consumer.
func (w *worker) probeLiveness(failures int) {
	w.later(livenessPeriod, func() {
		probe := dial(w.pod, false, func() { w.probeLiveness(0) })
		if probe == nil {
			w.probeLiveness(0)
			return
		}
		ch := probe.openChannel()
		ch.onConsumers = func(count int) {
			probe.close()
			switch {
			case w.dead || w.terminating():
			case count > 0 || !w.consumes():
				// The model leaves out the probes that fail rightly, so that each kill is the product's doing.
				w.probeLiveness(0)
			case failures+1 < livenessFailures:
				w.probeLiveness(failures + 1)
			default:
				w.log("the liveness probe of %s finds no consumer", w.pod)
				w.judge.livenessProbeFailed(w.pod)
				w.exit(exitCodeKilled)
			}
		}
		const passive = 1
		ch.send(ch.Declare(queueNames[0], passive))
	})
}

func (w *worker) consumes() bool { return w.client != nil && len(w.client.channels) > 0 }

func (w *worker) terminate() {
	w.stopping = true
	switch {
	case !w.finishesOnSIGTERM:
		w.exit(exitCodeKilled)
	case len(w.jobs) == 0:
		w.exitInGoodOrder()
	}
}

func (w *worker) exitInGoodOrder() {
	w.flushBatch()
	w.disconnect()
	w.exit(0)
}

func (w *worker) kill() {
	w.dead = true
	if w.client != nil {
		w.client.drop()
	}
}

package flowcontrol

import (
	"workqueue.dev/operator/internal/amqp/codec"
)

// prefetchLimits are what basic.qos sets. In both, 0 is unlimited.
type prefetchLimits struct {
	// perConsumer applies to each consumer that starts afterwards.
	perConsumer uint16
	// channelWide applies to all of the channel's consumers together.
	channelWide uint16
}

// after gives the limits that a request leaves in force. As in RabbitMQ, a limit for each consumer
// lifts the one for the channel.
func (l prefetchLimits) after(request codec.Qos) prefetchLimits {
	if request.Global {
		return prefetchLimits{perConsumer: l.perConsumer, channelWide: request.Prefetch}
	}
	return prefetchLimits{perConsumer: request.Prefetch}
}

// qos keeps the prefetch that the worker has asked for apart from the one that the broker was told.
type qos struct {
	channel         *channel
	asked, atBroker prefetchLimits
	// awaitedByWorker has an element for each basic.qos that the broker has yet to answer.
	awaitedByWorker []bool

	// consuming is set once the worker has a consumer of work, and base is its channel-wide prefetch until then.
	consuming bool
	base      uint16
	// deferred counts the deliveries that markDeferred has marked.
	deferred int
}

// fromWorker handles the worker's basic.qos.
func (q *qos) fromWorker(f codec.Frame) error {
	request, err := codec.ReadQos(f)
	if err != nil {
		return err
	}
	q.asked = q.asked.after(request)
	if request.Global && (!q.consuming || q.base == 0) {
		q.base = request.Prefetch
	}
	p := q.channel.pod
	p.report.AskedPrefetch = new(int(request.Prefetch))
	p.allocator.invalidate()
	q.markDeferred()

	// The worker needs an answer, so the broker gets a request that changes nothing. A channel-wide limit
	// must not reach it: a quorum queue refuses one, and RabbitMQ 4.3 takes it for each consumer.
	if p.settings.Enforces() {
		request = codec.Qos{Prefetch: q.atBroker.perConsumer}
	}
	q.send(request, true)
	return nil
}

// limitNextConsumer sets the broker's limits, unseen by the worker.
func (q *qos) limitNextConsumer(limits prefetchLimits) {
	mustLiftChannelWide := limits.channelWide == 0 && q.atBroker.channelWide != 0
	if limits.perConsumer != q.atBroker.perConsumer || mustLiftChannelWide {
		q.send(codec.Qos{Prefetch: limits.perConsumer}, false)
	}
	if limits.channelWide != q.atBroker.channelWide {
		q.send(codec.Qos{Prefetch: limits.channelWide, Global: true}, false)
	}
}

func (q *qos) send(request codec.Qos, awaitedByWorker bool) {
	q.atBroker = q.atBroker.after(request)
	q.awaitedByWorker = append(q.awaitedByWorker, awaitedByWorker)
	q.channel.toBroker.send(request)
}

// answered handles a basic.qos-ok, and reports whether the worker is to get it.
func (q *qos) answered() bool {
	return len(q.awaitedByWorker) == 0 || shift(&q.awaitedByWorker)
}

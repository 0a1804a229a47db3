package flowcontrol

import (
	"slices"
	"strings"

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
//
// It also finds out which messages the worker has deferred. A worker that puts a message off until
// later, as Celery does a task with an ETA, makes room for another by raising its channel-wide prefetch.
// Such a message is no running job, and must not take the place of one.
type qos struct {
	channel         *channel
	asked, atBroker prefetchLimits
	// awaitedByWorker has an element for each basic.qos that the broker has yet to answer.
	awaitedByWorker []bool

	// consuming is set once the worker has a consumer of work, and base is its channel-wide prefetch until then.
	consuming bool
	base      uint16
	// deferred counts the deliveries that are marked so.
	deferred int
}

// raisedBy is how many messages the worker has made room for.
func (q *qos) raisedBy() int { return max(int(q.asked.channelWide)-int(q.base), 0) }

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

// markDeferred marks as many deliveries as the worker has made room for. The worker does not say which
// they are. Those with the latest ETA are taken, and else the newest. A wrong mark passes to another when
// its message is settled.
func (q *qos) markDeferred() {
	ledger, jobs := &q.channel.ledger, &q.channel.pod.jobs
	wanted := min(q.raisedBy(), ledger.workCount)
	if q.deferred == wanted {
		return
	}
	candidates := slices.DeleteFunc(slices.Clone(ledger.deliveries), func(d *delivery) bool {
		return !d.isWork() || d.deferred == (q.deferred < wanted)
	})
	// Celery writes all of them in one format and time zone, so their texts are in the order of their times.
	slices.SortStableFunc(candidates, func(a, b *delivery) int { return strings.Compare(a.eta, b.eta) })
	for q.deferred < wanted {
		q.deferred++
		jobs.setDeferred(candidates[len(candidates)-1], true)
		candidates = candidates[:len(candidates)-1]
	}
	for q.deferred > wanted {
		q.deferred--
		jobs.setDeferred(shift(&candidates), false)
	}
}

// marksAreGuessed reports whether a delivery is marked that has no ETA, so that any other may be the deferred one.
func (q *qos) marksAreGuessed() bool {
	return q.deferred > 0 && q.channel.ledger.oldest(func(d *delivery) bool { return d.deferred && d.eta == "" }) != nil
}

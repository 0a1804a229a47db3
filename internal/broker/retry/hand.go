package retry

import (
	"cmp"
	"context"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
)

const (
	// channelHolds is how many messages a channel holds before another is opened, since each ack
	// costs the broker a walk past them.
	channelHolds = 4096
	// parcelSize is how many messages RabbitMQ 3.13 returns in order for one nack.
	parcelSize = 32
	// parcelsAtOnce keeps well within the commands that a channel sends on at once.
	parcelsAtOnce = 16
	// maxSilences is how many seconds messages that have left the queue may take to arrive.
	maxSilences = 10
)

// A hand takes a queue's messages in batches, and holds on to those that are to stay, so that the
// next ones come. It leaves them unacked and keeps nothing of them, so they go back as they were,
// however this process ends.
type hand struct {
	conn    *client.Conn
	queue   string
	classic bool
	piles   []*pile
	// amidReturns is set while the last message came from a quorum queue's list of returned ones.
	amidReturns bool
}

// A pile is what one channel holds.
type pile struct {
	*source
	parcels []parcel
	held    int
}

// A parcel is the held messages after the parcel before it, up to a tag.
type parcel struct {
	last  uint64
	count int
}

// top is the pile of the last batch.
func (h *hand) top() *pile { return h.piles[len(h.piles)-1] }

// ready also makes sure that there is a pile with room.
func (h *hand) ready() (int, error) {
	if len(h.piles) == 0 || h.top().held >= channelHolds {
		from, err := openSource(h.conn, h.queue)
		if err != nil {
			return 0, err
		}
		h.piles = append(h.piles, &pile{source: from})
	}
	return h.top().ready()
}

// take gives the next messages, at most limit, and none when the queue has no more. A consumer that
// acks nothing gets exactly its prefetch, and costs a quorum queue two writes, where each basic.get
// costs one.
func (h *hand) take(ctx context.Context, limit int, keep client.Keep) (batch []*client.Delivery, err error) {
	ready, err := h.ready()
	if limit = min(limit, ready); err != nil || limit == 0 {
		return nil, err
	}
	consumer, err := h.conn.Consume(h.top().Channel, h.queue, limit, keep)
	if err != nil {
		return nil, err
	}
	for silences := 0; len(batch) < limit && (ready > 0 || silences < maxSilences) && err == nil; {
		select {
		case d := <-consumer.Deliveries:
			batch = append(batch, d)
		case <-consumer.Ended:
			err = h.top().whyEnded()
		case <-time.After(time.Second):
			silences++
			ready, err = h.top().ready() // someone else may have taken them
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	err = cmp.Or(err, consumer.Cancel())
	if batch = append(batch, consumer.Arrived()...); len(batch) > 0 {
		h.amidReturns = wasReturned(batch[len(batch)-1])
	}
	return batch, err
}

// wasReturned goes by either count: from RabbitMQ 4.3 a nack sets only the second.
func wasReturned(d *client.Delivery) bool {
	return d.Redelivered && (d.Headers["x-delivery-count"] != nil || d.Headers["x-acquired-count"] != nil)
}

// hold takes what is left of the last batch.
func (h *hand) hold(left []*client.Delivery) {
	for some := range slices.Chunk(left, parcelSize) {
		p := h.top()
		p.parcels, p.held = append(p.parcels, parcel{some[len(some)-1].Tag, len(some)}), p.held+len(some)
	}
}

// giveBack returns what is held, in order, which closing the channels does not. A quorum queue puts
// a return at the end of its list of returned messages, so the rest of that list is taken first.
func (h *hand) giveBack(ctx context.Context) (err error) {
	defer func() {
		for _, p := range h.piles {
			p.close()
		}
		h.piles, h.amidReturns = nil, false
	}()
	for more := len(h.piles) > 0 && h.piles[0].held > 0; more && h.amidReturns && ctx.Err() == nil; {
		var batch []*client.Delivery
		batch, err = h.take(ctx, maxBatch, func(int) int { return 0 })
		h.hold(batch)
		more = len(batch) > 0 && err == nil
	}
	if h.classic {
		// It sorts them itself, and for each nack it walks past all the older ones that have come back.
		slices.Reverse(h.piles)
	}
	for _, p := range h.piles {
		if h.classic && p.held > 0 {
			p.parcels = []parcel{{p.parcels[len(p.parcels)-1].last, p.held}}
		}
		for parcels := range slices.Chunk(p.parcels, parcelsAtOnce) {
			if err := p.giveBack(parcels); err != nil {
				return err
			}
		}
	}
	return err
}

func (p *pile) giveBack(parcels []parcel) error {
	count := 0
	for _, each := range parcels {
		count += each.count
	}
	return p.returning(count, func() (err error) {
		for _, each := range parcels {
			err = cmp.Or(err, p.Nack(each.last, true, true), p.TxCommit())
		}
		return err
	})
}

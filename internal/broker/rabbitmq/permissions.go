package rabbitmq

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Only an administrator may list a user's permissions, so these checks try what is to be allowed.

// CheckPublish fails unless the user may publish to the default exchange. It rolls its message back, so
// nothing is routed. A broker's alarm blocks the whole connection from then on.
func (c *Connection) CheckPublish(ctx context.Context) error {
	return c.do(ctx, "", func(ch *amqp.Channel) error {
		closed := ch.NotifyClose(make(chan *amqp.Error, 1))
		if err := ch.Tx(); err != nil {
			return err
		}
		if err := ch.Publish("", "", false, false, amqp.Publishing{}); err != nil {
			return err
		}
		err := ch.TxRollback()
		// If the refusal came first, the library says only that the channel is closed.
		if ch.IsClosed() {
			if refusal := <-closed; refusal != nil {
				return refusal
			}
		}
		if err != nil {
			return err
		}
		return ch.Close()
	})
}

// CheckConsume fails unless the user may take messages from the queue. It leaves them all there.
func (c *Connection) CheckConsume(ctx context.Context, queue string) error {
	return c.do(ctx, queue, func(ch *amqp.Channel) error {
		if _, _, err := ch.Get(queue, false); err != nil {
			return err
		}
		return ch.Close()
	})
}

// QueueLimit is the most queues that the vhost may have, if it has such a limit.
func (c *Client) QueueLimit(ctx context.Context) (limit int, limited bool, err error) {
	type limits struct {
		Value struct {
			MaxQueues *int `json:"max-queues"`
		}
	}
	rows, err := get[[]limits](ctx, c.api, c.api.vhostPath("vhost-limits"))
	for _, row := range rows {
		// A negative limit is none.
		if most := row.Value.MaxQueues; most != nil && *most >= 0 {
			return *most, true, nil
		}
	}
	return 0, false, err
}

package rabbitmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"workqueue.dev/operator/internal/broker/topology"
)

// QueueTotals are a queue's messages. A new or unavailable queue has no counts.
type QueueTotals struct {
	Name, Type     string
	Ready, Unacked *int64
	// Leaving are those that a quorum queue holds until their dead-letter target takes them.
	Leaving int64
	// SingleActive is true if the queue delivers to one consumer at a time.
	SingleActive bool
	// Unavailable is true for a quorum queue whose leader is down, is still reading its log, or has
	// outlived most of its replicas. It delivers nothing, and the broker lists old counts or zeros for it.
	Unavailable bool
}

// unavailable reads a queue's state. RabbitMQ 3.13 sends that key twice, and the second is "running"
// whatever the first says.
type unavailable bool

func (u *unavailable) UnmarshalJSON(state []byte) error {
	switch string(state) {
	case `"down"`, `"minority"`, `"recovering"`, `"timeout"`:
		*u = true
	}
	return nil
}

// UnmarshalJSON reads a row of the totals.
func (t *QueueTotals) UnmarshalJSON(data []byte) error {
	var row struct {
		Name, Type string
		State      unavailable
		Messages   int64
		Ready      *int64 `json:"messages_ready"`
		Unacked    *int64 `json:"messages_unacknowledged"`
		Arguments  object[struct {
			SingleActive topology.Value `json:"x-single-active-consumer"`
		}]
	}
	err := json.Unmarshal(data, &row)
	if row.State && row.Type == topology.Quorum {
		*t = QueueTotals{Name: row.Name, Type: row.Type, Unavailable: true}
		return err
	}
	*t = QueueTotals{Name: row.Name, Type: row.Type, Ready: row.Ready, Unacked: row.Unacked, SingleActive: row.Arguments.value.SingleActive == "true"}
	if row.Type == topology.Quorum && row.Ready != nil && row.Unacked != nil {
		t.Leaving = max(row.Messages-*row.Ready-*row.Unacked, 0) // the totals have no messages_dlx
	}
	return err
}

// Totals lists the vhost's queues. It works with the metrics collector off.
func (c *Client) Totals(ctx context.Context) ([]QueueTotals, error) {
	return list[QueueTotals](ctx, c, c.vhostPath("queues")+"?disable_stats=true&enable_queue_totals=true"+
		"&columns=name,type,state,messages,messages_ready,messages_unacknowledged,arguments.x-single-active-consumer")
}

// ConfirmEmpty is for a queue whose passive declare has answered 0, which a quorum queue also does
// when its leader is lost or busy. It says why the 0 cannot be believed, or gives nil. The totals are
// up to 5 s old, so a quorum queue that has just been emptied is in doubt for that long.
func (c *Client) ConfirmEmpty(ctx context.Context, queue string) error {
	rows, err := c.Totals(ctx)
	if err != nil {
		return fmt.Errorf("queue %q reads as empty, which cannot be confirmed: %w", queue, err)
	}
	index := slices.IndexFunc(rows, func(row QueueTotals) bool { return row.Name == queue })
	if index >= 0 && rows[index].Type != topology.Quorum {
		return nil
	}
	// The totals leave out a queue whose leader's node is down.
	if index < 0 || rows[index].Ready == nil {
		return fmt.Errorf("queue %q has no working leader, so its messages cannot be counted. Check the broker's nodes", queue)
	}
	if ready := *rows[index].Ready; ready > 0 {
		return fmt.Errorf("queue %q reads as empty, but the broker still lists %d in it. If that lasts, its leader is not answering", queue, ready)
	}
	return nil
}

// Finished gives, for each queue of the vhost, the messages acked or auto-acked so far. The
// counters can reset, and stay 0 with the metrics collector off.
func (c *Client) Finished(ctx context.Context) (map[string]int64, error) {
	rows, err := list[struct {
		Name  string
		Stats object[struct {
			Ack          int64
			DeliverNoAck int64 `json:"deliver_no_ack"`
			GetNoAck     int64 `json:"get_no_ack"`
		}] `json:"message_stats"`
	}](ctx, c, c.vhostPath("queues")+"?columns=name,message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack")
	finished := map[string]int64{}
	for _, row := range rows {
		if stats := row.Stats.value; stats.Ack+stats.DeliverNoAck+stats.GetNoAck > 0 {
			finished[row.Name] = stats.Ack + stats.DeliverNoAck + stats.GetNoAck
		}
	}
	return finished, err
}

// InAlarm tells whether a memory or disk alarm blocks publishers.
func (c *Client) InAlarm(ctx context.Context) bool {
	return errors.Is(c.call(ctx, http.MethodGet, "health/checks/alarms", nil, nil), statusError(http.StatusServiceUnavailable))
}

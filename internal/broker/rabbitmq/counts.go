package rabbitmq

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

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
	// Minority is true for a quorum queue whose leader has outlived most of its replicas. It takes
	// and delivers nothing, though the broker goes on listing its last counts.
	Minority bool
}

// minority reads a queue's state. RabbitMQ 3.13 sends that key twice, as "minority" and then "running".
type minority bool

func (m *minority) UnmarshalJSON(state []byte) error {
	*m = *m || string(state) == `"minority"`
	return nil
}

// UnmarshalJSON reads a row of the totals.
func (t *QueueTotals) UnmarshalJSON(data []byte) error {
	var row struct {
		Name, Type string
		State      minority
		Messages   int64
		Ready      *int64 `json:"messages_ready"`
		Unacked    *int64 `json:"messages_unacknowledged"`
		Arguments  object[struct {
			SingleActive topology.Value `json:"x-single-active-consumer"`
		}]
	}
	err := json.Unmarshal(data, &row)
	if row.State {
		*t = QueueTotals{Name: row.Name, Type: row.Type, Minority: true}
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

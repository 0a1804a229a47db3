package rabbitmq

import (
	"encoding/json"

	"workqueue.dev/operator/internal/broker/topology"
)

// QueueTotals are a queue's messages.
type QueueTotals struct {
	Name string
	Type string
	// Ready and Unacked are nil for a queue that is new or unavailable.
	Ready   *int64
	Unacked *int64
	// Leaving are those that a quorum queue holds until their dead-letter target takes them.
	Leaving int64
	// SingleActive is true if the queue delivers to one consumer at a time.
	SingleActive bool
	// Unavailable is true for a quorum queue whose leader is down, is still reading its log, or has
	// outlived most of its replicas. It delivers nothing, and the broker lists old counts or zeros for it.
	Unavailable bool
}

type totalsRow struct {
	Name        string
	Type        string
	Unavailable unavailableState `json:"state"`
	Messages    int64
	Ready       *int64 `json:"messages_ready"`
	Unacked     *int64 `json:"messages_unacknowledged"`
	Arguments   optionalObject[struct {
		SingleActive topology.Value `json:"x-single-active-consumer"`
	}]
}

// UnmarshalJSON reads a row of the listing.
func (t *QueueTotals) UnmarshalJSON(data []byte) error {
	var row totalsRow
	if err := json.Unmarshal(data, &row); err != nil {
		return err
	}
	*t = QueueTotals{Name: row.Name, Type: row.Type}
	if row.Type == topology.Quorum && row.Unavailable {
		t.Unavailable = true
		return nil
	}
	t.Ready = row.Ready
	t.Unacked = row.Unacked
	t.SingleActive = row.Arguments.value.SingleActive == "true"
	if row.Type == topology.Quorum && row.Ready != nil && row.Unacked != nil {
		// This listing has no messages_dlx, but counts those messages in its total.
		t.Leaving = max(row.Messages-*row.Ready-*row.Unacked, 0)
	}
	return nil
}

// unavailableState reads a queue's state, and once true stays so. RabbitMQ 3.13 sends that key twice,
// and the second is "running" whatever the first says.
type unavailableState bool

func (u *unavailableState) UnmarshalJSON(state []byte) error {
	switch string(state) {
	case `"down"`, `"minority"`, `"recovering"`, `"timeout"`:
		*u = true
	}
	return nil
}

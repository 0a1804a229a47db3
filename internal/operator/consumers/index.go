package consumers

import (
	"slices"
	"strings"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
)

// An Index has a vhost's channels, so that finding those of one WorkQueue costs the same however
// many others there are. The zero value has none.
type Index struct {
	channels []Channel
	// byQueue has an entry for each consumer. Pollers are by the namespace that they name, or "".
	byQueue, pollers map[string][]int
}

// NewIndex takes channels that were listed with the property contract.ArgPod. It believes what the
// sidecar or package worker states over what they asked of the broker.
func NewIndex(listed []rabbitmq.Channel) Index {
	x := Index{channels: make([]Channel, len(listed)), byQueue: map[string][]int{}, pollers: map[string][]int{}}
	for i, row := range listed {
		channel := Channel{Pod: row.Property, PeerHost: row.PeerHost, Unacked: row.Unacked, Polls: row.Polls}
		for _, c := range row.Consumers {
			consumer := Consumer{
				Queue: c.Queue, Prefetch: c.Prefetch, NoAck: c.NoAck,
				AutoAck: c.NoAck || c.Arguments[contract.ArgAckMode].Text() == string(contract.AckAuto),
			}
			if stated, ok := c.Arguments[contract.ArgPrefetch].Int(); ok {
				consumer.Prefetch = stated
			}
			if pod := c.Arguments[contract.ArgPod].Text(); pod != "" {
				channel.Pod = pod
			}
			channel.Consumers = append(channel.Consumers, consumer)
			x.byQueue[c.Queue] = append(x.byQueue[c.Queue], i)
		}
		if channel.Polls {
			namespace, _, _ := strings.Cut(channel.Pod, "/")
			x.pollers[namespace] = append(x.pollers[namespace], i)
		}
		x.channels[i] = channel
	}
	return x
}

// Channels are those that consume one of the queues, or poll and may be of the namespace.
func (x Index) Channels(queues []string, namespace string) []Channel {
	found := slices.Concat(x.pollers[""], x.pollers[namespace])
	for _, queue := range queues {
		found = append(found, x.byQueue[queue]...)
	}
	slices.Sort(found)
	var channels []Channel
	for _, i := range slices.Compact(found) {
		channels = append(channels, x.channels[i])
	}
	return channels
}

// Count is a queue's consumers.
func (x Index) Count(queue string) int64 { return int64(len(x.byQueue[queue])) }

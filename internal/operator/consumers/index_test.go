package consumers

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
)

func TestTheIndexGivesOnlyAWorkQueuesChannelsWithWhatTheirClientsState(t *testing.T) {
	stated := topology.Settings{contract.ArgPod: `"team/stated"`, contract.ArgPrefetch: "7", contract.ArgAckMode: `"auto"`}
	index := NewIndex([]rabbitmq.Channel{
		{Consumers: []rabbitmq.Consumer{{Queue: "tasks", Arguments: stated}, {Queue: "extra", NoAck: true}}},
		{Consumers: []rabbitmq.Consumer{{Queue: "other"}}}, {Polls: true, Property: "other/poller"},
		{Polls: true, Property: "team/poller"}, {Polls: true, PeerHost: "10.0.0.1"},
	})
	if diff := cmp.Diff([]Channel{
		{Pod: "team/stated", Consumers: []Consumer{{Queue: "tasks", Prefetch: 7, AutoAck: true}, {Queue: "extra", AutoAck: true, NoAck: true}}},
		{Pod: "team/poller", Polls: true}, {PeerHost: "10.0.0.1", Polls: true},
	}, index.Channels([]string{"tasks", "extra"}, "team")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

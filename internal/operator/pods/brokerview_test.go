package pods

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"workqueue.dev/operator/internal/operator/consumers"
)

var (
	good      = consumers.Consumer{Queue: "tasks", Prefetch: 2}
	unrelated = consumers.Consumer{Queue: "replies", AutoAck: true, NoAck: true}
)

func from(host string, list ...consumers.Consumer) consumers.Channel {
	return consumers.Channel{PeerHost: host, Consumers: list}
}

func TestChannelsAreMatchedByNameAndElseByAddress(t *testing.T) {
	list := List{
		{Name: "a", IPs: []string{"10.0.0.1", "2001:db8::1"}}, {Name: "b", IPs: []string{"10.0.0.2"}}, {Name: "pending"},
		{Name: "host-1", IPs: []string{"192.0.2.1"}}, {Name: "host-2", IPs: []string{"192.0.2.1"}},
	}
	one, extra := []consumers.Consumer{good}, consumers.Consumer{Queue: "extra"}
	onA := BrokerView{ByPod: map[string]Usage{"a": {Consumers: one, Anonymous: true}}}
	for name, c := range map[string]struct {
		channels []consumers.Channel
		want     BrokerView
	}{
		"by address":          {[]consumers.Channel{from("10.0.0.1", good, unrelated)}, onA},
		"dual-stack listener": {[]consumers.Channel{from("::FFFF:10.0.0.1", good)}, onA},
		"IPv6":                {[]consumers.Channel{from("2001:DB8:0::1", good)}, onA},
		"the name wins":       {[]consumers.Channel{{Pod: "team/a", PeerHost: "10.0.0.2", Consumers: one}}, BrokerView{ByPod: map[string]Usage{"a": {Consumers: one}}}},
		"another namespace":   {[]consumers.Channel{{Pod: "other/a", PeerHost: "10.0.0.1", Consumers: one}}, BrokerView{}},
		"another queue":       {[]consumers.Channel{from("10.0.0.1", unrelated), from("10.9.9.9", unrelated)}, BrokerView{}},
		"behind a NAT":        {[]consumers.Channel{from("10.9.9.9", good, good)}, BrokerView{Unmatched: Unmatched{Consumers: 2}}},
		"no address yet":      {[]consumers.Channel{from("", good)}, BrokerView{Unmatched: Unmatched{Consumers: 1}}},
		"a shared address":    {[]consumers.Channel{from("192.0.2.1", good)}, BrokerView{Unmatched: Unmatched{Consumers: 1}}},
		"a stranger polls":    {[]consumers.Channel{{PeerHost: "10.9.9.9", Polls: true}}, BrokerView{Unmatched: Unmatched{Polls: true}}},
		"channels add up": {
			[]consumers.Channel{{Pod: "team/a", Unacked: 2, Consumers: one}, {PeerHost: "10.0.0.1", Unacked: 1, Polls: true}, from("10.0.0.1", extra)},
			BrokerView{ByPod: map[string]Usage{"a": {Consumers: []consumers.Consumer{good, extra}, Polls: true, Unacked: 3, Anonymous: true}}},
		},
	} {
		c.want.Known = true
		if diff := cmp.Diff(c.want, MatchChannels(c.channels, []string{"tasks", "extra"}, "team", list), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

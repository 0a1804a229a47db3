package consumers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
)

var (
	now       = time.Unix(1e9, 0)
	longReady = now.Add(-Grace)
	good      = Consumer{Queue: "tasks", Prefetch: 2}
	unrelated = Consumer{Queue: "replies", AutoAck: true, NoAck: true}
)

func from(host string, consumers ...Consumer) Channel {
	return Channel{PeerHost: host, Consumers: consumers}
}

func TestChannelsAreMatchedByNameAndElseByAddress(t *testing.T) {
	pods := []Pod{
		{Name: "a", IPs: []string{"10.0.0.1", "2001:db8::1"}}, {Name: "b", IPs: []string{"10.0.0.2"}}, {Name: "pending"},
		{Name: "host-1", IPs: []string{"192.0.2.1"}}, {Name: "host-2", IPs: []string{"192.0.2.1"}},
	}
	one, extra := []Consumer{good}, Consumer{Queue: "extra"}
	onA := Mapping{ByPod: map[string]Use{"a": {Consumers: one, Anonymous: true}}}
	for name, c := range map[string]struct {
		channels []Channel
		want     Mapping
	}{
		"by address":          {[]Channel{from("10.0.0.1", good, unrelated)}, onA},
		"dual-stack listener": {[]Channel{from("::FFFF:10.0.0.1", good)}, onA},
		"IPv6":                {[]Channel{from("2001:DB8:0::1", good)}, onA},
		"the name wins":       {[]Channel{{Pod: "team/a", PeerHost: "10.0.0.2", Consumers: one}}, Mapping{ByPod: map[string]Use{"a": {Consumers: one}}}},
		"another namespace":   {[]Channel{{Pod: "other/a", PeerHost: "10.0.0.1", Consumers: one}}, Mapping{}},
		"another queue":       {[]Channel{from("10.0.0.1", unrelated), from("10.9.9.9", unrelated)}, Mapping{}},
		"behind a NAT":        {[]Channel{from("10.9.9.9", good, good)}, Mapping{Strangers: 2}},
		"no address yet":      {[]Channel{from("", good)}, Mapping{Strangers: 1}},
		"a shared address":    {[]Channel{from("192.0.2.1", good)}, Mapping{Strangers: 1}},
		"a stranger polls":    {[]Channel{{PeerHost: "10.9.9.9", Polls: true}}, Mapping{StrangersPoll: true}},
		"channels add up": {
			[]Channel{{Pod: "team/a", Unacked: 2, Consumers: one}, {PeerHost: "10.0.0.1", Unacked: 1, Polls: true}, from("10.0.0.1", extra)},
			Mapping{ByPod: map[string]Use{"a": {Consumers: []Consumer{good, extra}, Polls: true, Unacked: 3, Anonymous: true}}},
		},
	} {
		if diff := cmp.Diff(c.want, Map(c.channels, []string{"tasks", "extra"}, "team", pods), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestCheckNamesThePodAndBothValues(t *testing.T) {
	const here, elsewhere = "10.0.0.1", "10.9.9.9"
	const differ, idle, unknown = v1alpha1.ReasonSettingsDiffer, v1alpha1.ReasonNotConsuming, v1alpha1.ReasonConsumersUnknown
	ready, greedy, noAck := Pod{ReadySince: longReady}, Consumer{Queue: "tasks", Prefetch: 600}, Consumer{Queue: "tasks", AutoAck: true, NoAck: true}
	for name, c := range map[string]struct {
		pod     Pod
		channel Channel
		autoAck bool
		reason  v1alpha1.Reason
		words   string
	}{
		"conforms":            {pod: ready, channel: from(here, good, unrelated)},
		"polls":               {pod: ready, channel: Channel{PeerHost: here, Polls: true}},
		"not ready":           {},
		"just ready":          {pod: Pod{ReadySince: longReady.Add(time.Second)}},
		"draining":            {pod: Pod{ReadySince: longReady, Terminating: true}, channel: from(here, greedy)},
		"no-ack as asked":     {pod: ready, channel: from(here, noAck), autoAck: true},
		"prefetch":            {ready, from(here, good, greedy), false, differ, "Pod a has prefetch 600 where the spec says 2"},
		"auto-ack":            {ready, from(here, noAck), false, differ, "Pod a has ack mode Auto where the spec says Manual"},
		"manual ack":          {ready, from(here, good), true, differ, "Pod a has ack mode Manual where the spec says Auto"},
		"takes no work":       {ready, from(here, unrelated), false, idle, "Pod a is ready"},
		"maybe behind a NAT":  {ready, from(elsewhere, good), false, unknown, "Pod a "},
		"maybe polling":       {ready, Channel{PeerHost: elsewhere, Polls: true}, false, unknown, "Pod a "},
		"would give its name": {Pod{ReadySince: longReady, Identified: true}, from(elsewhere, good), false, idle, "Pod a is ready"},
	} {
		c.pod.Name, c.pod.IPs = "a", []string{here}
		pods := []Pod{c.pod}
		got := Map([]Channel{c.channel}, []string{"tasks"}, "team", pods).Check(pods, Expected{Prefetch: 2, AutoAck: c.autoAck}, now)
		if got.Reason != c.reason || !strings.Contains(got.Message, c.words) {
			t.Errorf("%s: got %s: %s\nwant %s with %q", name, got.Reason, got.Message, c.reason, c.words)
		}
	}
}

func TestCheckReportsEachKindAndNamesOnlyTheFirstPods(t *testing.T) {
	var pods []Pod
	for n := range 500 {
		pods = append(pods, Pod{Name: fmt.Sprint("w", n), ReadySince: longReady})
	}
	got := Mapping{ByPod: map[string]Use{"w0": {Consumers: []Consumer{good}}}}.Check(pods, Expected{Prefetch: 1}, now)
	if got.Reason != v1alpha1.ReasonSettingsDiffer || !strings.Contains(got.Message, "w0 has prefetch 2") ||
		!strings.Contains(got.Message, "w9, w10 (and 489 more) is ready") {
		t.Errorf("got %s: %s", got.Reason, got.Message)
	}
}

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

package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/problem"
)

var (
	now       = time.Unix(1e9, 0)
	longReady = now.Add(-pods.ConnectTimeout)
)

var (
	good      = consumers.Consumer{Queue: "tasks", Prefetch: 2}
	unrelated = consumers.Consumer{Queue: "replies", AutoAck: true, NoAck: true}
)

func from(host string, list ...consumers.Consumer) consumers.Channel {
	return consumers.Channel{PeerHost: host, Consumers: list}
}

// checkConsumers is for pods that do not report.
func checkConsumers(list pods.List, broker pods.BrokerView, prefetch int32, autoAck bool) problem.Problem {
	workers := &v1alpha1.Workers{Prefetch: &prefetch}
	if autoAck {
		workers.AckMode = v1alpha1.AckAuto
	}
	for _, pod := range list {
		pod.TakesWork = broker.ByPod[pod.Name].TakesWork()
	}
	return CheckConsumers(list, broker, &v1alpha1.WorkQueueSpec{Workers: workers}, now)
}

func TestCheckNamesThePodAndBothValues(t *testing.T) {
	const here, elsewhere = "10.0.0.1", "10.9.9.9"
	const differ, idle, unknown = v1alpha1.ReasonSettingsDiffer, v1alpha1.ReasonNotConsuming, v1alpha1.ReasonConsumersUnknown
	ready, greedy, noAck := pods.Pod{ReadySince: longReady}, consumers.Consumer{Queue: "tasks", Prefetch: 600}, consumers.Consumer{Queue: "tasks", AutoAck: true, NoAck: true}
	for name, c := range map[string]struct {
		pod     pods.Pod
		channel consumers.Channel
		autoAck bool
		reason  v1alpha1.Reason
		words   string
	}{
		"conforms":            {pod: ready, channel: from(here, good, unrelated)},
		"polls":               {pod: ready, channel: consumers.Channel{PeerHost: here, Polls: true}},
		"not ready":           {},
		"just ready":          {pod: pods.Pod{ReadySince: longReady.Add(time.Second)}},
		"draining":            {pod: pods.Pod{ReadySince: longReady, Terminating: true}, channel: from(here, greedy)},
		"no-ack as asked":     {pod: ready, channel: from(here, noAck), autoAck: true},
		"prefetch":            {ready, from(here, good, greedy), false, differ, "Pod a has prefetch 600 where the spec says 2"},
		"auto-ack":            {ready, from(here, noAck), false, differ, "Pod a has ack mode Auto where the spec says Manual"},
		"manual ack":          {ready, from(here, good), true, differ, "Pod a has ack mode Manual where the spec says Auto"},
		"takes no work":       {ready, from(here, unrelated), false, idle, "Pod a is ready"},
		"maybe behind a NAT":  {ready, from(elsewhere, good), false, unknown, "Pod a "},
		"maybe polling":       {ready, consumers.Channel{PeerHost: elsewhere, Polls: true}, false, unknown, "Pod a "},
		"would give its name": {pods.Pod{ReadySince: longReady, UsesSidecar: true}, from(elsewhere, good), false, idle, "Pod a is ready"},
	} {
		c.pod.Name, c.pod.IPs = "a", []string{here}
		list := pods.List{&c.pod}
		got := checkConsumers(list, pods.MatchChannels([]consumers.Channel{c.channel}, []string{"tasks"}, "team", list), 2, c.autoAck)
		if got.Reason != c.reason || !strings.Contains(got.Message, c.words) {
			t.Errorf("%s: got %s: %s\nwant %s with %q", name, got.Reason, got.Message, c.reason, c.words)
		}
	}
}

func TestCheckReportsEachKindAndNamesOnlyTheFirstPods(t *testing.T) {
	var list pods.List
	for n := range 500 {
		list = append(list, &pods.Pod{Name: fmt.Sprint("w", n), ReadySince: longReady})
	}
	got := checkConsumers(list, pods.BrokerView{ByPod: map[string]pods.Usage{"w0": {Consumers: []consumers.Consumer{good}}}}, 1, false)
	if got.Reason != v1alpha1.ReasonSettingsDiffer || !strings.Contains(got.Message, "w0 has prefetch 2") ||
		!strings.Contains(got.Message, "w9, w10 (and 489 more) is ready") {
		t.Errorf("got %s: %s", got.Reason, got.Message)
	}
}

func TestANoAckWorkerIsNotToldToAddTheSidecarThatItHas(t *testing.T) {
	s := newScene(t, "a")
	s.Queue("a").NoAck = true
	s.pass(time.Second)
	got := CheckConsumers(s.Pods, s.Broker, s.input.Spec, s.Now)
	s.want(got, v1alpha1.ReasonSettingsDiffer, "turn no-ack off")
	if strings.Contains(got.Message, "set spec.workers.sidecar") {
		t.Error(got.Message)
	}
}

func TestAPodThatHasLostItsConnectionIsNotCalledTheFirstToBeRemoved(t *testing.T) {
	s := newScene(t, "a")
	s.pass(time.Minute)
	s.Reports["a"].Refusal = "broker: EOF"
	s.Queue("a").Consumers = 0
	s.pass(time.Second)
	got := CheckConsumers(s.Pods, s.Broker, s.input.Spec, s.Now)
	if !strings.Contains(got.Message, "lost its connection") || strings.Contains(got.Message, "removed") {
		t.Error(got.Message)
	}
}

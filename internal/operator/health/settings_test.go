package health

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/pods"
)

func TestAPodIsProtectedOnlyWhereWorkIsKnownToPassThroughTheSidecar(t *testing.T) {
	s := newScene(t, "a", "b")
	s.Queue("a").Consumers, s.Queue("b").Consumers = 0, 0
	s.Broker.Unmatched.Consumers = 1
	if s.pass(time.Second); s.Pods[0].DrainsSafely || s.Pods[0].ActivityKnown {
		t.Errorf("a worker that may be the stranger is %+v", s.Pods[0])
	}
	s.Queue("b").Consumers = 1
	if s.pass(time.Second); !s.Pods[0].DrainsSafely || !s.Pods[0].JudgedFromReport {
		t.Errorf("a pod whose twin works through the sidecar is %+v", s.Pods[0])
	}
	s.Broker.ByPod["a"] = pods.Usage{Consumers: []consumers.Consumer{{}}, Unacked: 1, Anonymous: true}
	s.waiting = 5
	if s.pass(10 * time.Minute); s.Pods[0].DrainsSafely || s.Pods[0].Held != 1 {
		t.Errorf("a worker that dials the broker is %+v", s.Pods[0])
	}
	s.want(s.monitor.CheckSettings(s.Pods, s.input.Spec, nil, s.Now), v1alpha1.ReasonSidecarBypassed, "pod a")
	s.wantReplaced()
}

func TestWhatCanCutAJobShortOrKeepAPodIsNamed(t *testing.T) {
	s := newScene(t, "a")
	s.pass(time.Minute)
	s.want(Hazards(s.Pods, s.input.Spec, s.Now).And(LingeringPods(s.Pods, s.Now)), "")
	s.Pods[0].SkipsDrain, s.Queue("a").NoAck = []string{"istio-proxy"}, true
	s.pass(time.Second)
	s.want(NoAckWarning(s.Pods), v1alpha1.ReasonMayDropMessages, "pod a", "no-ack", "accepts such losses")
	s.want(Hazards(s.Pods, s.input.Spec, s.Now), v1alpha1.ReasonOverridden, `"istio-proxy"`, "native sidecar")

	s.Pods[0].Terminating, s.Reports["a"].Gate = true, contract.GateDrained
	s.pass(exitTimeout)
	s.want(LingeringPods(s.Pods, s.Now), "")
	s.pass(time.Second)
	s.want(LingeringPods(s.Pods, s.Now), v1alpha1.ReasonIgnoresSIGTERM, "shareProcessNamespace")
	s.Queue("a").Held, s.Queue("a").Overdue = 1, 1
	s.pass(time.Second)
	s.want(LingeringPods(s.Pods, s.Now), v1alpha1.ReasonJobTimedOut, "pod a", "drainTimeout")
}

func TestSettingsThatAPodDoesNotFollowAreNamed(t *testing.T) {
	s, settings := newScene(t, "a"), &contract.Settings{Revision: "2"}
	s.pass(time.Second)
	s.want(s.monitor.CheckSettings(s.Pods, s.input.Spec, settings, s.Now), "")
	s.pass(settingsTimeout)
	s.want(s.monitor.CheckSettings(s.Pods, s.input.Spec, settings, s.Now), v1alpha1.ReasonSettingsNotInForce, "have not reached pod a")
	s.Reports["a"].Unusable = "they are of version 2."
	s.pass(time.Second)
	s.want(s.monitor.CheckSettings(s.Pods, s.input.Spec, settings, s.Now), v1alpha1.ReasonSettingsNotInForce, "keeps its last settings", "of version 2. ")
}

package crew

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/scaling"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// A scene is a WorkQueue's pods as time passes. Each pod starts ready and idle, with a consumer behind its sidecar.
type scene struct {
	Memory
	t       *testing.T
	now     time.Time
	pods    []workload.Pod
	reports map[string]*contract.Report
	broker  BrokerView
	work    Work
	waiting int64

	crew          Crew
	stuck, caveat problem.Problem
	replaced      []string
}

func newScene(t *testing.T, names ...string) *scene {
	s := &scene{
		t: t, now: time.Unix(1e9, 0), reports: map[string]*contract.Report{},
		broker: BrokerView{Known: true, Mapping: consumers.Mapping{ByPod: map[string]consumers.Use{}}},
		work:   Work{Spec: &v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{Sidecar: &v1alpha1.Sidecar{}}, Scaling: &v1alpha1.Scaling{}}},
	}
	for _, name := range names {
		s.add(name)
	}
	return s
}

func (s *scene) add(name string) {
	s.pods = append(s.pods, workload.Pod{
		Pod: consumers.Pod{Name: name, ReadySince: s.now}, UID: types.UID(name), Template: "t", Sidecar: workload.Sidecar{Image: "i"}, Drains: true,
	})
	s.reports[name] = &contract.Report{Run: "1", Gate: contract.GateOpen, Prefetch: 1, AskedPrefetch: new(1), Queues: []contract.QueueReport{{Consumers: 1}}}
}

func (s *scene) queue(pod string) *contract.QueueReport { return &s.reports[pod].Queues[0] }

// pass looks at the pods once a second, after each of the changes.
func (s *scene) pass(period time.Duration, changes ...func()) {
	for end := s.now.Add(period); s.now.Before(end); {
		s.now = s.now.Add(time.Second)
		for _, change := range changes {
			change()
		}
		var held int64
		sent := map[string]*contract.Report{}
		for name, report := range s.reports {
			report.Uptime += time.Second
			sent[name], held = new(*report), held+report.Total().Held+report.Total().HeldRejects
			sent[name].Queues = []contract.QueueReport{report.Queues[0]}
		}
		s.work.Counts = scaling.Counts{Queues: s.work.Counts.Queues, Probe: &scaling.Probe{Ready: s.waiting}, Listing: &scaling.Listing{Ready: s.waiting, Unacked: held}}
		s.crew = s.Observe(s.pods, sent, s.broker, s.now)
		s.stuck, s.caveat, _ = s.Flow(s.crew, s.work, s.now)
		for _, pod := range s.Replace(s.crew, s.work, s.now) {
			s.replaced = append(s.replaced, pod.Name)
		}
	}
}

func (s *scene) want(got problem.Problem, reason v1alpha1.Reason, words ...string) {
	s.t.Helper()
	for _, word := range words {
		if !strings.Contains(got.Message, word) {
			s.t.Errorf("%q is not in: %s", word, got.Message)
		}
	}
	if got.Reason != reason {
		s.t.Errorf("got %q (%s), want %q", got.Reason, got.Message, reason)
	}
}

func (s *scene) wantReplaced(want ...string) {
	s.t.Helper()
	if fmt.Sprint(s.replaced) != fmt.Sprint(want) {
		s.t.Errorf("replaced %v, want %v", s.replaced, want)
	}
}

func TestAPodIsProtectedOnlyWhereWorkIsKnownToPassThroughTheSidecar(t *testing.T) {
	s := newScene(t, "a", "b")
	s.queue("a").Consumers, s.queue("b").Consumers = 0, 0
	s.broker.Strangers = 1
	if s.pass(time.Second); s.crew[0].Protected || s.crew[0].Known {
		t.Errorf("a worker that may be the stranger is %+v", s.crew[0])
	}
	s.queue("b").Consumers = 1
	if s.pass(time.Second); !s.crew[0].Protected || !s.crew[0].Reported {
		t.Errorf("a pod whose twin works through the sidecar is %+v", s.crew[0])
	}
	s.broker.ByPod["a"] = consumers.Use{Consumers: []consumers.Consumer{{}}, Unacked: 1, Anonymous: true}
	s.waiting = 5
	if s.pass(10 * time.Minute); s.crew[0].Protected || s.crew[0].Held != 1 {
		t.Errorf("a worker that dials the broker is %+v", s.crew[0])
	}
	s.want(s.crew.Disobedience(s.work.Spec, nil, s.now), v1alpha1.ReasonSidecarBypassed, "pod a")
	s.wantReplaced()
}

func TestCountersAddUpAcrossASidecarsRestartAndNotFromBeforeTheOperators(t *testing.T) {
	s := newScene(t, "a")
	s.reports["a"].Uptime, s.queue("a").Acked = time.Hour, 1000
	s.pass(4*time.Second, func() { s.queue("a").Acked++ })
	s.reports["a"].Run, *s.queue("a") = "2", contract.QueueReport{Rejected: 1}
	if s.pass(time.Second); s.Total() != (Jobs{Done: 3, Failed: 1}) || *s.Recent().FailurePercent() != 25 {
		t.Errorf("got %+v", s.Total())
	}
	if s.pass(recently); s.Recent().FailurePercent() != nil {
		t.Error("old failures still count")
	}
}

func TestWhatCanCutAJobShortOrKeepAPodIsNamed(t *testing.T) {
	s := newScene(t, "a")
	s.pass(time.Minute)
	s.want(s.crew.Hazards(s.work.Spec, s.now).And(s.crew.Lingering(s.now)), "")
	s.pods[0].Hasty, s.queue("a").NoAck = []string{"istio-proxy"}, true
	s.pass(time.Second)
	s.want(s.crew.NoAckWarning(), v1alpha1.ReasonMayDropMessages, "pod a", "no-ack")
	s.want(s.crew.Hazards(s.work.Spec, s.now), v1alpha1.ReasonOverridden, `"istio-proxy"`, "native sidecar")

	s.pods[0].Terminating, s.reports["a"].Gate = true, contract.GateDrained
	s.pass(exitPatience)
	s.want(s.crew.Lingering(s.now), "")
	s.pass(time.Second)
	s.want(s.crew.Lingering(s.now), v1alpha1.ReasonIgnoresSIGTERM, "shareProcessNamespace")
}

func TestSettingsThatAPodDoesNotFollowAreNamed(t *testing.T) {
	s, settings := newScene(t, "a"), &contract.Settings{Revision: "2"}
	s.pass(time.Second)
	s.want(s.crew.Disobedience(s.work.Spec, settings, s.now), "")
	s.pass(obedience)
	s.want(s.crew.Disobedience(s.work.Spec, settings, s.now), v1alpha1.ReasonSettingsNotInForce, "have not reached pod a")
	s.reports["a"].Unusable = "they are of version 2."
	s.pass(time.Second)
	s.want(s.crew.Disobedience(s.work.Spec, settings, s.now), v1alpha1.ReasonSettingsNotInForce, "keeps its last settings", "of version 2. ")
}

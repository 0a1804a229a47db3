package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/pods/podstest"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

// A scene is a WorkQueue's pods and their monitor as time passes.
type scene struct {
	*podstest.Deployment
	t          *testing.T
	monitor    Monitor
	input      Input
	waiting    int64
	brokerDown bool

	stuck, caveat problem.Problem
	remark        string
	replaced      []string
	// last is the latest replacement. successor, if it is set, prepares the pod that takes a replaced one's place.
	last      Replacement
	successor func(name string)
}

func newScene(t *testing.T, names ...string) *scene {
	spec := &v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{Sidecar: &v1alpha1.Sidecar{}}, Scaling: &v1alpha1.Scaling{}}
	return &scene{Deployment: podstest.New(names...), t: t, input: Input{Spec: spec}}
}

// pass checks the pods once a second, after each of the changes.
func (s *scene) pass(period time.Duration, changes ...func()) {
	for range period / time.Second {
		s.Tick(changes...)
		var unacked int64
		for _, report := range s.Reports {
			unacked += report.Total().Held + report.Total().HeldRejects + report.Total().Suspects
		}
		s.input.Now = s.Now
		s.input.State = s.State
		s.input.Counts.Probe = &queuestats.Probe{Ready: s.waiting}
		s.input.Counts.Listing = &queuestats.Listing{Ready: s.waiting, Unacked: unacked}
		if s.brokerDown {
			s.input.Counts = queuestats.Counts{}
		}
		flow := s.monitor.CheckFlow(s.input)
		s.stuck = flow.Stuck
		s.caveat = flow.Caveat
		s.remark = flow.Remark
		for _, replacement := range s.monitor.BeginReplacements(s.input) {
			s.replace(replacement)
		}
	}
}

// replace does as the ReplicaSet would. The new pod has the old one's name with a "+".
func (s *scene) replace(replacement Replacement) {
	name := replacement.Pod.Name
	s.last = replacement
	s.replaced = append(s.replaced, name)
	s.Pods = s.Pods.Where(func(p *pods.Pod) bool { return p.Name != name })
	delete(s.Reports, name)
	s.Add(name + "+")
	if s.successor != nil {
		s.successor(name + "+")
	}
}

func (s *scene) pod(name string) *pods.Pod {
	return s.Pods.Where(func(p *pods.Pod) bool { return p.Name == name })[0]
}

// stopWorker ends the pod's worker, which the kubelet will start again after the delay.
func (s *scene) stopWorker(name string, delay time.Duration) {
	pod := s.pod(name)
	pod.ReadySince = time.Time{}
	pod.StoppedAt = s.Now
	pod.RestartsAt = s.Now.Add(delay)
	s.Queue(name).Consumers = 0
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

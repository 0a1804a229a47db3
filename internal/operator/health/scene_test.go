package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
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
	replaced      []string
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
			unacked += report.Total().Held + report.Total().HeldRejects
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
		for _, replacement := range s.monitor.BeginReplacements(s.input) {
			s.replaced = append(s.replaced, replacement.Pod.Name)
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

//go:build integration

package declarer_test

import (
	"net/http"
	"slices"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/declarer"
)

const (
	withSidecar    = "workers: {targetRef: {name: worker}, sidecar: {}}"
	withoutSidecar = "workers: {targetRef: {name: worker}}"
)

func (s *scene) wantQueues(result declarer.Result, want ...string) {
	s.t.Helper()
	if !slices.Equal(result.Declared.Queues, want) || result.Declared.InForce.Failures != v1alpha1.FailuresKept {
		s.t.Errorf("declared %+v, want the queues %q with failures kept", result.Declared, want)
	}
}

func TestFailuresGoByTheFailedQueueWhileThereIsASidecar(t *testing.T) {
	s := newScene(t)
	s.wantQueues(s.apply(withoutSidecar, ""), tasks, "tasks.dead")
	s.reject(tasks, 2)
	s.awaitStored("tasks.dead", 2)

	s.wantQueues(s.apply(withSidecar, ""), tasks, "tasks.dead", "tasks.failed")
	s.reject(tasks, 3)
	s.awaitStored("tasks.failed", 3)
	s.awaitStored("tasks.dead", 2)

	s.apply(withoutSidecar, "")
	s.reject(tasks, 1)
	s.awaitStored("tasks.dead", 3)
	s.awaitStored("tasks.failed", 3)
}

func TestNoFailedQueueIsMadeWhereNoCauseWouldBeKept(t *testing.T) {
	s := newScene(t)
	discards := s.apply(withSidecar+", failures: {action: Discard}", "")
	s.Do(http.MethodPut, s.Path("exchanges", "own"), map[string]any{"type": "fanout", "durable": true}, nil)
	s.Declare("own", nil)
	s.must(s.Channel().QueueBind("own", "", "own", false, nil))
	s.policy("own", map[string]any{"dead-letter-exchange": "own"})
	ownExchange := s.apply(withSidecar, "")
	for _, result := range []declarer.Result{discards, ownExchange} {
		if !slices.Equal(result.Declared.Queues, []string{tasks}) {
			t.Errorf("declared %q", result.Declared.Queues)
		}
	}
}

func TestFailuresGoStraightToTheDeadLetterQueueWhereTheyCannotBeMoved(t *testing.T) {
	t.Parallel()
	const withoutFailedQueue = `^(tasks(\.dead)?|workqueue\.failures|amq\.default)$`
	permit := func(configure, write, read string) func(*scene) {
		return func(s *scene) {
			s.Do(http.MethodPut, s.Path("permissions", s.Name+"-operator"), map[string]string{"configure": configure, "write": write, "read": read}, nil)
		}
	}
	for name, c := range map[string]struct {
		prepare func(*scene)
		says    string
	}{
		"no write on the default exchange": {permit(".*", `^(tasks.*|workqueue\.failures)$`, ".*"), "amq.default"},
		"no configure on the failed queue": {permit(withoutFailedQueue, ".*", ".*"), "tasks.failed"},
		"no read on the failed queue":      {permit(".*", ".*", withoutFailedQueue), "tasks.failed"},
		"the name is taken":                {func(s *scene) { s.Declare("tasks.failed", nil) }, "Another queue"},
		"a queue limit is near": {func(s *scene) {
			s.Do(http.MethodPut, s.Path("vhost-limits", "max-queues"), map[string]int{"value": 3}, nil)
		}, "max-queues"},
		"a policy would expire it": {func(s *scene) {
			s.Do(http.MethodPut, s.Path("policies", "idle"), map[string]any{"pattern": "failed", "definition": map[string]int{"expires": 60000}}, nil)
		}, "expires"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c.prepare(s)
			result := s.apply(withSidecar, v1alpha1.ReasonSettingsNotInForce, "without their causes", c.says)
			if result.Problem.Exists() || result.Declared.InForce.Failures != v1alpha1.FailuresKept {
				t.Errorf("got %+v and %+v", result.Problem, result.Declared)
			}
			s.reject(tasks, 1)
			s.awaitStored("tasks.dead", 1)
		})
	}
}

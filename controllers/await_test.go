//go:build integration

package controllers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

func (w *world) until(check func() error) {
	w.t.Helper()
	await.Until(w.t, patience, check)
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func hasCondition(wq *v1alpha1.WorkQueue, kind string, status metav1.ConditionStatus, reason v1alpha1.Reason, words ...string) error {
	c := meta.FindStatusCondition(wq.Status.Conditions, kind)
	if c == nil || c.ObservedGeneration != wq.Generation || c.Status != status || c.Reason != string(reason) || !containsAll(c.Message, words...) {
		return fmt.Errorf("%s of %s is %+v; want %s for %s, with %q", kind, wq.Name, c, status, reason, words)
	}
	return nil
}

func isReady(wq *v1alpha1.WorkQueue) error {
	return hasCondition(wq, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonReady)
}

func (w *world) awaitCondition(name, kind string, status metav1.ConditionStatus, reason v1alpha1.Reason, words ...string) {
	w.t.Helper()
	w.until(func() error { return hasCondition(w.wq(name), kind, status, reason, words...) })
}

func (w *world) awaitReady(name string) {
	w.t.Helper()
	w.until(func() error { return isReady(w.wq(name)) })
}

// awaitTrouble returns once a WorkQueue is not ready for the reason, and says so with the words.
func (w *world) awaitTrouble(name string, reason v1alpha1.Reason, words ...string) {
	w.t.Helper()
	w.awaitCondition(name, v1alpha1.ConditionReady, metav1.ConditionFalse, reason, words...)
}

// awaitCounts takes ready/unacked/retrying/dead, with - for a count that is absent.
func (w *world) awaitCounts(want string) {
	w.t.Helper()
	w.until(func() error {
		s := w.wq(tasks).Status
		var counts []string
		for _, count := range []*int64{s.MessagesReady, s.MessagesUnacked, s.MessagesRetrying, s.MessagesDead} {
			if counts = append(counts, "-"); count != nil {
				counts[len(counts)-1] = fmt.Sprint(*count)
			}
		}
		return equal("the counts", strings.Join(counts, "/"), want)
	})
}

func (w *world) awaitEvent(kind, reason string, words ...string) {
	w.t.Helper()
	w.until(func() error {
		var events eventsv1.EventList
		must(w.t, api.List(w.t.Context(), &events, client.InNamespace(w.ns)))
		if !slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool {
			return e.Type == kind && e.Reason == reason && containsAll(e.Note, words...)
		}) {
			return fmt.Errorf("no %s event %s has %q", kind, reason, words)
		}
		return nil
	})
}

func (w *world) awaitGone(object client.Object) {
	w.t.Helper()
	w.until(func() error {
		return equal(object.GetName()+" being gone", apierrors.IsNotFound(api.Get(w.t.Context(), client.ObjectKeyFromObject(object), object)), true)
	})
}

// awaitStored goes by the broker's own count of ready messages.
func (w *world) awaitStored(queue string, want int) {
	w.t.Helper()
	w.until(func() error {
		found, err := w.Inspect(queue)
		if err != nil {
			return err
		}
		return equal("the messages in "+queue, found.Messages, want)
	})
}

// awaitSetting returns once a key of the policy that is in force for a queue has the value.
func (w *world) awaitSetting(queue, key, want string) {
	w.t.Helper()
	w.until(func() error {
		var found struct {
			Definition json.RawMessage `json:"effective_policy_definition"`
		}
		if err := w.Broker.Request(http.MethodGet, w.Path("queues", queue)+"?disable_stats=true", nil, &found); err != nil {
			return err
		}
		var keys map[string]json.RawMessage
		_ = json.Unmarshal(found.Definition, &keys) // without a policy it is an empty list
		return equal(key, strings.Trim(string(keys[key]), `"`), want)
	})
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

// warnings are the reasons of the operator's warnings so far.
func (w *world) warnings() (reasons []string) {
	w.t.Helper()
	var events eventsv1.EventList
	must(w.t, api.List(w.t.Context(), &events, client.InNamespace(w.ns)))
	for _, e := range events.Items {
		if e.Type == corev1.EventTypeWarning && e.Regarding.Kind == "WorkQueue" {
			reasons = append(reasons, e.Reason)
		}
	}
	return reasons
}

package status

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

// flapWindow is how long a problem may be gone and still count as the same one when it comes back.
const flapWindow = 30 * time.Second

// A History remembers when each of a WorkQueue's problems began. A problem is known by its reason, so one
// cause counts once, however many conditions it fails.
type History struct {
	episodes map[v1alpha1.Reason]*episode
}

type episode struct {
	began time.Time
	// ended is zero while the problem lasts.
	ended time.Time
}

// A Resolved is a problem that has gone.
type Resolved struct {
	Reason v1alpha1.Reason
	Lasted time.Duration
}

// NewHistory starts from the stored conditions, so that a restart of the operator announces nothing again.
func NewHistory(stored []metav1.Condition) *History {
	h := &History{episodes: map[v1alpha1.Reason]*episode{}}
	for _, c := range stored {
		if reason := v1alpha1.Reason(c.Reason); isProblem(reason) {
			h.episodes[reason] = &episode{began: c.LastTransitionTime.Time}
		}
	}
	return h
}

func isProblem(reason v1alpha1.Reason) bool {
	expected := []v1alpha1.Reason{v1alpha1.ReasonPending, v1alpha1.ReasonPaused, v1alpha1.ReasonSuspended}
	return !reason.IsNominal() && !slices.Contains(expected, reason)
}

// Record takes the findings of a reconcile, and the conditions that Fold made of them. It gives the
// errors and warnings that have just begun, and the problems that have just gone.
func (h *History) Record(findings Findings, conditions []metav1.Condition, now time.Time) (begun Findings, resolved []Resolved) {
	maps.DeleteFunc(h.episodes, func(_ v1alpha1.Reason, e *episode) bool {
		return !e.ended.IsZero() && now.Sub(e.ended) > flapWindow
	})
	for _, conditionType := range conditionTypes {
		ranked := findings.ranked(conditionType)
		if len(ranked) == 0 {
			continue
		}
		first := ranked[0]
		if first.Severity != Warning && first.Severity != Error {
			continue
		}
		if h.episodes[first.Reason] == nil {
			h.episodes[first.Reason] = &episode{began: now}
			first.Message = conditionOf(ranked).Message
			begun = append(begun, first)
		}
	}

	for _, reason := range slices.Sorted(maps.Keys(h.episodes)) {
		e := h.episodes[reason]
		isShown := slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return c.Reason == string(reason) })
		if isShown {
			e.ended = time.Time{}
		} else if e.ended.IsZero() {
			e.ended = now
			resolved = append(resolved, Resolved{Reason: reason, Lasted: now.Sub(e.began)})
		}
	}
	return begun, resolved
}

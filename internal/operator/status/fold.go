package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

const maxMessageBytes = 4096

// conditionTypes are all but Ready. Each is nearer to a cause than those after it.
var conditionTypes = []string{
	v1alpha1.ConditionBrokerReachable,
	v1alpha1.ConditionQueueDeclared,
	v1alpha1.ConditionWorkersConfigured,
	v1alpha1.ConditionScalingActive,
	v1alpha1.ConditionFlowing,
	v1alpha1.ConditionConsumersConform,
}

// Fold gives the conditions that follow from the previous ones and the findings about this generation of
// the spec. A condition that has no finding does not apply to the WorkQueue, and is left out.
func Fold(previous []metav1.Condition, findings Findings, generation int64, now time.Time) []metav1.Condition {
	conditions := slices.Clone(previous)
	set := func(c metav1.Condition) {
		c.Message = Clip(c.Message, maxMessageBytes)
		c.ObservedGeneration = generation
		c.LastTransitionTime = metav1.NewTime(now).Rfc3339Copy()
		// A new reason is a transition too, so that the time says how long the present problem has lasted.
		if last := meta.FindStatusCondition(conditions, c.Type); last != nil && last.Reason != c.Reason {
			last.LastTransitionTime = c.LastTransitionTime
		}
		meta.SetStatusCondition(&conditions, c)
	}
	for _, conditionType := range conditionTypes {
		ranked := findings.ranked(conditionType)
		last := meta.FindStatusCondition(conditions, conditionType)
		switch {
		case len(ranked) == 0:
			meta.RemoveStatusCondition(&conditions, conditionType)
		case ranked[0].Severity == Unchanged:
			if last != nil {
				set(*last)
			}
		case ranked[0].Severity == Pending && last != nil && last.ObservedGeneration == generation:
			// What it says still holds.
		default:
			set(conditionOf(ranked))
		}
	}
	set(ready(conditions))
	return conditions
}

// ranked gives the findings about one condition, the most severe first.
func (f Findings) ranked(conditionType string) Findings {
	about := slices.DeleteFunc(slices.Clone(f), func(finding Finding) bool { return finding.Condition != conditionType })
	slices.SortStableFunc(about, func(a, b Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return about
}

// conditionOf has the reason of the first finding. Its message adds those of the other errors and warnings.
func conditionOf(ranked Findings) metav1.Condition {
	first := ranked[0]
	condition := metav1.Condition{Type: first.Condition, Reason: string(first.Reason), Message: first.Message}
	switch first.Severity {
	case OK, Warning:
		condition.Status = metav1.ConditionTrue
	case Inactive, Error:
		condition.Status = metav1.ConditionFalse
	default:
		condition.Status = metav1.ConditionUnknown
		return condition
	}
	for _, other := range ranked[1:] {
		if other.Severity != OK && other != first {
			condition.Message += " " + other.Message
		}
	}
	return condition
}

// AnyPending reports whether an answer is awaited that should come at once.
func (f Findings) AnyPending() bool {
	return slices.ContainsFunc(f, func(finding Finding) bool { return finding.Severity == Pending })
}

// Clip shortens text to what the API server accepts, and keeps it valid UTF-8.
func Clip(text string, maxBytes int) string {
	const ellipsis = "..."
	if len(text) > maxBytes {
		text = text[:maxBytes-len(ellipsis)] + ellipsis
	}
	return strings.ToValidUTF8(text, "")
}

// An impact is how much a condition weighs on Ready.
type impact int

const (
	noImpact impact = iota
	// A mention leaves Ready true with its own reason, and a caveat leaves it true with the condition's.
	mention
	caveat
	unknown
	// A symptom makes Ready false, unless another condition names a fault, which is probably its cause.
	symptom
	fault
)

// ready follows the condition with the highest impact, and of several the one that is nearest to the cause.
func ready(conditions []metav1.Condition) metav1.Condition {
	highest := noImpact
	var worst *metav1.Condition
	for _, conditionType := range conditionTypes {
		c := meta.FindStatusCondition(conditions, conditionType)
		if c != nil && impactOf(c) > highest {
			highest = impactOf(c)
			worst = c
		}
	}

	status := metav1.ConditionTrue
	why := problem.New(v1alpha1.ReasonReady, "All is as the spec says.")
	if highest == mention {
		why = problem.New(v1alpha1.ReasonReady, "It works, but see the condition %s: %s.", worst.Type, worst.Reason)
	}
	if highest >= caveat {
		why = problem.Problem{Reason: v1alpha1.Reason(worst.Reason), Message: worst.Message}
	}
	if highest > caveat {
		status = worst.Status
	}
	return metav1.Condition{Type: v1alpha1.ConditionReady, Status: status, Reason: string(why.Reason), Message: why.Message}
}

func impactOf(c *metav1.Condition) impact {
	reason := v1alpha1.Reason(c.Reason)
	switch {
	case reason.IsNominal():
		return noImpact
	case c.Type == v1alpha1.ConditionConsumersConform && c.Status == metav1.ConditionFalse:
		return mention
	case c.Type == v1alpha1.ConditionConsumersConform:
		return noImpact
	case reason == v1alpha1.ReasonPaused:
		return caveat
	case c.Status == metav1.ConditionUnknown:
		return unknown
	case reason == v1alpha1.ReasonPodsFailing, reason == v1alpha1.ReasonNotConsuming:
		return symptom
	case c.Status == metav1.ConditionFalse:
		return fault
	case reason == v1alpha1.ReasonSidecarOutdated, reason == v1alpha1.ReasonTargetMissed, reason == v1alpha1.ReasonDependencySaturated:
		return mention
	}
	return caveat
}

package v1alpha1

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// AcceptTemplateAnnotation has, on a WorkQueue, the pod-template-hash of a revision that the rollout guard is to
	// let through. A revision's number would not do, since a Deployment that is made anew uses the same numbers again.
	AcceptTemplateAnnotation = "workqueue.dev/accept-template"
	// DefaultRolloutMaxWait is well within the five minutes for which Helm waits.
	DefaultRolloutMaxWait = 2 * time.Minute
	// MaxRevisionStatuses is the most entries in status.revisions.
	MaxRevisionStatuses = 8
)

// The reasons about a rollout under the guard.
const (
	ReasonRolloutHalted    Reason = "RolloutHalted"
	ReasonRolloutUnguarded Reason = "RolloutUnguarded"
)

// RolloutGuard keeps a new revision's pods unready until they have done some jobs about as well as the
// old ones do. A revision that is clearly worse gets no more messages, and its rollout does not go on.
type RolloutGuard struct {
	// How long a rollout waits for jobs to end before it continues without a verdict. A revision whose jobs
	// fail is held for longer. Default: 2m.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('10s') && duration(self) <= duration('24h')",message="must be a duration from 10s to 24h, such as 5m (the units are ms, s, m and h)"
	// +optional
	MaxWait Duration `json:"maxWait,omitempty"`
}

// RevisionStatus is one revision of the Deployment.
type RevisionStatus struct {
	// The revision's number, as kubectl rollout history shows it.
	Revision int64 `json:"revision"`
	// The pod-template-hash label of the revision's pods.
	// +kubebuilder:validation:MaxLength=63
	Template string `json:"template"`
	// The number of its pods, not counting those that are draining.
	// +optional
	Pods int32 `json:"pods,omitempty"`
	// The number of recent jobs that failurePercent is based on, up to 100.
	// +optional
	Jobs int32 `json:"jobs,omitempty"`
	// The percentage of those jobs that failed, crashed or timed out.
	// +optional
	FailurePercent *int32 `json:"failurePercent,omitempty"`
	// The rollout guard's verdict: Judging, Passed, Halted, Unjudged (there was too little to judge it by),
	// Unsupported (the worker's failures cannot be seen) or Accepted (by annotation).
	// +optional
	Verdict Verdict `json:"verdict,omitempty"`
	// The reason for the verdict.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
}

// Verdict is what the rollout guard made of a revision.
//
// +kubebuilder:validation:Enum=Judging;Passed;Halted;Unjudged;Unsupported;Accepted
type Verdict string

// The verdicts.
const (
	VerdictJudging     Verdict = "Judging"
	VerdictPassed      Verdict = "Passed"
	VerdictHalted      Verdict = "Halted"
	VerdictUnjudged    Verdict = "Unjudged"
	VerdictUnsupported Verdict = "Unsupported"
	VerdictAccepted    Verdict = "Accepted"
)

// HoldsRollout tells whether the revision's pods are kept unready.
func (v Verdict) HoldsRollout() bool { return v == VerdictJudging || v == VerdictHalted }

// IsRolloutHalted tells whether the guard has halted the Deployment's latest revision.
func (s *WorkQueueStatus) IsRolloutHalted() bool {
	return slices.ContainsFunc(s.Conditions, func(c metav1.Condition) bool { return c.Reason == string(ReasonRolloutHalted) })
}

package controllers

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

const (
	maxMessage = 4096
	// maxNote is the API server's limit for an event.
	maxNote = 1024
	// sameApply is how much later than the WorkQueue the other objects of its file may come.
	sameApply = 5 * time.Second
)

var suspended = problem.New(v1alpha1.ReasonSuspended, "The WorkQueue is suspended, so nothing is changed. Set spec.suspend to false to go on.")

// An outcome is what a reconcile has to say: a status, events, and when to look again.
type outcome struct {
	wq       *v1alpha1.WorkQueue
	status   *v1alpha1.WorkQueueStatus
	now      time.Time
	recorder events.EventRecorder
	// settling is true while an answer is awaited that should come at once.
	settling bool
	next     time.Duration
}

// again asks for another reconcile after this time at the latest.
func (o *outcome) again(after time.Duration) {
	if o.next == 0 || after < o.next {
		o.next = max(after, time.Millisecond)
	}
}

func (o *outcome) setTrue(kind string, reason v1alpha1.Reason, format string, args ...any) {
	o.set(kind, metav1.ConditionTrue, problem.New(reason, format, args...))
}

func (o *outcome) setProblem(kind string, trouble problem.Problem) {
	missing := trouble.Reason == v1alpha1.ReasonDeploymentNotFound || trouble.Reason == v1alpha1.ReasonSecretNotFound
	if wait := o.wq.CreationTimestamp.Add(sameApply).Sub(o.now); missing && wait > 0 && wait <= sameApply {
		o.again(wait)
		o.setUnknown(kind, problem.Problem{Reason: v1alpha1.ReasonPending, Message: trouble.Message})
		return
	}
	o.warnOnce(trouble)
	o.set(kind, metav1.ConditionFalse, trouble)
}

// setCaveat is for what works, but should be looked at.
func (o *outcome) setCaveat(kind string, caveat problem.Problem) {
	o.warnOnce(caveat)
	o.set(kind, metav1.ConditionTrue, caveat)
}

func (o *outcome) setUnknown(kind string, why problem.Problem) {
	o.set(kind, metav1.ConditionUnknown, why)
}

// setPending keeps what was last said of this spec, so that a restart or a new Secret changes no condition.
func (o *outcome) setPending(kind, message string) {
	o.settling = true
	if last := meta.FindStatusCondition(o.status.Conditions, kind); last == nil || last.ObservedGeneration != o.wq.Generation {
		o.setUnknown(kind, problem.Problem{Reason: v1alpha1.ReasonPending, Message: message})
	}
}

func (o *outcome) set(kind string, status metav1.ConditionStatus, why problem.Problem) {
	meta.SetStatusCondition(&o.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: string(why.Reason), Message: clip(why.Message, maxMessage),
		ObservedGeneration: o.wq.Generation, LastTransitionTime: *o.timestamp(),
	})
}

// restate says of this spec what was said of the last.
func (o *outcome) restate(kind string) {
	meta.FindStatusCondition(o.status.Conditions, kind).ObservedGeneration = o.wq.Generation
}

func (o *outcome) unset(kind string) { meta.RemoveStatusCondition(&o.status.Conditions, kind) }

// warnOnce gives one event for a cause, however many conditions it fails.
func (o *outcome) warnOnce(trouble problem.Problem) {
	known := slices.ContainsFunc(o.status.Conditions, func(c metav1.Condition) bool { return c.Reason == string(trouble.Reason) })
	if !known && trouble != suspended {
		o.event(corev1.EventTypeWarning, string(trouble.Reason), "%s", trouble.Message)
	}
}

// conclude sets a condition from what is wrong, else from what should be looked at, else as fine.
func (o *outcome) conclude(kind string, trouble, caveat, fine problem.Problem) {
	switch {
	case trouble.Exists():
		o.setProblem(kind, trouble.And(caveat))
	case caveat.Exists():
		o.setCaveat(kind, caveat)
	default:
		o.set(kind, metav1.ConditionTrue, fine)
	}
}

func (o *outcome) event(kind, reason, format string, args ...any) {
	note := clip(fmt.Sprintf(format, args...), maxNote)
	// The recorder folds events of one reason and action into the first, whatever their notes say.
	action := fmt.Sprintf("Reconcile-%08x", crc32.ChecksumIEEE([]byte(note)))
	o.recorder.Eventf(o.wq, nil, kind, reason, action, "%s", note)
}

// timestamp is in whole seconds, as it will be stored.
func (o *outcome) timestamp() *metav1.Time { return new(metav1.NewTime(o.now).Rfc3339Copy()) }

func clip(text string, bytes int) string {
	if len(text) > bytes {
		text = text[:bytes-3] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

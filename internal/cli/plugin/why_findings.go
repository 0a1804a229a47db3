package plugin

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

// A finding is something that is wrong with a WorkQueue, and what to do about it.
type finding struct {
	title  string
	advice string
}

func printFindings(w io.Writer, findings []finding) {
	if len(findings) == 0 {
		findings = []finding{{title: "Nothing is wrong."}}
	}
	for _, f := range findings {
		say(w, "")
		say(w, "%s", f.title)
		if f.advice != "" {
			say(w, "  %s", f.advice)
		}
	}
}

func diagnose(wq *v1alpha1.WorkQueue, now time.Time) []finding {
	var findings []finding
	add := func(title, advice string) { findings = append(findings, finding{title: title, advice: advice}) }
	nameAndNamespace := wq.Name + " -n " + wq.Namespace

	if wq.Status.ObservedGeneration < wq.Generation {
		add("The operator has not reported on this spec yet.", "If that lasts, check that it runs, and that it watches this namespace.")
	}
	if wq.Spec.Suspend {
		add("It is suspended: nothing is declared, scaled or retried.", "Resume it with: kubectl workqueue resume "+nameAndNamespace)
		if hasSidecar(wq) && wq.Status.WorkersDigest == "" {
			add("Resuming adds the sidecar in one rollout, and that first rollout is not drained.",
				"The current pods stop as they do today. Resume while they are idle, or when it is safe to restart them.")
		}
	}

	for _, c := range readyLast(wq.Status.Conditions) {
		repeatsAFinding := slices.ContainsFunc(findings, func(f finding) bool {
			return f.advice != "" && strings.Contains(c.Message, f.advice)
		})
		if needsAttention(c) && !repeatsAFinding {
			add(fmt.Sprintf("%s is %s: %s (%s)", c.Type, c.Status, c.Reason, formatAge(c.LastTransitionTime.Time, now)), c.Message)
		}
	}

	findings = append(findings, explainRestraints(wq.Status.Pods)...)
	flowing := meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionFlowing)
	if flowing != nil && strings.HasSuffix(flowing.Message, v1alpha1.RemarkEarlyAcks) {
		add("The share of failed jobs may be wrong.", v1alpha1.RemarkEarlyAcks)
	}

	if messagesWaitAtMaxReplicas(wq) && morePodsWouldHelp(wq) {
		add("Messages wait, and the pods are at their limit.", "If they wait too long, raise spec.scaling.maxReplicas.")
	}
	if dead := ptr.Deref(wq.Status.MessagesDead, 0); dead > 0 {
		add(plural(dead, "message")+" failed for good.", "See why with: kubectl workqueue dead "+nameAndNamespace)
	}
	return findings
}

// readyLast moves Ready to the end. It repeats the other conditions, so it is shown only if it adds something.
func readyLast(conditions []metav1.Condition) []metav1.Condition {
	var others, ready []metav1.Condition
	for _, c := range conditions {
		if c.Type == v1alpha1.ConditionReady {
			ready = append(ready, c)
		} else {
			others = append(others, c)
		}
	}
	return append(others, ready...)
}

func needsAttention(c metav1.Condition) bool {
	reason := v1alpha1.Reason(c.Reason)
	if reason == v1alpha1.ReasonSuspended {
		return false // That has a finding of its own.
	}
	return c.Status != metav1.ConditionTrue || !reason.IsNominal()
}

func messagesWaitAtMaxReplicas(wq *v1alpha1.WorkQueue) bool {
	if wq.Spec.Scaling == nil {
		return false
	}
	atMaxReplicas := ptr.Deref(wq.Status.DesiredReplicas, 0) >= wq.Spec.Scaling.MaxReplicas
	return atMaxReplicas && ptr.Deref(wq.Status.MessagesReady, 0) > 0
}

// morePodsWouldHelp is false if something else holds the work up, or the operator has given its own advice.
func morePodsWouldHelp(wq *v1alpha1.WorkQueue) bool {
	if wq.Spec.Suspend || wq.Spec.Workers.RateLimit != nil {
		return false
	}
	pods := wq.Status.Pods
	anyIsBusy := slices.ContainsFunc(pods, func(pod v1alpha1.PodStatus) bool { return pod.State == v1alpha1.PodBusy })
	if len(pods) > 0 && !anyIsBusy {
		return false
	}

	aboutThroughput := []string{v1alpha1.ConditionWorkersConfigured, v1alpha1.ConditionScalingActive, v1alpha1.ConditionFlowing}
	for _, c := range wq.Status.Conditions {
		reason := v1alpha1.Reason(c.Reason)
		holdsWorkUp := !reason.IsNominal() && reason != v1alpha1.ReasonSidecarOutdated
		if holdsWorkUp && slices.Contains(aboutThroughput, c.Type) {
			return false
		}
	}
	return true
}

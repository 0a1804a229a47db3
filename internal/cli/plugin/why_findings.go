package plugin

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

func listFindings(w io.Writer, wq *v1alpha1.WorkQueue, now time.Time) {
	found := findings(wq, now)
	if len(found) == 0 {
		found = []finding{{title: "Nothing is wrong."}}
	}
	for _, f := range found {
		say(w, "")
		say(w, "%s", f.title)
		if f.advice != "" {
			say(w, "  %s", f.advice)
		}
	}
}

type finding struct{ title, advice string }

func findings(wq *v1alpha1.WorkQueue, now time.Time) (found []finding) {
	s, address := wq.Status, wq.Name+" -n "+wq.Namespace
	if s.ObservedGeneration < wq.Generation {
		found = append(found, finding{"The operator has not reported on this spec yet.", "If that lasts, check that it runs, and that it watches this namespace."})
	}
	if wq.Spec.Suspend {
		found = append(found, finding{"It is suspended: nothing is declared, scaled or retried.", "Resume it with: kubectl workqueue resume " + address})
		if w := wq.Spec.Workers; w != nil && w.EffectiveSidecar() != nil && s.WorkersDigest == "" {
			found = append(found, finding{"Resuming adds the sidecar in one rollout, and that first rollout is not drained.",
				"The present pods stop as they do today. Resume while they are idle, or can bear it."})
		}
	}
	// Ready repeats the others, so it goes last, and is shown only where it adds something.
	conditions := slices.Clone(s.Conditions)
	if i := slices.IndexFunc(conditions, func(c metav1.Condition) bool { return c.Type == v1alpha1.ConditionReady }); i >= 0 {
		conditions = slices.Concat(conditions[:i], conditions[i+1:], conditions[i:i+1])
	}
	for _, c := range conditions {
		said := slices.ContainsFunc(found, func(f finding) bool { return f.advice != "" && strings.Contains(c.Message, f.advice) })
		if notable := c.Status != metav1.ConditionTrue || !v1alpha1.Reason(c.Reason).IsNominal(); notable && c.Reason != string(v1alpha1.ReasonSuspended) && !said {
			found = append(found, finding{fmt.Sprintf("%s is %s: %s (%s)", c.Type, c.Status, c.Reason, ago(c.LastTransitionTime.Time, now)), c.Message})
		}
	}
	if scaling := wq.Spec.Scaling; scaling != nil && ptr.Deref(s.DesiredReplicas, 0) >= scaling.MaxReplicas && ptr.Deref(s.MessagesReady, 0) > 0 && morePodsHelp(wq) {
		found = append(found, finding{"Messages wait, and the pods are at their limit.", "If they wait too long, raise spec.scaling.maxReplicas."})
	}
	if dead := ptr.Deref(s.MessagesDead, 0); dead > 0 {
		found = append(found, finding{plural(dead, "message") + " failed for good.", "See why with: kubectl workqueue dead " + address})
	}
	return found
}

// morePodsHelp is false where something else holds the work up, or the operator has given its own advice.
func morePodsHelp(wq *v1alpha1.WorkQueue) bool {
	s := wq.Status
	if wq.Spec.Suspend || wq.Spec.Workers.RateLimit != nil || len(s.Pods) > 0 && !slices.ContainsFunc(s.Pods, func(p v1alpha1.PodStatus) bool { return p.State == v1alpha1.PodBusy }) {
		return false
	}
	return !slices.ContainsFunc(s.Conditions, func(c metav1.Condition) bool {
		about := []string{v1alpha1.ConditionWorkersConfigured, v1alpha1.ConditionScalingActive, v1alpha1.ConditionFlowing}
		return slices.Contains(about, c.Type) && !v1alpha1.Reason(c.Reason).IsNominal() && c.Reason != string(v1alpha1.ReasonSidecarOutdated)
	})
}

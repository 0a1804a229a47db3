package controllers

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A gravity is how much a condition weighs on Ready.
type gravity int

const (
	well gravity = iota
	// remark leaves Ready its own reason, and caveat gives it the condition's. Both leave it true.
	remark
	caveat
	unknown
	// symptom is a fault that another condition may know the cause of.
	symptom
	fault
)

// summarize makes Ready the worst of the others, and of those the first, which is nearest the cause.
func (o *outcome) summarize() {
	o.status.ObservedGeneration = o.wq.Generation
	worst, status, why := well, metav1.ConditionTrue, problem.New(v1alpha1.ReasonReady, "All is as the spec says.")
	for _, kind := range []string{
		v1alpha1.ConditionBrokerReachable, v1alpha1.ConditionQueueDeclared, v1alpha1.ConditionWorkersConfigured, v1alpha1.ConditionScalingActive,
		v1alpha1.ConditionFlowing, v1alpha1.ConditionConsumersConform,
	} {
		if c := meta.FindStatusCondition(o.status.Conditions, kind); c != nil && gravityOf(c) > worst {
			worst, status, why = gravityOf(c), c.Status, problem.Problem{Reason: v1alpha1.Reason(c.Reason), Message: c.Message}
			if worst == remark {
				why = problem.New(v1alpha1.ReasonReady, "It works, but see the condition %s: %s.", c.Type, c.Reason)
			}
		}
	}
	if worst <= caveat {
		status = metav1.ConditionTrue
	}
	o.set(v1alpha1.ConditionReady, status, why)
}

func gravityOf(c *metav1.Condition) gravity {
	switch reason := v1alpha1.Reason(c.Reason); {
	case reason.IsNominal():
		return well
	case c.Type == v1alpha1.ConditionConsumersConform && c.Status == metav1.ConditionFalse:
		return remark
	case c.Type == v1alpha1.ConditionConsumersConform:
		return well
	case reason == v1alpha1.ReasonPaused:
		return caveat
	case c.Status == metav1.ConditionUnknown:
		return unknown
	case reason == v1alpha1.ReasonPodsFailing, reason == v1alpha1.ReasonNotConsuming:
		return symptom
	case c.Status == metav1.ConditionFalse:
		return fault
	case reason == v1alpha1.ReasonSidecarOutdated, reason == v1alpha1.ReasonTargetMissed:
		return remark
	}
	return caveat
}

// isStuck tells whether the status says that work does not get done.
func (o *outcome) isStuck() bool {
	c := meta.FindStatusCondition(o.status.Conditions, v1alpha1.ConditionFlowing)
	return c != nil && c.Status == metav1.ConditionFalse && c.Reason != string(v1alpha1.ReasonPaused)
}

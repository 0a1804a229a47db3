//go:build integration

package controllers_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

// threePods gives three pods that consume as listed, in the order of the names.
func threePods(t *testing.T, consumers [3]consumer) (*fleet, []string) {
	w := newWorld(t)
	f := w.newFleet(0)
	w.apply(tasks, "workers: {targetRef: {name: worker}, prefetch: 2}\nscaling: {minReplicas: 3, maxReplicas: 3}")
	w.awaitReady(tasks)
	w.until(func() error { return equal("the pods", len(w.pods()), 3) })
	pods := w.pods()
	return f.runEach(func(pod string) consumer { return consumers[max(slices.Index(pods, pod), 0)] }), pods
}

func TestAPodWithOtherSettingsIsNamedWithBothValues(t *testing.T) {
	f, pods := threePods(t, [3]consumer{{prefetch: 2}, {prefetch: 600}, {autoAck: true}})
	f.awaitCondition(tasks, v1alpha1.ConditionConsumersConform, metav1.ConditionFalse, v1alpha1.ReasonSettingsDiffer,
		pods[1]+" has prefetch 600 where the spec says 2", pods[2]+" has ack mode Auto where the spec says Manual")
}

func TestAPodThatTakesNoWorkIsNamedAndGoesFirst(t *testing.T) {
	f, pods := threePods(t, [3]consumer{{prefetch: 2}, {}, {prefetch: 2}})
	f.publish(10, hold)
	f.awaitCondition(tasks, v1alpha1.ConditionConsumersConform, metav1.ConditionFalse, v1alpha1.ReasonNotConsuming, "Pod "+pods[1])
	f.apply(tasks, "workers: {targetRef: {name: worker}, prefetch: 2}\nscaling: {maxReplicas: 2}")
	f.until(func() error { return equal("the pods", len(f.pods()), 2) })
	must(t, equal("the idle pod staying", slices.Contains(f.pods(), pods[1]), false))
}

func TestAPodBehindANATIsUnknownAndNotBlamed(t *testing.T) {
	f, pods := threePods(t, [3]consumer{{prefetch: 2}, {prefetch: 2}, {prefetch: 2, anonymous: true}})
	f.awaitCondition(tasks, v1alpha1.ConditionConsumersConform, metav1.ConditionUnknown, v1alpha1.ReasonConsumersUnknown, "Pod "+pods[2])
}

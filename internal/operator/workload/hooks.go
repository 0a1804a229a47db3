package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/problem"
)

// Istio sends a container's HTTP hooks through its own agent.
const istioPort, istioPath = 15020, "/app-lifecycle/"

// DrainURL is what a preStop hook of the user's own fetches, to wait for the drain.
var DrainURL = fmt.Sprint("http://127.0.0.1:", contract.DrainPort, contract.DrainedPath)

// drainHook holds back a container's SIGTERM until the drain is done. It is nil for a container that
// has a preStop hook of its own.
func drainHook(b *builder, c *corev1.Container) *coreac.LifecycleApplyConfiguration {
	if !b.manifest.statesPreStop(c.Name) {
		request := coreac.HTTPGetAction().WithPath(contract.DrainedPath).WithPort(intstr.FromInt32(contract.DrainPort))
		return coreac.Lifecycle().WithPreStop(coreac.LifecycleHandler().WithHTTPGet(request))
	}
	if !awaitsDrain(*c) {
		b.reportOverride("has its own preStop hook in container %q, so SIGTERM does not wait for the drain. "+
			"Have the hook's command begin by fetching %s, which answers when the last job has ended.", c.Name, DrainURL)
	}
	return nil
}

func awaitsDrain(c corev1.Container) bool {
	if c.Lifecycle == nil || c.Lifecycle.PreStop == nil {
		return false
	}
	if get := c.Lifecycle.PreStop.HTTPGet; get != nil {
		goesThroughIstio := get.Port.IntVal == istioPort && strings.HasPrefix(get.Path, istioPath)
		return get.Port.IntVal == contract.DrainPort || goesThroughIstio
	}
	exec := c.Lifecycle.PreStop.Exec
	return exec != nil && slices.ContainsFunc(exec.Command, func(word string) bool {
		return strings.Contains(word, fmt.Sprint(contract.DrainPort)) && strings.Contains(word, contract.DrainedPath)
	})
}

// gracePeriodSeconds is the drainTimeout, or nil where the pod's own period stays.
func gracePeriodSeconds(b *builder) *int64 {
	workers := b.wq.Spec.Workers
	wanted := int64(math.Ceil(workers.EffectiveDrainTimeout().Seconds()))
	if wanted == 0 {
		return nil
	}
	if !b.manifest.statesGracePeriod() {
		return &wanted
	}
	stated := *b.deployment.Spec.Template.Spec.TerminationGracePeriodSeconds
	switch {
	case stated >= wanted:
	case workers.DrainTimeout != "":
		b.reportOverride("sets terminationGracePeriodSeconds to %d, less than the drainTimeout of %s. Remove it there.",
			stated, workers.DrainTimeout)
	default:
		b.reportOverride("sets terminationGracePeriodSeconds to %d, which cuts the drain short. "+
			"Remove it there, or set spec.workers.drainTimeout to %ds.", stated, stated)
	}
	return nil
}

// ShortGracePeriod names the pods that get less time to terminate than the drainTimeout, although the
// operator has asked for all of it. Only the pods show that, since admission changes them and not
// their template.
func ShortGracePeriod(workers *v1alpha1.Workers, d *appsv1.Deployment, staying pods.List) problem.Problem {
	drainTimeout := workers.EffectiveDrainTimeout()
	short := staying.Where(func(pod *pods.Pod) bool { return pod.GracePeriod < drainTimeout })
	if len(short) == 0 {
		return problem.Problem{}
	}
	// A manifest's own period, and a rollout that has stopped, have their own reasons.
	rolloutStopped := hasOldPods(d) && !RollingOut(d)
	if rolloutStopped || manifestOf(d).statesGracePeriod() {
		return problem.Problem{}
	}
	shortest := slices.MinFunc(short, func(a, b *pods.Pod) int { return cmp.Compare(a.GracePeriod, b.GracePeriod) })
	return problem.New(v1alpha1.ReasonGracePeriodLowered,
		"Pod %s has a termination grace period of %s, less than the drainTimeout of %s, so a longer job is cut off when the pod is removed. "+
			"The cluster lowers the period, as GKE Autopilot does. Run the pods where it allows more, or set spec.workers.drainTimeout to %s if jobs end within that.",
		shortest.Name, shortest.GracePeriod, drainTimeout, max(shortest.GracePeriod, time.Second))
}

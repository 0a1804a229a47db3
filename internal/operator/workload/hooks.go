package workload

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/internal/contract"
)

// Istio sends a container's HTTP hooks through its own agent.
const istioPort, istioPath = 15020, "/app-lifecycle/"

// DrainURL is what a preStop hook of the user's own fetches, to wait for the drain.
var DrainURL = fmt.Sprint("http://127.0.0.1:", contract.DrainPort, contract.DrainedPath)

// drainHook holds back a container's SIGTERM. It is nil for one that has a hook of its own.
func (b *builder) drainHook(c *corev1.Container) *coreac.LifecycleApplyConfiguration {
	if !b.stated.preStop(c.Name) {
		return coreac.Lifecycle().WithPreStop(coreac.LifecycleHandler().WithHTTPGet(
			coreac.HTTPGetAction().WithPath(contract.DrainedPath).WithPort(intstr.FromInt32(contract.DrainPort))))
	}
	if c.Name == b.container.Name && !awaitsDrain(*c) {
		b.override("has its own preStop hook in container %q, so SIGTERM does not wait for the drain. "+
			"Have the hook's command begin by fetching %s, which answers when the last job has ended.", c.Name, DrainURL)
	}
	return nil
}

func awaitsDrain(c corev1.Container) bool {
	if c.Lifecycle == nil || c.Lifecycle.PreStop == nil {
		return false
	}
	if get := c.Lifecycle.PreStop.HTTPGet; get != nil {
		return get.Port.IntVal == contract.DrainPort || get.Port.IntVal == istioPort && strings.HasPrefix(get.Path, istioPath)
	}
	exec := c.Lifecycle.PreStop.Exec
	return exec != nil && slices.ContainsFunc(exec.Command, func(word string) bool {
		return strings.Contains(word, fmt.Sprint(contract.DrainPort)) && strings.Contains(word, contract.DrainedPath)
	})
}

func (b *builder) gracePeriod() *int64 {
	workers := b.wq.Spec.Workers
	seconds := int64(math.Ceil(workers.EffectiveDrainTimeout().Seconds()))
	if seconds == 0 {
		return nil
	}
	if !b.stated.gracePeriod() {
		return &seconds
	}
	if theirs := *b.deployment.Spec.Template.Spec.TerminationGracePeriodSeconds; theirs < seconds && workers.DrainTimeout != "" {
		b.override("sets terminationGracePeriodSeconds to %d, less than the drainTimeout of %s. Remove it there.", theirs, workers.DrainTimeout)
	} else if theirs < seconds {
		b.override("sets terminationGracePeriodSeconds to %d, which cuts the drain short. Remove it there, or set spec.workers.drainTimeout to %ds.", theirs, theirs)
	}
	return nil
}

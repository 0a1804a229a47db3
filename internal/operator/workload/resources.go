package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

// amounts are a container's request and limit for one resource. Each is nil if it is not set.
type amounts struct {
	request, limit *resource.Quantity
}

// resourceDefaults are what the sidecar gets of one resource where the spec states nothing.
type resourceDefaults struct {
	request, limit resource.Quantity
	// guaranteed is both the request and the limit in a Guaranteed pod.
	guaranteed resource.Quantity
}

var sidecarDefaults = map[corev1.ResourceName]resourceDefaults{
	corev1.ResourceCPU: {
		request: resource.MustParse("10m"),
		limit:   resource.MustParse("500m"),
		// The usual request would throttle the sidecar, and the usual limit would reserve half a core in each pod.
		guaranteed: resource.MustParse("100m"),
	},
	corev1.ResourceMemory: {
		request:    resource.MustParse("16Mi"),
		limit:      resource.MustParse("64Mi"),
		guaranteed: resource.MustParse("64Mi"),
	},
}

// sidecarResources completes the stated amounts in a way that keeps the pod's quality of service
// class. It sets both a request and a limit, since a ResourceQuota may demand either.
func sidecarResources(stated v1alpha1.Resources, pod *corev1.PodSpec) *coreac.ResourceRequirementsApplyConfiguration {
	requests := corev1.ResourceList{}
	limits := corev1.ResourceList{}
	for name, wanted := range map[corev1.ResourceName]amounts{
		corev1.ResourceCPU:    {request: stated.Requests.CPU, limit: stated.Limits.CPU},
		corev1.ResourceMemory: {request: stated.Requests.Memory, limit: stated.Limits.Memory},
	} {
		switch {
		case hasPodLevelAmount(pod, name):
			// The sidecar shares the pod's budget. A default could exceed that, which makes the pod
			// invalid, or become the pod's own request, which changes its class.
		case isGuaranteed(pod):
			wanted = wanted.equalized(sidecarDefaults[name].guaranteed)
		default:
			wanted = wanted.withDefaults(sidecarDefaults[name])
		}
		if wanted.request != nil {
			requests[name] = *wanted.request
		}
		if wanted.limit != nil {
			limits[name] = *wanted.limit
		}
	}
	resources := coreac.ResourceRequirements()
	if len(requests) > 0 {
		resources.WithRequests(requests)
	}
	if len(limits) > 0 {
		resources.WithLimits(limits)
	}
	return resources
}

// withDefaults fills in what is missing. A default gives way to a stated amount that it would contradict.
func (a amounts) withDefaults(defaults resourceDefaults) amounts {
	switch {
	case a.request == nil && a.limit == nil:
		return amounts{request: &defaults.request, limit: &defaults.limit}
	case a.request == nil:
		return amounts{request: smaller(&defaults.request, a.limit), limit: a.limit}
	case a.limit == nil:
		return amounts{request: a.request, limit: larger(&defaults.limit, a.request)}
	}
	return a
}

// equalized makes the request equal to the limit, unless both are stated. A small request on its
// own is raised rather than made the limit, at which the sidecar would be throttled or killed.
func (a amounts) equalized(fallback resource.Quantity) amounts {
	switch {
	case a.request == nil && a.limit == nil:
		return amounts{request: &fallback, limit: &fallback}
	case a.request == nil:
		return amounts{request: a.limit, limit: a.limit}
	case a.limit == nil:
		amount := larger(&fallback, a.request)
		return amounts{request: amount, limit: amount}
	}
	return a
}

func smaller(a, b *resource.Quantity) *resource.Quantity {
	if a.Cmp(*b) < 0 {
		return a
	}
	return b
}

func larger(a, b *resource.Quantity) *resource.Quantity {
	if a.Cmp(*b) > 0 {
		return a
	}
	return b
}

func hasPodLevelAmount(pod *corev1.PodSpec, name corev1.ResourceName) bool {
	if pod.Resources == nil {
		return false
	}
	_, hasRequest := pod.Resources.Requests[name]
	_, hasLimit := pod.Resources.Limits[name]
	return hasRequest || hasLimit
}

// isGuaranteed tells whether the user's containers make the pod Guaranteed. A request that a template
// leaves out becomes equal to the limit in its pods.
func isGuaranteed(pod *corev1.PodSpec) bool {
	for _, c := range usersContainers(pod) {
		for name := range sidecarDefaults {
			limit := c.Resources.Limits[name]
			request, hasRequest := c.Resources.Requests[name]
			if limit.IsZero() || (hasRequest && !request.Equal(limit)) {
				return false
			}
		}
	}
	return true
}

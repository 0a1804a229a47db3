package workload

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
)

// A Sidecar is the one in a pod or a template. The zero value is none.
type Sidecar struct {
	Image string
	// ByFlags is true of the first release's, which reads no settings and sends no reports.
	ByFlags bool
}

// SidecarOf finds the sidecar in a pod's spec.
func SidecarOf(pod *corev1.PodSpec) Sidecar {
	at := slices.IndexFunc(pod.InitContainers, isSidecar)
	if at < 0 {
		return Sidecar{}
	}
	c := &pod.InitContainers[at]
	return Sidecar{c.Image, slices.ContainsFunc(c.Args, isQueueFlag)}
}

func isQueueFlag(arg string) bool { return strings.HasPrefix(arg, "--queue=") }

// Exists tells a sidecar from none.
func (s Sidecar) Exists() bool { return s.Image != "" }

// Steered tells whether it follows the settings and sends reports.
func (s Sidecar) Steered() bool { return s.Exists() && !s.ByFlags }

// Outdated tells whether the operator would now give the Deployment another sidecar than it has.
func Outdated(d *appsv1.Deployment, image Image) bool {
	return slices.ContainsFunc(d.Spec.Template.Spec.InitContainers, func(c corev1.Container) bool {
		return isSidecar(c) && (c.Image != image.Name || c.ImagePullPolicy != image.PullPolicy || slices.ContainsFunc(c.Args, isQueueFlag))
	})
}

// WorkersDigest changes with whatever in the spec is worth a rollout to a Deployment that waits for
// a new sidecar: spec.workers, and all else that its present one cannot follow. A pause alone is not.
func WorkersDigest(wq *v1alpha1.WorkQueue, present Sidecar) string {
	spec := v1alpha1.WorkQueueSpec{Workers: wq.Spec.Workers.DeepCopy()}
	if present.ByFlags {
		if spec.Failures.Breaker = wq.Spec.Failures.Breaker; wq.Spec.Scaling != nil && len(wq.Spec.Scaling.ExtraQueues) > 0 {
			spec.Scaling = &v1alpha1.Scaling{ExtraQueues: wq.Spec.Scaling.ExtraQueues}
		}
	} else {
		spec.Workers.Paused = false
	}
	return digest(spec)
}

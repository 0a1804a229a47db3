// Package workload works out what the operator adds to a Deployment. It does no I/O.
package workload

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

const (
	volumeName                 = "workqueue"
	secretDir                  = "/var/run/workqueue"
	defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"
)

// SecretName is that of the normalised Secret which a Deployment's pods read.
func SecretName(deployment string) string { return deployment + "-workqueue" }

// Release is the configuration that takes all the operator's fields off a Deployment.
func Release(d *appsv1.Deployment) *appsac.DeploymentApplyConfiguration {
	// With the UID, a Deployment that has just been deleted is not made again.
	return appsac.Deployment(d.Name, d.Namespace).WithUID(d.UID)
}

// Configure gives the fields to apply, or nil if none can be. The problem is what keeps the spec
// from being obeyed.
func Configure(wq *v1alpha1.WorkQueue, d *appsv1.Deployment, image Image) (*appsac.DeploymentApplyConfiguration, problem.Problem) {
	workers, pod := wq.Spec.Workers, &d.Spec.Template.Spec
	container, missing := findContainer(workers, d)
	if missing.Exists() {
		return nil, missing
	}
	hasSidecar := workers.EffectiveSidecar() != nil
	if hasSidecar && pod.HostNetwork {
		return nil, problem.New(v1alpha1.ReasonHostNetwork,
			"Deployment %q uses hostNetwork, where the sidecar would log in anything that runs on the node. Remove hostNetwork, or spec.workers.sidecar.", d.Name)
	}

	b := builder{wq: wq, deployment: d, container: container, stated: statedIn(d, container.Name)}
	worker, spec := coreac.Container().WithName(container.Name), coreac.PodSpec()
	mounted := !hasSidecar && !b.stated.variable(contract.EnvURL) && !b.stated.variable(contract.EnvSecretDir)
	worker.WithEnv(b.variables(mounted)...)
	if mounted {
		worker.WithVolumeMounts(secretMount())
	}
	if mounted || hasSidecar {
		spec.WithVolumes(coreac.Volume().WithName(volumeName).WithSecret(coreac.SecretVolumeSource().WithSecretName(SecretName(d.Name))))
	}
	if hasSidecar {
		spec.WithInitContainers(sidecar(workers, pod, image)).WithInitContainers(behindSidecar(pod)...)
		worker.Lifecycle = b.drainHook(container)
		b.overridden = b.overridden.And(addHandler(workers.Handler, d, container, spec, worker))
	}
	// A job may use any container, so all wait for the drain. Their order here becomes the template's.
	for i := range pod.Containers {
		if c := &pod.Containers[i]; c == container {
			spec.WithContainers(worker)
		} else if hook := b.drainHook(c); hasSidecar && hook != nil {
			spec.WithContainers(coreac.Container().WithName(c.Name).WithLifecycle(hook))
		}
	}
	spec.TerminationGracePeriodSeconds = b.gracePeriod()
	return Release(d).
		WithAnnotations(map[string]string{v1alpha1.WorkQueueAnnotation: wq.Name}).
		WithSpec(appsac.DeploymentSpec().WithTemplate(coreac.PodTemplateSpec().WithSpec(spec))), b.overridden
}

// WorkerContainer names the container that consumes, or is "" if there is no such one.
func WorkerContainer(workers *v1alpha1.Workers, d *appsv1.Deployment) string {
	if c, _ := findContainer(workers, d); c != nil {
		return c.Name
	}
	return ""
}

func findContainer(workers *v1alpha1.Workers, d *appsv1.Deployment) (*corev1.Container, problem.Problem) {
	containers := d.Spec.Template.Spec.Containers
	name := cmp.Or(workers.Container, d.Spec.Template.Annotations[defaultContainerAnnotation])
	var names []string
	for i := range containers {
		if containers[i].Name == name || name == "" {
			return &containers[i], problem.Problem{}
		}
		names = append(names, containers[i].Name)
	}
	return nil, problem.New(v1alpha1.ReasonContainerNotFound,
		"Deployment %q has no container %q. Set spec.workers.container to one of: %s.", d.Name, name, strings.Join(names, ", "))
}

type builder struct {
	wq         *v1alpha1.WorkQueue
	deployment *appsv1.Deployment
	container  *corev1.Container
	stated     stated
	overridden problem.Problem
}

func (b *builder) override(format string, args ...any) {
	b.overridden = b.overridden.And(problem.New(v1alpha1.ReasonOverridden, "Deployment %q %s", b.deployment.Name, fmt.Sprintf(format, args...)))
}

func secretMount() *coreac.VolumeMountApplyConfiguration {
	return coreac.VolumeMount().WithName(volumeName).WithMountPath(secretDir).WithReadOnly(true)
}

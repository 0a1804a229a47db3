// Package workload works out what the operator adds to a user's Deployment, and what it puts in the
// workers' Secret. It does no I/O.
//
// The Deployment stays the user's. The operator adds its fields with a server-side apply, and leaves out
// each one that the user's own manifest states. It knows which those are from the Deployment's managed
// fields. Where the manifest then contradicts the WorkQueue, the manifest wins and the status says so.
//
// Whatever can change on a running pod is kept out of the pod template, since a change there starts a
// rollout. It goes into the Secret, as the sidecar's settings.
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
	secretVolume               = "workqueue"
	secretDir                  = "/var/run/workqueue"
	defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"
)

// SecretName is that of the Secret which the operator writes for a Deployment's pods.
func SecretName(deployment string) string { return deployment + "-workqueue" }

// Release is the configuration that takes all the operator's fields off a Deployment.
func Release(d *appsv1.Deployment) *appsac.DeploymentApplyConfiguration {
	// With the UID, a Deployment that has just been deleted is not created again.
	return appsac.Deployment(d.Name, d.Namespace).WithUID(d.UID)
}

// Configure gives the fields to apply, or nil if none can be. The problem is whatever keeps the spec
// from being followed.
func Configure(wq *v1alpha1.WorkQueue, d *appsv1.Deployment, image Image) (*appsac.DeploymentApplyConfiguration, problem.Problem) {
	workers := wq.Spec.Workers
	worker, missing := findWorker(workers, d)
	if missing.Exists() {
		return nil, missing
	}
	if workers.EffectiveSidecar() != nil && d.Spec.Template.Spec.HostNetwork {
		return nil, problem.New(v1alpha1.ReasonHostNetwork,
			"Deployment %q uses hostNetwork, where the sidecar would let anything on the node use the workers' credentials. "+
				"Remove hostNetwork, or spec.workers.sidecar.", d.Name)
	}

	b := &builder{wq: wq, deployment: d, worker: worker, manifest: manifestOf(d)}
	template := coreac.PodTemplateSpec().WithSpec(b.podSpec(image))
	configuration := Release(d).
		WithAnnotations(map[string]string{v1alpha1.WorkQueueAnnotation: wq.Name}).
		WithSpec(appsac.DeploymentSpec().WithTemplate(template))
	return configuration, b.overridden
}

// WorkerContainer names the container that consumes, or is "" if there is no such container.
func WorkerContainer(workers *v1alpha1.Workers, d *appsv1.Deployment) string {
	if worker, _ := findWorker(workers, d); worker != nil {
		return worker.Name
	}
	return ""
}

func findWorker(workers *v1alpha1.Workers, d *appsv1.Deployment) (*corev1.Container, problem.Problem) {
	containers := d.Spec.Template.Spec.Containers
	name := cmp.Or(workers.Container, d.Spec.Template.Annotations[defaultContainerAnnotation])
	var names []string
	for i := range containers {
		if name == "" || containers[i].Name == name {
			return &containers[i], problem.Problem{}
		}
		names = append(names, containers[i].Name)
	}
	return nil, problem.New(v1alpha1.ReasonContainerNotFound,
		"Deployment %q has no container %q. Set spec.workers.container to one of: %s.", d.Name, name, strings.Join(names, ", "))
}

// A builder has the inputs for one pod template, and collects where the manifest contradicts the spec.
type builder struct {
	wq         *v1alpha1.WorkQueue
	deployment *appsv1.Deployment
	// worker is the container that consumes.
	worker     *corev1.Container
	manifest   manifest
	overridden problem.Problem
}

// reportOverride completes a sentence that begins with the Deployment's name.
func (b *builder) reportOverride(format string, args ...any) {
	found := problem.New(v1alpha1.ReasonOverridden, "Deployment %q %s", b.deployment.Name, fmt.Sprintf(format, args...))
	b.overridden = b.overridden.And(found)
}

func (b *builder) podSpec(image Image) *coreac.PodSpecApplyConfiguration {
	workers := b.wq.Spec.Workers
	current := &b.deployment.Spec.Template.Spec
	hasSidecar := workers.EffectiveSidecar() != nil
	hasOwnWayToBroker := b.manifest.statesEnv(b.worker.Name, contract.EnvURL) || b.manifest.statesEnv(b.worker.Name, contract.EnvSecretDir)
	workerReadsSecret := !hasSidecar && !hasOwnWayToBroker

	pod := coreac.PodSpec()
	worker := coreac.Container().WithName(b.worker.Name).WithEnv(environment(b, workerReadsSecret)...)
	if workerReadsSecret {
		worker.WithVolumeMounts(secretMount())
	}
	if workerReadsSecret || hasSidecar {
		secret := coreac.SecretVolumeSource().WithSecretName(SecretName(b.deployment.Name))
		pod.WithVolumes(coreac.Volume().WithName(secretVolume).WithSecret(secret))
	}
	if hasSidecar {
		sidecar := sidecarContainer(workers, current, image)
		worker.Lifecycle = drainHook(b, b.worker)
		if workers.RolloutGuard != nil {
			addRolloutGuard(sidecar)
		}
		if workers.Handler != nil {
			addHandler(b, pod, sidecar, worker)
		}
		pod.WithInitContainers(sidecar).WithInitContainers(initContainersToMoveBack(current)...)
	}

	// A job may use any container, so all wait for the drain. Their order here becomes the template's.
	for i := range current.Containers {
		c := &current.Containers[i]
		switch {
		case c == b.worker:
			pod.WithContainers(worker)
		case hasSidecar && !b.manifest.statesPreStop(c.Name):
			pod.WithContainers(coreac.Container().WithName(c.Name).WithLifecycle(drainHook(b, c)))
		}
	}
	pod.TerminationGracePeriodSeconds = gracePeriodSeconds(b)
	return pod
}

func secretMount() *coreac.VolumeMountApplyConfiguration {
	return coreac.VolumeMount().WithName(secretVolume).WithMountPath(secretDir).WithReadOnly(true)
}

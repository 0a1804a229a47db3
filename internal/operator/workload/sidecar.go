package workload

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// SidecarName is the name of the sidecar's container.
const SidecarName = "workqueue-sidecar"

// imageUser is the user in the operator's image.
const imageUser = 65532

// Image is where the sidecar comes from.
type Image struct {
	Name       string
	PullPolicy corev1.PullPolicy
}

// sidecarContainer has only what cannot change while the sidecar runs. The rest is in its Settings.
func sidecarContainer(workers *v1alpha1.Workers, pod *corev1.PodSpec, image Image) *coreac.ContainerApplyConfiguration {
	stated := workers.EffectiveSidecar()
	drainPortFlag := fmt.Sprint("--drain-port=", contract.DrainPort)
	hook := func(command string) *coreac.LifecycleHandlerApplyConfiguration {
		return coreac.LifecycleHandler().WithExec(coreac.ExecAction().WithCommand(contract.SidecarProgram, command, drainPortFlag))
	}
	return coreac.Container().
		WithName(SidecarName).
		WithImage(image.Name).
		WithImagePullPolicy(image.PullPolicy).
		WithRestartPolicy(corev1.ContainerRestartPolicyAlways).
		WithCommand(contract.SidecarProgram).
		WithArgs("serve", fmt.Sprint("--port=", sidecarPort(stated)), drainPortFlag).
		WithEnv(podIdentity()...).
		WithEnv(envValue(contract.EnvSecretDir, secretDir)).
		WithVolumeMounts(secretMount()).
		// A postStart hook holds the worker back until the sidecar listens, without a probe's whole second.
		WithLifecycle(coreac.Lifecycle().WithPostStart(hook("wait")).WithPreStop(hook("drain"))).
		WithResources(sidecarResources(ptr.Deref(stated.Resources, v1alpha1.Resources{}), pod)).
		WithSecurityContext(sidecarSecurity(pod))
}

func sidecarSecurity(pod *corev1.PodSpec) *coreac.SecurityContextApplyConfiguration {
	security := coreac.SecurityContext().
		WithRunAsNonRoot(true).
		WithAllowPrivilegeEscalation(false).
		WithReadOnlyRootFilesystem(true).
		WithCapabilities(coreac.Capabilities().WithDrop("ALL"))
	// OpenShift's anyuid refuses a pod with any seccomp profile, and the restricted level refuses a
	// container without one. A pod that states a profile itself is evidently allowed to.
	if statesSeccompProfile(pod) {
		security.WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))
	}
	// The user is named only where the sidecar would inherit root, since OpenShift assigns its own.
	if pod.SecurityContext != nil && ptr.Equal(pod.SecurityContext.RunAsUser, ptr.To[int64](0)) {
		security.WithRunAsUser(imageUser)
	}
	return security
}

func statesSeccompProfile(pod *corev1.PodSpec) bool {
	if pod.SecurityContext != nil && pod.SecurityContext.SeccompProfile != nil {
		return true
	}
	return slices.ContainsFunc(usersContainers(pod), func(c corev1.Container) bool {
		return c.SecurityContext != nil && c.SecurityContext.SeccompProfile != nil
	})
}

// usersContainers lists all of the pod's containers and init containers except the sidecar.
func usersContainers(pod *corev1.PodSpec) []corev1.Container {
	return slices.DeleteFunc(slices.Concat(pod.InitContainers, pod.Containers), isSidecar)
}

// initContainersToMoveBack names the user's init containers if one of them starts before the sidecar, which it
// may need. Naming them after it is the only way that an apply can move it to the front.
func initContainersToMoveBack(pod *corev1.PodSpec) (named []*coreac.ContainerApplyConfiguration) {
	if slices.IndexFunc(pod.InitContainers, isSidecar) == 0 {
		return nil
	}
	for _, c := range pod.InitContainers {
		if !isSidecar(c) {
			named = append(named, coreac.Container().WithName(c.Name))
		}
	}
	return named
}

func isSidecar(c corev1.Container) bool { return c.Name == SidecarName }

func sidecarPort(s *v1alpha1.Sidecar) int32 { return ptr.Deref(s.Port, contract.SidecarPort) }

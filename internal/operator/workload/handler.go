package workload

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

const (
	handlerVolume = "workqueue-handler"
	handlerDir    = "/.workqueue"
	runnerProgram = handlerDir + "/runner"
)

// handlerSettings is nil without a handler.
func handlerSettings(wq *v1alpha1.WorkQueue) *contract.Handler {
	workers := wq.Spec.Workers
	if workers.Handler == nil {
		return nil
	}
	h := &contract.Handler{Timeout: workers.Handler.Timeout.Or(workers.EffectiveDrainTimeout())}
	if web := workers.Handler.HTTP; web != nil {
		h.Port, h.Path = uint16(web.Port), cmp.Or(web.Path, "/")
	}
	if declared := wq.Status.Declared; declared != nil && declared.Type == v1alpha1.QueueClassic {
		h.Classic = []string{wq.QueueName()}
	}
	return h
}

// addHandler adds what a handler needs to a pod whose first init container is the sidecar, and to
// its worker's container.
func addHandler(h *v1alpha1.Handler, d *appsv1.Deployment, container *corev1.Container,
	pod *coreac.PodSpecApplyConfiguration, worker *coreac.ContainerApplyConfiguration,
) problem.Problem {
	if h == nil {
		return problem.Problem{}
	}
	mount := func() *coreac.VolumeMountApplyConfiguration {
		return coreac.VolumeMount().WithName(handlerVolume).WithMountPath(handlerDir)
	}
	pod.WithVolumes(coreac.Volume().WithName(handlerVolume).WithEmptyDir(coreac.EmptyDirVolumeSource()))
	sidecar := pod.InitContainers[0].WithVolumeMounts(mount()).WithEnv(variable(contract.EnvHandlerDir, handlerDir))
	if h.Exec == nil {
		return problem.Problem{}
	}

	// Args were written for another program, and either dropping them or passing them on could fail every job.
	if stated := statedIn(d, container.Name); stated.inContainer("command") || len(container.Args) > 0 {
		return problem.New(v1alpha1.ReasonOverridden, "Deployment %q sets command or args in container %q, so spec.workers.handler.exec is not run. "+
			"Remove both there, and give the program and its arguments in spec.workers.handler.exec.command.", d.Name, container.Name)
	}
	// The sidecar copies the runner before it listens, and so before the kubelet starts the worker.
	sidecar.WithEnv(variable(contract.EnvRunner, runnerProgram))
	worker.WithVolumeMounts(mount().WithReadOnly(true)).WithCommand(runnerProgram, "run", "--")
	for _, word := range h.Exec.Command {
		worker.WithCommand(literal(word))
	}
	if port, ok := unansweredProbe(container, d.Spec.Template.Spec); ok {
		return problem.New(v1alpha1.ReasonOverridden, "Deployment %q probes port %s in container %q, where spec.workers.handler.exec "+
			"runs in the place of the image's server. Remove the probe there.", d.Name, port.String(), container.Name)
	}
	return problem.Problem{}
}

// unansweredProbe finds a probe of a port that no other container of the pod declares.
func unansweredProbe(worker *corev1.Container, pod corev1.PodSpec) (intstr.IntOrString, bool) {
	for _, probe := range []*corev1.Probe{worker.StartupProbe, worker.LivenessProbe, worker.ReadinessProbe} {
		var port intstr.IntOrString
		switch {
		case probe == nil || probe.Exec != nil:
			continue
		case probe.HTTPGet != nil:
			port = probe.HTTPGet.Port
		case probe.TCPSocket != nil:
			port = probe.TCPSocket.Port
		case probe.GRPC != nil:
			port = intstr.FromInt32(probe.GRPC.Port)
		}
		if !slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
			return c.Name != worker.Name && slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port.IntVal })
		}) {
			return port, true
		}
	}
	return intstr.IntOrString{}, false
}

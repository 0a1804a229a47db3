package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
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
	h := &contract.Handler{Timeout: workers.EffectiveJobTimeout()}
	if web := workers.Handler.HTTP; web != nil {
		h.Port = uint16(web.Port)
		h.Path = cmp.Or(web.Path, "/")
	}
	if declared := wq.Status.Declared; declared != nil && declared.Type == v1alpha1.QueueClassic {
		h.Classic = []string{wq.QueueName()}
	}
	return h
}

// addHandler gives the sidecar a folder for large bodies, and the worker's container the runner if it needs one.
func addHandler(b *builder, pod *coreac.PodSpecApplyConfiguration, sidecar, worker *coreac.ContainerApplyConfiguration) {
	pod.WithVolumes(coreac.Volume().WithName(handlerVolume).WithEmptyDir(coreac.EmptyDirVolumeSource()))
	sidecar.WithVolumeMounts(handlerMount()).WithEnv(envValue(contract.EnvHandlerDir, handlerDir))
	probesNeedRunner := addProbes(b.worker, sidecar, worker)
	runsCommand := addCommand(b, worker)
	if runsCommand || probesNeedRunner {
		// The sidecar copies the runner before it listens, and so before the kubelet starts the worker.
		sidecar.WithEnv(envValue(contract.EnvRunner, runnerProgram))
		worker.WithVolumeMounts(handlerMount().WithReadOnly(true))
	}
}

// addCommand makes the runner the first process of the worker's container, if the handler is a command.
func addCommand(b *builder, worker *coreac.ContainerApplyConfiguration) (added bool) {
	exec := b.wq.Spec.Workers.Handler.Exec
	if exec == nil {
		return false
	}

	// Args were written for another program, and either dropping them or passing them on could fail every job.
	if b.manifest.statesInContainer(b.worker.Name, "command") || len(b.worker.Args) > 0 {
		b.reportOverride("sets command or args in container %q, so spec.workers.handler.exec is not run. "+
			"Remove both there, and give the program and its arguments in spec.workers.handler.exec.command.", b.worker.Name)
		return false
	}
	worker.WithCommand(runnerProgram, "run", "--")
	for _, word := range exec.Command {
		worker.WithCommand(escapeReferences(word))
	}
	if port, found := unansweredProbe(b.worker, &b.deployment.Spec.Template.Spec); found {
		b.reportOverride("probes port %s in container %q, where spec.workers.handler.exec "+
			"runs in the place of the image's server. Remove the probe there.", port.String(), b.worker.Name)
	}
	return true
}

func handlerMount() *coreac.VolumeMountApplyConfiguration {
	return coreac.VolumeMount().WithName(handlerVolume).WithMountPath(handlerDir)
}

// unansweredProbe finds a probe of the worker's for a port that no other container of the pod declares.
func unansweredProbe(worker *corev1.Container, pod *corev1.PodSpec) (port intstr.IntOrString, found bool) {
	var declared []int32
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if c.Name == worker.Name {
			continue
		}
		for _, p := range c.Ports {
			declared = append(declared, p.ContainerPort)
		}
	}
	for _, probe := range []*corev1.Probe{worker.StartupProbe, worker.LivenessProbe, worker.ReadinessProbe} {
		port, usesPort := probedPort(probe)
		if usesPort && !slices.Contains(declared, port.IntVal) {
			return port, true
		}
	}
	return intstr.IntOrString{}, false
}

func probedPort(probe *corev1.Probe) (port intstr.IntOrString, usesPort bool) {
	switch {
	case probe == nil:
	case probe.HTTPGet != nil:
		return probe.HTTPGet.Port, true
	case probe.TCPSocket != nil:
		return probe.TCPSocket.Port, true
	case probe.GRPC != nil:
		return intstr.FromInt32(probe.GRPC.Port), true
	}
	return intstr.IntOrString{}, false
}

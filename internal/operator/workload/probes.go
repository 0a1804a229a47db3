package workload

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/internal/contract"
)

// addProbes tells the sidecar of the worker's startup and readiness probes, so that it starts no job before
// they pass. They are in the pod template and not in the settings, since each revision has its own.
// It reports whether the worker's container needs the runner for them.
func addProbes(container *corev1.Container, sidecar, worker *coreac.ContainerApplyConfiguration) (needsRunner bool) {
	var probes []contract.Probe
	if container.StartupProbe != nil {
		probes = append(probes, describeProbe("startup", container.StartupProbe, container))
	}
	if container.ReadinessProbe != nil {
		probes = append(probes, describeProbe("readiness", container.ReadinessProbe, container))
	}
	if len(probes) == 0 {
		return false
	}
	text, _ := json.Marshal(probes) // cannot fail
	sidecar.WithEnv(envValue(contract.EnvProbes, escapeReferences(string(text))), envFromField(contract.EnvPodIP, "status.podIP"))

	if !slices.ContainsFunc(probes, func(p contract.Probe) bool { return p.Kind == contract.ProbeExec }) {
		return false
	}
	// A command can be run only from inside the container, and this hook is run at each of its starts.
	if worker.Lifecycle == nil {
		worker.Lifecycle = coreac.Lifecycle()
	}
	hook := coreac.ExecAction().WithCommand(runnerProgram, "probes", string(text))
	worker.Lifecycle.WithPostStart(coreac.LifecycleHandler().WithExec(hook))
	return true
}

// describeProbe relies on the defaults that the API server has filled in.
func describeProbe(name string, probe *corev1.Probe, container *corev1.Container) contract.Probe {
	period := seconds(probe.PeriodSeconds)
	described := contract.Probe{
		Name:    name,
		Delay:   seconds(probe.InitialDelaySeconds) + period*time.Duration(max(probe.SuccessThreshold-1, 0)),
		Timeout: seconds(max(probe.TimeoutSeconds, 1)),
	}
	port, _ := probedPort(probe)
	described.Port = portNumber(port, container)

	switch {
	case probe.Exec != nil && !hasOwnPostStart(container):
		described.Kind = contract.ProbeExec
		described.Command = expandReferences(probe.Exec.Command, container.Env)
	case probe.HTTPGet != nil && probe.HTTPGet.Host == "":
		described.Kind = contract.ProbeHTTP
		if probe.HTTPGet.Scheme == corev1.URISchemeHTTPS {
			described.Kind = contract.ProbeHTTPS
		}
		described.Path = probe.HTTPGet.Path
		described.Headers = probeHeaders(probe.HTTPGet.HTTPHeaders)
	case probe.TCPSocket != nil && probe.TCPSocket.Host == "":
		described.Kind = contract.ProbeTCP
	case probe.GRPC != nil:
		described.Kind = contract.ProbeGRPC
		if probe.GRPC.Service != nil {
			described.Service = *probe.GRPC.Service
		}
	default:
		// The sidecar cannot run this probe, so it waits for as long as the probe may take to fail.
		described.Delay += period * time.Duration(probe.FailureThreshold)
	}
	return described
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

func hasOwnPostStart(container *corev1.Container) bool {
	if container.Lifecycle == nil || container.Lifecycle.PostStart == nil {
		return false
	}
	exec := container.Lifecycle.PostStart.Exec
	return exec == nil || slices.Index(exec.Command, runnerProgram) != 0
}

func portNumber(port intstr.IntOrString, container *corev1.Container) uint16 {
	for _, declared := range container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return uint16(declared.ContainerPort)
		}
	}
	return uint16(port.IntValue())
}

func probeHeaders(stated []corev1.HTTPHeader) http.Header {
	headers := http.Header{}
	for _, header := range stated {
		headers.Add(header.Name, header.Value)
	}
	return headers
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expandReferences replaces $(NAME) and $$ in a probe's command as the kubelet does, which knows only
// the values that are written in the container.
func expandReferences(command []string, env []corev1.EnvVar) (expanded []string) {
	values := map[string]string{"$$": "$"}
	for _, variable := range env {
		values["$("+variable.Name+")"] = variable.Value
	}
	for _, word := range command {
		expanded = append(expanded, reference.ReplaceAllStringFunc(word, func(found string) string {
			if value, isKnown := values[found]; isKnown {
				return value
			}
			return found
		}))
	}
	return expanded
}

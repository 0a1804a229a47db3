package workload

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/internal/contract"
)

type envVar = coreac.EnvVarApplyConfiguration

// changeWithoutRollout has the variables whose values the sidecar changes on running pods, and their keys
// in the workers' Secret. The template refers to those keys, so that it stays as it is.
var changeWithoutRollout = map[string]string{
	contract.EnvPrefetch: keyPrefetch,
	contract.EnvAckMode:  keyAckMode,
}

// environment gives the worker's environment variables, except those that the manifest states.
func environment(b *builder, readsSecret bool) []*envVar {
	var added []*envVar
	var differing []string
	for _, wanted := range wantedEnvironment(b, readsSecret) {
		name := *wanted.Name
		secretKey, canChange := changeWithoutRollout[name]
		switch {
		case b.manifest.statesEnv(b.worker.Name, name):
			if name == contract.EnvURL {
				checkStatedURL(b)
			} else if statesOtherValue(b.worker, wanted) {
				differing = append(differing, name)
			}
		case canChange && Enforces(b.wq.Spec.Workers):
			added = append(added, envFromSecret(name, b.deployment.Name, secretKey))
		default:
			added = append(added, wanted)
		}
	}
	// No value of the Deployment's is ever quoted, since it may hold a password.
	if len(differing) > 0 {
		b.reportOverride("sets %s in container %q to values that differ from the spec's. Remove them there.",
			strings.Join(differing, ", "), b.worker.Name)
	}
	return added
}

func wantedEnvironment(b *builder, readsSecret bool) []*envVar {
	workers := b.wq.Spec.Workers
	brokerURL := envFromSecret(contract.EnvURL, b.deployment.Name, contract.KeyURL)
	if sidecar := workers.EffectiveSidecar(); sidecar != nil {
		brokerURL = envValue(contract.EnvURL, fmt.Sprintf("amqp://guest:guest@127.0.0.1:%d/%%2F", sidecarPort(sidecar)))
	}
	wanted := []*envVar{
		brokerURL,
		envValue(contract.EnvQueue, escapeReferences(b.wq.QueueName())),
		envValue(contract.EnvPrefetch, fmt.Sprint(workers.EffectivePrefetch())),
		envValue(contract.EnvConcurrency, fmt.Sprint(workers.EffectiveConcurrency())),
		envValue(contract.EnvAckMode, string(ackMode(workers))),
	}
	wanted = append(wanted, podIdentity()...)
	if readsSecret {
		wanted = append(wanted, envValue(contract.EnvSecretDir, secretDir))
	}
	for _, v := range workers.Env {
		wanted = append(wanted, envValue(v.Name, v.Value))
	}
	return wanted
}

func findEnv(c *corev1.Container, name string) (_ corev1.EnvVar, found bool) {
	i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name })
	if i < 0 {
		return corev1.EnvVar{}, false
	}
	return c.Env[i], true
}

func statesOtherValue(c *corev1.Container, wanted *envVar) bool {
	stated, found := findEnv(c, *wanted.Name)
	if !found || wanted.Value == nil {
		return false // the user's own way to the pod's name is as good as the operator's
	}
	return stated.ValueFrom != nil || stated.Value != *wanted.Value
}

// checkStatedURL accepts any way to the broker, unless the worker has a sidecar that it should go through.
func checkStatedURL(b *builder) {
	sidecar := b.wq.Spec.Workers.EffectiveSidecar()
	stated, found := findEnv(b.worker, contract.EnvURL)
	if sidecar == nil || !found || isLoopbackURL(stated.Value, sidecarPort(sidecar)) {
		return
	}
	b.reportOverride("sets %s in container %q, so the worker bypasses the sidecar and is not drained. Remove the environment variable there.",
		contract.EnvURL, b.worker.Name)
}

func envValue(name, value string) *envVar {
	return coreac.EnvVar().WithName(name).WithValue(value)
}

func envFromSecret(name, deployment, key string) *envVar {
	selector := coreac.SecretKeySelector().WithName(SecretName(deployment)).WithKey(key)
	return coreac.EnvVar().WithName(name).WithValueFrom(coreac.EnvVarSource().WithSecretKeyRef(selector))
}

func envFromField(name, path string) *envVar {
	selector := coreac.ObjectFieldSelector().WithAPIVersion("v1").WithFieldPath(path)
	return coreac.EnvVar().WithName(name).WithValueFrom(coreac.EnvVarSource().WithFieldRef(selector))
}

func podIdentity() []*envVar {
	return []*envVar{
		envFromField(contract.EnvPodName, "metadata.name"),
		envFromField(contract.EnvPodNamespace, "metadata.namespace"),
	}
}

// escapeReferences keeps the kubelet from expanding $(NAME).
func escapeReferences(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func isLoopbackURL(text string, port int32) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	isLoopback := u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1"
	statedPort := cmp.Or(u.Port(), fmt.Sprint(contract.SidecarPort))
	return isLoopback && statedPort == fmt.Sprint(port)
}

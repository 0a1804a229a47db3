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

func (b *builder) variables(mounted bool) []*coreac.EnvVarApplyConfiguration {
	workers := b.wq.Spec.Workers
	ours := []*coreac.EnvVarApplyConfiguration{
		b.url(),
		variable(contract.EnvQueue, literal(b.wq.QueueName())),
		variable(contract.EnvPrefetch, fmt.Sprint(workers.EffectivePrefetch())),
		variable(contract.EnvConcurrency, fmt.Sprint(workers.EffectiveConcurrency())),
		variable(contract.EnvAckMode, string(ackMode(workers))),
	}
	ours = append(ours, podIdentity()...)
	if mounted {
		ours = append(ours, variable(contract.EnvSecretDir, secretDir))
	}
	for _, v := range workers.Env {
		ours = append(ours, variable(v.Name, v.Value))
	}

	// What the sidecar changes on running pods must not be in their template.
	live := map[string]string{contract.EnvPrefetch: keyPrefetch, contract.EnvAckMode: keyAckMode}
	var added []*coreac.EnvVarApplyConfiguration
	var differing []string
	for _, v := range ours {
		if b.stated.variable(*v.Name) {
			if b.differs(v) {
				differing = append(differing, *v.Name)
			}
		} else if key, ok := live[*v.Name]; ok && Enforces(workers) {
			added = append(added, b.fromSecret(*v.Name, key))
		} else {
			added = append(added, v)
		}
	}
	if len(differing) > 0 {
		b.override("sets %s in container %q to other values than the spec's. Remove them there.", strings.Join(differing, ", "), b.container.Name)
	}
	return added
}

// differs tells whether the Deployment's own variable says something else than ours. No value of the
// Deployment's is ever quoted, since it may hold a password.
func (b *builder) differs(ours *coreac.EnvVarApplyConfiguration) bool {
	at := slices.IndexFunc(b.container.Env, func(v corev1.EnvVar) bool { return v.Name == *ours.Name })
	if at < 0 || ours.Value == nil {
		return false // the user's own way to the broker, or to the pod's name, is as good as ours
	}
	theirs := b.container.Env[at]
	if theirs.Name != contract.EnvURL {
		return theirs.ValueFrom != nil || theirs.Value != *ours.Value
	}
	if !isLoopbackURL(theirs.Value, sidecarPort(b.wq.Spec.Workers.EffectiveSidecar())) {
		b.override("sets %s in container %q, so the worker goes past the sidecar and is not drained. Remove the variable there.", theirs.Name, b.container.Name)
	}
	return false
}

func (b *builder) url() *coreac.EnvVarApplyConfiguration {
	if s := b.wq.Spec.Workers.EffectiveSidecar(); s != nil {
		return variable(contract.EnvURL, fmt.Sprintf("amqp://guest:guest@127.0.0.1:%d/%%2F", sidecarPort(s)))
	}
	return b.fromSecret(contract.EnvURL, contract.KeyURL)
}

func (b *builder) fromSecret(name, key string) *coreac.EnvVarApplyConfiguration {
	return coreac.EnvVar().WithName(name).WithValueFrom(coreac.EnvVarSource().WithSecretKeyRef(
		coreac.SecretKeySelector().WithName(SecretName(b.deployment.Name)).WithKey(key)))
}

func variable(name, value string) *coreac.EnvVarApplyConfiguration {
	return coreac.EnvVar().WithName(name).WithValue(value)
}

// literal keeps the kubelet from expanding $(NAME).
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func podIdentity() []*coreac.EnvVarApplyConfiguration {
	field := func(name, path string) *coreac.EnvVarApplyConfiguration {
		return coreac.EnvVar().WithName(name).WithValueFrom(coreac.EnvVarSource().WithFieldRef(
			coreac.ObjectFieldSelector().WithAPIVersion("v1").WithFieldPath(path)))
	}
	return []*coreac.EnvVarApplyConfiguration{field(contract.EnvPodName, "metadata.name"), field(contract.EnvPodNamespace, "metadata.namespace")}
}

func isLoopbackURL(text string, port int32) bool {
	u, err := url.Parse(text)
	return err == nil && slices.Contains([]string{"localhost", "127.0.0.1"}, u.Hostname()) &&
		cmp.Or(u.Port(), fmt.Sprint(contract.SidecarPort)) == fmt.Sprint(port)
}

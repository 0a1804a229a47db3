package workload

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

// CredentialsAnnotation holds the time at which the workers' broker user last changed. The operator
// writes it on the workers' Secret together with the new user, and copies it to the pod template to
// restart the pods. It is a time, and not a digest, so that a pod tells nothing about the Secret.
const CredentialsAnnotation = "workqueue.dev/credentials-changed-at"

// secretDelay is how long after the change a new pod may still be given the old Secret.
const secretDelay = 2 * time.Second

// CredentialsStamp is the value of CredentialsAnnotation for a change at this time.
func CredentialsStamp(changedAt time.Time) string {
	return changedAt.UTC().Format(time.RFC3339Nano)
}

// UserChanged tells whether two logins are for different broker users. The broker closes a user's
// connections when that user is deleted, but not when its password or certificate is renewed.
func UserChanged(before, after contract.Login) bool {
	return before.URL != "" && userOf(before) != userOf(after)
}

func userOf(login contract.Login) string {
	target, err := login.Target()
	if err != nil {
		return ""
	}
	if target.External && target.TLS != nil && len(target.TLS.Certificates) > 0 {
		return target.TLS.Certificates[0].Leaf.Subject.String()
	}
	return target.Username
}

// PredatesCredentials tells whether the pod may have logged in as the user from before the change
// with this stamp. A pod that carries the stamp is newer, whatever the clocks say.
func PredatesCredentials(p *pods.Pod, stamp string) bool {
	changedAt, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil || p.CredentialsStamp == stamp {
		return false
	}
	return p.CreatedAt.Before(changedAt.Add(secretDelay))
}

// ReadsWorkersSecret is false for a Deployment whose manifest has its own way to the broker.
func ReadsWorkersSecret(d *appsv1.Deployment) bool {
	pod := &d.Spec.Template.Spec
	name := SecretName(d.Name)
	mounted := slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		return v.Secret != nil && v.Secret.SecretName == name
	})
	refersToIt := func(v corev1.EnvVar) bool {
		return v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil && v.ValueFrom.SecretKeyRef.Name == name
	}
	return mounted || slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, refersToIt)
	})
}

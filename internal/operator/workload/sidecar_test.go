package workload

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

func TestInAGuaranteedPodTheSidecarsRequestsEqualItsLimitsUnlessBothAreStated(t *testing.T) {
	pod := parse[corev1.PodSpec](t, "containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]")
	for stated, want := range map[string]string{
		"{}":                               "100m 64Mi 100m 64Mi",
		"limits: {cpu: 50m, memory: 1Gi}":  "50m 1Gi 50m 1Gi",
		"requests: {cpu: 1, memory: 16Mi}": "1 64Mi 1 64Mi",
		"{requests: {cpu: 10m}, limits: {cpu: 20m}}": "10m 64Mi 20m 64Mi",
	} {
		r := sidecarResources(*parse[v1alpha1.Resources](t, "%s", stated), pod)
		if got := fmt.Sprint(r.Requests.Cpu(), r.Requests.Memory(), r.Limits.Cpu(), r.Limits.Memory()); got != want {
			t.Errorf("%s gives %s, want %s", stated, got, want)
		}
	}
}

func TestTheSidecarsOwnSeccompProfileIsNoReasonToKeepOne(t *testing.T) {
	pod := parse[corev1.PodSpec](t, `
initContainers: [{name: workqueue-sidecar, securityContext: {seccompProfile: {type: RuntimeDefault}}}]
containers: [{name: app}]`)
	if got := sidecarContainer(&v1alpha1.Workers{Sidecar: &v1alpha1.Sidecar{}}, pod, Image{}).SecurityContext.SeccompProfile; got != nil {
		t.Errorf("got %+v", got)
	}
}

func TestAGracePeriodIsShortOnlyIfItIsBelowTheDrainTimeout(t *testing.T) {
	list := pods.List{readPod(t, false, "spec: {terminationGracePeriodSeconds: 600}")}
	for workers, want := range map[string]bool{
		"sidecar: {}":                      true,
		"{sidecar: {}, drainTimeout: 10m}": false,
		"drainTimeout: 11m":                true,
		"{}":                               false,
	} {
		if got := ShortGracePeriod(parse[v1alpha1.Workers](t, "%s", workers), &appsv1.Deployment{}, list); got.Exists() != want {
			t.Errorf("with %s: got %q", workers, got.Message)
		}
	}
}

func TestOnlyAnotherUserIsAChangeOfUser(t *testing.T) {
	const first = "amqp://a:one@broker"
	for _, c := range []struct {
		before, after string
		want          bool
	}{
		{"", first, false},
		{first, "amqp://a:two@broker", false},
		{first, "amqp://b:one@broker", true},
	} {
		if got := UserChanged(contract.Login{URL: c.before}, contract.Login{URL: c.after}); got != c.want {
			t.Errorf("from %q to %q: got %t", c.before, c.after, got)
		}
	}
}

func TestAPodPredatesTheCredentialsUnlessItIsLaterOrHasTheirStamp(t *testing.T) {
	changedAt := time.Unix(1e9, 0)
	stamp := CredentialsStamp(changedAt)
	for name, c := range map[string]struct {
		pod   pods.Pod
		stamp string
		want  bool
	}{
		"the user has never changed": {pods.Pod{CreatedAt: changedAt}, "", false},
		"earlier":                    {pods.Pod{CreatedAt: changedAt.Add(-time.Hour)}, stamp, true},
		"restarted by hand":          {pods.Pod{CreatedAt: changedAt.Add(time.Minute)}, stamp, false},
		"earlier by another clock":   {pods.Pod{CreatedAt: changedAt.Add(-time.Minute), CredentialsStamp: stamp}, stamp, false},
	} {
		if got := PredatesCredentials(&c.pod, c.stamp); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

//go:build integration

package controllers_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
)

// awaitPodWithSidecar returns once the API server has admitted such a pod of the Deployment.
func (w *world) awaitPodWithSidecar(deployment string) corev1.Pod {
	w.t.Helper()
	var found corev1.Pod
	w.until(func() error {
		var pods corev1.PodList
		must(w.t, api.List(w.t.Context(), &pods, client.InNamespace(w.ns), client.MatchingLabels{"app": deployment}))
		for _, found = range pods.Items {
			if workload.SidecarImage(&found.Spec) != "" {
				return nil
			}
		}
		return fmt.Errorf("no pod of %s has the sidecar", deployment)
	})
	return found
}

// deployWithSidecar makes a Deployment whose manifest ends with the lines, and its WorkQueue.
func (w *world) deployWithSidecar(name, lines, workerFields string) {
	w.t.Helper()
	w.applyManifest(deployment(name) + lines + "\n")
	w.apply(name, fmt.Sprintf("workers: {targetRef: {name: %s}, %s}", name, workerFields))
}

// These indent a line of the manifest from deployment.
const inContainer, inPod = "        ", "      "

func TestTheSidecarHasASeccompProfileOnlyWhereTheWorkerDoes(t *testing.T) {
	w := newWorld(t)
	w.deployWithSidecar("anyuid", inPod+"securityContext: {runAsUser: 0}", "sidecar: {}")
	pod := w.awaitPodWithSidecar("anyuid")
	if strings.Contains(w.kubectl("", "get", "pod", pod.Name, "--output=yaml"), "seccomp") {
		t.Errorf("OpenShift's anyuid would refuse %+v", pod.Spec)
	}

	w.kubectl("", "label", "namespace", w.ns, "pod-security.kubernetes.io/enforce=restricted")
	w.until(func() error {
		err := api.Create(t.Context(), &corev1.Pod{ObjectMeta: w.meta("unrestricted"), Spec: pod.Spec}, client.DryRunAll)
		return equal("the level being enforced", strings.Contains(fmt.Sprint(err), "seccompProfile"), true)
	})
	const restricted = "runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}"
	const profile = "seccompProfile: {type: RuntimeDefault}"
	w.deployWithSidecar("on-container", inContainer+"securityContext: {"+restricted+", "+profile+"}", "sidecar: {}")
	w.deployWithSidecar("on-pod", inContainer+"securityContext: {"+restricted+"}\n"+inPod+"securityContext: {"+profile+"}", "handler: {exec: {command: [work]}}")
	w.awaitPodWithSidecar("on-container")
	w.awaitPodWithSidecar("on-pod")
}

func TestAPodKeepsItsQualityOfServiceClassWithTheSidecar(t *testing.T) {
	const (
		amounts    = "{cpu: 250m, memory: 128Mi}"
		limitsOnly = "resources: {limits: " + amounts + "}"
		both       = "resources: {requests: " + amounts + ", limits: " + amounts + "}"
	)
	cases := map[string]struct {
		lines, workers string
		want           corev1.PodQOSClass
	}{
		"both":             {inContainer + both, "sidecar: {}", corev1.PodQOSGuaranteed},
		"limits-only":      {inContainer + limitsOnly, "sidecar: {}", corev1.PodQOSGuaranteed},
		"stated":           {inContainer + both, "sidecar: {resources: {requests: {cpu: 200m}, limits: {memory: 256Mi}}}", corev1.PodQOSGuaranteed},
		"handler":          {inContainer + both, "handler: {exec: {command: [work]}}", corev1.PodQOSGuaranteed},
		"pod-level":        {inContainer + both + "\n" + inPod + both, "sidecar: {}", corev1.PodQOSGuaranteed},
		"pod-level-limits": {inPod + limitsOnly, "sidecar: {}", corev1.PodQOSGuaranteed},
		"burstable":        {inContainer + "resources: {requests: " + amounts + "}", "sidecar: {}", corev1.PodQOSBurstable},
	}
	w := newWorld(t)
	for name, c := range cases {
		w.deployWithSidecar(name, c.lines, c.workers)
	}
	for name, c := range cases {
		must(t, equal("the class of "+name, w.awaitPodWithSidecar(name).Status.QOSClass, c.want))
	}
}

// lowerGracePeriods has admission set the grace period of the namespace's pods, as GKE Autopilot does.
func (w *world) lowerGracePeriods(seconds int64) {
	w.t.Helper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", webhook.JSONPatchOp{Operation: "add", Path: "/spec/terminationGracePeriodSeconds", Value: seconds})
	})})
	w.t.Cleanup(server.Close)
	configuration := &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.ns},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "grace.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.ns}},
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	}
	must(w.t, api.Create(w.t.Context(), configuration))
	w.t.Cleanup(func() { must(w.t, api.Delete(context.Background(), configuration)) })
	w.until(func() error {
		pod := &corev1.Pod{ObjectMeta: w.meta("trial"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		must(w.t, api.Create(w.t.Context(), pod, client.DryRunAll))
		return equal("the grace period", *pod.Spec.TerminationGracePeriodSeconds, seconds)
	})
}

func TestAGracePeriodThatTheClusterLowersIsComparedWithTheDrainTimeout(t *testing.T) {
	w := newWorld(t)
	w.lowerGracePeriods(600)
	w.newFleet(0).runSidecars()
	w.apply(tasks, steered(1, ""))
	w.awaitCondition(tasks, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonGracePeriodLowered, "10m0s", "30m0s", "spec.workers.drainTimeout")
	w.apply(tasks, steered(1, "drainTimeout: 10m0s"))
	w.awaitReady(tasks)
}

func TestAWorkQueueThatNoOperatorHasSeenHasAStatusThatIsBehind(t *testing.T) {
	t.Parallel()
	w := newNamespace(t, rabbit.NewVhost(t))
	w.apply(tasks, "")
	must(t, equal("the observed generation", w.wq(tasks).Status.ObservedGeneration, -1))

	// The default must not make it look like one that was seen before, whose annotation would be a request.
	w.kubectl("", "annotate", "workqueue", tasks, v1alpha1.RedriveAnnotation+"=copied")
	w.served().awaitReady(tasks)
	wq := w.wq(tasks)
	must(t, equal("the observed generation", wq.Status.ObservedGeneration, wq.Generation))
	must(t, equal("the redrive being from the creation", wq.Status.Redrive.StartTime.Equal(&wq.CreationTimestamp), true))
}

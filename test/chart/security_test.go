//go:build integration

package chart

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/test/await"
)

// OpenShift admits a pod under restricted-v2 if it meets the restricted level and leaves its IDs open.
func TestTheOperatorsPodIsRestrictedAndLeavesItsIDsToTheCluster(t *testing.T) {
	t.Parallel()
	s := install(t, "KUBEBUILDER_ASSETS")
	s.must("", "kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	manifest := func(helmArgs ...string) string {
		text, err := json.Marshal(corev1.Pod{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       render(t, helm(helmArgs...)).pod(t).Spec,
		})
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	create := []string{"kubectl", "create", "--dry-run=server", "--filename", "-"}

	withoutProfile := manifest("--set", "podSecurityContext.seccompProfile=null")
	if strings.Contains(withoutProfile, "seccomp") {
		t.Errorf("the profile cannot be left out, as anyuid needs: %s", withoutProfile)
	}
	await.Until(t, patience, func() error {
		if err := s.try(withoutProfile, create...); !strings.Contains(fmt.Sprint(err), "seccompProfile") {
			return fmt.Errorf("the level is not enforced: %w", err)
		}
		return nil
	})

	byDefault := manifest()
	s.must(byDefault, create...)
	for _, field := range []string{"runAsUser", "runAsGroup", "fsGroup"} {
		if strings.Contains(byDefault, field) {
			t.Errorf("the pod sets %s", field)
		}
	}
}

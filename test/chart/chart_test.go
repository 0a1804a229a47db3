//go:build integration

package chart

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const crdKey = "CustomResourceDefinition/workqueues.workqueue.dev"

func same[T any](t *testing.T, a, b manifests, key string) {
	t.Helper()
	if diff := cmp.Diff(find[T](t, a, key), find[T](t, b, key), cmpopts.IgnoreFields(metav1.ObjectMeta{}, "Labels", "Annotations")); diff != "" {
		t.Errorf("%s differs (-Helm +kustomize):\n%s", key, diff)
	}
}

func TestHelmAndKustomizeInstallTheSame(t *testing.T) {
	t.Parallel()
	byHelm, byKustomize := render(t, helm()), render(t, exec.Command("kubectl", "kustomize", root+"config/default"))
	same[apiextensionsv1.CustomResourceDefinition](t, byHelm, byKustomize, crdKey)
	for _, key := range []string{"ClusterRole/" + name, "ClusterRole/" + name + "-edit", "ClusterRole/" + name + "-view", "Role/" + name + "-leader-election"} {
		same[rbacv1.ClusterRole](t, byHelm, byKustomize, key)
	}
	for _, key := range []string{"ClusterRoleBinding/" + name, "RoleBinding/" + name + "-leader-election"} {
		same[rbacv1.RoleBinding](t, byHelm, byKustomize, key)
	}
	const policy = "ValidatingAdmissionPolicy/" + name
	if diff := cmp.Diff(find[admissionv1.ValidatingAdmissionPolicy](t, byHelm, policy+"."+namespace).Spec.Validations,
		find[admissionv1.ValidatingAdmissionPolicy](t, byKustomize, policy).Spec.Validations); diff != "" {
		t.Errorf("the policy differs (-Helm +kustomize):\n%s", diff)
	}
	if diff := cmp.Diff(byHelm.pod(t).Spec, byKustomize.pod(t).Spec, cmpopts.IgnoreFields(corev1.Container{}, "Args", "Env")); diff != "" {
		t.Errorf("the pod differs (-Helm +kustomize):\n%s", diff)
	}
}

func TestAnOverlaysImageIsTheSidecarsToo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "config"), os.DirFS(root+"config")); err != nil {
		t.Fatal(err)
	}
	overlay := "resources: [config/default]\nimages: [{name: localhost/workqueue-operator, newName: example.com/wq, newTag: v9}]"
	if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay), 0o600); err != nil {
		t.Fatal(err)
	}
	pod := render(t, exec.Command("kubectl", "kustomize", dir)).pod(t)
	if own, sidecar := pod.Spec.Containers[0].Image, pod.Annotations["workqueue.dev/sidecar-image"]; own != "example.com/wq:v9" || sidecar != own {
		t.Errorf("the operator's image is %s and the sidecar's %s", own, sidecar)
	}
}

func TestValuesReachThePod(t *testing.T) {
	t.Parallel()
	for value, wants := range map[string][]string{
		"replicaCount=3": {"replicas: 3"},
		"image.repository=example.com:5000/wq,image.tag=v9": {`image: "example.com:5000/wq:v9"`, "--sidecar-image=example.com:5000/wq:v9"},
		"image.pullPolicy=Never":                            {"imagePullPolicy: Never", "--sidecar-pull-policy=Never"},
		"allowedBrokerHosts={*.svc,10.0.0.0/8}":             {"--allowed-broker-hosts=*.svc,10.0.0.0/8"},
		"watchNamespace=team":                               {"--namespace=team"},
		"sidecarUpgrades.concurrent=0":                      {"--sidecar-upgrades-concurrent=0"},
		"logLevel=debug":                                    {"--zap-log-level=debug"},
		"imagePullSecrets[0].name=login":                    {`imagePullSecrets: [{"name":"login"}]`},
		"priorityClassName=high,tolerations[0].key=spot":    {`priorityClassName: "high"`, `tolerations: [{"key":"spot"}]`},
		"podLabels.team=a,podAnnotations.note=b":            {"team: a", "note: b"},
		"resources.limits.memory=1Gi":                       {`"memory":"1Gi"`},
	} {
		deployment := render(t, helm("--set", value))["Deployment/"+name]
		for _, want := range wants {
			if !strings.Contains(deployment, want) {
				t.Errorf("with %s the Deployment lacks %s:\n%s", value, want, deployment)
			}
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for value, named := range map[string]string{
		"replicas=2":                           "replicas",
		"replicaCount=-1":                      "replicaCount",
		"image.repository=example.com/wq:v9":   "repository",
		"image.pullPolicy=always":              "pullPolicy",
		"watchNamespace=Team A":                "watchNamespace",
		"allowedBrokerHosts=rabbitmq":          "allowedBrokerHosts",
		"allowedBrokerHosts={amqp://rabbit}":   "allowedBrokerHosts",
		"sidecarUpgrades.concurrent=-1":        "concurrent",
		"logLevel=verbose":                     "logLevel",
		"metrics.serviceMonitor.enable=true":   "enable",
		"metrics.serviceMonitor.interval=30":   "interval",
		"metrics.dashboard.labels.dashboard=1": "labels",
	} {
		if out, err := helm("--set", value).CombinedOutput(); err == nil || !strings.Contains(string(out), "schema") || !strings.Contains(string(out), named) {
			t.Errorf("%s: want the schema to refuse %s, got %v: %.300s", value, named, err, out)
		}
	}
}

func TestASecondSingleNamespaceReleaseHasNothingClusterWide(t *testing.T) {
	t.Parallel()
	all := render(t, helm("--set", "watchNamespace=team,crds.enabled=false,rbac.aggregateToDefaultRoles=false"))
	for key := range all {
		if find[metav1.PartialObjectMetadata](t, all, key).Namespace == "" {
			t.Errorf("%s is in no namespace", key)
		}
	}
	if role := find[rbacv1.Role](t, all, "Role/"+name); role.Namespace != "team" || len(role.Rules) == 0 {
		t.Errorf("the role is in %q, with %d rules", role.Namespace, len(role.Rules))
	}
}

func TestTheAdmissionPolicyCanBeTurnedOnAndOff(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]bool{
		"watchNamespace=team":           true,
		"crds.enabled=false":            true,
		"admissionPolicy.enabled=false": false,
		"watchNamespace=team,crds.enabled=false,admissionPolicy.enabled=true": true,
	} {
		if _, got := render(t, helm("--set", values))["ValidatingAdmissionPolicyBinding/"+name+"."+namespace]; got != want {
			t.Errorf("with %s the policy is bound: %t", values, got)
		}
	}
}

func TestTheDocsListTheWholeRole(t *testing.T) {
	t.Parallel()
	all := render(t, helm())
	var granted, listed []string
	for _, key := range []string{"ClusterRole/" + name, "Role/" + name + "-leader-election"} {
		for _, rule := range find[rbacv1.ClusterRole](t, all, key).Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					granted = append(granted, resource+": "+verb)
				}
			}
		}
	}
	_, table, _ := strings.Cut(read(t, root+"docs/security.md"), "| Resource | Verbs |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\| (.+?) \\|").FindAllStringSubmatch(table, -1) {
		for verb := range strings.SplitSeq(row[2], ", ") {
			listed = append(listed, row[1]+": "+verb)
		}
	}
	if diff := cmp.Diff(slices.Compact(slices.Sorted(slices.Values(granted))), slices.Sorted(slices.Values(listed))); diff != "" {
		t.Errorf("docs/security.md differs from the roles (-granted +listed):\n%s", diff)
	}
}

func TestNoRuleHasAWildcard(t *testing.T) {
	t.Parallel()
	for _, rule := range find[rbacv1.ClusterRole](t, render(t, helm()), "ClusterRole/"+name).Rules {
		if slices.Contains(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), "*") {
			t.Errorf("%v has one", rule)
		}
	}
}

func TestMonitoringIsRenderedOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	without := render(t, helm())
	all := render(t, helm("--set", "metrics.serviceMonitor.enabled=true,metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=true"))
	added := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return without[key] != "" })
	if want := []string{"ConfigMap/" + name + "-dashboard", "PrometheusRule/" + name, "ServiceMonitor/" + name}; !slices.Equal(added, want) {
		t.Fatalf("enabling it adds %v, want %v", added, want)
	}
	if dashboard := find[corev1.ConfigMap](t, all, added[0]).Data["workqueues.json"]; !json.Valid([]byte(dashboard)) {
		t.Errorf("the dashboard is not JSON: %s", dashboard)
	}
	if !strings.Contains(all[added[1]], "{{ $labels.workqueue }}") {
		t.Error("Helm changed the alerts' own templates")
	}
	monitor := find[struct {
		Spec struct{ Selector metav1.LabelSelector }
	}](t, all, added[2])
	service := find[corev1.Service](t, all, "Service/"+name+"-metrics")
	if !selects(monitor.Spec.Selector.MatchLabels, service.Labels) || !selects(service.Spec.Selector, all.pod(t).Labels) {
		t.Error("the ServiceMonitor does not lead to the operator's pods")
	}
}

func selects(selector, target labels.Set) bool {
	return len(selector) > 0 && selector.AsSelector().Matches(target)
}

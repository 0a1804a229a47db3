//go:build integration

// Package chart tests what Helm and kustomize render. test/e2e installs it.
package chart

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	root  = "../../"
	chart = root + "charts/workqueue-operator"
	// The name and namespace in config/default.
	name, namespace = "workqueue-operator", "workqueue-system"
)

// manifests holds YAML documents by "Kind/name".
type manifests map[string]string

func helm(args ...string) *exec.Cmd {
	return exec.Command("helm", append([]string{"template", name, chart, "--namespace", namespace}, args...)...)
}

func render(t *testing.T, cmd *exec.Cmd) manifests {
	t.Helper()
	// Go's test cache sees only the files that the test itself reads.
	for _, dir := range []string{chart, root + "config"} {
		if err := os.CopyFS(t.TempDir(), os.DirFS(dir)); err != nil {
			t.Fatal(err)
		}
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	all := manifests{}
	for document := range strings.SplitSeq(string(out), "\n---\n") {
		var object metav1.PartialObjectMetadata
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			t.Fatal(err)
		}
		all[fmt.Sprintf("%s/%s", object.Kind, object.Name)] = document
	}
	return all
}

func find[T any](t *testing.T, all manifests, key string) (object T) {
	t.Helper()
	if all[key] == "" {
		t.Fatalf("%s was not rendered", key)
	}
	if err := yaml.Unmarshal([]byte(all[key]), &object); err != nil {
		t.Fatalf("%s: %v", key, err)
	}
	return object
}

func (all manifests) pod(t *testing.T) corev1.PodTemplateSpec {
	t.Helper()
	return find[appsv1.Deployment](t, all, "Deployment/"+name).Spec.Template
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

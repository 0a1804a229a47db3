//go:build integration

package chart

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"workqueue.dev/operator/test/await"
)

const patience = 2 * time.Minute

// A server is a real API server with the chart installed. It runs no pod.
type server struct {
	t          *testing.T
	kubeconfig string
}

// install takes the variable that names the folder with kube-apiserver.
func install(t *testing.T, folder string) server {
	t.Helper()
	if os.Getenv(folder) == "" {
		t.Fatalf("%s must name the folder with kube-apiserver; `make test` installs one and sets it", folder)
	}
	render(t, helm())
	env := &envtest.Environment{ControlPlaneStartTimeout: patience, ControlPlaneStopTimeout: patience}
	env.ControlPlane.GetAPIServer().Path = filepath.Join(os.Getenv(folder), "kube-apiserver")
	_, err := env.Start()
	t.Cleanup(func() { _ = env.Stop() })
	s := server{t, filepath.Join(t.TempDir(), "kubeconfig")}
	if err := errors.Join(err, os.WriteFile(s.kubeconfig, env.KubeConfig, 0o600)); err != nil {
		t.Fatal(err)
	}
	s.must("", "helm", "install", name, chart, "--namespace", namespace, "--create-namespace")
	return s
}

func (s server) try(input string, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "KUBECONFIG="+s.kubeconfig, "KUBECACHEDIR="+s.kubeconfig+".cache"), strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

func (s server) must(input string, command ...string) {
	s.t.Helper()
	if err := s.try(input, command...); err != nil {
		s.t.Fatal(err)
	}
}

func TestTheChartInstallsOnTheOldestKubernetesThatItClaims(t *testing.T) {
	t.Parallel()
	const folder = "OLDEST_KUBERNETES_BIN"
	s := install(t, folder)
	claimed := regexp.MustCompile(`kubeVersion: ">=(1\.\d+\.)`).FindStringSubmatch(read(t, chart+"/Chart.yaml"))[1]
	if version, _ := exec.Command(os.Getenv(folder)+"/kube-apiserver", "--version").Output(); !strings.Contains(string(version), "v"+claimed) {
		t.Errorf("the chart claims %sx, but was tried on %s", claimed, version)
	}
	example := read(t, root+"examples/tasks.yaml")
	await.Until(t, patience, func() error { return s.try(example, "kubectl", "apply", "--filename", "-") })
	err := s.try(strings.Replace(example, "maxReplicas: 8", "maxReplicas: 8\n    minReplicas: 9", 1), "kubectl", "apply", "--filename", "-")
	if !strings.Contains(fmt.Sprint(err), "maxReplicas") {
		t.Errorf("want the CRD's rules in force, got %v", err)
	}
}

func TestTheOperatorIsConfinedToItsOwnSecretsAndAnnotations(t *testing.T) {
	t.Parallel()
	s := install(t, "KUBEBUILDER_ASSETS")
	const ours, account = "labels: {app.kubernetes.io/managed-by: workqueue-operator}", "system:serviceaccount:" + namespace + ":" + name
	secret := func(metadata, rest string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {" + metadata + "}, " + rest + "}\n"
	}
	pod := func(name, init string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", annotations: {theirs: a}}, " +
			"spec: {initContainers: [" + init + "], containers: [{name: app, image: app}]}}\n"
	}
	s.must(strings.Join([]string{
		secret("name: web-workqueue, "+ours, ""), secret("name: theirs-workqueue", ""),
		pod("worker", "{name: workqueue-sidecar, image: sidecar}"), pod("database", ""), pod("web", "{name: migrate, image: app}"),
	}, "---\n"), "kubectl", "create", "--filename", "-")
	// With every right, only the policy is left to refuse.
	s.must("", "kubectl", "create", "clusterrolebinding", "all", "--clusterrole", "cluster-admin", "--user", account, "--user", account+"-2")
	as := func(user, input, command string) error {
		return s.try(input, append([]string{"kubectl", "--as", user, "--dry-run=server"}, strings.Fields(command)...)...)
	}
	await.Until(t, patience, func() error {
		if err := as(account, "", "delete pod database"); !strings.Contains(fmt.Sprint(err), "may delete only") {
			return fmt.Errorf("the policy is not in force: %w", err)
		}
		return nil
	})

	const create, allowed, secrets, changes, deletes = "create --filename -", "<nil>", "only its own Secrets", "may change nothing", "may delete only"
	for _, c := range []struct{ command, input, want string }{
		{create, secret("name: new-workqueue, "+ours, ""), allowed},
		{`patch secret web-workqueue -p {"stringData":{"url":"new"}}`, "", allowed},
		{create, secret("name: new, "+ours, ""), secrets},
		{create, secret("name: new-workqueue", ""), secrets},
		{create, secret("name: new-workqueue, "+ours, "type: example.com/other"), secrets},
		{"label secret theirs-workqueue app.kubernetes.io/managed-by=workqueue-operator", "", secrets},
		{"label secret web-workqueue app.kubernetes.io/managed-by-", "", secrets},
		{"annotate pod database controller.kubernetes.io/pod-deletion-cost=-1 workqueue.dev/settings=1", "", allowed},
		{"annotate pod worker other=1", "", changes},
		{"annotate pod worker --overwrite theirs=b", "", changes},
		{"annotate pod worker theirs-", "", changes},
		{"label pod worker app=web", "", changes},
		{"set image pod/worker app=other", "", changes},
		{`patch pod worker -p {"metadata":{"finalizers":["example.com/hold"]}}`, "", changes},
		{`patch pod worker -p {"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"gone","uid":"1"}]}}`, "", changes},
		{"delete pod worker", "", allowed},
		{"delete pod web", "", deletes},
	} {
		if got := fmt.Sprint(as(account, c.input, c.command)); !strings.Contains(got, c.want) {
			t.Errorf("%s %s: want %q, got %s", c.command, c.input, c.want, got)
		}
	}
	if err := as(account+"-2", "", "delete pod database"); err != nil {
		t.Errorf("another account is confined too: %v", err)
	}
}

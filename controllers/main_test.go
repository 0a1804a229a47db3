//go:build integration

// These tests run the built operator, under its own role, against a real API server, controller
// manager and broker. Only the kubelet is stood in for; test/e2e has real pods.
package controllers_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/broker"
)

var (
	api    client.WithWatch
	rabbit *broker.Broker
	// These are files.
	program, sidecarProgram, operatorConfig, adminConfig string
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them run at once than there are cores.
	if err := errors.Join(flag.Set("test.parallel", "8"), run(m)); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) error {
	ctrl.SetLogger(zap.New())
	dir, err := os.MkdirTemp("", "operator")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, operatorConfig, adminConfig = filepath.Join(dir, "operator"), filepath.Join(dir, "operator.yaml"), filepath.Join(dir, "admin.yaml")
	sidecarProgram = filepath.Join(dir, "workqueue-sidecar")
	if err := build(); err != nil {
		return err
	}

	server := &envtest.Environment{CRDDirectoryPaths: []string{"../config/crd/bases"}, ErrorIfCRDPathMissing: true}
	config, err := server.Start()
	defer server.Stop() //nolint:errcheck // the tests are over
	if err := errors.Join(err, v1alpha1.AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	if api, err = client.NewWithWatch(config, client.Options{FieldOwner: "test"}); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(adminConfig, server.KubeConfig, 0o600), addOperatorUser(server)); err != nil {
		return err
	}
	manager := exec.Command("kube-controller-manager", "--kubeconfig", adminConfig, "--leader-elect=false", "--secure-port=0",
		"--controllers=deployment,replicaset,namespace,garbagecollector", "--kube-api-qps=500", "--kube-api-burst=500")
	if err := manager.Start(); err != nil {
		return err
	}
	defer func() { _, _ = manager.Process.Kill(), manager.Wait() }()

	if rabbit, err = broker.Launch(broker.Options{Strict: true, TLS: true}); err != nil {
		return err
	}
	defer rabbit.Close()
	m.Run()
	return nil
}

func asset(name string) string { return filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name) }

// build gives the operator the race detector if the tests have it.
func build() error {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if out, err := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", filepath.Dir(program), "..", "../cmd/workqueue-sidecar").CombinedOutput(); err != nil {
		return fmt.Errorf("building the operator: %w\n%s", err, out)
	}
	return nil
}

func addOperatorUser(server *envtest.Environment) error {
	const name = "system:serviceaccount:workqueue-system:workqueue-operator" // whom the admission policy confines
	user, err := server.AddUser(envtest.User{Name: name}, nil)
	if err != nil {
		return err
	}
	config, err := user.KubeConfig()
	if err := errors.Join(err, os.WriteFile(operatorConfig, config, 0o600)); err != nil {
		return err
	}
	var role rbacv1.ClusterRole
	manifest, err := os.ReadFile("../config/rbac/role.yaml")
	if err := errors.Join(err, yaml.Unmarshal(manifest, &role)); err != nil {
		return err
	}
	var policy admissionv1.ValidatingAdmissionPolicy
	manifest, err = os.ReadFile("../config/rbac/admission_policy.yaml")
	if err := errors.Join(err, yaml.Unmarshal(manifest, &policy)); err != nil {
		return err
	}
	confinement := &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: policy.Name},
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}
	ctx := context.Background()
	return errors.Join(api.Create(ctx, &policy), api.Create(ctx, confinement), api.Create(ctx, &role), api.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
	}))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

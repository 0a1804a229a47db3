//go:build integration

package migrate_test

import (
	"log"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/migrate"
)

var api client.Client

func TestMain(m *testing.M) {
	server := &envtest.Environment{CRDDirectoryPaths: []string{"../../../config/crd/bases"}, ErrorIfCRDPathMissing: true}
	config, err := server.Start()
	defer server.Stop() //nolint:errcheck // the tests are over
	if err != nil {
		log.Panic(err)
	}
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		log.Panic(err)
	}
	config.QPS = -1
	if api, err = client.New(config, client.Options{FieldValidation: metav1.FieldValidationStrict}); err != nil {
		log.Panic(err)
	}
	checkWithAPIServer = func(t *testing.T, result migrate.Result) {
		t.Helper()
		accepted(t, result.WorkQueues)
		accepted(t, result.Deployments)
	}
	m.Run()
}

// accepted sends the objects as they are printed.
func accepted[T any](t *testing.T, objects []T) {
	t.Helper()
	for _, o := range objects {
		printed := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(must(yaml.Marshal(o)), printed); err != nil {
			t.Fatal(err)
		}
		printed.SetNamespace(metav1.NamespaceDefault)
		if err := api.Create(t.Context(), printed, client.DryRunAll); err != nil {
			t.Errorf("the API server refuses the result: %v", err)
		}
	}
}

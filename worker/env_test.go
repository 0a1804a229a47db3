package worker_test

import (
	"os"
	"strings"
	"testing"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/worker"
)

// setEnv leaves the worker no variables but these.
func setEnv(t *testing.T, variables map[string]string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "WORKQUEUE_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

func TestThePrefetchDefaultsToTheConcurrency(t *testing.T) {
	setEnv(t, map[string]string{
		contract.EnvSecretDir: "/secret", contract.EnvQueue: "a b", contract.EnvConcurrency: "4",
		contract.EnvPodNamespace: "shop", contract.EnvPodName: "worker-1",
	})
	want := worker.Config{SecretDir: "/secret", Queue: "a b", Concurrency: 4, Prefetch: 4, Pod: "shop/worker-1"}
	if got, err := worker.FromEnv(); err != nil || got != want {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain is the plugin when kubectl runs it under one of the plugin's names.
func TestMain(m *testing.M) {
	if strings.HasSuffix(os.Args[0], "-workqueue") {
		main()
	}
	m.Run()
}

func TestKubectlRunsAndCompletesThePlugin(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, name := range []string{"kubectl-workqueue", "kubectl_complete-workqueue"} {
		if err := os.Symlink(self, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args, want string
		code       int
	}{
		{"workqueue import ../../internal/cli/migrate/testdata/thumbnails.yaml", "kind: WorkQueue", 0},
		{"workqueue why", "See 'kubectl workqueue why --help'", 1},
		{"__complete workqueue sus", "suspend\t", 0},
		{"__complete workqueue top --wa", "--watch\t", 0},
	} {
		kubectl := exec.Command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), strings.Fields(c.args)...)
		kubectl.Env = []string{"PATH=" + dir, "HOME=" + dir}
		out, err := kubectl.CombinedOutput()
		if kubectl.ProcessState.ExitCode() != c.code || !strings.Contains(string(out), c.want) {
			t.Errorf("kubectl %s: want exit code %d and %q, got %v:\n%s", c.args, c.code, c.want, err, out)
		}
	}
}

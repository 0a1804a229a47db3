//go:build integration

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// newKindCheckout is a checkout on a Mac whose Docker and kind are scripts, so no cluster is ever started.
func newKindCheckout(t *testing.T) checkout {
	t.Parallel()
	c := checkout{t: t, dir: t.TempDir()}
	for _, name := range []string{"Makefile", "hack/cluster.sh", "hack/kind.sh"} {
		content, err := os.ReadFile("../../" + name)
		if err != nil {
			t.Fatal(err)
		}
		c.write(name, string(content))
	}
	c.script("hack/tool.sh", "true")
	c.script("hack/image.sh", "echo building")
	c.script("path/uname", "echo Darwin")
	c.script("path/go", "true")
	c.script("path/docker", "true")
	c.script("path/kind", "true")
	return c
}

// shell runs a command line in the checkout, which is also the user's home.
func (c checkout) shell(line string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), "sh", "-c", line)
	cmd.Dir = c.dir
	cmd.Env = []string{
		"PATH=" + filepath.Join(c.dir, "path") + ":" + os.Getenv("PATH"),
		"HOME=" + c.dir,
		"NODE_DIR=" + filepath.Join(c.dir, "node"),
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestMissingDockerIsNamedBeforeAnythingIsBuilt(t *testing.T) {
	c := newKindCheckout(t)
	c.script("path/docker", "false")
	for _, target := range []string{"cluster", "demo"} {
		out, err := c.shell("make " + target)
		if err == nil || !strings.Contains(out, "Docker must be running") || strings.Contains(out, "building") {
			t.Errorf("make %s: %v\n%s", target, err, out)
		}
	}
}

func TestAFailedStartOfTheClusterCanBeRetried(t *testing.T) {
	c := newKindCheckout(t)
	c.script("path/kind", `[ "$1" != create ]`)
	if out, err := c.shell("hack/cluster.sh with true"); err == nil {
		t.Fatalf("the first start did not fail:\n%s", out)
	}
	c.script("path/kind", "true")
	if out, err := c.shell("hack/cluster.sh with true"); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestTheTutorialsShellKeepsItsKubeconfigWhateverBashrcSets(t *testing.T) {
	c := newKindCheckout(t)
	c.write(".bashrc", "export KUBECONFIG=production\n")
	// Bash reads that file only if it is interactive, as a terminal would make it.
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Fatal(err)
	}
	c.script("bin/bash", `exec "`+bash+`" "$@" -i`)
	out, err := c.shell(`echo 'echo "using $KUBECONFIG"' | hack/cluster.sh shell`)
	if want := "using " + filepath.Join(c.dir, "node", "kubeconfig"); err != nil || !strings.Contains(out, want) {
		t.Errorf("want %q, got %v\n%s", want, err, out)
	}
}

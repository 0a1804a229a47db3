//go:build integration

// Package release tests the set-up of a checkout. test.sh tests what `make release` writes.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnUnsupportedPlatformIsNamedBeforeAnythingIsBuilt(t *testing.T) {
	for _, c := range []struct{ target, system, machine string }{
		{"test", "Darwin", "arm64"}, {"test", "Linux", "aarch64"}, {"demo", "Darwin", "x86_64"}, {"demo", "Linux", "aarch64"},
	} {
		dir := t.TempDir()
		programs := map[string]string{"uname": "[ $1 = -s ] && echo " + c.system + " || echo " + c.machine, "go": "[ $1 = env ] || ! echo compiling"}
		for name, script := range programs {
			if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command("make", "--directory", "../..", c.target)
		cmd.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		if text := string(out); err == nil || !strings.Contains(text, "This is "+c.system+" "+c.machine) || strings.Contains(text, "compiling") {
			t.Errorf("%v: %v\n%s", c, err, out)
		}
	}
}

// A checkout has only hack/tool.sh, and stands on a Mac that has no conda installer. Its go and helm
// are scripts, so nothing is ever fetched.
type checkout struct {
	t   *testing.T
	dir string
	// env has the variables that name the user's own servers.
	env map[string]string
}

func newCheckout(t *testing.T) checkout {
	c := checkout{t: t, dir: t.TempDir(), env: map[string]string{}}
	script, err := os.ReadFile("../../hack/tool.sh")
	if err != nil {
		t.Fatal(err)
	}
	c.write("hack/tool.sh", string(script))
	for _, name := range []string{"bash", "awk", "dirname", "mktemp", "sed", "rm"} {
		program, err := exec.LookPath(name)
		if err != nil {
			t.Fatal(err)
		}
		c.script("path/"+name, `exec "`+program+`" "$@"`)
	}
	c.script("path/uname", "[ $1 = -s ] && echo Darwin || echo arm64")
	c.script("path/go", `case "$*" in *" list "*) echo /dev/null ;; *) echo go "$@" ;; esac`)
	c.script("path/helm", "echo v4.0.1")
	return c
}

func (c checkout) write(name, content string) {
	c.t.Helper()
	path := filepath.Join(c.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		c.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		c.t.Fatal(err)
	}
}

func (c checkout) script(name, body string) { c.write(name, "#!/bin/sh\n"+body+"\n") }

// supplyServers gives the folders that setup-envtest and two unpacked RabbitMQs would.
func (c checkout) supplyServers() {
	for variable, programs := range map[string][]string{
		"KUBEBUILDER_ASSETS":    {"etcd", "kube-apiserver", "kubectl"},
		"OLDEST_KUBERNETES_BIN": {"kube-apiserver"},
		"RABBITMQ_BIN":          {"rabbitmq-server", "rabbitmqctl"},
		"RABBITMQ_OLDER_BIN":    {"rabbitmq-server", "rabbitmqctl"},
	} {
		for _, program := range programs {
			c.script(variable+"/"+program, "echo Kubernetes v1.33.2")
		}
		c.env[variable] = filepath.Join(c.dir, variable)
	}
}

// install asks for the tools of `make test`.
func (c checkout) install() (string, error) {
	cmd := exec.Command(filepath.Join(c.dir, "hack/tool.sh"), "control-plane", "oldest-api-server", "kubectl", "helm", "rabbitmq", "rabbitmq-older")
	cmd.Env = []string{"PATH=" + filepath.Join(c.dir, "path")}
	for variable, value := range c.env {
		cmd.Env = append(cmd.Env, variable+"="+value)
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestNothingIsInstalledForAUserWhoHasEveryTool(t *testing.T) {
	c := newCheckout(t)
	c.supplyServers()
	c.script("path/kube-controller-manager", "")
	if out, err := c.install(); err != nil || out != "" {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestWhatSetupEnvtestLacksIsCompiled(t *testing.T) {
	c := newCheckout(t)
	c.supplyServers()
	c.script("path/helm", "echo v3.19.0")
	out, err := c.install()
	for _, want := range []string{"gitVersion=v1.33.2 k8s.io/kubernetes/cmd/kube-controller-manager", "go install helm.sh/helm/v4/cmd/helm@"} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("want %q, got %v\n%s", want, err, out)
		}
	}
}

func TestEveryServerThatCannotBeInstalledIsNamedAtOnceWithItsVariable(t *testing.T) {
	out, err := newCheckout(t).install()
	for _, variable := range []string{"KUBEBUILDER_ASSETS", "OLDEST_KUBERNETES_BIN", "RABBITMQ_BIN", "RABBITMQ_OLDER_BIN"} {
		if err == nil || !strings.Contains(out, "set "+variable+" to") {
			t.Errorf("want advice to set %s, got %v\n%s", variable, err, out)
		}
	}
}

func TestASuppliedFolderMustHoldItsPrograms(t *testing.T) {
	for variable, program := range map[string]string{
		"KUBEBUILDER_ASSETS":    "etcd",
		"OLDEST_KUBERNETES_BIN": "kube-apiserver",
		"RABBITMQ_BIN":          "rabbitmq-server",
		"RABBITMQ_OLDER_BIN":    "rabbitmq-server",
	} {
		c := newCheckout(t)
		c.supplyServers()
		c.env[variable] = t.TempDir()
		out, err := c.install()
		if err == nil || !strings.HasPrefix(out, variable) || !strings.Contains(out, "holds "+program) {
			t.Errorf("with an empty %s: %v\n%s", variable, err, out)
		}
	}
}

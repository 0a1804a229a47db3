//go:build integration

package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheKrewManifestHasEachArchiveWithItsChecksum(t *testing.T) {
	const archive = "kubectl-workqueue_v1.2.3-rc.1_%s_%s.tar.gz"
	c := checkout{t: t, dir: t.TempDir()}
	args := []string{"v1.2.3-rc.1", "https://example.com/v1/"}
	var want []string
	for _, p := range []struct{ os, arch, program string }{
		{"linux", "arm64", "kubectl-workqueue"},
		{"windows", "amd64", "kubectl-workqueue.exe"},
	} {
		name := fmt.Sprintf(archive, p.os, p.arch)
		c.write(name, p.os)
		args = append(args, filepath.Join(c.dir, name))
		want = append(want, fmt.Sprintf("{{map[arch:%s os:%s]} https://example.com/v1/%s %x %s}",
			p.arch, p.os, name, sha256.Sum256([]byte(p.os)), p.program))
	}
	out, err := exec.Command("../../hack/krew.sh", args...).Output()
	if err != nil {
		t.Fatal(err)
	}

	var manifest struct {
		Spec struct {
			Platforms []struct {
				Selector         struct{ MatchLabels map[string]string }
				URI, SHA256, Bin string
			}
		}
	}
	if err := yaml.Unmarshal(out, &manifest); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(manifest.Spec.Platforms); got != fmt.Sprint(want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEachK9sShortcutPagesItsCommandForTheSelectedWorkQueue(t *testing.T) {
	content, err := os.ReadFile("../../examples/k9s-plugins.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Plugins map[string]struct {
			Command string
			Args    []string
		}
	}
	if err := yaml.Unmarshal(content, &file); err != nil {
		t.Fatal(err)
	}
	c := checkout{t: t, dir: t.TempDir()}
	c.script("kubectl", `printf '%s|' "$@"`)
	c.script("less", "printf paged:; cat")
	selection := strings.NewReplacer("$NAMESPACE", "shop", "$NAME", "tasks", "$CONTEXT", "my cluster")

	for _, command := range []string{"why", "jobs", "dead"} {
		plugin := file.Plugins["workqueue-"+command]
		cmd := exec.Command(plugin.Command)
		for _, arg := range plugin.Args {
			cmd.Args = append(cmd.Args, selection.Replace(arg))
		}
		cmd.Env = []string{"PATH=" + c.dir + ":" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		if want := "paged:workqueue|" + command + "|tasks|--namespace|shop|--context|my cluster|"; err != nil || string(out) != want {
			t.Errorf("got %q and %v, want %q", out, err, want)
		}
	}
}

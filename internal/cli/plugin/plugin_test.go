//go:build integration

package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestAMistakeIsNamedAndExitsWith1(t *testing.T) {
	u := newUser(t)
	for line, want := range map[string]string{
		"tpo":                                 "Did you mean this?\n top",
		"top --colour":                        "unknown flag: --colour\nSee 'kubectl workqueue top --help'",
		"top tasks -A":                        "names cannot be combined",
		"top -l a=(":                          "--selector",
		"top -w --interval 0s":                "at least 100ms",
		"top --context other":                 `context "other" does not exist`,
		"top --as nobody":                     "Error from server (Forbidden)",
		"why":                                 "takes one name, but got 0",
		"why tasks":                           `Error from server (NotFound): workqueues.workqueue.dev "tasks" not found`,
		"why pod/tasks":                       "is not a WorkQueue",
		"suspend":                             "give either names, --selector or --all",
		"resume tasks --all":                  "give either",
		"dead tasks --limit 0":                "from 1 to 1000",
		"dead tasks -o yaml":                  "the only format is json",
		"dead tasks --group-by task":          "give reason, error, pod, routing-key, queue or header:NAME",
		"dead tasks --reason broken":          "the reasons are [crashed delivery_limit expired",
		"dead tasks --since 2d":               "give a duration such as",
		"redrive tasks --header task":         "give name=value",
		"redrive tasks --rate 0":              "must be from 0.01",
		"redrive tasks --rate 5 --wait=false": "only for a redrive of everything",
		"purge tasks --limit 0":               "at least 1",
		"purge tasks --queue=":                "--queue is empty",
		"purge tasks --save=":                 "the name of a new file",
		"purge tasks --save plugin.go":        "plugin.go exists",
		"publish":                             "takes one name",
		"release tasks":                       "give deployment/NAME",
		"release pod/tasks":                   "neither a WorkQueue nor a Deployment",
		"import":                              "give a file",
		"import missing.yaml":                 "missing.yaml: no such file",
		"import ../../../config/rbac":         "nothing to import",
		"import --secret Bad_ ../../../config/rbac": "cannot be the name of a Secret",
	} {
		if out := u.run(line).ends(exitFailed, want); out != "" {
			t.Errorf("%s wrote to standard output: %s", line, out)
		}
	}
}

func TestNamesNamespacesAndContextsAreCompleted(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"tasks", "thumbnails", "mail"} {
		u.create(name, "")
	}
	for line, want := range map[string]string{
		"why t":                 "tasks\nthumbnails\n",
		"why tasks ":            "",
		"suspend tasks ":        "mail\nthumbnails\n",
		"top -n " + u.namespace: u.namespace + "\n",
		"top --context ":        "envtest\n",
		"top --as nobody ":      "",
	} {
		if got := u.run("__complete " + line).ends(exitOK); got != want+":4\n" {
			t.Errorf("%q: got %q, want %q and no files", line, got, want)
		}
	}
}

func TestSuspendAndResumeChangeOnlyThatField(t *testing.T) {
	u := newUser(t)
	u.create("a", "queue: {messageTTL: 2h}")
	u.create("b", "")
	u.run("suspend workqueue.workqueue.dev/a").ends(exitOK, "workqueue.workqueue.dev/a suspended")
	if a := u.get("a").Spec; !a.Suspend || a.Queue.MessageTTL != "2h" || u.get("b").Spec.Suspend {
		t.Errorf("a is %+v, and b %+v", a, u.get("b").Spec)
	}
	u.run("suspend --all").ends(exitOK, "a unchanged", "b suspended")
	u.run("resume -l name=b").ends(exitOK, "b resumed")
	if b := u.get("b"); b.Spec.Suspend || len(b.ManagedFields) != 1 || !u.get("a").Spec.Suspend {
		t.Errorf("want only b resumed, and no field of it the plugin's: %+v", b)
	}
}

const sample = "../migrate/testdata/thumbnails.yaml"

func TestImportPrintsWhatTheClusterTakes(t *testing.T) {
	u := newUser(t)
	input := strings.ReplaceAll(string(must(os.ReadFile(sample))), "namespace: media", "")
	out := u.start(strings.NewReader(input), "import", "-f", "-", "--secret", "mine").
		ends(exitOK, "x-max-length-bytes: 10000000000", "Warning: Queue "+u.namespace+"/thumbnails: deleting this object deletes")
	u.run("top").ends(exitOK, "No resources found in "+u.namespace)
	wq := &unstructured.Unstructured{}
	u.ok(yaml.UnmarshalStrict([]byte(out), wq))
	u.ok(api.Create(t.Context(), wq))
	if got := u.get("thumbnails").Spec.Broker.SecretRef.Name; got != "mine" {
		t.Errorf("the Secret is %q", got)
	}
}

func TestImportReadsFoldersAsKubectlDoes(t *testing.T) {
	u, dir := newUser(t), t.TempDir()
	u.ok(os.Mkdir(filepath.Join(dir, "media"), 0o700))
	for name, content := range map[string][]byte{
		"README.md": []byte("Our queues"), "kustomization.yaml": []byte("resources: [media]"), "media/all.yml": must(os.ReadFile(sample)),
	} {
		u.ok(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	u.start(nil, "import", dir).ends(exitFailed, "nothing to import")
	u.start(nil, "import", "-R", "-f", dir).ends(exitOK, "name: thumbnailer")
}

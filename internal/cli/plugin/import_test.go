//go:build integration

package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const scaledJob = `apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: convert}
spec:
  jobTargetRef:
    template:
      spec:
        restartPolicy: Never
        containers: [{name: convert, image: convert, env: [{name: MQ, value: "amqp://app:` + password + `@mq"}]}]
  triggers: [{type: rabbitmq, metadata: {queueName: videos, hostFromEnv: MQ}}]
`

func TestImportPrintsATrialThatTheClusterTakes(t *testing.T) {
	u := newUser(t)
	out := u.start(strings.NewReader(scaledJob), "import", "--trial", "-f", "-").ends(exitOK, "This is a trial", "first rollout is not yet drained")
	for document := range strings.SplitSeq(strings.TrimPrefix(out, "---\n"), "---\n") {
		object := &unstructured.Unstructured{}
		u.ok(yaml.UnmarshalStrict([]byte(document), object))
		u.ok(api.Create(t.Context(), object))
	}
	var deployment appsv1.Deployment
	spec := u.get("convert").Spec
	u.ok(api.Get(t.Context(), client.ObjectKey{Namespace: u.namespace, Name: spec.Workers.TargetRef.Name}, &deployment))
	if !spec.Suspend || *deployment.Spec.Replicas != 0 {
		t.Errorf("the trial would start something:\n%s", out)
	}
}

func TestImportPrintsTheEditsForADeploymentThatHasNoScaledObject(t *testing.T) {
	const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer}
spec:
  replicas: 3
  template:
    spec:
      containers:
      - {name: app, env: [{name: RABBITMQ_HOST, value: mq}, {name: RABBITMQ_PASSWORD, value: ` + password + `}]}
`
	out := newUser(t).start(strings.NewReader(deployment), "import", "-f", "-").ends(exitOK,
		"mailer (standard input)", "sidecar: {}", `- {name: RABBITMQ_HOST, value: "127.0.0.1"}`, `- {name: RABBITMQ_PASSWORD, value: "unused"}`,
		"Remove these", "replicas: 3", "- name: RABBITMQ_HOST", "- name: RABBITMQ_PASSWORD")
	if out != "" {
		t.Errorf("standard output is for objects to apply, but has %q", out)
	}
}

func TestImportSkipsWhatIsNoManifestUnlessItIsNamed(t *testing.T) {
	u, dir := newUser(t), t.TempDir()
	chart, link := filepath.Join(dir, "Chart.yaml"), filepath.Join(t.TempDir(), "link")
	u.ok(os.WriteFile(chart, []byte("apiVersion: v2\nname: shop"), 0o600))
	u.ok(os.WriteFile(filepath.Join(dir, "job.yml"), []byte(scaledJob), 0o600))
	u.ok(os.Symlink("nowhere", filepath.Join(dir, "gone.yaml")))
	u.ok(os.Symlink(dir, link))
	u.start(nil, "import", "-R", link).ends(exitOK, "name: videos", "Skipped 2 files")
	u.start(nil, "import", dir, chart).ends(exitFailed, "Chart.yaml, document 1: it is not a Kubernetes object")
}

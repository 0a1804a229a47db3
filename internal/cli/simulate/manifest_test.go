package simulate

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	validManifest = `apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: tasks}
spec:
  broker: {secretRef: {name: rabbitmq}}
  workers: {targetRef: {name: worker}, sidecar: {}}
  scaling: {maxReplicas: 20, targetWait: 2s}
`
	validJSONManifest = `{"apiVersion": "workqueue.dev/v1alpha1", "kind": "WorkQueue",
"metadata": {"name": "tasks", "annotations": {"note": "\ud83d\ude00"}},
"spec": {"broker": {"secretRef": {"name": "rabbitmq"}}, "workers": {"targetRef": {"name": "worker"}}, "scaling": {"maxReplicas": 20}}}
`
)

func readAndCheckManifest(manifest string) (count int, err error) {
	found, err := WorkQueuesIn(strings.NewReader(manifest))
	if err != nil {
		return 0, err
	}
	for _, wq := range found {
		if err := check(wq); err != nil {
			return 0, err
		}
	}
	return len(found), nil
}

func TestEveryWorkQueueOfAManifestIsRead(t *testing.T) {
	two := validManifest + "---\n" + validManifest
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)
	if err != nil {
		t.Fatal(err)
	}
	for form, manifest := range map[string]string{
		"YAML":                     two,
		"CR line ends":             strings.ReplaceAll(two, "\n", "\r"),
		"UTF-16":                   utf16,
		"a series of JSON objects": validJSONManifest + validJSONManifest,
		"20.0 in JSON":             strings.Repeat(strings.NewReplacer("20", "20.0", `\ud83d\ude00`, "").Replace(validJSONManifest), 2),
		"a list":                   `{"kind": "List", "items": [` + validJSONManifest + "," + validJSONManifest + "]}",
		"beside a repeated label":  "kind: Secret\nmetadata: {labels: {a: b, a: b}}\n---\n" + two,
		"with a status":            two + "status: {podStartDuration: 20s}\n",
	} {
		if count, err := readAndCheckManifest(manifest); count != 2 || err != nil {
			t.Errorf("%s: read %d WorkQueues, want 2; error: %v", form, count, err)
		}
	}
}

func TestWhatTheAPIServerWouldRefuseIsRefusedWithTheFieldAndTheFix(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"2s", "721h", `spec.scaling.targetWait is "721h": must be a duration from 1ms to 720h`},
		{"2s", "5us", "the units are ms, s, m and h"},
		{"2s", `""`, `spec.scaling.targetWait is ""`},
		{"2s", "2", "spec.scaling.targetWait must be of type string"},
		{"maxReplicas: 20, ", "", "spec.scaling.maxReplicas must be set"},
		{"20", "10001", "spec.scaling.maxReplicas must be less than or equal to 10000, but is 10001"},
		{"20", "20, fallbackReplicas: 21", "spec.scaling.fallbackReplicas: must not be more than maxReplicas"},
		{"20", "20, schedules: [{cron: '0 8 * * *', duration: 1h, minReplicas: 21}]", "a schedule's minReplicas must not be more"},
		{"20", "20, extraQueues: [{name: a, pattern: b}]", "set either name or pattern"},
		{"20", "20, extraQueues: [{pattern: '('}]", "spec.scaling.extraQueues[0].pattern: error parsing regexp"},
		{"20", "20, maxReplicas: 5", `"maxReplicas" already set`},
		{"maxReplicas", "maxreplicas", `unknown field "spec.scaling.maxreplicas"`},
		{"sidecar: {}", "ackMode: manual", `spec.workers.ackMode: Unsupported value: "manual": supported values: "Manual", "Auto"`},
		{"sidecar: {}", "jobsPerPod: 1", "add spec.workers.sidecar: {}, or remove jobsPerPod"},
		{"name: tasks", "name: Tasks", `metadata.name is "Tasks": must be at most 253 lower-case letters`},
		{"name: tasks", "name: amq.tasks", "rename it or set spec.queue.name"},
		{"workqueue.dev/v1alpha1", "example.com/v1", "must be workqueue.dev/v1alpha1"},
		{"2s}\n", "2s}\nkind: Secret\n", `"kind" already set`},
	} {
		_, err := readAndCheckManifest(strings.Replace(validManifest, c.old, c.new, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q for %q: got %v, want %q", c.new, c.old, err, c.want)
		}
	}
}

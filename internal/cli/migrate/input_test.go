package migrate_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/internal/cli/migrate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestFilesAreReadAsUsersKeepThem(t *testing.T) {
	sample := string(must(os.ReadFile("testdata/thumbnails.yaml")))
	var asJSON []string
	for document := range strings.SplitSeq(sample, "---\n") {
		asJSON = append(asJSON, string(must(yaml.YAMLToJSON([]byte(document)))))
	}
	for name, text := range map[string]string{
		"as it is":        sample,
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"a bare CR":       strings.ReplaceAll(sample, "\n", "\r"),
		"a BOM":           "\ufeff" + sample,
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)),
		"empty documents": "---\n# Source: chart/off.yaml\n---\n" + strings.ReplaceAll(sample, "---\n", "--- # next\n---\n") + "---\n",
		"a bare number":   strings.ReplaceAll(sample, `"5"`, "5"),
		"twice":           sample + "---\n" + sample,
		"a JSON stream":   strings.Join(asJSON, "\n"),
		"nested lists":    `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(asJSON, ",") + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, text)
			wantYAML(t, only(t, result), string(must(os.ReadFile("testdata/thumbnails.want.yaml"))))
			wantWarnings(t, result, "ScaledObject media/thumbnails: spec.pollingInterval", `create the Secret "thumbnails-broker"`,
				`Queue media/thumbnails: deleting this object deletes queue "thumbnails" and its messages`, "Binding media/uploads: deleting this object unbinds")
		})
	}
}

func TestUnreadableInputIsRefusedWithItsPlaceAndNoPassword(t *testing.T) {
	good := scaledObject("", trigger("q", ""))
	for _, c := range []struct{ input, want string }{
		{good + "\n---\nuri: amqp://u:" + password + "@mq\n\tkind: x", "in.yaml, document 2: it is not valid YAML or JSON (line 2"},
		{"password: *" + password, "document 1: it is not valid YAML"},
		{"password: {{ " + password + " }}", "render it first"},
		{good + "\n" + usableCredentials, "line 6 has the kind of a second object"},
		{password, "needs apiVersion and kind"},
		{"replicas: 3", "needs apiVersion and kind"},
		{"{apiVersion: v1, kind: List, items: [{}]}", "items[0]: it is not a Kubernetes object"},
		{object("keda.sh/v1alpha1", "ScaledObject", "tasks", ""), "ScaledObject tasks: spec is missing"},
		{keda("ScaledObject", "Tasks", ""), "lower-case"},
		{keda("ScaledObject", "tasks", "triggers: []"), "spec.scaleTargetRef must have the name"},
		{scaledObject("maxReplicaCount: '5'"), "spec.maxReplicaCount must be a whole number"},
		{scaledObject("", "rabbitmq"), "spec.triggers[0] must be an object"},
		{scaledObject("", trigger("no", "")), "spec.triggers[0].metadata.queueName must be a string in quotes"},
		{scaledObject("", trigger("q", "mode: Length")), `mode is "Length"`},
		{scaledObject("", trigger("q", "value: '1,5'")), `value is "1,5"`},
		{scaledObject("", trigger("q", "value: NaN")), "a number above 0"},
		{scaledObject("", cronTrigger("8:00", "0 9 * * *", "UTC", "2")), `the start "8:00"`},
		{scaledObject("", cronTrigger("0 8 * * *", "TZ=UTC", "UTC", "2")), "five cron fields"},
		{scaledObject("", cronTrigger("0 8 * * *", "0 24 * * *", "UTC", "2")), "five cron fields"},
		{scaledObject("", cronTrigger("0 8 * * *", "0 9 * * *", "Berlin", "2")), `timezone is "Berlin"`},
		{scaledObject("", cronTrigger("0 8 * * *", "0 9 * * *", "UTC", "two")), `desiredReplicas is "two"`},
		{keda("ScaledJob", "j", "triggers: ["+trigger("q", "")+"]"), "spec.jobTargetRef.template is missing"},
		{scaledJob("", "", "containers: []"), "must have a container"},
		{scaledJob("", "", "containers: [{name: w}]"), "needs an image"},
		{scaledJob("envSourceContainerName: other", "", oneContainer("")), "the one that spec.envSourceContainerName names"},
		{topology("Binding", "b", "routingKey: 007"), "spec.routingKey must be a string in quotes"},
	} {
		_, err := migrate.Convert(files(c.input), migrate.Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), password) {
			t.Errorf("%s\nwant an error with %q and no password, got: %v", c.input, c.want, err)
		}
	}
}

func TestWhatElseARepositoryHoldsIsSkippedAndCounted(t *testing.T) {
	found := files(usableCredentials, scaledObject("", trigger("q", "")))
	for name, text := range map[string]string{
		"Chart.yaml":     "apiVersion: v2\nname: shop",
		"workflow.yml":   "on: push\njobs: {}",
		"package.json":   `{"name": "shop", /* a comment */}`,
		"list.json":      "[1, 2]",
		"empty.yaml":     "",
		"secret.yaml":    "kind: Secret\ndata: {{ toYaml " + password + " }}",
		"scaler.yaml":    "{{- if .Values.keda }}\n" + scaledObject("") + "\n{{- end }}",
		"envsubst.yaml":  keda("ScaledObject", "'${NAME}'", ""),
		"envsubst2.yaml": keda("ScaledObject", "other", "maxReplicaCount: $MOST"),
	} {
		found = append(found, migrate.File{Name: name, Content: []byte(text), InFolder: true})
	}
	result := convertFiles(t, migrate.Options{}, found...)
	if only(t, result); result.Skipped != 7 {
		t.Errorf("%d files were skipped, want 7", result.Skipped)
	}
	wantWarnings(t, result, "scaler.yaml: skipped, though it may hold something to import: document 1: it is not valid YAML",
		"not imported from envsubst.yaml: its name", "not imported from envsubst2.yaml: spec.maxReplicaCount must be a whole number")
}

func TestAPlaceholderInAQueuesNameIsWarnedOf(t *testing.T) {
	wantWarnings(t, convert(t, usableCredentials, scaledObject("", trigger("'{{ .Values.queue }}'", ""))), "looks like a placeholder")
}

func TestTheLastOfTwoVersionsOfAnObjectCounts(t *testing.T) {
	result := convert(t, usableCredentials, scaledObject("", trigger("old", "")), scaledObject("", trigger("new", "")))
	wantYAML(t, only(t, result).Spec.Queue, "name: new")
	wantWarnings(t, result, "given twice")
}

func TestWhatNoWorkQueueCanStandForIsNamed(t *testing.T) {
	for _, c := range []struct {
		input    string
		warnings []string
	}{
		{keda("ScaledJob", "j", ""), []string{"no rabbitmq trigger"}},
		{topology("Policy", "p", ""), []string{"does not replace any Policy"}},
		{object("keda.k8s.io/v1alpha1", "ScaledObject", "old", ""), []string{"KEDA 1"}},
		{topology("Exchange", "e", ""), []string{"no Binding that was imported"}},
		{keda("ScaledObject", "s", "scaleTargetRef: {kind: StatefulSet, name: w}"), []string{"it scales a StatefulSet"}},
		{scaledObject("", "{type: kafka, metadata: {mode: [1]}}"), []string{`of type "kafka"`, "not imported"}},
		{scaledObject("", cronTrigger("0 8 * * *", "0 9 * * *", "UTC", "2")), []string{"not imported"}},
		{scaledObject("", trigger("'^a(?!dlx)'", "useRegex: 'true'")), []string{"RE2 has no lookahead", "not imported"}},
		{scaledObject("", trigger("amq.gen", "")), []string{`start with "amq."`, "not imported"}},
		{topology("Queue", "q", "name: q, type: stream"), []string{`its type is "stream"`}},
		{topology("Queue", "q", "name: "+strings.Repeat("é", 116)), []string{"230 bytes"}},
		{object("scheduling.volcano.sh/v1beta1", "Queue", "q", "spec: {weight: 1}"), nil},
	} {
		t.Run(strings.Join(c.warnings, ","), func(t *testing.T) {
			result := convert(t, c.input)
			if len(result.WorkQueues) > 0 {
				t.Errorf("got %v", result.WorkQueues)
			}
			wantWarnings(t, result, c.warnings...)
		})
	}
}

package workload

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestACommandReplacesTheEntryPointUnlessTheContainerHasItsOwn(t *testing.T) {
	handler := &v1alpha1.Handler{Exec: &v1alpha1.ExecHandler{Command: []string{"./convert", "$(HOME)"}}}
	for _, c := range []struct {
		name, containers, commandOwner, problem string
		runs                                    bool
	}{
		{name: "plain", containers: `[{name: w}]`, runs: true},
		{name: "configured", containers: `[{name: w, command: [x]}]`, commandOwner: v1alpha1.FieldManager, runs: true},
		{name: "command", containers: `[{name: w, command: [x]}]`, commandOwner: "kubectl", problem: "Remove both there"},
		{name: "args", containers: `[{name: w, args: [x]}]`, problem: "Remove both there"},
		{name: "probe", containers: `[{name: w, livenessProbe: {httpGet: {port: web}}}]`, problem: "probes port web", runs: true},
		{name: "exec probe", containers: `[{name: w, livenessProbe: {exec: {command: [x]}}}]`, runs: true},
		{name: "neighbour's port", containers: `[{name: w, startupProbe: {tcpSocket: {port: 80}}}, {name: p, ports: [{containerPort: 80}]}]`, runs: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var d appsv1.Deployment
			containers := &d.Spec.Template.Spec.Containers
			if err := yaml.UnmarshalStrict([]byte(c.containers), containers); err != nil {
				t.Fatal(err)
			}
			if c.commandOwner != "" {
				fields := `{"f:spec":{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"w\"}":{"f:command":{}}}}}}}`
				d.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: c.commandOwner, FieldsV1: metav1.NewFieldsV1(fields)}}
			}
			worker := coreac.Container()
			wq := &v1alpha1.WorkQueue{Spec: v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{Handler: handler}}}
			b := &builder{wq: wq, deployment: &d, worker: &(*containers)[0], manifest: manifestOf(&d)}
			addHandler(b, coreac.PodSpec(), coreac.Container(), worker)
			got := b.overridden
			if got.Exists() != (c.problem != "") || !strings.Contains(got.Message, c.problem) {
				t.Errorf("the problem is %q, want %q", got.Message, c.problem)
			}
			if runs := slices.Equal(worker.Command, []string{runnerProgram, "run", "--", "./convert", "$$(HOME)"}); runs != c.runs {
				t.Errorf("the container's command is %q", worker.Command)
			}
		})
	}
}

package workload

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

func TestAHandlersSidecarIsToldOfTheContainersProbes(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		container string
		want      []contract.Probe
		hasHook   bool
	}{
		"only liveness": {container: `livenessProbe: {tcpSocket: {port: 80}}`},
		"startup before readiness": {
			container: `{ports: [{name: web, containerPort: 81}], startupProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 7},
				readinessProbe: {httpGet: {port: web, scheme: HTTPS, path: /$(A), httpHeaders: [{name: host, value: shop}]}, timeoutSeconds: 3}}`,
			want: []contract.Probe{
				{Name: "startup", Kind: contract.ProbeTCP, Port: 80, Delay: 7 * second, Timeout: second},
				{Name: "readiness", Kind: contract.ProbeHTTPS, Port: 81, Path: "/$(A)", Headers: map[string][]string{"Host": {"shop"}}, Timeout: 3 * second},
			},
		},
		"grpc, three times in a row": {
			container: `readinessProbe: {grpc: {port: 82, service: shop}, periodSeconds: 2, successThreshold: 3}`,
			want:      []contract.Probe{{Name: "readiness", Kind: contract.ProbeGRPC, Port: 82, Service: "shop", Delay: 4 * second, Timeout: second}},
		},
		"exec, applied before": {
			container: `{env: [{name: A, value: a}], readinessProbe: {exec: {command: [test, "$(A) $$(A) $(date)"]}},
				lifecycle: {postStart: {exec: {command: [/.workqueue/runner, probes]}}}}`,
			want:    []contract.Probe{{Name: "readiness", Kind: contract.ProbeExec, Command: []string{"test", "a $(A) $(date)"}, Timeout: second}},
			hasHook: true,
		},
		"exec beside the user's own hook": {
			container: `{readinessProbe: {exec: {command: [test]}, periodSeconds: 10, failureThreshold: 3}, lifecycle: {postStart: {exec: {command: [own]}}}}`,
			want:      []contract.Probe{{Name: "readiness", Delay: 30 * second, Timeout: second}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var container corev1.Container
			if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(c.container, "\t", " ")), &container); err != nil {
				t.Fatal(err)
			}
			handler := &v1alpha1.Handler{HTTP: &v1alpha1.HTTPHandler{Port: 80}}
			wq := &v1alpha1.WorkQueue{Spec: v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{Handler: handler}}}
			sidecar, worker := coreac.Container(), coreac.Container()
			addHandler(&builder{wq: wq, deployment: &appsv1.Deployment{}, worker: &container}, coreac.PodSpec(), sidecar, worker)

			var got []contract.Probe
			installsRunner := false
			for _, variable := range sidecar.Env {
				switch *variable.Name {
				case contract.EnvRunner:
					installsRunner = true
				case contract.EnvProbes:
					if err := json.Unmarshal([]byte(strings.ReplaceAll(*variable.Value, "$$", "$")), &got); err != nil {
						t.Fatal(err)
					}
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			hasHook, mountsRunner := worker.Lifecycle != nil, len(worker.VolumeMounts) > 0
			if hasHook != c.hasHook || installsRunner != c.hasHook || mountsRunner != c.hasHook {
				t.Errorf("hook: %t, runner installed: %t, mounted: %t, want all %t", hasHook, installsRunner, mountsRunner, c.hasHook)
			}
		})
	}
}

package workload

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

func parse[T any](t *testing.T, text string, args ...any) *T {
	t.Helper()
	var into T
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, text, args...), &into); err != nil {
		t.Fatal(err)
	}
	return &into
}

func TestOnlyWhatASidecarCannotChangeIsInTheTemplate(t *testing.T) {
	template := func(spec string) string {
		d := parse[appsv1.Deployment](t, "spec: {template: {spec: {containers: [{name: app}]}}}")
		fields, _ := Configure(parse[v1alpha1.WorkQueue](t, "spec: {%s}", spec), d, Image{})
		return digest(fields)
	}
	for _, c := range []struct {
		before, after string
		rolls         bool
	}{
		{"workers: {sidecar: {}}", "workers: {sidecar: {}, prefetch: 5, ackMode: Auto, paused: true, jobsPerPod: 1, rateLimit: {jobs: 1}}", false},
		{"workers: {sidecar: {}}", "workers: {sidecar: {}}, failures: {breaker: {}}, scaling: {extraQueues: [{name: b}]}", false},
		{"workers: {sidecar: {mode: DrainOnly}}", "workers: {sidecar: {mode: DrainOnly}, prefetch: 5}", true},
		{"workers: {}", "workers: {prefetch: 5}", true},
	} {
		if rolls := template(c.before) != template(c.after); rolls != c.rolls {
			t.Errorf("from %s to %s: a rollout is %t", c.before, c.after, rolls)
		}
	}
}

func TestTheSidecarsResourcesMergeFieldByField(t *testing.T) {
	for stated, want := range map[string]string{
		"{}":                        "10m 16Mi 500m 64Mi",
		"limits: {memory: 1Gi}":     "10m 16Mi 500m 1Gi",
		"limits: {cpu: 5m}":         "5m 16Mi 5m 64Mi",
		"requests: {memory: 128Mi}": "10m 128Mi 500m 128Mi",
	} {
		r := sidecarResources(*parse[v1alpha1.Resources](t, "%s", stated), parse[corev1.PodSpec](t, "containers: [{name: app}]"))
		if got := fmt.Sprint(r.Requests.Cpu(), r.Requests.Memory(), r.Limits.Cpu(), r.Limits.Memory()); got != want {
			t.Errorf("%s gives %s, want %s", stated, got, want)
		}
	}
}

func TestSettingsReadBackUnlessSomebodyEditedThem(t *testing.T) {
	wq := parse[v1alpha1.WorkQueue](t, "spec: {workers: {sidecar: {}, paused: true, rateLimit: {jobs: 1}}}")
	settings, login := Settings(wq, nil, map[string]float64{"a": 1.0 / 3}, nil), contract.Login{URL: "amqp://h", CA: "ca"}
	data := SecretData(wq.Spec.Workers, login, settings)
	if gotLogin, got := ReadSecretData(data); gotLogin != login || !reflect.DeepEqual(got, settings) {
		t.Errorf("got %+v and %+v", gotLogin, got)
	}
	data[contract.KeySettings] = []byte(strings.Replace(string(data[contract.KeySettings]), `"paused":true`, `"paused":false`, 1))
	if _, got := ReadSecretData(data); got != nil {
		t.Errorf("got %+v", got)
	}
}

// readPod also checks that the cache keeps all that is read.
func readPod(t *testing.T, oneShot bool, text string, args ...any) *pods.Pod {
	t.Helper()
	pod := parse[corev1.Pod](t, "metadata: {labels: {pod-template-hash: h}, ownerReferences: [{kind: ReplicaSet, name: w-h, controller: true}]}\n"+text, args...)
	whole := ReadPod(pod, "app", oneShot, time.Time{})
	if TrimPod(pod); !reflect.DeepEqual(ReadPod(pod, "app", oneShot, time.Time{}), whole) {
		t.Errorf("trimming changes %+v", whole)
	}
	return whole
}

func TestAHookThatWaitsForTheDrainIsKnownInEachForm(t *testing.T) {
	for hook, want := range map[string]bool{
		"httpGet: {port: 15680, path: /drained}":                            true,
		"httpGet: {port: 15020, path: /app-lifecycle/app/prestopz}":         true,
		"exec: {command: [sh, -c, 'curl localhost:15680/drained; ./stop']}": true,
		"exec: {command: [./stop]}":                                         false,
		"sleep: {seconds: 5}":                                               false,
	} {
		pod := readPod(t, false, `spec:
  initContainers: [{name: workqueue-sidecar, image: old}]
  containers: [{name: proxy}, {name: app, lifecycle: {preStop: {%s}}}]`, hook)
		if pod.Drains != want || fmt.Sprint(pod.SkipsDrain) != "[proxy]" || !pod.HasSidecar() {
			t.Errorf("with %s: %+v", hook, pod)
		}
	}
}

func TestOnlyThePodsOwnContainersCountAsUnready(t *testing.T) {
	for status, want := range map[string]bool{
		"initContainerStatuses: [{name: workqueue-sidecar}], containerStatuses: [{name: app, ready: true}]": false,
		"initContainerStatuses: [{name: proxy}], containerStatuses: [{name: app, ready: true}]":             true,
		"containerStatuses: [{name: app, state: {running: {}}}]":                                            true,
	} {
		if pod := readPod(t, false, "status: {%s}", status); pod.HasUnreadyContainer != want {
			t.Errorf("with %s: %+v", status, pod)
		}
	}
}

func TestAWorkerThatExitsWellIsFailingUnlessItDoesOneJobAndGoes(t *testing.T) {
	const status = "status: {containerStatuses: [{name: app, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: %d}}}]}"
	for _, c := range []struct {
		oneShot bool
		code    int
		failing bool
	}{{true, 0, false}, {true, 1, true}, {false, 0, true}} {
		if pod := readPod(t, c.oneShot, status, c.code); (pod.Failing != "") != c.failing || pod.Exited == c.failing {
			t.Errorf("%+v gives %+v", c, pod)
		}
	}
}

func TestOfTwoPodsFromTheSameSecondTheOneThatIsLikeTheTemplateStays(t *testing.T) {
	d := parse[appsv1.Deployment](t, "%s", "{spec: {template: {spec: {terminationGracePeriodSeconds: 600}}}, status: {replicas: 2, updatedReplicas: 1}}")
	old := &pods.Pod{Template: "old", GracePeriod: 30 * time.Second}
	configured := &pods.Pod{Template: "new", GracePeriod: 600 * time.Second}
	for _, list := range []pods.List{{old, configured}, {configured, old}} {
		if got := Staying(d, list, false); len(got) != 1 || got[0] != configured {
			t.Errorf("got %+v", got[0])
		}
	}
}

func TestPodsThatARolloutReplacesAreNotJudged(t *testing.T) {
	list := pods.List{{Template: "old"}, {Template: "new", CreatedAt: time.Unix(1, 0)}}
	for _, c := range []struct {
		deployment string
		changed    bool
		want       int
	}{
		{"status: {replicas: 2, updatedReplicas: 2}", false, 2},
		{"status: {replicas: 2, updatedReplicas: 2}", true, 0},
		{"status: {replicas: 2, updatedReplicas: 1}", false, 1},
		{"{spec: {paused: true}, status: {replicas: 2, updatedReplicas: 1}}", false, 2},
		{"status: {replicas: 2, updatedReplicas: 1, conditions: [{type: Progressing, status: 'False'}]}", false, 2},
	} {
		if got := Staying(parse[appsv1.Deployment](t, "%s", c.deployment), list, c.changed); len(got) != c.want || c.want > 0 && got[len(got)-1].Template != "new" {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}

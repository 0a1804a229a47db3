//go:build integration

package plugin

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/test/await"
)

func (u user) deploy() *appsv1.Deployment {
	u.Helper()
	d := &appsv1.Deployment{ObjectMeta: u.meta("worker")}
	u.ok(yaml.UnmarshalStrict([]byte(`{selector: {matchLabels: {app: w}},
		template: {metadata: {labels: {app: w}}, spec: {containers: [{name: w, image: w, env: [{name: MINE, value: x}]}]}}}`), &d.Spec))
	u.ok(api.Create(u.Context(), d))
	return d
}

func (u user) deployment() *appsv1.Deployment {
	u.Helper()
	d := &appsv1.Deployment{ObjectMeta: u.meta("worker")}
	u.ok(api.Get(u.Context(), client.ObjectKeyFromObject(d), d))
	return d
}

// leaveConfigured leaves the WorkQueue tasks and its Deployment as an operator that has stopped would.
func (u user) leaveConfigured(replicas int32) (wq *v1alpha1.WorkQueue, original *appsv1.Deployment) {
	u.Helper()
	wq, original = u.create("tasks", "workers: {targetRef: {name: worker}, sidecar: {}}"), u.deploy()
	fields, _ := workload.Configure(wq, original, workload.Image{Name: "operator"})
	owner := client.FieldOwner(v1alpha1.FieldManager)
	u.ok(api.Apply(u.Context(), fields, owner, client.ForceOwnership))
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	u.ok(api.SubResource("scale").Update(u.Context(), u.deployment(), client.WithSubResourceBody(scale), owner))
	return wq, original
}

func (u user) wantReleased(original *appsv1.Deployment, replicas int32) {
	u.Helper()
	original.Spec.Replicas = &replicas
	now := u.deployment()
	if diff := cmp.Diff(original.Spec, now.Spec); diff != "" || len(now.Annotations) > 0 {
		u.Errorf("annotations %v, spec (-want +got)\n%s", now.Annotations, diff)
	}
}

func TestReleaseWorksWhenTheWorkQueueIsGone(t *testing.T) {
	u := newUser(t)
	wq, original := u.leaveConfigured(7)
	u.ok(api.Delete(t.Context(), wq))
	u.run("release worker").ends(exitFailed, "no Deployment")
	u.run("release tasks").ends(exitOK, "deployment.apps/worker released")
	u.wantReleased(original, 7)
	u.run("release deploy/worker").ends(exitOK, "deployment.apps/worker unchanged")
}

func TestReleaseWorksWithoutTheOperator(t *testing.T) {
	u := newUser(t)
	_, original := u.leaveConfigured(0)
	u.run("release deployment/worker --timeout 300ms").ends(exitOK, "tasks suspended", "worker released", "not to be running", "stays at 0 replicas")
	u.wantReleased(original, 0)
}

func TestReleaseLetsTheAdministratorsPolicyApplyAgain(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(nil)
	v.Declare("gone", nil)
	v.Declare("other", nil)
	u.login(v)
	v.Do(http.MethodPut, v.Path("policies", "theirs"), map[string]any{"pattern": ".*", "definition": map[string]int{"max-length": 1000}}, nil)
	var members []topology.Member
	for _, queue := range []string{"a b", "gone", "other"} {
		members = append(members, topology.Member{Namespace: u.namespace, Queue: queue,
			Policy: topology.Policy{ApplyTo: "queues", Priority: 1, Definition: topology.Settings{"max-length": topology.Int(5)}}})
	}
	ours := topology.Share(nil, members, "").Joins()[0].Policy
	v.Do(http.MethodPut, v.Path("policies", ours.Name), ours, nil)
	wantPolicy := func(queue, want string) {
		t.Helper()
		await.Until(t, timeout, func() error {
			var got struct{ Policy string }
			if v.Do(http.MethodGet, v.Path("queues", queue)+"?disable_stats=true", nil, &got); got.Policy != want {
				return fmt.Errorf("%q has the policy %q, want %q", queue, got.Policy, want)
			}
			return nil
		})
	}

	u.run("release tasks").ends(exitOK, "has declared no queue")
	u.report("tasks", declared)
	u.run("release tasks --timeout 100ms --management-url http://"+u.deadEnd()).ends(exitFailed, "tasks suspended", "--management-url")
	wantPolicy("a b", ours.Name)
	u.run("release tasks").ends(exitOK, `queue "a b" released`, "a rejected message is now dropped")
	wantPolicy("a b", "theirs")

	u.run("release gone").ends(exitFailed, "add --secret")
	u.run("release gone --secret broker").ends(exitOK, `queue "gone" released`)
	wantPolicy("gone", "theirs")
	wantPolicy("other", ours.Name)
}

//go:build integration

package plugin

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/test/await"
)

// installOperator makes the Deployment of an operator that watches one namespace. It has no pod.
func (u user) installOperator(name, watched string) *appsv1.Deployment {
	u.Helper()
	labels := map[string]string{"app.kubernetes.io/name": "workqueue-operator"}
	operator := &appsv1.Deployment{ObjectMeta: u.meta(name)}
	operator.Labels = labels
	operator.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	operator.Spec.Template.Labels = labels
	operator.Spec.Template.Spec.Containers = []corev1.Container{{Name: "manager", Image: "operator", Args: []string{"--namespace=" + watched}}}
	u.ok(api.Create(u.Context(), operator))
	return operator
}

func (u user) setReady(operator *appsv1.Deployment) {
	u.Helper()
	operator.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1}
	u.ok(api.Status().Update(u.Context(), operator))
}

func TestWhyAndTopSayThatTheirOperatorIsDown(t *testing.T) {
	const warning = "the status may be out of date"
	u := newUser(t)
	u.create("tasks", "")
	u.report("tasks", "observedGeneration: 1, messagesReady: 0")
	u.setReady(u.installOperator("theirs", "another-team"))
	operator := u.installOperator("ours", u.namespace)

	advice := "kubectl describe deployment ours -n " + u.namespace
	if out := u.run("why tasks").ends(exitOK, warning, advice); strings.Contains(out, "Nothing is wrong") {
		t.Errorf("got\n%s", out)
	}
	if out := u.run("top --no-headers").ends(exitOK, warning, advice); strings.Count(out, "\n") != 1 {
		t.Errorf("want only the row on standard output, got\n%s", out)
	}
	watch := u.run("top --watch")
	watch.awaits("tasks 0")
	watch.interrupt()
	watch.ends(exitOK, warning, "tasks 0")

	u.setReady(operator)
	u.run("why tasks").ends(exitOK, "Nothing is wrong.")
}

func TestCommandsThatNeedTheOperatorSayThatItIsDown(t *testing.T) {
	const warning = "The operator has no ready pod"
	u := newUser(t)
	u.create("tasks", "workers: {targetRef: {name: a}, sidecar: {}}")
	u.installOperator("ours", u.namespace)
	u.run("pause tasks").ends(exitOK, "tasks paused", warning)
	u.run("redrive tasks --wait=false").ends(exitOK, "redrive requested", warning)
}

func TestWhyAndTopNeedNoRightToSeeTheOperator(t *testing.T) {
	u := newUser(t)
	u.create("tasks", "")
	u.report("tasks", "observedGeneration: 1")
	u.installOperator("ours", u.namespace)
	u.ok(api.Create(t.Context(), &rbacv1.Role{
		ObjectMeta: u.meta("reader"),
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"workqueue.dev"}, Resources: []string{"workqueues"}, Verbs: []string{"get", "list"}}},
	}))
	u.ok(api.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: u.meta("reader"),
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: "reader"},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: "reader"}},
	}))

	// The API server takes a moment to learn of the role.
	await.Until(t, timeout, func() error {
		why := u.run("why tasks --as reader")
		<-why.code
		return why.shows("Nothing is wrong.")
	})
	top := u.run("top --as reader")
	top.ends(exitOK, "tasks")
	if warnings := top.stderr.String(); warnings != "" {
		t.Errorf("got %q", warnings)
	}
}

//go:build integration

package plugin

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
)

const someTime = "'2020-01-01T00:00:00Z'"

func TestRedriveShowsTheProgressOfItsOwnRequest(t *testing.T) {
	u := newUser(t)
	u.create("tasks", "")
	u.report("tasks", "redrive: {request: earlier, startTime: %[1]s, completionTime: %[1]s, total: 1, moved: 1}", someTime)
	redrive := u.run("redrive tasks")
	redrive.awaits("waiting for the operator")
	u.report("tasks", "redrive: {request: %q, completionTime: null, total: 9, moved: 4, message: The queue is full.}",
		u.get("tasks").Annotations[v1alpha1.RedriveAnnotation])
	redrive.awaits("moved 4 of 9 messages. The queue is full.")
	u.report("tasks", "redrive: {completionTime: %s, moved: 9, message: null}", someTime)
	redrive.ends(exitOK, "tasks redriven: moved 9 of 9 messages\n")
}

func TestARedriveThatCannotEndSaysWhy(t *testing.T) {
	u := newUser(t)
	wq := u.create("tasks", "suspend: true")
	u.run("redrive tasks").ends(exitFailed, "is suspended")
	if annotations := u.get("tasks").Annotations; len(annotations) > 0 {
		t.Errorf("a request lies in wait: %v", annotations)
	}
	u.run("resume tasks").ends(exitOK)
	u.run("redrive tasks --wait=false").ends(exitOK, "redrive requested")
	u.run("redrive tasks --timeout 300ms").ends(exitFailed, "not done after 300ms. The redrive goes on")

	redrive := u.run("redrive tasks")
	redrive.awaits("waiting")
	redrive.interrupt()
	redrive.ends(exitInterrupted, "The redrive goes on")

	redrive = u.run("redrive tasks")
	redrive.awaits("waiting")
	u.ok(api.Patch(t.Context(), wq, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":null}}`))))
	redrive.ends(exitFailed, "taken off the WorkQueue")
}

//go:build integration

package controllers_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/test/await"
)

// upgradable has a Deployment and a WorkQueue of each name. Their pods never become ready, so a rollout never ends.
type upgradable struct {
	*world
	names []string
}

func newUpgradable(t *testing.T, names ...string) upgradable {
	u := upgradable{newWorld(t), names}
	for _, name := range names {
		u.deploy(name, 0)
		u.apply(name, fmt.Sprintf("workers: {targetRef: {name: %s}, sidecar: {}}", name))
		u.awaitReady(name)
		u.kubectl("", "scale", "deployment", name, "--replicas=1")
	}
	u.until(func() error { return equal("the pods", len(u.pods()), len(names)) })
	return u
}

func (u upgradable) upgrade(concurrent int) {
	u.operator.flags = append(u.operator.flags, "--sidecar-image=new", fmt.Sprint("--sidecar-upgrades-concurrent=", concurrent))
	u.operator.restart()
}

// wantUpgraded gives the names of those that have the new sidecar, once they are so many and stay so.
func (u upgradable) wantUpgraded(want int) (names []string) {
	u.t.Helper()
	check := func() error {
		names = slices.DeleteFunc(slices.Clone(u.names), func(name string) bool { return workload.SidecarImage(new(u.podSpec(name))) != "new" })
		return equal("the Deployments with the new sidecar", len(names), want)
	}
	u.until(check)
	await.Throughout(u.t, 6*time.Second, check)
	return names
}

func TestANewSidecarReachesAFewDeploymentsAtATimeAndAStuckOneGivesUpItsTurn(t *testing.T) {
	u := newUpgradable(t, "a", "b", "c", "d")
	u.upgrade(2)
	first := u.wantUpgraded(2)
	u.operator.restart()
	u.wantUpgraded(2)
	u.kubectl("", "patch", "deployment", first[0], "--patch", `{"spec":{"progressDeadlineSeconds":1}}`)
	u.wantUpgraded(3)
}

func TestWithNoUpgradesUnaskedADeploymentWaitsUntilItIsAtZeroOrItsWorkersChange(t *testing.T) {
	u := newUpgradable(t, "a", "b")
	u.upgrade(0)
	u.awaitCondition("a", v1alpha1.ConditionWorkersConfigured, metav1.ConditionTrue, v1alpha1.ReasonSidecarOutdated)
	u.awaitCondition("a", v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonReady, "SidecarOutdated")
	u.apply("a", "workers: {targetRef: {name: a}, sidecar: {}, paused: true}\nqueue: {maxLength: 5}")
	u.wantUpgraded(0)

	u.operator.kill()
	u.apply("a", "workers: {targetRef: {name: a}, sidecar: {}, prefetch: 2}")
	u.operator.start()
	must(t, equal("the upgraded", u.wantUpgraded(1)[0], "a"))
	u.kubectl("", "scale", "deployment", "b", "--replicas=0")
	u.wantUpgraded(2)
}

func TestWhatAPodWithoutTheSidecarCannotDoIsNotShownAsInForce(t *testing.T) {
	t.Parallel()
	w := newNamespace(t, rabbit.NewVhost(t))
	w.applyManifest(deployment("worker"))
	w.until(func() error { return equal("the pods", len(w.pods()), 1) })
	w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}, paused: true}")
	w.served()
	w.awaitCondition(tasks, v1alpha1.ConditionFlowing, metav1.ConditionUnknown, v1alpha1.ReasonPending, "not known to be in force")
	w.awaitCondition(tasks, v1alpha1.ConditionWorkersConfigured, metav1.ConditionUnknown, v1alpha1.ReasonPending, "paused", "rollout")
	w.kubectl("", "patch", "deployment", "worker", "--patch", `{"spec":{"progressDeadlineSeconds":1}}`)
	w.awaitEvent(corev1.EventTypeWarning, string(v1alpha1.ReasonRolloutStuck), "paused is not in force")
}

func TestNoArgumentOfAnEarlierSidecarSurvivesUnderTheNewImage(t *testing.T) {
	t.Parallel()
	w := newNamespace(t, rabbit.NewVhost(t))
	w.applyManifest(deployment("worker"))
	w.kubectl(deployment("worker")+"      initContainers:\n      - {name: workqueue-sidecar, image: old, restartPolicy: Always, args: [serve, --queue=tasks]}\n",
		"apply", "--server-side", "--field-manager="+v1alpha1.FieldManager, "--filename=-")
	w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}}")
	w.served("--sidecar-image=new")
	w.until(func() error { return equal("the image", workload.SidecarImage(new(w.podSpec("worker"))), "new") })
	if args := w.podSpec("worker").InitContainers[0].Args; slices.Contains(args, "--queue=tasks") {
		t.Errorf("the new sidecar is started with %q", args)
	}
}

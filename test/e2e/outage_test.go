//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

// Each job begins by dialling the test, so with that link down every job crashes the worker.
func TestAnOutageThatCrashesEveryJobIsReportedAndLeavesNoMessageDead(t *testing.T) {
	t.Parallel()
	// The outage goes on for this long once it has been reported, which is through the kubelet's next restarts.
	const outage = 30 * time.Second
	s := newSite(t)
	dependency := newLink(t, s.address)
	s.address = dependency.address
	s.applyWorkQueue("sidecar: {}", "minReplicas: 2, maxReplicas: 2")
	s.Apply(stubbornWorker)
	s.awaitIdle(2)

	dependency.cut()
	for range 30 {
		s.submit(0)
	}
	s.awaitReason(v1alpha1.ConditionReady, v1alpha1.ReasonWorkerCrashing)
	await.Throughout(t, outage, func() error {
		conditions := s.WorkQueue("tasks").Status.Conditions
		if !meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionReady) {
			return fmt.Errorf("no job can succeed, but the conditions are %v", conditions)
		}
		return nil
	})

	dependency.restore()
	s.awaitAllDone()
	s.AwaitReady("tasks")
	s.wantNoDeadMessage()
}

// Both pods ask for no message for a while after the broker's return, although messages wait.
func TestABusyPodAndOneThatReconnectsLateOutliveTheBrokersAbsence(t *testing.T) {
	t.Parallel()
	// The broker stays away for this long once that has been reported.
	const absence = 15 * time.Second
	s := newSite(t)
	messaging := newLink(t, kube.Broker.Address())
	management := newLink(t, strings.TrimPrefix(kube.Broker.ManagementURL(), "http://"))
	s.Kubectl("patch", "secret", "rabbitmq", "--patch", fmt.Sprintf(
		`{"stringData": {"uri": %q, "managementUri": %q}}`,
		strings.Replace(s.Vhost.URL(), messaging.target, messaging.address, 1),
		"http://"+management.address,
	))
	s.applyWorkQueue("sidecar: {}", "minReplicas: 2, maxReplicas: 2")
	s.Apply(workerDeployment + `{name: worker, image: "localhost/replay:local", args: [worker, -reconnect-after, 30s]}`)
	s.awaitIdle(2)
	s.AwaitPods(2)
	pods := s.livePodNames()
	keepsItsPods := func() error {
		if now := s.livePodNames(); !slices.Equal(now, pods) {
			return fmt.Errorf("the pods were %v, and are now %v", pods, now)
		}
		return nil
	}
	s.start(35 * time.Second)

	messaging.cut()
	management.cut()
	for range 5 {
		s.submit(0)
	}
	s.awaitReason(v1alpha1.ConditionReady, v1alpha1.ReasonBrokerUnreachable)
	await.Throughout(t, absence, keepsItsPods)

	messaging.restore()
	management.restore()
	s.awaitAllDone()
	s.awaitIdle(2)
	must(t, keepsItsPods())
	if cutOff := s.interruptions(); len(cutOff) > 0 {
		t.Errorf("jobs were cut off at %v", cutOff)
	}
	s.wantNoDeadMessage()
}

// livePodNames gives the sorted names of the pods that are not being deleted.
func (s *site) livePodNames() []string {
	s.t.Helper()
	var names []string
	for _, pod := range s.Pods() {
		if pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *site) wantNoDeadMessage() {
	s.t.Helper()
	dead, err := s.Vhost.Inspect("tasks.dead")
	must(s.t, err)
	if dead.Messages > 0 {
		s.t.Errorf("%d messages are dead", dead.Messages)
	}
}

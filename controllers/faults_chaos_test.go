//go:build integration && chaos

package controllers_test

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

func hung(b *broker.Broker) fault {
	return fault{"hung", func() error { return b.Signal(syscall.SIGSTOP) }, func() error { return b.Signal(syscall.SIGCONT) }, unreachable}
}

func ctl(b *broker.Broker, args ...string) func() error {
	return func() error { return b.Ctl(args...) }
}

func because(reasons ...v1alpha1.Reason) []v1alpha1.Reason { return reasons }

// endureInTime holds each fault to what docs/faults.md promises.
func (f *fleet) endureInTime(faults ...fault) {
	f.t.Helper()
	for _, fault := range faults {
		named, healed := f.endure(fault)
		f.t.Logf("%s: named in %.1f s, healed in %.1f s", fault.name, named.Seconds(), healed.Seconds())
		if named > 15*time.Second || healed > 30*time.Second {
			f.t.Errorf("%s: want it named in 15 s, and healed in 30 s", fault.name)
		}
	}
}

func TestEachBrokerFaultIsNamedAndHealsAndRemovesNoPod(t *testing.T) {
	for line, queueType := range map[string]string{broker.Current: "Quorum", broker.Older: "Classic"} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			b := broker.New(t, broker.Options{Line: line})
			w := newNamespace(t, b.NewVhost(t))
			secret := w.addUser("operator", "monitoring,policymaker")
			user := secret["username"]
			w.secret("rabbitmq", secret)
			closeAll := ctl(b, "close_all_connections", "--vhost", w.Name, "test")
			busyFleet(w.served(), queueType).endureInTime(
				killed(b), hung(b), managementDown(b),
				fault{"stopped", func() error { b.Stop(); return nil }, b.Start, unreachable},
				fault{
					"only AMQP down",
					func() error {
						return errors.Join(eval(b, "rabbit_networking:stop_tcp_listener({%q, %d}).", b.Host, b.Port)(), closeAll())
					},
					eval(b, "rabbit_networking:start_tcp_listener({%q, %d}, 1, 1).", b.Host, b.Port), because(v1alpha1.ReasonBrokerUnreachable),
				},
				fault{
					"a memory alarm", ctl(b, "set_vm_memory_high_watermark", "0"), ctl(b, "set_vm_memory_high_watermark", "0.6"),
					because(v1alpha1.ReasonBrokerAlarm),
				},
				fault{
					"a revoked password", ctl(b, "change_password", user, "other"), ctl(b, "change_password", user, password),
					because(v1alpha1.ReasonLoginRefused),
				},
				fault{
					"no tags", ctl(b, "set_user_tags", user), ctl(b, "set_user_tags", user, "monitoring", "policymaker"),
					because(v1alpha1.ReasonLoginRefused),
				},
			)
		})
	}
}

func TestAWipedBrokerIsSetUpAgain(t *testing.T) {
	t.Parallel()
	b := broker.New(t, broker.Options{})
	w := newNamespace(t, b.NewVhost(t)).served()
	f := w.newFleet(0).run()
	w.apply(tasks, scaled+"queue: {type: Quorum, messageTTL: 1h}")
	w.awaitReady(tasks)
	b.Kill()
	must(t, errors.Join(b.Wipe(), b.Start()))
	w.awaitTrouble(tasks, v1alpha1.ReasonVhostNotFound)
	b.NewNamedVhost(t, w.Name)
	w.awaitEvent("Warning", "Repaired")
	w.awaitSetting(tasks, "message-ttl", "3600000")
	w.publish(1, fail)
	w.publish(1, "0s")
	f.awaitCount(&f.acked, 1)
	w.awaitCounts("0/0/0/1")
}

func TestWithTheMetricsCollectorOffItStillScalesBothWays(t *testing.T) {
	t.Parallel()
	b := broker.New(t, broker.Options{Config: "management_agent.disable_metrics_collector = true"})
	w := newNamespace(t, b.NewVhost(t)).served()
	f := busyFleet(w, "Quorum")
	w.awaitCondition(tasks, v1alpha1.ConditionConsumersConform, metav1.ConditionUnknown, v1alpha1.ReasonConsumersUnknown)
	f.wantHistory(settled, f.replicas()...)
	f.release()
	f.awaitReplicas(0)
	must(t, equal("the jobs redelivered", f.read(&f.redelivered), 0))
}

func TestAClusterThatLosesNodesRemovesNoPodAndRecreatesNoQueue(t *testing.T) {
	t.Parallel()
	entry := broker.New(t, broker.Options{})
	home, third := broker.New(t, broker.Options{Peer: entry}), broker.New(t, broker.Options{Peer: entry})
	// The queues live on one node, and the operator and the workers talk to another.
	fleetOf := func(queueType string, arguments amqp.Table) *fleet {
		vhost := home.NewVhost(t)
		vhost.Declare(tasks, arguments)
		vhost.Broker = entry
		return busyFleet(newNamespace(t, vhost).served(), queueType)
	}
	quorum, classic := fleetOf("Quorum", amqp.Table{"x-queue-type": "quorum"}), fleetOf("Classic", nil)
	unavailable := append(because(v1alpha1.ReasonQueueUnavailable, v1alpha1.ReasonCountsUnknown), unreachable...)

	leadFrom := func(node *broker.Broker) {
		must(t, entry.Ctl("eval", fmt.Sprintf(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<%q>>, queue, <<"tasks">>)), `+
			`rabbit_quorum_queue:transfer_leadership(Q, '%s').`, quorum.Name, node.Node())))
	}

	// Another member takes over in seconds, so there may be nothing to name.
	for _, fault := range []fault{hung(home), killed(home)} {
		leadFrom(home)
		before := quorum.replicas()
		must(t, fault.begin())
		quorum.wantHistory(20*time.Second, before...)
		must(t, fault.end())
		for _, f := range []*fleet{quorum, classic} {
			f.awaitReady(tasks)
			f.awaitCounts("0/5/0/0")
		}
		quorum.wantHistory(0, before...)
	}
	classic.endureInTime(fault{"a classic queue's node down", killed(home).begin, home.Start, unavailable})
	for name, leader := range map[string]*broker.Broker{"with the leader": home, "but not the leader": entry} {
		leadFrom(leader)
		quorum.endureInTime(fault{
			"the majority lost, " + name, func() error { home.Kill(); third.Kill(); return nil },
			func() error {
				started := make(chan error)
				go func() { started <- home.Start() }()
				return errors.Join(third.Start(), <-started)
			}, unavailable,
		})
	}
	for _, f := range []*fleet{quorum, classic} {
		if history := f.replicas(); !slices.IsSorted(history) {
			t.Errorf("the replicas went %v", history)
		}
	}
}

func TestADeletionGivesUpOnADeadBroker(t *testing.T) {
	t.Parallel()
	b := broker.New(t, broker.Options{})
	w := newNamespace(t, b.NewVhost(t)).served()
	w.apply(tasks, "queue: {deletionPolicy: Delete}")
	w.awaitReady(tasks)
	b.Kill()
	wq := w.wq(tasks)
	w.delete(wq)
	await.Throughout(t, 100*time.Second, func() error { return equal("the finalizers", len(w.wq(tasks).Finalizers), 1) })
	w.awaitGone(wq)
	w.awaitEvent("Warning", "QueueLeft")
}

func TestAHundredWorkQueuesFailingLeakNothing(t *testing.T) {
	w := newWorld(t)
	nobody, err := broker.FreeAddress()
	must(t, err)
	w.secret("rabbitmq", map[string]string{"uri": "amqp://guest:guest@" + nobody, "managementUri": "http://" + nobody})
	for i := range 99 {
		w.apply(fmt.Sprint("other-", i), "")
	}
	w.apply(tasks, "")
	w.awaitTrouble(tasks, v1alpha1.ReasonBrokerUnreachable)
	w.staysFlat(200)
}

func TestAHungBrokerDelaysOnlyItsOwnWorkQueues(t *testing.T) {
	w := newWorld(t)
	b := broker.New(t, broker.Options{})
	w.secret("hung", secretFor(b.NewVhost(t)))
	for i := range 200 {
		w.apply(fmt.Sprint("other-", i), "broker: {secretRef: {name: hung}}")
	}
	w.awaitReady("other-199")
	must(t, hung(b).begin())
	defer func() { must(t, hung(b).end()) }()

	f := w.newFleet(0)
	w.apply(tasks, scaled)
	w.awaitReady(tasks)
	w.publish(3, hold)
	f.wantHistory(0, 0, 3)
	w.until(func() error { return equal("a hung one being ready", isReady(w.wq("other-0")) == nil, false) })
	w.publish(2, hold)
	f.wantHistory(0, 0, 3, 5)
}

func TestAHundredMessagesASecondKeepTenToFourteenPods(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0).run()
	w.apply(tasks, workers+"scaling: {maxReplicas: 30, scaleDownDelay: 30s}")
	w.awaitReady(tasks)
	ch, tick := w.Channel(), time.Tick(10*time.Millisecond)
	var steadyFrom int
	for sent := range 24000 {
		<-tick
		must(t, ch.Publish("", tasks, false, false, amqp.Publishing{Body: []byte("100ms")}))
		if sent == 12000 {
			steadyFrom = len(f.replicas()) - 1
		}
	}
	if steady := f.replicas()[steadyFrom:]; slices.Min(steady) < 10 || slices.Max(steady) > 14 || len(steady) > 4 {
		t.Errorf("in the last two minutes the replicas went %v", steady)
	}
	t.Log(f.replicas())
}

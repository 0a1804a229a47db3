//go:build integration

package main

import (
	"log"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/broker"
)

const queue = "tasks"

var rig sidecartest.Rig

func TestMain(m *testing.M) {
	if err := rig.Run(m); err != nil {
		log.Fatal(err)
	}
}

func newPod(t testing.TB) (*sidecartest.Pod, *broker.Vhost) {
	v := rig.Broker.NewVhost(t)
	v.Declare(queue, nil)
	return sidecartest.NewPod(t, v.URL()), v
}

func consume(t testing.TB, ch *amqp.Channel) <-chan amqp.Delivery {
	t.Helper()
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	must(t, err)
	return deliveries
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAKilledSidecarRequeuesAndItsSuccessorDrains(t *testing.T) {
	t.Parallel()
	pod, v := newPod(t)
	sidecartest.Fill(v, queue, 5)
	pod.SetSettings(sidecartest.Settings(sidecartest.Prefetch(3)))
	first := rig.Serve(pod)
	_, ch := pod.Connect()
	consume(t, ch)
	sidecartest.Settles(t, v, queue, 2, 1)
	hook := pod.PreStop()
	rig.Drain(pod)
	hook.Blocks()

	first.Signal(syscall.SIGKILL)
	hook.Returns("failed")
	sidecartest.Settles(t, v, queue, 5, 0)
	if !ch.IsClosed() {
		t.Error("the worker has not noticed")
	}

	rig.Serve(pod)
	_, ch = pod.Connect()
	deliveries := consume(t, ch)
	<-deliveries
	<-deliveries
	last := <-deliveries
	hook = pod.PreStop()
	rig.Drain(pod)
	hook.Blocks()
	must(t, last.Ack(true))
	hook.Returns("drained")
	sidecartest.Settles(t, v, queue, 2, 0)
}

func TestSIGTERMPassesTheLastAckAndExits(t *testing.T) {
	t.Parallel()
	pod, v := newPod(t)
	sidecartest.Fill(v, queue, 3)
	pod.SetSettings(sidecartest.Settings(sidecartest.Prefetch(1)))
	sidecar := rig.Serve(pod)
	conn, ch := pod.Connect()
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	must(t, (<-consume(t, ch)).Ack(false))
	sidecar.Signal(syscall.SIGTERM)
	if code := sidecar.ExitCode(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if err := <-closed; err.Code != amqp.ConnectionForced {
		t.Errorf("the worker was told %v", err)
	}
	sidecartest.Settles(t, v, queue, 2, 0)
}

func TestARestartedSidecarTakesNoWorkThatAPauseMayForbid(t *testing.T) {
	t.Parallel()
	pod, v := newPod(t)
	sidecartest.Fill(v, queue, 3)
	settings := contract.Settings{Queues: []contract.Queue{{Name: queue}}, Concurrency: 2, Paused: true}
	restart := func(old *sidecartest.Process) *sidecartest.Process {
		if old != nil {
			old.Signal(syscall.SIGKILL)
			old.ExitCode()
		}
		sidecar := rig.Serve(pod)
		_, ch := pod.Connect()
		consume(t, ch)
		sidecartest.Settles(t, v, queue, 3, 0)
		return sidecar
	}
	unusable := func(r contract.Report) bool {
		return r.Unusable != "" && r.Revision == "" && r.Gate == contract.GatePaused
	}

	sidecar := restart(nil) // with no file
	pod.AwaitReport(unusable)
	pod.Configure(settings)
	sidecar = restart(sidecar)
	pod.SetSecret(contract.KeySettings, `{"version":1,"pau`)
	restart(sidecar)
	pod.AwaitReport(unusable)

	settings.Paused = false
	pod.Configure(settings)
	sidecartest.Settles(t, v, queue, 1, 1)
}

func TestItServesAndDrainsWithNoBroker(t *testing.T) {
	t.Parallel()
	pod := sidecartest.NewPod(t, "")
	rig.Serve(pod)
	rig.Drain(pod)
	pod.PreStop().Returns("drained")
}

func TestAPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	pod, second := sidecartest.NewPod(t, ""), sidecartest.NewPod(t, "")
	rig.Serve(pod)
	second.Port = pod.Port
	if code := second.Start(rig.ServeCommand(second)).ExitCode(); code != 1 {
		t.Errorf("exit code %d", code)
	}
	second.AwaitLog("workers.sidecar.port")
}

func TestBadUsageNamesTheCause(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"":                     "no command",
		"fly":                  `unknown command "fly"`,
		"serve":                "WORKQUEUE_SECRET_DIR must be set",
		"serve --port=1 b":     `not "b"`,
		"serve --port=65536":   "from 1 to 65535",
		"wait --drain-port=0":  "from 1 to 65535",
		"drain --drain-port=1": "no sidecar is serving with drain port 1",
	} {
		cmd := exec.Command(rig.Program, strings.Fields(args)...)
		cmd.Env = []string{}
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%q gives %q (%v), want %q", args, out, err, want)
		}
	}
}

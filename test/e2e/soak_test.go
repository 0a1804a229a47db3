//go:build e2e && chaos

package e2e

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/test/cluster"
)

// A mishap is over when its function returns.
type mishap struct {
	name string
	// cuts is true if it ends a worker's connection, which can end the job of a pod that is draining.
	cuts  bool
	cause func()
}

// The soak signals the API server and containers, so it needs the one-node cluster.
func TestTenMinutesOfFaultsLoseAndInterruptNothing(t *testing.T) {
	s := newSite(t)
	s.applyWorkQueue("sidecar: {}", "maxReplicas: 8, targetWait: 2s, scaleDownDelay: 10s")
	s.Apply(stubbornWorker)
	s.AwaitReady("tasks")
	ctx, stop := context.WithTimeout(t.Context(), 10*time.Minute)
	defer stop()
	published := make(chan struct{})
	go func() { s.publishWaves(ctx); close(published) }()

	random, excused := rand.New(rand.NewPCG(1, 0)), [][2]time.Time{}
	suffer := func(mishaps []mishap) {
		for _, i := range random.Perm(len(mishaps)) {
			if time.Sleep(time.Duration(4+random.IntN(8)) * time.Second); ctx.Err() != nil {
				return
			}
			began := time.Now()
			t.Log(began.Format(time.TimeOnly), mishaps[i].name)
			if mishaps[i].cause(); mishaps[i].cuts {
				excused = append(excused, [2]time.Time{began, time.Now().Add(3 * time.Second)})
			}
		}
	}
	// What ends the operator comes first, so that one process is measured through the rest.
	suffer(append(s.mishaps(), s.operatorMishaps()...))
	before := s.operatorUse()
	for ctx.Err() == nil {
		suffer(s.mishaps())
	}
	<-published
	s.rollOut() // this worker exits without a broker, so its pods are by now slow to restart
	s.awaitAllDone()
	after := s.operatorUse()
	s.AwaitPods(0)

	t.Logf("%d jobs, %d cut off with their connection; the operator went from %v to %v", s.count, len(s.interruptions()), before, after)
	for _, at := range s.interruptions() {
		if !slices.ContainsFunc(excused, func(span [2]time.Time) bool { return at.After(span[0]) && at.Before(span[1]) }) {
			t.Errorf("a job was interrupted at %s", at.Format(time.TimeOnly))
		}
	}
	for name, slack := range map[string]float64{"process_start_time_seconds": 1, "go_goroutines": 10, "process_open_fds": 4, "process_resident_memory_bytes": 10e6} {
		if after[name] > before[name]+slack {
			t.Errorf("%s went from %v to %v", name, before[name], after[name])
		}
	}
}

// publishWaves alternates 20 busy and 20 quiet seconds, so that there are scale-downs.
func (s *site) publishWaves(ctx context.Context) {
	random := rand.New(rand.NewPCG(2, 0))
	for began := time.Now(); ctx.Err() == nil; time.Sleep(400 * time.Millisecond) {
		if time.Since(began)/(20*time.Second)%2 == 1 && random.IntN(5) > 0 {
			continue
		}
		_, body := s.nextJob(time.Duration(200+random.IntN(2800)) * time.Millisecond)
		for s.publishOnce(body) != nil && s.t.Context().Err() == nil {
			time.Sleep(time.Second)
		}
	}
}

func (s *site) publishOnce(body string) error {
	conn, err := amqp.Dial(s.Vhost.URL())
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirm, err := ch.PublishWithDeferredConfirm("", "tasks", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)})
	if err == nil && !confirm.Wait() {
		return errors.New("not confirmed")
	}
	return err
}

// mishaps are those that reach a real pod. The broker's other faults are tested in controllers.
func (s *site) mishaps() []mishap {
	return []mishap{
		{"a rollout", false, s.rollOut},
		{"an eviction", false, s.evictAll},
		{"the broker killed", true, func() { kube.Broker.Kill(); must(s.t, kube.Broker.Start()) }},
		{"the API server away", false, func() { s.pauseAPIServer(4 * time.Second) }},
		{"the sidecars killed", true, func() { s.kill(s.Namespace, "workqueue-sidecar") }},
		{"the Deployment recreated", false, func() { s.Kubectl("delete", "deployment/worker"); s.Apply(stubbornWorker) }},
	}
}

func (s *site) operatorMishaps() []mishap {
	return []mishap{
		{"the operator killed", false, func() { s.kill(kube.Operator(s.t), "manager") }},
		{"the API server away for longer than the lease", false, func() { s.pauseAPIServer(20 * time.Second) }},
	}
}

// The test runs in the cluster's own PID namespace, so it finds no other API server.
func (s *site) pauseAPIServer(period time.Duration) {
	pid, err := strconv.Atoi(kube.Run(s.t, "pgrep", "--exact", "kube-apiserver"))
	must(s.t, err)
	must(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	time.Sleep(period)
	must(s.t, syscall.Kill(pid, syscall.SIGCONT))
}

func (s *site) kill(ns *cluster.Namespace, container string) {
	for _, pod := range ns.Pods() {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if id, ok := strings.CutPrefix(status.ContainerID, "containerd://"); ok && status.Name == container {
				_, _ = kube.Try("", "ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "KILL", id) // it may have ended
			}
		}
	}
}

func (s *site) operatorUse() map[string]float64 {
	time.Sleep(30 * time.Second) // for a lease to pass on, and connections to be made again
	s.t.Helper()
	operator := kube.Operator(s.t)
	text := operator.Kubectl("get", "--raw", "/api/v1/namespaces/"+operator.Name+"/pods/"+operator.Pods()[0].Name+":8080/proxy/metrics")
	use := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^(go_goroutines|process_(?:open_fds|resident_memory_bytes|start_time_seconds)) (.+)$`).FindAllStringSubmatch(text, -1) {
		use[match[1]], _ = strconv.ParseFloat(match[2], 64)
	}
	if len(use) != 4 {
		s.t.Fatalf("the operator's metrics gave only %v", use)
	}
	return use
}

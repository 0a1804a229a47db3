//go:build integration

package controllers_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// A node runs a fleet's pods with the built sidecar. Like a kubelet, it refreshes a pod's Secret only
// when the pod changes.
type node struct {
	*fleet
	// worker is what runs in each pod, until its context ends.
	worker func(context.Context, *sidecarPod)
	// reports stands between the operator and each sidecar's port, if it is set.
	reports atomic.Pointer[func(net.Conn)]

	podsMu  sync.Mutex
	running map[string]*sidecarPod
}

type sidecarPod struct {
	*sidecartest.Pod
	name string
	// image is the worker's. template is "" unless the sidecar is told of it.
	image, template string
	kill            context.CancelFunc
	touched         string
	sidecar         atomic.Pointer[exec.Cmd]
}

// runSidecars starts every pod that has a sidecar, with a worker that consumes through it.
func (f *fleet) runSidecars() *node {
	return f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) { f.consume(conn, p.name, consumer{prefetch: 500, anonymous: true}) })
	})
}

func (f *fleet) runWorkers(worker func(context.Context, *sidecarPod)) *node {
	f.t.Helper()
	n := &node{fleet: f, worker: worker, running: map[string]*sidecarPod{}}
	var pods sync.WaitGroup
	f.t.Cleanup(func() {
		n.podsMu.Lock()
		defer n.podsMu.Unlock()
		pods.Wait()
	})
	f.follow(&corev1.PodList{}, func(event watch.Event) {
		n.podsMu.Lock()
		defer n.podsMu.Unlock()
		pod := event.Object.(*corev1.Pod)
		switch p, touched := n.running[pod.Name], pod.Annotations[workload.SettingsAnnotation]; {
		case f.t.Context().Err() != nil, workload.SidecarImage(&pod.Spec) == "":
		case event.Type == watch.Added:
			ctx, kill := context.WithCancel(f.t.Context())
			p = &sidecarPod{Pod: sidecartest.NewPod(f.t, f.URL()), name: pod.Name, kill: kill}
			p.image = pod.Spec.Containers[0].Image
			p.template = templateInEnv(pod)
			n.running[pod.Name] = p
			n.mount(p)
			pods.Go(func() { n.serveSidecar(ctx, p) })
			go n.start(ctx, pod, p)
		case event.Type == watch.Deleted:
			p.kill()
			delete(n.running, pod.Name)
		case touched != p.touched:
			p.touched = touched
			n.mount(p)
		}
	})
	return n
}

func (n *node) mount(p *sidecarPod) {
	var secret corev1.Secret
	if api.Get(n.t.Context(), client.ObjectKey{Namespace: n.ns, Name: "worker-workqueue"}, &secret) != nil {
		return // the test is over
	}
	for key, value := range secret.Data {
		path := filepath.Join(p.SecretDir, key)
		if mounted, err := os.ReadFile(path); err == nil && bytes.Equal(mounted, value) {
			continue
		}
		next := filepath.Join(p.SecretDir, "next")
		_, _ = os.WriteFile(next, value, 0o600), os.Rename(next, path)
	}
}

// serveSidecar starts it again whenever it is killed.
func (n *node) serveSidecar(ctx context.Context, p *sidecarPod) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		cmd := exec.CommandContext(ctx, sidecarProgram, "serve", fmt.Sprint("--port=", p.Port), fmt.Sprint("--drain-port=", p.DrainPort))
		cmd.Env = []string{contract.EnvSecretDir + "=" + p.SecretDir, contract.EnvPodNamespace + "=" + n.ns, contract.EnvPodName + "=" + p.name}
		cmd.Env = append(cmd.Env, contract.EnvPodTemplate+"="+p.template)
		if cmd.Stderr = p; cmd.Start() == nil {
			p.sidecar.Store(cmd)
			_ = cmd.Wait() // it is always killed
		}
	}
}

func (n *node) start(ctx context.Context, pod *corev1.Pod, p *sidecarPod) {
	ip := servePodIP(ctx, func(operator net.Conn) {
		if instead := n.reports.Load(); instead != nil {
			(*instead)(operator)
		} else if sidecar, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", p.DrainPort)); err == nil {
			defer sidecar.Close()
			go func() { _, _ = io.Copy(sidecar, operator); _ = sidecar.Close() }()
			_, _ = io.Copy(operator, sidecar)
		}
	})
	if probe := pod.Spec.InitContainers[0].ReadinessProbe; probe != nil {
		go p.followProbe(ctx, pod, ip, probe)
	} else {
		setRunning(ctx, pod, ip)
	}
	n.worker(ctx, p)
}

// servePodIP gives a pod an address of its own on the loopback, and serves the sidecar's port there.
func servePodIP(ctx context.Context, serve func(net.Conn)) (ip string) {
	for ctx.Err() == nil {
		ip = fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(250), rand.IntN(250), 1+rand.IntN(250))
		if l, err := net.Listen("tcp", net.JoinHostPort(ip, fmt.Sprint(contract.DrainPort))); err == nil {
			context.AfterFunc(ctx, func() { _ = l.Close() })
			go func() {
				for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
					go func() { serve(conn); _ = conn.Close() }()
				}
			}()
			break
		}
	}
	return ip
}

// setRunning takes "" for a pod with no address.
func setRunning(ctx context.Context, pod *corev1.Pod, ip string) {
	status := fmt.Appendf(nil, `{"status":{"phase":"Running","podIP":%q,"conditions":[{"type":"Ready","status":"True","lastTransitionTime":%q}]}}`,
		ip, time.Now().Format(time.RFC3339))
	_ = api.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, status)) // it may be gone already
}

// killSidecars ends each one's process, and so the operator's connection to it.
func (n *node) killSidecars() {
	n.podsMu.Lock()
	defer n.podsMu.Unlock()
	for _, p := range n.running {
		if cmd := p.sidecar.Load(); cmd != nil {
			_ = cmd.Process.Kill() // it may be between two runs
		}
	}
}

//go:build integration

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

// A handlerPod has a quorum queue whose failed messages go to the queue "dead". A second delivery
// that the broker counts would send a message there too.
type handlerPod struct {
	*sidecartest.Pod
	t        testing.TB
	vhost    *broker.Vhost
	dir      string
	settings contract.Settings
	sidecar  *sidecartest.Process
	// requests gets each job of the pod's web service.
	requests chan request
}

type request struct {
	header http.Header
	body   string
}

func newHandlerPod(t testing.TB, arguments amqp.Table) *handlerPod {
	v := rig.Broker.NewVhost(t)
	all := amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
	for name, value := range arguments {
		if all[name] = value; value == nil {
			delete(all, name)
		}
	}
	v.Declare(queue, all)
	v.Declare("dead", nil)
	return &handlerPod{
		Pod: sidecartest.NewPod(t, v.URL()), t: t, vhost: v, dir: t.TempDir(), requests: make(chan request, 1000),
		settings: contract.Settings{Queues: []contract.Queue{{Name: queue}}, Concurrency: 1, JobTimeout: time.Minute, Handler: &contract.Handler{}},
	}
}

// newDeclaredPod has a queue that the operator declares, which is classic or unlimited.
func newDeclaredPod(t testing.TB, arguments amqp.Table) *handlerPod {
	p := newHandlerPod(t, arguments)
	p.settings.Queues[0] = contract.Queue{Name: queue, Declared: true, RejectPoison: true}
	return p
}

var (
	classic   = amqp.Table{"x-queue-type": "classic", "x-delivery-limit": nil}
	unlimited = amqp.Table{"x-delivery-limit": -1}
)

func (p *handlerPod) runner() string { return filepath.Join(p.dir, "runner") }

func (p *handlerPod) startSidecar(env ...string) {
	p.SetSettings(p.settings)
	serve := rig.ServeCommand(p.Pod)
	serve.Env = append(serve.Env, contract.EnvHandlerDir+"="+p.dir)
	serve.Env = append(serve.Env, env...)
	if p.settings.Handler.Port == 0 {
		serve.Env = append(serve.Env, contract.EnvRunner+"="+p.runner())
	}
	p.sidecar = p.Start(serve)
	must(p.t, exec.Command(rig.Program, "wait", p.drainPort()).Run())
}

func (p *handlerPod) drainPort() string { return fmt.Sprint("--drain-port=", p.DrainPort) }

// usePort gives the handler a port on which nothing listens yet.
func (p *handlerPod) usePort() {
	h := p.settings.Handler
	if h.Port == 0 {
		h.Port, h.Path = sidecartest.NewPod(p.t, "").Port, cmp.Or(h.Path, "/")
	}
}

func (p *handlerPod) listen(handle http.HandlerFunc) *http.Server {
	p.usePort()
	l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", p.settings.Handler.Port))
	must(p.t, err)
	server := &http.Server{Handler: handle}
	go func() { _ = server.Serve(l) }()
	p.t.Cleanup(func() { _ = server.Close() })
	return server
}

// serve starts a web service that records each job, and then answers it.
func (p *handlerPod) serve(answer func(w http.ResponseWriter, r *http.Request, body string)) *http.Server {
	return p.listen(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Header.Set("Target", r.Method+" "+r.RequestURI)
		p.requests <- request{r.Header, string(body)}
		answer(w, r, string(body))
	})
}

// serveStatus answers with whatever the status then is.
func (p *handlerPod) serveStatus(first int32) *atomic.Int32 {
	status := new(atomic.Int32)
	status.Store(first)
	p.serve(func(w http.ResponseWriter, _ *http.Request, _ string) { w.WriteHeader(int(status.Load())) })
	return status
}

// serveSlowly holds each job until finish is called.
func (p *handlerPod) serveSlowly() (finish func()) {
	finished, finish := context.WithCancel(p.t.Context())
	p.serve(func(http.ResponseWriter, *http.Request, string) { <-finished.Done() })
	return finish
}

func (p *handlerPod) awaitRequests(n int) (last request) {
	p.t.Helper()
	for i := range n {
		select {
		case last = <-p.requests:
		case <-time.After(sidecartest.Patience):
			p.t.Fatalf("%d of %d jobs started", i, n)
		}
	}
	return last
}

func (p *handlerPod) noRequest() {
	p.t.Helper()
	select {
	case r := <-p.requests:
		p.t.Fatalf("job %q started", r.body)
	case <-time.After(sidecartest.Glance):
	}
}

func (p *handlerPod) awaitTrouble(text string) {
	p.t.Helper()
	p.AwaitReport(func(r contract.Report) bool { return strings.Contains(r.HandlerTrouble, text) })
}

// awaitOutcomes also waits until the pod holds nothing and has no trouble.
func (p *handlerPod) awaitOutcomes(done, failed int64) contract.Report {
	p.t.Helper()
	return p.AwaitReport(func(r contract.Report) bool {
		sum := r.Total()
		return sum.Acked == done && sum.Rejected-sum.Requeued == failed && sum.Held == 0 && r.HandlerTrouble == ""
	})
}

func (p *handlerPod) holds(name string, ready int) {
	p.t.Helper()
	await.Until(p.t, sidecartest.Patience, func() error {
		q, err := p.vhost.Inspect(name)
		if err == nil && q.Messages != ready {
			return fmt.Errorf("%s has %d messages ready, want %d", name, q.Messages, ready)
		}
		return err
	})
}

func (p *handlerPod) residentMB(field string) (megabytes float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.sidecar.Process.Pid))
	must(p.t, err)
	_, value, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(value, &megabytes)
	must(p.t, err)
	return megabytes * 1024 / 1e6
}

func TestAHandlerFollowsItsConcurrencyAndQueuesAndIsDrained(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	finish := p.serveSlowly()
	sidecartest.Fill(p.vhost, queue, 3)
	p.startSidecar()
	p.awaitRequests(1)
	p.noRequest()

	p.vhost.Declare("other", nil)
	p.settings.Concurrency = 8
	p.settings.Queues = append(p.settings.Queues, contract.Queue{Name: "missing"}, contract.Queue{Name: "other"})
	p.Configure(p.settings)
	p.awaitRequests(2)
	p.vhost.Publish("other", "4")
	if r := p.awaitRequests(1); r.header.Get("X-Workqueue-Queue") != "other" {
		t.Errorf("the job of the second queue came with %v", r.header)
	}

	hook := p.PreStop()
	rig.Drain(p.Pod)
	hook.Blocks()
	p.vhost.Publish(queue, "late")
	finish()
	hook.Returns("drained")
	p.awaitOutcomes(4, 0)
	p.holds(queue, 1)
	p.noRequest()
}

func TestPauseJobsPerPodAndTheBreakerHoldForAHandler(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	status := p.serveStatus(http.StatusInternalServerError)
	sidecartest.Fill(p.vhost, queue, 9)
	p.settings.Paused = true
	p.startSidecar()
	p.AwaitReport(func(r contract.Report) bool { return r.Total().Consumers == 1 })
	p.noRequest()

	p.settings.Paused, p.settings.JobsPerPod, p.settings.Breaker = false, 5, &contract.Breaker{Failures: 2, Probe: time.Hour}
	p.Configure(p.settings)
	p.AwaitReport(func(r contract.Report) bool { return r.Gate == contract.GateBreaker })
	p.awaitOutcomes(0, 2)

	status.Store(http.StatusOK)
	p.settings.Breaker = nil
	p.Configure(p.settings)
	if r := p.awaitOutcomes(3, 2); r.Gate != contract.GateExhausted {
		t.Errorf("after its five jobs the gate is %s", r.Gate)
	}
	p.holds(queue, 4)
}

func TestAJobThatDoesNotStartSpendsNothing(t *testing.T) {
	t.Parallel()
	for name, arguments := range map[string]amqp.Table{"quorum": nil, "auto": nil, "classic": classic} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newHandlerPod(t, arguments)
			p.settings.JobsPerPod = 2
			switch name {
			case "auto":
				p.settings.AckMode = contract.AckAuto
			case "classic":
				p.settings.Queues[0].Declared = true
			}
			large := strings.Repeat("x", 300_000)
			p.vhost.Publish(queue, large, "small")
			status := p.serveStatus(http.StatusServiceUnavailable)
			p.startSidecar()
			p.awaitRequests(4)
			p.awaitTrouble("answers 503")

			status.Store(http.StatusOK)
			if r := p.awaitOutcomes(2, 0); r.Crashes > 0 || r.Total().Timed > 2 {
				t.Errorf("the report is %+v", r)
			}
			p.holds("dead", 0)
			p.holds(queue, 0)
			for len(p.requests) > 0 {
				r := <-p.requests
				if r.header.Get("X-Workqueue-Attempt") != "1" || r.body != large && r.body != "small" {
					t.Errorf("a job of %d bytes came with %v", len(r.body), r.header)
				}
			}
		})
	}
}

func TestDrainsOfAnUnavailableHandlerSpendNoDelivery(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.settings.Prefetch = new(uint16(3))
	p.serveStatus(http.StatusTooManyRequests)
	sidecartest.Fill(p.vhost, queue, 3)
	for range 3 {
		p.startSidecar()
		p.awaitTrouble("answers 429")
		rig.Drain(p.Pod)
		p.PreStop().Returns("drained")
		p.sidecar.Signal(syscall.SIGTERM)
		p.sidecar.ExitCode()
	}
	p.holds(queue, 3)
	p.holds("dead", 0)
}

func TestAMessageIsKeptWhenItsQueueTakesNoCopy(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.vhost.Publish(queue, "only")
	p.vhost.Do(http.MethodPut, p.vhost.Path("permissions", "guest"), map[string]string{"configure": ".*", "write": "", "read": ".*"}, nil)
	status := p.serveStatus(http.StatusServiceUnavailable)
	p.startSidecar()
	p.awaitRequests(3)
	p.AwaitLog("ACCESS_REFUSED")
	status.Store(http.StatusOK)
	p.awaitOutcomes(1, 0)
	p.holds("dead", 0)
	p.holds(queue, 0)
}

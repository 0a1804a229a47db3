//go:build unix

package sidecartest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
)

// A Pod is what surrounds a sidecar. Its methods fail the test on an error.
type Pod struct {
	Port, DrainPort uint16
	SecretDir       string

	t   testing.TB
	mu  sync.Mutex
	log strings.Builder
}

// NewPod picks ports and mounts a Secret with the broker's URL.
func NewPod(t testing.TB, brokerURL string) *Pod {
	t.Helper()
	p := &Pod{t: t, Port: freePort(), DrainPort: freePort(), SecretDir: t.TempDir()}
	p.SetSecret(contract.KeyURL, brokerURL)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the pod's log:\n%s", p.Log())
		}
	})
	return p
}

var portsTried atomic.Int32

// freePort keeps below the ports of test brokers and of outgoing connections, and starts from a
// place of its own in each process.
func freePort() uint16 {
	for {
		port := 6000 + (os.Getpid()*499+int(portsTried.Add(1)))%9000
		if l, err := net.Listen("tcp", fmt.Sprintf(":%d", port)); err == nil && l.Close() == nil {
			return uint16(port)
		}
	}
}

// SetSecret writes one key of the Secret at one stroke, as the kubelet does.
func (p *Pod) SetSecret(key, value string) {
	p.t.Helper()
	staged := filepath.Join(p.SecretDir, "..staged")
	p.must(os.WriteFile(staged, []byte(value), 0o600))
	p.must(os.Rename(staged, filepath.Join(p.SecretDir, key)))
}

// Address is the sidecar's AMQP listener.
func (p *Pod) Address() string { return fmt.Sprintf("127.0.0.1:%d", p.Port) }

// URL is what a worker is given.
func (p *Pod) URL() string { return "amqp://guest:guest@" + p.Address() + "/%2F" }

// Connect opens a worker's connection and a channel, which end with the test.
func (p *Pod) Connect() (*amqp.Connection, *amqp.Channel) {
	p.t.Helper()
	conn, err := amqp.Dial(p.URL())
	p.must(err)
	p.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	p.must(err)
	return conn, ch
}

// Write adds to the pod's log.
func (p *Pod) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(text)
}

// Log is all that the pod has logged.
func (p *Pod) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// AwaitLog waits until the log holds the text.
func (p *Pod) AwaitLog(text string) {
	p.t.Helper()
	await.Until(p.t, Patience, func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// A Hook is the worker's preStop hook, under way.
type Hook struct {
	t      testing.TB
	answer chan string
}

// PreStop starts the worker's hook.
func (p *Pod) PreStop() *Hook {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", p.DrainPort, contract.DrainedPath), nil)
	p.must(err)
	h := &Hook{p.t, make(chan string, 1)}
	go func() {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			h.answer <- "failed: " + err.Error()
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // a short one is a wrong answer
		h.answer <- string(body)
	}()
	return h
}

// Blocks checks that the hook has not returned.
func (h *Hook) Blocks() {
	h.t.Helper()
	select {
	case answer := <-h.answer:
		h.t.Fatalf("the worker's hook returned %q too soon", answer)
	case <-time.After(Glance):
	}
}

// Returns waits for the hook, and checks how its answer begins.
func (h *Hook) Returns(want string) {
	h.t.Helper()
	select {
	case answer := <-h.answer:
		if !strings.HasPrefix(answer, want) {
			h.t.Fatalf("the worker's hook returned %q, want %q", answer, want)
		}
	case <-time.After(Patience):
		h.t.Fatal("the worker's hook did not return")
	}
}

func (p *Pod) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

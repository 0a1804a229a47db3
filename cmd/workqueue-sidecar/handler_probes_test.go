//go:build integration

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// A fakeProbe is what answers one of the container's probes.
type fakeProbe struct {
	contract.Probe
	setPassing func(bool)
}

func portOf(l net.Listener) uint16 { return uint16(l.Addr().(*net.TCPAddr).Port) }

func httpProbe(t *testing.T, kind contract.ProbeKind) fakeProbe {
	var passing atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/ready", http.StatusFound)
		case r.Host != "shop.example" || !passing.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	if kind == contract.ProbeHTTPS {
		server.StartTLS()
	} else {
		server.Start()
	}
	probe := contract.Probe{Kind: kind, Port: portOf(server.Listener), Path: "/moved", Headers: http.Header{"Host": {"shop.example"}}}
	return fakeProbe{probe, passing.Store}
}

func tcpProbe(t *testing.T) fakeProbe {
	port := sidecartest.NewPod(t, "").Port
	var listener net.Listener
	return fakeProbe{contract.Probe{Kind: contract.ProbeTCP, Port: port}, func(passing bool) {
		if !passing {
			must(t, listener.Close())
			return
		}
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		must(t, err)
		t.Cleanup(func() { _ = l.Close() })
		listener = l
	}}
}

func grpcProbe(t *testing.T) fakeProbe {
	const question, serving, notServing = "\x00\x00\x00\x00\x06\x0a\x04shop", "\x00\x00\x00\x00\x02\x08\x01", "\x00\x00\x00\x00\x02\x08\x02"
	var passing atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := notServing
		if body, _ := io.ReadAll(r.Body); string(body) == question && passing.Load() {
			answer = serving
		}
		_, _ = io.WriteString(w, answer)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return fakeProbe{contract.Probe{Kind: contract.ProbeGRPC, Port: portOf(server.Listener), Service: "shop"}, passing.Store}
}

func execProbe(t *testing.T) fakeProbe {
	file := filepath.Join(t.TempDir(), "ready")
	// The command leaves the id of its runner, which no other process of the test knows.
	command := []string{"sh", "-c", `echo $PPID >"$0.new" && mv "$0.new" "$0.runner"; test -e "$0"`, file}
	t.Cleanup(func() {
		written, _ := os.ReadFile(file + ".runner")
		if pid, err := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(string(written))); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	return fakeProbe{contract.Probe{Kind: contract.ProbeExec, Command: command}, func(passing bool) {
		if passing {
			must(t, os.WriteFile(file, nil, 0o600))
		} else {
			must(t, os.Remove(file))
		}
	}}
}

// startWithProbe starts the sidecar, and runs the postStart hook of a container with this readiness probe.
func (p *handlerPod) startWithProbe(probe contract.Probe) {
	probe.Name = "readiness"
	probe.Timeout = 5 * time.Second
	probes, err := json.Marshal([]contract.Probe{probe})
	must(p.t, err)
	p.startSidecar(contract.EnvProbes+"="+string(probes), contract.EnvPodIP+"=127.0.0.1", contract.EnvRunner+"="+p.runner())
	if output, err := exec.Command(p.runner(), "probes", string(probes), p.drainPort()).CombinedOutput(); err != nil {
		p.t.Fatalf("the hook failed with %v: %s", err, output)
	}
}

func TestNoJobStartsBeforeTheContainerIsReadyNorAfterARestart(t *testing.T) {
	t.Parallel()
	for name, newProbe := range map[string]func(*testing.T) fakeProbe{
		"http":  func(t *testing.T) fakeProbe { return httpProbe(t, contract.ProbeHTTP) },
		"https": func(t *testing.T) fakeProbe { return httpProbe(t, contract.ProbeHTTPS) },
		"tcp":   tcpProbe,
		"grpc":  grpcProbe,
		"exec":  execProbe,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			probe := newProbe(t)
			p := newDeclaredPod(t, classic)
			succeed := func(http.ResponseWriter, *http.Request, string) {}
			sidecartest.Fill(p.vhost, queue, 20)
			server := p.serve(succeed)
			p.startWithProbe(probe.Probe)
			p.awaitTrouble("readiness probe does not pass")
			sidecartest.Settles(t, p.vhost, queue, 20, 0)
			probe.setPassing(true)
			p.awaitOutcomes(20, 0)

			// A service that has started gets its jobs although it misses a probe.
			probe.setPassing(false)
			sidecartest.Settles(t, p.vhost, queue, 0, 1)
			p.vhost.Publish(queue, "busy")
			p.awaitOutcomes(21, 0)

			// The container restarts while it is idle.
			must(t, server.Close())
			p.awaitTrouble("nothing accepts connections")
			p.serve(succeed)
			p.vhost.Publish(queue, "after the restart")
			p.awaitTrouble("readiness probe does not pass")
			sidecartest.Settles(t, p.vhost, queue, 1, 0)
			probe.setPassing(true)
			p.awaitOutcomes(22, 0)
		})
	}
}

func TestAProbesInitialDelayHoldsJobsBack(t *testing.T) {
	t.Parallel()
	const delay = 3 * time.Second
	p := newDeclaredPod(t, classic)
	p.vhost.Publish(queue, "job")
	p.serveStatus(http.StatusOK)
	began := time.Now()
	p.startWithProbe(contract.Probe{Kind: contract.ProbeTCP, Port: p.settings.Handler.Port, Delay: delay})
	p.awaitRequests(1)
	if waited := time.Since(began); waited < delay {
		t.Errorf("the job started after %s", waited)
	}
}

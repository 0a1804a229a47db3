//go:build unix

package handler

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/runner"
)

// maxRedirects is how many the kubelet follows.
const maxRedirects = 10

// probes are the startup and readiness probes of the worker's container, which the sidecar runs as the
// kubelet does. The kubelet's own results reach a pod only through the operator, and so come late for a
// restart, and not at all while the operator is away.
type probes struct {
	list []contract.Probe
	// podIP is where the kubelet sends its probes, and runner is the address of the pod's runner.
	podIP, runner string
}

func (p probes) isEmpty() bool { return len(p.list) == 0 }

// check says why the container is not ready. The error reaches the status, so it quotes no answer.
// Nothing tells the sidecar when a container has started, so delays count from when its target could
// first be reached, which is never earlier.
func (p probes) check(ctx context.Context, reachableFor time.Duration) error {
	for _, probe := range p.list {
		if reachableFor < probe.Delay {
			return fmt.Errorf("the container's %s probe gives it %s to start", probe.Name, probe.Delay)
		}
		if !p.passes(ctx, probe) {
			return fmt.Errorf("the container's %s probe does not pass yet; unless the container is starting, see the pod's events", probe.Name)
		}
	}
	return nil
}

func (p probes) passes(ctx context.Context, probe contract.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout)
	defer cancel()
	address := net.JoinHostPort(p.podIP, fmt.Sprint(probe.Port))
	switch probe.Kind {
	case contract.ProbeHTTP, contract.ProbeHTTPS:
		return passesHTTP(ctx, address, probe)
	case contract.ProbeTCP:
		return passesTCP(ctx, address)
	case contract.ProbeGRPC:
		return passesGRPC(ctx, address, probe.Service)
	case contract.ProbeExec:
		return passesExec(ctx, runner.ProbeAddress(p.runner, probe.Name))
	}
	return true // it has only a delay
}

func passesTCP(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

func passesHTTP(ctx context.Context, address string, probe contract.Probe) bool {
	url := fmt.Sprintf("%s://%s/%s", probe.Kind, address, strings.TrimPrefix(probe.Path, "/"))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	// Services leave requests with this agent out of their logs, and some let only those in without a login.
	request.Header.Set("User-Agent", "kube-probe/workqueue-sidecar")
	request.Header.Set("Accept", "*/*")
	for name, values := range probe.Headers {
		request.Header[name] = values
	}
	request.Host = request.Header.Get("Host")

	// The kubelet does not verify the certificate either, which is seldom for the pod's address.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	client := http.Client{Transport: transport, CheckRedirect: followWithinHost}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusBadRequest
}

// followWithinHost lets a redirect to another host stand as the answer, which passes.
func followWithinHost(next *http.Request, earlier []*http.Request) error {
	if next.URL.Hostname() != earlier[0].URL.Hostname() {
		return http.ErrUseLastResponse
	}
	if len(earlier) >= maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

// passesGRPC makes the one call of gRPC's health protocol. Its two messages have one field each, which
// does not justify the memory of a gRPC library in every sidecar.
func passesGRPC(ctx context.Context, address, service string) bool {
	// These are protobuf's keys for field 1 as a string and as a number, and the number that means SERVING.
	const serviceKey, statusKey, serving = 0x0a, 0x08, 1
	question := binary.AppendUvarint([]byte{serviceKey}, uint64(len(service)))
	question = append(question, service...)
	wanted := grpcFrame([]byte{statusKey, serving})

	url := "http://" + address + "/grpc.health.v1.Health/Check"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(grpcFrame(question)))
	if err != nil {
		return false
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("Te", "trailers")
	transport := &http.Transport{DisableKeepAlives: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, int64(len(wanted))))
	return err == nil && bytes.Equal(answer, wanted)
}

// grpcFrame puts a message behind the flag for no compression, and its length.
func grpcFrame(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

// passesExec asks the runner that the container's postStart hook has left for this probe.
func passesExec(ctx context.Context, address string) bool {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return false
	}
	defer stdin.Close()
	conn, err := runner.Open(address)
	if err != nil {
		return false
	}
	defer conn.Close()
	result, err := conn.Run(ctx, stdin, nil)
	return err == nil && ctx.Err() == nil && result.Succeeded()
}

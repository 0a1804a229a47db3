//go:build unix

package handler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/handler/outcome"
)

const (
	// maxReply is how much of a successful reply is read. The rest is cut off.
	maxReply = 16 << 20
	// causeWait is how long the start of any other reply is waited for.
	causeWait = time.Second
)

// An unreachableError is for a request that has not been sent.
type unreachableError struct{ port string }

func (e unreachableError) Error() string {
	return fmt.Sprintf("nothing accepts connections on port %s of the pod's loopback; "+
		"unless the service is starting, check spec.workers.handler.http.port and the address that it listens on", e.port)
}

// newTransport is used without an http.Client, so no redirect is followed.
func newTransport() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(address)
			return dialLoopback(ctx, port)
		},
		// A job would fail if the server closed an idle connection just as it was used. Some wait only 2 s.
		IdleConnTimeout:        500 * time.Millisecond,
		MaxIdleConnsPerHost:    math.MaxUint16,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true,
	}
}

// dialLoopback tries both addresses, since a server that listens on "localhost" may have either.
func dialLoopback(ctx context.Context, port string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: time.Second}
	for _, host := range []string{"127.0.0.1", "::1"} {
		if conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port)); err == nil {
			return conn, nil
		}
	}
	return nil, unreachableError{port: port}
}

// A service is a web service in the pod.
type service struct {
	transport *http.Transport
	port      uint16
	path      string
}

func (s service) reach() error {
	conn, err := dialLoopback(context.Background(), fmt.Sprint(s.port))
	if err != nil {
		return err
	}
	_ = conn.Close()
	return nil
}

// run has no timeout. A service goes on with a job whose connection has closed, so only its answer
// shows that the job has ended and its retry may begin.
func (s service) run(ctx context.Context, j job) outcome.Outcome {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://localhost:%d%s", s.port, s.path), nil)
	if err != nil {
		return outcome.NotOffered(fmt.Sprint("spec.workers.handler.http.path cannot be used: ", err))
	}
	request.Header = j.metadata.httpHeaders()
	if j.body.size > 0 {
		request.ContentLength = j.body.size
		request.Body = j.body.open()
		request.GetBody = func() (io.ReadCloser, error) { return j.body.open(), nil }
	}
	response, err := s.transport.RoundTrip(request)
	if unreachable, ok := errors.AsType[unreachableError](err); ok {
		return outcome.NotOffered(unreachable.Error())
	}
	if err != nil {
		return outcome.BrokeOff(err.Error())
	}
	defer response.Body.Close()

	if response.StatusCode/100 != 2 {
		giveUp := time.AfterFunc(causeWait, hangUp)
		defer giveUp.Stop()
		reply, _ := io.ReadAll(io.LimitReader(response.Body, contract.MaxErrorBytes)) // the status stands without it
		return outcome.OfStatus(response.StatusCode, string(reply), parseRetryAfter(response.Header.Get("Retry-After")))
	}
	// A service may send its status first, and work while it writes the reply.
	if _, err := io.Copy(io.Discard, io.LimitReader(response.Body, maxReply)); err != nil {
		return outcome.BrokeOff(err.Error())
	}
	return outcome.Done()
}

// parseRetryAfter reads seconds or a date, and gives 0 for anything else.
func parseRetryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

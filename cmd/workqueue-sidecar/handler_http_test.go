//go:build integration

package main

import (
	"context"
	"crypto/sha256"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

// awkward has content that must stay data.
var awkward = amqp.Publishing{
	Body: []byte("$(echo ran) \x00"), ContentType: "text/plain\r\nEvil: 1", MessageId: "a\nb",
	Headers: amqp.Table{
		contract.HeaderAttempt: int32(3), contract.HeaderExchange: "events", contract.HeaderRoutingKey: "a.b",
		"trace.id": "x\x00y\nEVIL=1", "count": int32(7), "nested": amqp.Table{"a": []any{true}},
		"odd\r\nEvil": "1", "a=b": "1", "": "1", "é": "1",
		"traceparent": traceparent, "TraceState": "shop=1",
	},
}

func TestAServiceIsToldAboutItsMessage(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, classic)
	p.settings.Handler.Path = "/a%2Fb?c=d"
	p.serveStatus(http.StatusNoContent)
	p.vhost.PublishMessages(queue, awkward)
	p.startSidecar()
	want := request{body: string(awkward.Body), header: http.Header{
		"Target": {"POST /a%2Fb?c=d"}, "User-Agent": {"Go-http-client/1.1"}, "Content-Length": {"13"}, "Content-Type": {"text/plain  Evil: 1"},
		"X-Workqueue-Queue": {queue}, "X-Workqueue-Attempt": {"3"}, "X-Workqueue-Exchange": {"events"}, "X-Workqueue-Routing-Key": {"a.b"},
		"X-Workqueue-Message-Id": {"a b"}, "X-Workqueue-Header-Trace.id": {"x y EVIL=1"}, "X-Workqueue-Header-Count": {"7"},
		"X-Workqueue-Header-Nested": {`{"a":[true]}`},
		"Traceparent":               {traceparent}, "X-Workqueue-Header-Traceparent": {traceparent},
		"Tracestate": {"shop=1"}, "X-Workqueue-Header-Tracestate": {"shop=1"},
	}}
	if diff := cmp.Diff(want, p.awaitRequests(1), cmp.AllowUnexported(request{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAServicesAnswerDecidesTheOutcome(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.settings.Concurrency = 10
	p.serve(func(w http.ResponseWriter, r *http.Request, body string) {
		switch body {
		case "endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		case "unfinished error":
			http.Error(w, "no such order", http.StatusBadRequest)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "":
		default:
			code, _ := strconv.Atoi(body)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
		}
	})
	p.vhost.Publish(queue, "", "202", "endless", "307", "404", "422", "500", "unfinished error")
	p.startSidecar()
	p.awaitOutcomes(3, 5)
	p.holds("dead", 5)
	p.awaitRequests(8)
	p.noRequest()
	p.AwaitLog("answered 400 Bad Request: no such order")
}

func TestNoMessageIsTakenWhileTheServiceCannotBeReached(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.usePort()
	p.vhost.Publish(queue, "first")
	p.startSidecar()
	p.awaitTrouble("spec.workers.handler.http.port")
	sidecartest.Settles(t, p.vhost, queue, 1, 0)
	server := p.serve(func(http.ResponseWriter, *http.Request, string) {})
	p.awaitOutcomes(1, 0)

	must(t, server.Shutdown(context.Background()))
	time.Sleep(sidecartest.Glance)
	p.vhost.Publish(queue, "second")
	p.awaitTrouble("nothing accepts connections")
	sidecartest.Settles(t, p.vhost, queue, 1, 0)
	p.serveStatus(http.StatusOK)
	p.awaitOutcomes(2, 0)
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]func() string{
		"seconds": func() string { return "2" },
		"date":    func() string { return time.Now().Add(3 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, times := newHandlerPod(t, nil), make(chan time.Time, 100)
			p.serve(func(w http.ResponseWriter, _ *http.Request, _ string) {
				times <- time.Now()
				w.Header().Set("Retry-After", value())
				w.WriteHeader(http.StatusTooManyRequests)
			})
			sidecartest.Fill(p.vhost, queue, 5)
			p.startSidecar()
			p.awaitRequests(2)
			if first, second := <-times, <-times; second.Sub(first) < 2*time.Second {
				t.Errorf("the next job came after %s", second.Sub(first))
			}
		})
	}
}

func TestAMessageThatKillsTheServiceIsDeadLetteredAndItsNeighboursAreNot(t *testing.T) {
	t.Parallel()
	p := newDeclaredPod(t, classic)
	p.settings.Concurrency = 4
	// The service ends with all of its connections, and is then started again.
	var start func()
	start = func() {
		var server atomic.Pointer[http.Server]
		server.Store(p.listen(func(_ http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) == "poison" {
				_ = server.Load().Close()
				time.Sleep(sidecartest.Glance)
				start()
			}
		}))
	}
	start()
	p.vhost.Publish(queue, "1", "poison", "2", "3")
	p.startSidecar()
	p.feedUntilBlamed(3)
	p.onlyDeadIs("poison")
}

func TestLargeBodiesPassWithinTheSidecarsMemory(t *testing.T) {
	t.Parallel()
	const count = 6
	p := newHandlerPod(t, classic)
	p.settings.Concurrency = count
	body := make([]byte, 15_000_000)
	for i := range body {
		body[i] = byte(i % 251)
	}
	var allHeld sync.WaitGroup
	allHeld.Add(count)
	p.listen(func(w http.ResponseWriter, r *http.Request) {
		allHeld.Done()
		allHeld.Wait()
		sum := sha256.New()
		if _, err := io.Copy(sum, r.Body); err != nil || [32]byte(sum.Sum(nil)) != sha256.Sum256(body) {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	p.startSidecar()
	for range count {
		p.vhost.PublishMessages(queue, amqp.Publishing{Body: body})
	}
	p.awaitOutcomes(count, 0)
	if peak := p.residentMB("VmHWM"); peak > 30 {
		t.Errorf("with 90 MB of bodies at once, the sidecar took %.0f MB", peak)
	}
}

func TestABodyThatCannotBeStoredFailsOnlyItsJob(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	must(t, os.Remove(p.dir))
	p.serveStatus(http.StatusOK)
	p.vhost.PublishMessages(queue, amqp.Publishing{Body: make([]byte, 1<<20)}, amqp.Publishing{})
	p.startSidecar()
	p.awaitOutcomes(1, 1)
	p.AwaitLog("cannot store a body of 1048576 bytes")
}

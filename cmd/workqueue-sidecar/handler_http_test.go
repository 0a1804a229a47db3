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
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// awkward has content that must stay data.
var awkward = amqp.Publishing{
	Body: []byte("$(echo ran) \x00"), ContentType: "text/plain\r\nEvil: 1", MessageId: "a\nb",
	Headers: amqp.Table{
		contract.HeaderAttempt: int32(3), contract.HeaderExchange: "events", contract.HeaderRoutingKey: "a.b",
		"trace.id": "x\x00y\nEVIL=1", "count": int32(7), "nested": amqp.Table{"a": []any{true}},
		"odd\r\nEvil": "1", "a=b": "1", "": "1", "é": "1",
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
	}}
	if diff := cmp.Diff(want, p.awaitRequests(1), cmp.AllowUnexported(request{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAServicesAnswerDecidesTheOutcome(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.settings.Handler.Timeout, p.settings.Concurrency = 5*time.Second, 10
	p.serve(func(w http.ResponseWriter, r *http.Request, body string) {
		switch body {
		case "endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		case "unfinished":
			w.(http.Flusher).Flush()
			fallthrough
		case "silent":
			<-r.Context().Done()
		case "dropped":
			panic(http.ErrAbortHandler)
		case "":
		default:
			code, _ := strconv.Atoi(body)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
		}
	})
	p.vhost.Publish(queue, "", "202", "endless", "307", "404", "500", "silent", "unfinished", "dropped")
	p.startSidecar()
	p.awaitOutcomes(3, 6)
	p.holds("dead", 6)
	p.awaitRequests(9)
	p.noRequest()
	p.AwaitLog("longer than the timeout of 5s")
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
	p := newHandlerPod(t, classic)
	p.settings.Concurrency = 4
	p.usePort()
	p.vhost.Publish(queue, "1", "poison", "2", "3")
	p.startSidecar()
	for crashes := 0; p.Report().DeadLettered == 0; crashes++ {
		if crashes == 5 {
			t.Fatal("five crashes set nothing aside")
		}
		poisoned := make(chan struct{}, 1)
		server := p.serve(func(_ http.ResponseWriter, r *http.Request, body string) {
			if body == "poison" {
				poisoned <- struct{}{}
			}
			if body == "poison" || crashes == 0 {
				<-r.Context().Done()
			}
		})
		select {
		case <-poisoned:
		case <-time.After(sidecartest.Patience):
			t.Fatal("the message did not come again")
		}
		must(t, server.Close())
		p.AwaitReport(func(r contract.Report) bool { return r.Crashes > int64(crashes) })
	}
	p.serveStatus(http.StatusOK)
	p.AwaitReport(func(r contract.Report) bool { return r.Total().Acked == 3 })
	p.holds("dead", 1)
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

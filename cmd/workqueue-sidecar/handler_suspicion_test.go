//go:build integration

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

// onlyDeadIs checks the dead-letter queue, once the test's queue is empty.
func (p *handlerPod) onlyDeadIs(body string) {
	p.t.Helper()
	p.holds(queue, 0)
	p.holds("dead", 1)
	_, ch := p.Connect()
	dead, _, err := ch.Get("dead", true)
	must(p.t, err)
	if string(dead.Body) != body {
		p.t.Errorf("message %q is dead, want %q", dead.Body, body)
	}
}

// feedUntilBlamed keeps good messages coming, since blame needs them, and then waits until all are done.
func (p *handlerPod) feedUntilBlamed(published int64) {
	p.t.Helper()
	await.Until(p.t, 2*sidecartest.Patience, func() error {
		report := p.Report()
		if report.DeadLettered > 0 {
			return nil
		}
		if report.Total().Acked == published {
			published++
			p.vhost.Publish(queue, fmt.Sprint("good ", published))
		}
		return fmt.Errorf("nothing is blamed, and the report is %+v", report)
	})
	p.AwaitReport(func(r contract.Report) bool { return r.Total().Acked == published })
}

func TestAMessageThatAlwaysGets503LetsTheOthersPassAndDies(t *testing.T) {
	t.Parallel()
	for name, arguments := range map[string]amqp.Table{"quorum": unlimited, "classic": classic} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newDeclaredPod(t, arguments)
			p.listen(func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); string(body) == "poison" {
					http.Error(w, "a customer's secret", http.StatusServiceUnavailable)
				}
			})
			p.vhost.Publish(queue, "poison")
			p.startSidecar()
			p.awaitTrouble("answers 503")
			p.AwaitLog("503 Service Unavailable: a customer's secret")
			if report := fmt.Sprintf("%+v", p.Report()); strings.Contains(report, "secret") {
				t.Errorf("the reply is in the report: %s", report)
			}

			sidecartest.Fill(p.vhost, queue, 60)
			p.feedUntilBlamed(60)
			p.onlyDeadIs("poison")
		})
	}
}

func TestOnlyTheMessageThatCrashesAChildOfTheServiceDies(t *testing.T) {
	t.Parallel()
	p := newDeclaredPod(t, classic)
	p.settings.Concurrency = 8

	// The parent keeps the socket. The poison kills its child, and so every job that is running.
	var mu sync.Mutex
	child, crash := context.WithCancel(t.Context())
	var cutOff atomic.Int32
	// The first crash waits for a good job, which then runs until that crash.
	firstChild := child
	hasCompany, goodJobStarts := context.WithCancel(t.Context())
	p.listen(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		ownChild := child
		mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		var done <-chan time.Time
		switch {
		case string(body) == "poison":
			<-hasCompany.Done()
			done = time.After(100 * time.Millisecond)
		case ownChild == firstChild:
			goodJobStarts()
		default:
			done = time.After(200 * time.Millisecond)
		}
		select {
		case <-ownChild.Done():
			cutOff.Add(1)
			panic(http.ErrAbortHandler)
		case <-done:
		}
		if string(body) == "poison" {
			mu.Lock()
			defer mu.Unlock()
			crash()
			child, crash = context.WithCancel(t.Context())
			panic(http.ErrAbortHandler)
		}
	})
	p.vhost.Publish(queue, "poison")
	sidecartest.Fill(p.vhost, queue, 20)
	p.startSidecar()
	p.feedUntilBlamed(20)
	p.onlyDeadIs("poison")
	if cutOff.Load() == 0 {
		t.Error("no good job was running at a crash")
	}
}

// awaitTimeout checks that a job which is past its timeout keeps its message and its slot.
func (p *handlerPod) awaitTimeout() {
	p.t.Helper()
	p.AwaitReport(func(r contract.Report) bool { return r.Gate == contract.GateTimedOut && r.Total().Overdue == 1 })
	await.Throughout(p.t, p.settings.JobTimeout, func() error {
		if len(p.requests) > 0 {
			return errors.New("a job has started beside the one that timed out")
		}
		return nil
	})
	// No further job is to time out, however slow the machine is.
	p.settings.JobTimeout = time.Hour
	p.Configure(p.settings)
}

func TestATimeoutInASingleThreadedServiceFailsOnlyItsJob(t *testing.T) {
	t.Parallel()
	p := newDeclaredPod(t, classic)
	p.settings.JobTimeout = 2 * time.Second
	finished, finish := context.WithCancel(t.Context())
	var thread sync.Mutex
	p.serve(func(_ http.ResponseWriter, _ *http.Request, body string) {
		thread.Lock()
		defer thread.Unlock()
		if body == "long" {
			<-finished.Done()
		}
	})
	p.vhost.Publish(queue, "long")
	sidecartest.Fill(p.vhost, queue, 15)
	p.startSidecar()
	p.awaitRequests(1)
	p.awaitTimeout()
	finish()
	p.awaitOutcomes(15, 1)
	p.onlyDeadIs("long")
}

// The queues take turns at the handler's slot, so its jobs do not start in the order in which they came.
func TestATimeoutFailsTheJobThatRanAndNotOneThatCameBeforeIt(t *testing.T) {
	t.Parallel()
	p := newDeclaredPod(t, classic)
	p.vhost.Declare("other", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	p.settings.Queues = append(p.settings.Queues, contract.Queue{Name: "other", Declared: true})
	p.settings.Prefetch = new(uint16(4))
	p.settings.JobTimeout = time.Hour
	allHeld, finishFirst := context.WithCancel(t.Context())
	timedOut, finishLong := context.WithCancel(t.Context())
	p.serve(func(_ http.ResponseWriter, _ *http.Request, body string) {
		<-allHeld.Done()
		if body == "long" {
			<-timedOut.Done()
		}
	})
	sidecartest.Fill(p.vhost, queue, 4)
	p.startSidecar()
	p.AwaitReport(func(r contract.Report) bool { return r.Total().Held == 4 })
	p.vhost.Publish("other", "long")
	p.AwaitReport(func(r contract.Report) bool { return r.Total().Held == 5 })

	finishFirst()
	for p.awaitRequests(1).body != "long" {
		continue
	}
	p.settings.JobTimeout = time.Second
	p.Configure(p.settings)
	p.awaitTimeout()
	finishLong()
	p.awaitOutcomes(4, 1)
	p.onlyDeadIs("long")
}

func TestARetryDoesNotRunBesideTheAttemptThatTimedOut(t *testing.T) {
	t.Parallel()
	// A failed message comes straight back, as a retry with no delay would.
	p := newDeclaredPod(t, amqp.Table{"x-delivery-limit": -1, "x-dead-letter-routing-key": queue})
	p.settings.JobTimeout = 2 * time.Second
	p.settings.Concurrency = 2
	finish := p.serveSlowly()
	p.vhost.Publish(queue, "long")
	p.startSidecar()
	p.awaitRequests(1)
	p.awaitTimeout()
	p.holds(queue, 0)
	finish()
	p.awaitOutcomes(1, 1)
}

func TestAJobThatLostItsConnectionKeepsItsSlotAndHoldsUpTheDrain(t *testing.T) {
	t.Parallel()
	p := newDeclaredPod(t, classic)
	finish := p.serveSlowly()
	p.vhost.Publish(queue, "long")
	p.startSidecar()
	p.awaitRequests(1)
	must(t, rig.Broker.Ctl("close_all_connections", "--vhost", p.vhost.Name, "test"))
	p.AwaitReport(func(r contract.Report) bool { return r.Connects > 1 && r.Total().Consumers == 1 && r.LostJobs == 1 })
	p.noRequest()

	hook := p.PreStop()
	rig.Drain(p.Pod)
	hook.Blocks()
	finish()
	hook.Returns("drained")
	p.holds(queue, 1)
}

func TestAMessageThatIsKeptThroughAnOutageDoesNotTimeOut(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.settings.JobTimeout = 2 * time.Second
	p.vhost.Publish(queue, "only")
	p.vhost.Do(http.MethodPut, p.vhost.Path("permissions", "guest"), map[string]string{"configure": ".*", "write": "", "read": ".*"}, nil)
	status := p.serveStatus(http.StatusServiceUnavailable)
	p.startSidecar()
	p.awaitRequests(4) // they are a second apart
	status.Store(http.StatusOK)
	p.awaitOutcomes(1, 0)
	p.holds("dead", 0)
}

//go:build integration

package sidecar

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/server"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

func (f *fixture) isRefused(text string) contract.Report {
	f.t.Helper()
	return f.AwaitReport(func(r contract.Report) bool { return strings.Contains(r.Refusal, text) && r.Refusals > 0 })
}

func TestBadSettingsLeaveTheLastGoodOnesInForce(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.change(sidecartest.Paused)
	good := f.Report().Revision
	_, ch := f.Connect()
	deliveries := f.consume(ch, tasks)
	const rest = `"mode":"Enforce","ackMode":"manual"`
	isUnusable := func(cause string) {
		t.Helper()
		if r := f.AwaitReport(func(r contract.Report) bool { return strings.Contains(r.Unusable, cause) }); r.Revision != good || r.Gate != contract.GatePaused {
			t.Errorf("after %s the report is %+v", cause, r)
		}
	}
	for cause, file := range map[string]string{
		"unexpected end":    ``,
		"invalid character": `paused: false`,
		"of version 0":      `null`,
		"of version 2":      `{"queues":7,"version":2}`,
		"no queue":          `{"version":1,` + rest + `}`,
		"missing closing )": `{"version":1,"queues":[{"pattern":"("}],` + rest + `}`,
		"cannot unmarshal":  `{"version":1,"queues":[{"name":"a"}],"prefetch":-1,` + rest + `}`,
		"probe interval":    `{"version":1,"queues":[{"name":"a"}],"breaker":{},` + rest + `}`,
		`mode "Relaxed"`:    `{"version":1,"queues":[{"name":"a"}],"mode":"Relaxed"}`,
	} {
		f.SetSecret(contract.KeySettings, file)
		isUnusable(cause)
	}
	must(t, os.Remove(filepath.Join(f.SecretDir, contract.KeySettings)))
	isUnusable("no such file")
	f.settles(tasks, 10, 0)

	f.change()
	if f.next(deliveries); f.Report().Unusable != "" {
		t.Error("good settings are called unusable")
	}
}

func TestARefusalIsQuotedUntilTheWorkerConsumes(t *testing.T) {
	t.Parallel()
	f := startOn(t, "quorum", sidecartest.DrainOnly, sidecartest.Declared)
	_, ch := f.Connect()
	_, _ = ch.QueueDeclare(tasks, true, false, false, false, nil) // it is refused
	f.isRefused("406 PRECONDITION_FAILED - inequivalent arg 'x-queue-type'")

	for text, url := range map[string]string{
		"did not accept the credentials": "amqp://guest:hunter2@" + rabbit.Address(),
		"530 NOT_ALLOWED":                "amqp://guest:guest@" + rabbit.Address() + "/gone",
		"cannot reach the broker":        fmt.Sprint("amqp://guest:hunter2@127.0.0.1:", sidecartest.NewPod(t, "").Port),
	} {
		f.SetSecret(contract.KeyURL, url)
		_, _ = amqp.Dial(f.URL()) // it is refused
		if r := f.isRefused(text); strings.Contains(r.Refusal, "hunter2") {
			t.Errorf("the password is in %q", r.Refusal)
		}
	}
	f.SetSecret(contract.KeyURL, f.vhost.URL())
	_, ch = f.Connect()
	f.consume(ch, tasks)
	if r := f.Report(); r.Refusal != "" || r.Refusals != 4 || r.Crashes != 0 {
		t.Errorf("the report is %+v", r)
	}
}

func TestACancelledConsumerShowsAsNone(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	w.send(one.Qos(9, 0))
	w.expect(codec.BasicQosOk)
	w.takeTwo("a")
	w.takeTwo("b")
	w.send(one.Cancel("a", 0))
	w.expect(codec.BasicCancelOk)
	w.counts(func(q contract.QueueReport) bool { return q.Consumers == 1 })
	w.vhost.Do(http.MethodDelete, w.vhost.Path("queues", tasks), nil, nil)
	r := w.counts(func(q contract.QueueReport) bool { return q.Consumers == 0 && q.Held == 4 })
	if r.Pod != podName || *r.AskedPrefetch != 9 || r.Prefetch != 2 || r.Connections != 1 {
		t.Errorf("the report is %+v", r)
	}
}

func TestAStreamFollowsThePodAndIsEndedByTooManyNewerOnes(t *testing.T) {
	t.Parallel()
	f := start(t)
	open := func() io.Reader {
		client := http.Client{Timeout: sidecartest.Patience}
		response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d%s", f.DrainPort, contract.ReportsPath))
		must(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.Body
	}
	first := bufio.NewReader(open())
	f.terminate()
	for r := (contract.Report{}); r.Gate != contract.GateDrained; {
		line, err := first.ReadBytes('\n')
		must(t, err)
		must(t, json.Unmarshal(line, &r))
	}
	for range server.MaxStreams {
		open()
	}
	_, err := io.ReadAll(first)
	must(t, err)
}

func TestOneLookWithoutAcksDoesNotMarkAWorkerThatAcks(t *testing.T) {
	t.Parallel()
	w := start(t).dial(0)
	w.send(one.Get(tasks, codectest.GetNoAck))
	w.expect(codec.BasicGetOk)
	w.counts(func(q contract.QueueReport) bool { return q.NoAck })
	w.send(one.Get(tasks, 0))
	w.expect(codec.BasicGetOk)
	w.send(one.Settle(codec.BasicAck, 2, 0))
	w.counts(func(q contract.QueueReport) bool { return q.Acked == 1 && !q.NoAck })

	w.takeTwo("a")
	w.send(one.Get(tasks, codectest.GetNoAck))
	w.expect(codec.BasicGetOk)
	w.counts(func(q contract.QueueReport) bool { return q.Polls == 3 && !q.NoAck })
}

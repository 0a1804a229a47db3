//go:build integration

package plugin

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

// withQueue gives the user the WorkQueue tasks, whose queue is "a b".
func (u user) withQueue(arguments amqp.Table) *broker.Vhost {
	u.Helper()
	v := rabbit.NewVhost(u.T)
	v.Declare("a b", arguments)
	u.create("tasks", "{queue: {name: a b}, broker: {vhost: "+v.Name+"}}")
	return v
}

func (u user) login(v *broker.Vhost) {
	u.Helper()
	u.secret(map[string]string{"uri": v.URL(), "managementUri": v.Broker.ManagementURL()})
}

func (u user) awaitStored(v *broker.Vhost, queue string, want int) {
	u.Helper()
	await.Until(u.T, timeout, func() error {
		if got, err := v.Inspect(queue); err != nil || got.Messages != want {
			return fmt.Errorf("%q has %d messages, want %d: %w", queue, got.Messages, want, err)
		}
		return nil
	})
}

func (u user) take(v *broker.Vhost, queue string) (taken []amqp.Delivery) {
	u.Helper()
	for ch := v.Channel(); ; {
		d, ok, err := ch.Get(queue, true)
		if u.ok(err); !ok {
			return taken
		}
		taken = append(taken, d)
	}
}

func (u user) wantBodies(taken []amqp.Delivery, want ...string) {
	u.Helper()
	var got []string
	for _, d := range taken {
		got = append(got, string(d.Body))
	}
	if !slices.Equal(got, want) {
		u.Fatalf("got %.40q, want %.40q", got, want)
	}
}

func TestPublishStoresEachArgumentAsAPersistentMessage(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(amqp.Table{"x-queue-type": "quorum"})
	u.login(v)
	u.start(nil, "publish", "tasks", "--content-type", "text/plain", "--", "one\ntwo", "-3").ends(exitOK, `published 2 messages to queue "a b"`)
	taken := u.take(v, "a b")
	u.wantBodies(taken, "one\ntwo", "-3")
	if d := taken[0]; d.DeliveryMode != amqp.Persistent || d.ContentType != "text/plain" {
		t.Errorf("got %+v", d)
	}
}

func TestPublishTakesLinesAsUsersSaveThem(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(nil)
	u.login(v)
	long, many := strings.Repeat("x", 200<<10), make([]string, 2*publishBatch+1)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	for input, want := range map[string][]string{
		"":                                nil,
		"\ufeffa\r\n\r\n b \r\nc":         {"a", " b ", "c"},
		"\xff\xfe\xe9\x00\r\x00\n\x00":    {"é"},
		"caf\xe9\x00\n" + long + "\n":     {"caf\xe9\x00", long},
		strings.Join(many, "\n") + "\n\n": many,
	} {
		u.start(strings.NewReader(input), "publish", "tasks").ends(exitOK, "published "+plural(len(want), "message"))
		u.wantBodies(u.take(v, "a b"), want...)
	}
}

func TestLinesOfASlowPipeGoOutAsTheyCome(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(nil)
	u.login(v)
	stdin, pipe := io.Pipe()
	defer pipe.Close()
	publish := u.start(stdin, "publish", "tasks", "-")
	must(io.WriteString(pipe, "first\n"))
	u.awaitStored(v, "a b", 1)
	publish.interrupt()
	publish.ends(exitInterrupted, "The broker had confirmed")
}

func TestPublishFailsForAMessageThatIsNotStored(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"})
	u.login(v)
	u.run("publish tasks 1 2 3").ends(exitFailed, "refused message 3: it is full", "had confirmed 2 messages")
	u.run("publish tasks "+strings.Repeat("x", 2<<20)).ends(exitFailed, "larger than", "had confirmed 0 messages")
	u.create("undeclared", "")
	u.run("publish undeclared 1 2").ends(exitFailed, `there is no queue "undeclared"`, "had confirmed 0 messages")
}

func TestURLReplacesTheAddressAndKeepsTheSecretsLogin(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(nil)
	v.Do(http.MethodPut, "users/"+v.Name, map[string]string{"password": password + "#/", "tags": ""}, nil)
	v.Do(http.MethodPut, v.Path("permissions", v.Name), map[string]string{"configure": "", "write": ".*", "read": ""}, nil)
	forwarded := " --url amqp://" + rabbit.Address()

	u.run("publish tasks no"+forwarded).ends(exitFailed, `secrets "broker" not found`, "To go without the Secret")
	u.run("publish tasks own-login --url " + v.URL()).ends(exitOK)
	u.secret(map[string]string{"uri": "amqp://" + u.deadEnd(), "username": v.Name, "password": password + "#/"})
	u.run("publish tasks no").ends(exitFailed, "cannot be reached", "port-forward")
	u.run("publish tasks forwarded" + forwarded).ends(exitOK)
	u.run("publish tasks no"+forwarded+"/other").ends(exitFailed, `--url names vhost "other"`)
	u.run("publish tasks no --url amqp://"+u.deadEnd()).ends(exitFailed, "no broker answers")
	u.run("publish tasks no --url amqp://guest:"+password+"@"+rabbit.Address()).ends(exitFailed, "refused the credentials")
	u.run("publish tasks no --url amqp://guest:1/"+password+"@"+rabbit.Address()).ends(exitFailed, "--url: uri must be")
	u.wantBodies(u.take(v, "a b"), "own-login", "forwarded")
}

func TestThroughAPortForwardTheCertificateMustBeForTheSecretsHost(t *testing.T) {
	for host, code := range map[string]int{"localhost": exitOK, "rabbitmq.invalid": exitFailed} {
		t.Run(host, func(t *testing.T) {
			u := newUser(t)
			u.withQueue(nil)
			u.secret(map[string]string{"uri": "amqps://" + net.JoinHostPort(host, fmt.Sprint(rabbit.TLSPort)), "ca.crt": rabbit.PKI.CA})
			u.run(fmt.Sprintf("publish tasks x --url amqps://%s:%d", rabbit.Host, rabbit.TLSPort)).
				ends(code, map[int]string{exitOK: "published", exitFailed: "not rabbitmq.invalid"}[code])
		})
	}
}

func TestThePluginTrustsTheCAOfCARef(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(nil)
	u.secret(map[string]string{"uri": "amqps://" + net.JoinHostPort(rabbit.Host, fmt.Sprint(rabbit.TLSPort))})
	u.run("publish tasks no").ends(exitFailed, "certificate")
	u.create("private", "{queue: {name: a b}, broker: {caRef: {name: ca}, vhost: "+v.Name+"}}")
	u.run("publish private no").ends(exitFailed, `secrets "ca" not found`)
	u.ok(api.Create(t.Context(), &corev1.Secret{ObjectMeta: u.meta("ca"), StringData: map[string]string{"ca.crt": rabbit.PKI.CA}}))
	u.run("publish private yes").ends(exitOK)
	u.wantBodies(u.take(v, "a b"), "yes")
}

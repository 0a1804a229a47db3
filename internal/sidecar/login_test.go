//go:build integration

package sidecar

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

type listedConnection struct {
	User       string     `json:"user"`
	Mechanism  string     `json:"auth_mechanism"`
	TLS        bool       `json:"ssl"`
	Properties amqp.Table `json:"client_properties"`
}

// upstreamConnection is the one that names the pod.
func (f *fixture) upstreamConnection(vhost string) (found listedConnection) {
	f.t.Helper()
	await.Until(f.t, sidecartest.Patience, func() error {
		var connections []listedConnection
		f.vhost.Do(http.MethodGet, "vhosts/"+url.PathEscape(vhost)+"/connections", nil, &connections)
		for _, found = range connections {
			if found.Properties[contract.ArgPod] == "team/worker-0" {
				return nil
			}
		}
		return errors.New("no connection names the pod")
	})
	return found
}

func TestEachConnectionLogsInWithTheSecretAsItIsThen(t *testing.T) {
	t.Parallel()
	f := start(t)
	_, before := f.Connect()

	user, password := f.vhost.Name, "p#ss/@ %word"
	next := rabbit.NewNamedVhost(t, f.vhost.Name+"/a b")
	next.Do(http.MethodPut, "users/"+user, map[string]string{"password": password, "tags": ""}, nil)
	next.Do(http.MethodPut, next.Path("permissions", user), map[string]string{"configure": "", "write": "", "read": ""}, nil)
	f.SetSecret(contract.KeyURL, strings.Replace(next.URL(), "guest:guest", url.UserPassword(user, password).String(), 1))
	conn, err := amqp.DialConfig("amqp://nobody:wrong@"+f.Address()+"/nowhere", amqp.Config{Properties: amqp.Table{"connection_name": "mine"}})
	must(t, err)
	defer conn.Close()

	if got := f.upstreamConnection(next.Name); got.User != user || got.Properties["connection_name"] != "mine" {
		t.Errorf("the broker sees %+v", got)
	}
	receive(t, f.consume(before, tasks))
}

func (f *fixture) useTLS(user, query string) {
	f.SetSecret(contract.KeyURL, fmt.Sprintf("amqps://%s127.0.0.1:%d/%s?%s", user, rabbit.TLSPort, f.vhost.Name, query))
	f.SetSecret(contract.KeyCA, rabbit.PKI.CA)
}

func TestAPlainWorkerLogsInByCertificate(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.useTLS("", "auth_mechanism=external&server_name_indication=localhost")
	f.SetSecret(contract.KeyCert, rabbit.PKI.ClientCert)
	f.SetSecret(contract.KeyKey, rabbit.PKI.ClientKey)
	_, ch := f.Connect()
	receive(t, f.consume(ch, tasks))
	if got := f.upstreamConnection(f.vhost.Name); !got.TLS || got.Mechanism != "EXTERNAL" {
		t.Errorf("the broker sees %+v", got)
	}
}

func TestAFailedLoginIsLoggedWithItsCauseAndNoPassword(t *testing.T) {
	t.Parallel()
	setURL := func(url string) func(*fixture) { return func(f *fixture) { f.SetSecret(contract.KeyURL, url) } }
	for cause, spoil := range map[string]func(*fixture){
		"not accept the credentials": setURL("amqp://guest:hunter2@" + rabbit.Address() + "/%2F"),
		"not an escaped amqp":        setURL("amqp://guest:hunter2%zz@" + rabbit.Address()),
		"not elsewhere":              func(f *fixture) { f.useTLS("guest:hunter2@", "server_name_indication=elsewhere") },
		"holds no PEM":               func(f *fixture) { f.useTLS("guest:hunter2@", ""); f.SetSecret(contract.KeyCA, "hunter2") },
		"cannot read":                func(f *fixture) { must(f.t, os.Remove(filepath.Join(f.SecretDir, contract.KeyURL))) },
		"vhost gone not found":       setURL("amqp://guest:guest@" + rabbit.Address() + "/gone"),
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			spoil(f)
			if _, err := amqp.Dial(f.URL()); err == nil {
				t.Fatal("the worker connected")
			}
			f.AwaitLog(cause)
			if strings.Contains(f.Log(), "hunter2") {
				t.Error("the password is in the log")
			}
		})
	}
}

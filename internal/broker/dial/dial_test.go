package dial_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"workqueue.dev/operator/internal/broker/dial"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/broker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestABadLoginIsRefusedUndialledAndUnquoted(t *testing.T) {
	// An address is resolved before Control is called, so these hosts are all numbers.
	o := dial.Options{Dialer: &net.Dialer{Control: func(_, _ string, _ syscall.RawConn) error { return errors.New("dialled") }}}
	for _, login := range []contract.Login{
		{},
		{URL: "http://user:4242@127.0.0.1"},
		{URL: "amqp://user:4242@127.0.0.1\n"},
		{URL: "amqp://user:4242%zz@127.0.0.1"},
		{URL: "amqp://user:4242@127.0.0.1?heartbeat=often"},
		{URL: "amqp://127.0.0.1:4242#x@127.0.0.1"},
		{URL: "amqp://127.0.0.1:4242/x@127.0.0.1"},
		{URL: "amqp://127.0.0.1:4242?x@127.0.0.1"},
		{URL: "amqps://user:4242@127.0.0.1", CA: "not PEM"},
	} {
		if _, err := dial.AMQP(t.Context(), login, o); !errors.Is(err, dial.ErrInvalid) || strings.Contains(err.Error(), "4242") {
			t.Errorf("%q gave %v", login.URL, err)
		}
	}
}

func TestAServerThatNeverAnswersIsGivenUpOn(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	for _, scheme := range []string{"amqp", "amqps"} {
		url := scheme + "://" + silent.Addr().String()
		if _, err := dial.AMQP(t.Context(), contract.Login{URL: url + "?connection_timeout=50"}, dial.Options{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s with a timeout gave %v", scheme, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		if _, err := dial.AMQP(ctx, contract.Login{URL: url}, dial.Options{}); !errors.Is(err, context.Canceled) {
			t.Errorf("%s with a cancelled context gave %v", scheme, err)
		}
	}
}

func TestLoggingInOverTLS(t *testing.T) {
	b := broker.New(t, broker.Options{TLS: true})
	url := func(password, query string) string {
		return fmt.Sprintf("amqps://guest:%s@%s/%%2F?%s", password, net.JoinHostPort(b.Host, strconv.Itoa(b.TLSPort)), query)
	}
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(caFile, []byte(b.PKI.CA), 0o600); err != nil {
		t.Fatal(err)
	}
	works := func(err error) bool { return err == nil }
	refused := func(err error) bool { return errors.Is(err, amqp.ErrCredentials) }
	distrusted := func(err error) bool {
		var unverified *tls.CertificateVerificationError
		return errors.As(err, &unverified)
	}
	for name, c := range map[string]struct {
		login contract.Login
		want  func(error) bool
	}{
		"a private CA":           {contract.Login{URL: url("guest", ""), CA: b.PKI.CA}, works},
		"a wrong password":       {contract.Login{URL: url("wrong", ""), CA: b.PKI.CA}, refused},
		"a client certificate":   {contract.Login{URL: url("wrong", "auth_mechanism=external"), CA: b.PKI.CA, Cert: b.PKI.ClientCert, Key: b.PKI.ClientKey}, works},
		"the server's name":      {contract.Login{URL: url("guest", "server_name_indication=localhost"), CA: b.PKI.CA}, works},
		"another server's name":  {contract.Login{URL: url("guest", "server_name_indication=other.test"), CA: b.PKI.CA}, distrusted},
		"a local file is unread": {contract.Login{URL: url("guest", "cacertfile="+caFile)}, distrusted},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			conn, err := dial.AMQP(ctx, c.login, dial.Options{})
			cancel()
			if err == nil {
				defer conn.Close()
				_, err = conn.Channel() // the connection outlives the context
			}
			if !c.want(err) {
				t.Errorf("got %v", err)
			}
		})
	}
}

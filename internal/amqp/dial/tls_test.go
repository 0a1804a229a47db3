//go:build integration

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
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/dial"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/broker"
)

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

package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"workqueue.dev/operator/internal/contract"
)

// A brokerTarget is where the broker is, and how to log in to it.
type brokerTarget struct {
	address, vhost string
	// mechanism and response are the credentials, as SASL has them.
	mechanism, response string
	// tls is nil for a plain connection.
	tls *tls.Config
}

// readBrokerTarget is called for each connection, so that a changed Secret needs no restart.
func readBrokerTarget(secretDir string) (brokerTarget, error) {
	login, err := contract.ReadLogin(secretDir)
	if err != nil {
		return brokerTarget{}, fmt.Errorf("cannot read the workers' Secret: %w", err)
	}
	return brokerTargetOf(login)
}

func brokerTargetOf(login contract.Login) (brokerTarget, error) {
	login.URL = strings.TrimSpace(login.URL)
	parsed, err := login.Target()
	if err != nil {
		return brokerTarget{}, fmt.Errorf("the workers' Secret: %w", err)
	}
	target := brokerTarget{address: parsed.Address, vhost: parsed.Vhost, tls: parsed.TLS, mechanism: "EXTERNAL"}
	if !parsed.External {
		target.mechanism = "PLAIN"
		target.response = "\x00" + parsed.Username + "\x00" + parsed.Password
	}
	return target, nil
}

func (t brokerTarget) dial(ctx context.Context) (net.Conn, error) {
	if t.tls != nil {
		return (&tls.Dialer{Config: t.tls}).DialContext(ctx, "tcp", t.address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", t.address)
}

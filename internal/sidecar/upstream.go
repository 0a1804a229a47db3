package sidecar

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"workqueue.dev/operator/internal/contract"
)

// An upstream is the broker, and how to log in to it.
type upstream struct {
	address, vhost      string
	mechanism, response string
	// tls is nil for a plain connection.
	tls *tls.Config
}

func upstreamOf(login contract.Login) (upstream, error) {
	login.URL = strings.TrimSpace(login.URL)
	target, err := login.Target()
	if err != nil {
		return upstream{}, fmt.Errorf("the workers' Secret: %w", err)
	}
	up := upstream{address: target.Address, vhost: target.Vhost, tls: target.TLS, mechanism: "EXTERNAL"}
	if !target.External {
		up.mechanism, up.response = "PLAIN", "\x00"+target.Username+"\x00"+target.Password
	}
	return up, nil
}

func (u upstream) dial(ctx context.Context) (net.Conn, error) {
	if u.tls != nil {
		return (&tls.Dialer{Config: u.tls}).DialContext(ctx, "tcp", u.address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", u.address)
}

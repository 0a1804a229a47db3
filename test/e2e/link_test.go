//go:build e2e

package e2e

import (
	"context"
	"io"
	"net"
	"testing"

	"workqueue.dev/operator/test/broker"
)

// A link forwards TCP connections to a server. Cutting it takes the server away from one test
// while the other tests go on using it.
type link struct {
	t testing.TB
	// address is where pods dial the link, and target is the server's own address.
	address, target string
	// cut closes every connection, and has new ones refused.
	cut context.CancelFunc
}

func newLink(t testing.TB, target string) *link {
	t.Helper()
	// The port is reserved, so that no other socket takes it while the link is cut.
	reserved, err := broker.FreeAddress()
	must(t, err)
	_, port, err := net.SplitHostPort(reserved)
	must(t, err)
	l := &link{t: t, address: net.JoinHostPort(kube.Host, port), target: target}
	l.restore()
	return l
}

// restore accepts connections, at the same address as before the cut.
func (l *link) restore() {
	l.t.Helper()
	listener, err := net.Listen("tcp", l.address)
	must(l.t, err)
	ctx, cancel := context.WithCancel(l.t.Context())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	l.cut = cancel
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.forward(ctx, client)
		}
	}()
}

// forward copies in both directions until either side hangs up or the link is cut.
func (l *link) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		hangUp()
	}
	go relay(server, client)
	go relay(client, server)
	<-ctx.Done()
}

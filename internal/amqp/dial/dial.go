// Package dial opens AMQP connections for the operator, the plugin and package worker.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
)

// defaultTimeout bounds connecting and logging in, unless the URL has a connection_timeout.
const defaultTimeout = 10 * time.Second

// ErrInvalid is wrapped by the error for a login that is wrong whatever the broker does.
var ErrInvalid = errors.New("invalid broker address or credentials")

// A Dialer opens the TCP connection, below any TLS. A *net.Dialer is one.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Options are all optional.
type Options struct {
	// Name is what the broker shows as the connection's name.
	Name string
	// Properties are added to the client properties.
	Properties amqp.Table
	Dialer     Dialer
	// Filter wraps the connection's bytes, above any TLS.
	Filter func(net.Conn) net.Conn
}

// AMQP connects and logs in. The connection outlives ctx, which bounds only this call.
// The errors wrap those of net, crypto/tls and amqp, and hold no password.
func AMQP(ctx context.Context, login contract.Login, o Options) (*amqp.Connection, error) {
	target, err := login.Target()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	timeout := cmp.Or(target.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s: %w", timeout, context.DeadlineExceeded))
	defer cancel()

	socket, err := cmp.Or[Dialer](o.Dialer, &net.Dialer{}).DialContext(ctx, "tcp", target.Address)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", target.Address, err)
	}
	// The handshake takes no context, and the library moves the socket's deadlines itself.
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, err := o.logIn(ctx, socket, login.URL, target.TLS)
	if !keep() {
		err = context.Cause(ctx) // the library takes a closed socket for a wrong password
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("logging in to vhost %q at %s: %w", target.Vhost, target.Address, err)
	}
	return conn, nil
}

// logIn does TLS itself: the library would put it above the filter, and open the local files that a URL names.
func (o Options) logIn(ctx context.Context, stream net.Conn, url string, config *tls.Config) (*amqp.Connection, error) {
	if config != nil {
		secure := tls.Client(stream, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, err
		}
		stream = secure
		url = "amqp" + url[len("amqps"):]
	}
	if o.Filter != nil {
		stream = o.Filter(stream)
	}
	return amqp.DialConfig(url, amqp.Config{
		Properties: o.clientProperties(),
		Dial:       func(_, _ string) (net.Conn, error) { return stream, nil },
	})
}

// clientProperties makes a new table, because the library writes to the one that it is given.
func (o Options) clientProperties() amqp.Table {
	properties := amqp.NewConnectionProperties()
	maps.Copy(properties, o.Properties)
	if o.Name != "" {
		properties.SetClientConnectionName(o.Name)
	}
	return properties
}

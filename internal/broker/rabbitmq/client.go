package rabbitmq

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/dial"
)

// Patience is how long a broker may take to connect or to answer a quick request.
const Patience = 5 * time.Second

// A Client reaches one endpoint. It is safe for concurrent use.
type Client struct {
	Endpoint Endpoint
	guard    Guard
	http     *http.Client
	granted  atomic.Pointer[Access]
}

// NewClient makes no connection yet. Close it when done.
func NewClient(endpoint Endpoint, guard Guard) *Client {
	// ParseSecret has checked both.
	tlsConfig, _ := endpoint.Login.TLSConfig()
	management, _ := url.Parse(endpoint.ManagementURL)
	return &Client{Endpoint: endpoint, guard: guard, http: &http.Client{
		Transport: &http.Transport{
			DialContext: guard.dialer(management.Hostname()).DialContext, TLSClientConfig: tlsConfig,
			TLSHandshakeTimeout: Patience, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
			// Compressing a listing costs the broker more than sending it.
			DisableCompression: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close ends the idle management connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Dial opens an AMQP connection, which the broker shows under the purpose. End it with Hangup.
func (c *Client) Dial(ctx context.Context, purpose string) (*amqp.Connection, error) {
	return c.DialFiltered(ctx, purpose, nil)
}

// DialFiltered is Dial with a filter on the connection's plain bytes.
func (c *Client) DialFiltered(ctx context.Context, purpose string, filter func(net.Conn) net.Conn) (*amqp.Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	host, _, _ := net.SplitHostPort(c.Endpoint.Address)
	conn, err := dial.AMQP(ctx, c.Endpoint.Login, dial.Options{Name: "workqueue-operator " + purpose, Dialer: c.guard.dialer(host), Filter: filter})
	if err != nil {
		return nil, c.Endpoint.explainDial(err)
	}
	return conn, nil
}

// Hangup closes a connection without waiting long for a broker that hangs. Calls that block on it return.
func Hangup(conn *amqp.Connection) { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }

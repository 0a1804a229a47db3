package proxy

import (
	"context"
	"net"

	"workqueue.dev/operator/internal/sidecar/flowcontrol"
)

// A HandlerConn is the connection of the sidecar's own consumer to the proxy, within the process.
type HandlerConn struct {
	// Conn is the handler's end.
	net.Conn
	proxyEnd net.Conn
	proxy    *Proxy
	// flow is under the proxy's lock, and nil until the handshake is done.
	flow *flowcontrol.Connection
}

// NewHandlerConn gives a connection that is answered once Serve is called.
func (p *Proxy) NewHandlerConn() *HandlerConn {
	proxyEnd, handlerEnd := net.Pipe()
	return &HandlerConn{Conn: handlerEnd, proxyEnd: proxyEnd, proxy: p}
}

// Serve is the proxy's side of the connection, until that or ctx ends.
func (c *HandlerConn) Serve(ctx context.Context) {
	defer c.proxyEnd.Close()
	c.proxy.serve(ctx, c.proxyEnd, c)
}

// StartJob is [flowcontrol.Connection.StartJob] for a delivery on this connection.
func (c *HandlerConn) StartJob(channel uint16, tag uint64) (finish func(), ok bool) {
	var finishJob func()
	c.proxy.withPod(func(*flowcontrol.Pod) { finishJob, ok = c.flow.StartJob(channel, tag) })
	return func() { c.proxy.withPod(func(*flowcontrol.Pod) { finishJob() }) }, ok
}

// Explain says what the next settlement of a delivery on this connection means.
func (c *HandlerConn) Explain(channel uint16, tag uint64, explanation flowcontrol.Explanation) {
	c.proxy.withPod(func(*flowcontrol.Pod) { c.flow.Explain(channel, tag, explanation) })
}

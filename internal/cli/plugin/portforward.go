package plugin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/klog/v2"
	"k8s.io/streaming/pkg/httpstream"
)

const loopback = "127.0.0.1"

// A forwardedConn ends its port-forward when it is closed.
type forwardedConn struct {
	net.Conn
	stopForwarding context.CancelFunc
}

func (c forwardedConn) Close() error {
	defer c.stopForwarding()
	return c.Conn.Close()
}

// dialPod connects to a pod's port as kubectl port-forward does. The connection outlives ctx.
func dialPod(ctx context.Context, config *rest.Config, pod *corev1.Pod, port int32) (_ net.Conn, err error) {
	streams, err := newPortForwardDialer(config, pod)
	if err != nil {
		return nil, err
	}
	// The library would log each connection that breaks, of which the caller learns anyway.
	silent := klog.NewContext(context.WithoutCancel(ctx), klog.Logger{})
	forwarding, stop := context.WithCancel(silent)
	defer func() {
		if err != nil {
			stop()
		}
	}()

	ready := make(chan struct{})
	fromFreePort := []string{fmt.Sprintf(":%d", port)}
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(forwarding, streams, []string{loopback}, fromFreePort, ready, nil, nil)
	if err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
	case err := <-ended:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	ports, err := forwarder.GetPorts()
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(int(ports[0].Local))))
	if err != nil {
		return nil, err
	}
	return forwardedConn{Conn: conn, stopForwarding: stop}, nil
}

// newPortForwardDialer prefers WebSockets, which pass through more proxies. Older API servers have only SPDY.
func newPortForwardDialer(config *rest.Config, pod *corev1.Pod) (httpstream.Dialer, error) {
	apiServer, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	location := apiServer.JoinPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward")
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(location, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	overSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, location)
	return portforward.NewFallbackDialerForStreaming(overWebSocket, overSPDY, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

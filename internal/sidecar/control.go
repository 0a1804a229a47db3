package sidecar

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"
)

// The sidecar's own lifecycle hooks are short-lived processes in its container. They reach the running
// sidecar through a control socket.

const (
	// drainCommand is sent to the control socket, and sent back once the drain has begun.
	drainCommand = "drain\n"
	// waitPollInterval is short, since it adds to a pod's start.
	waitPollInterval = 2 * time.Millisecond
)

// controlAddress is an abstract unix socket. It needs no writable file system, and exists only in
// the pod's network namespace, where not even a port-forward or a mesh's proxy leads to it.
func controlAddress(drainPort uint16) string {
	return fmt.Sprintf("@workqueue-sidecar-%d", drainPort)
}

// Wait returns once the sidecar with this drain port is listening. It is the postStart hook.
func Wait(ctx context.Context, drainPort uint16) error {
	for {
		conn, err := net.Dial("unix", controlAddress(drainPort))
		if err == nil {
			return conn.Close()
		}
		select {
		case <-ctx.Done():
			return noSidecarError(drainPort, err)
		case <-time.After(waitPollInterval):
		}
	}
}

// Drain returns once the sidecar with this drain port has begun to drain. It is the preStop hook.
func Drain(ctx context.Context, drainPort uint16) error {
	conn, err := net.Dial("unix", controlAddress(drainPort))
	if err != nil {
		return noSidecarError(drainPort, err)
	}
	defer conn.Close()
	stop := closeWhenDone(ctx, conn)
	defer stop()

	_, err = io.WriteString(conn, drainCommand)
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, len(drainCommand)))
	}
	if err != nil {
		return fmt.Errorf("the sidecar did not confirm the drain: %w", err)
	}
	return nil
}

func noSidecarError(drainPort uint16, err error) error {
	return fmt.Errorf("no sidecar is serving with drain port %d in this pod; see its log: %w", drainPort, err)
}

// serveControl is the sidecar's side of one connection to the control socket.
func serveControl(ctx context.Context, conn net.Conn, drain func()) {
	stop := closeWhenDone(ctx, conn)
	defer stop()
	command := make([]byte, len(drainCommand))
	if _, err := io.ReadFull(conn, command); err != nil || string(command) != drainCommand {
		return
	}
	drain()
	_, _ = conn.Write(command) // the hook reports a missing answer
}

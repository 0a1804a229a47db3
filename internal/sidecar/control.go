package sidecar

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"
)

// drainCommand is sent to the control socket, and sent back once the drain has begun.
const drainCommand = "drain\n"

// controlAddress is an abstract unix socket. It needs no writable file system, and exists only in
// the pod's network namespace, where not even a port-forward or a mesh's proxy leads to it.
func controlAddress(drainPort uint16) string {
	return fmt.Sprintf("@workqueue-sidecar-%d", drainPort)
}

// Wait returns once the sidecar with this drain port is listening.
func Wait(ctx context.Context, drainPort uint16) error {
	for {
		conn, err := net.Dial("unix", controlAddress(drainPort))
		if err == nil {
			return conn.Close()
		}
		select {
		case <-ctx.Done():
			return noSidecar(drainPort, err)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// Drain returns once the sidecar with this drain port has begun to drain.
func Drain(ctx context.Context, drainPort uint16) error {
	conn, err := net.Dial("unix", controlAddress(drainPort))
	if err != nil {
		return noSidecar(drainPort, err)
	}
	defer conn.Close()
	defer closeWith(ctx, conn)()
	if _, err = io.WriteString(conn, drainCommand); err == nil {
		_, err = io.ReadFull(conn, make([]byte, len(drainCommand)))
	}
	if err != nil {
		return fmt.Errorf("the sidecar did not confirm the drain: %w", err)
	}
	return nil
}

func noSidecar(drainPort uint16, err error) error {
	return fmt.Errorf("no sidecar is serving with drain port %d in this pod; see its log: %w", drainPort, err)
}

func (s *Server) control(ctx context.Context, conn net.Conn) {
	defer closeWith(ctx, conn)()
	command := make([]byte, len(drainCommand))
	if _, err := io.ReadFull(conn, command); err == nil && string(command) == drainCommand {
		s.shared.with((*pod).drain)
		s.drain.begin()
		_, _ = conn.Write(command) // the hook reports a missing answer
	}
}

// closeWith closes c when ctx ends, unless stop was called before.
func closeWith(ctx context.Context, c io.Closer) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

//go:build integration

package main

import (
	"io"
	"net"
	"testing"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

func TestAClientOfAnotherProtocolIsNamedUntilTheWorkerConsumes(t *testing.T) {
	t.Parallel()
	pod, _ := newPod(t)
	pod.SetSettings(sidecartest.Settings())
	rig.Serve(pod)
	for _, client := range []struct{ header, protocol string }{
		{"AMQP\x03\x01\x00\x00", "AMQP 1.0"},
		{"\x16\x03\x01\x02\x00\x01\x00\x01", "TLS"},
		{"AMQP\x00\x01\x00\x00", "AMQP 1.0"},
	} {
		conn, err := net.Dial("tcp", pod.Address())
		must(t, err)
		_, err = io.WriteString(conn, client.header)
		must(t, err)
		pod.AwaitReport(func(r contract.Report) bool { return r.Refusal == contract.WrongProtocol+": "+client.protocol })
		must(t, conn.Close())
	}

	_, ch := pod.Connect()
	consume(t, ch)
	pod.AwaitReport(func(r contract.Report) bool { return r.Refusal == "" })
}

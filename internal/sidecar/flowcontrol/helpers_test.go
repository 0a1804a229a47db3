package flowcontrol

import (
	"testing"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

const (
	podName      = "team/worker-0"
	tasks, other = sidecartest.Tasks, sidecartest.Other
	one          = codectest.Channel(1)
)

func configure(t testing.TB, p *Pod, s contract.Settings) {
	t.Helper()
	settings, err := NewSettings(s)
	must(t, err)
	p.Configure(settings)
	p.Allocate()
}

func connect(p *Pod) *Connection { return p.Connect(ConnectionOptions{NotifyToBroker: func() {}}) }

// take empties one of a connection's buffers.
func take(buffer *[]byte) (frames []codec.Frame) {
	frames, *buffer = codectest.SplitFrames(*buffer, len(*buffer))
	return frames
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

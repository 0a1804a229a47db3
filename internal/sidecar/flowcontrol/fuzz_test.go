package flowcontrol

import (
	"io"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// Whatever frames either side sends, only whole frames come out, and nothing is left once the worker has gone.
func FuzzAnyFramesLeaveThePodSound(f *testing.F) {
	const maxPayload = 20_000
	deliver := slices.Concat(message("a", 1, 1)...)
	consume := one.Consume(tasks, "a", 0)
	f.Add([]byte(slices.Concat(consume, deliver, one.Settle(codec.BasicNack, 0, codectest.Multiple), one.Recover(codec.BasicRecover), one.Close())))
	f.Add([]byte(slices.Concat(one.Get(tasks, 0), one.Publish(other), one.Header(2), one.Body("hi"), codec.AppendHeartbeat(nil), one.Cancel("a", 0))))
	f.Add([]byte(slices.Concat(one.Qos(1, codectest.QosGlobal), consume, deliver, one.Qos(2, codectest.QosGlobal), one.Declare(tasks, 0), one.Begin(codec.TxCommit).End())))
	f.Add(one.Begin(codec.BasicConsume).Short(0).ShortString(tasks).Short(0).LongString([]byte("\x01kS\x00\x00\x00\x01v")).End())
	f.Fuzz(func(t *testing.T, data []byte) {
		settings := sidecartest.Settings(sidecartest.Declared, sidecartest.RejectPoison)
		if len(data)%2 == 0 {
			settings.AckMode = contract.AckAuto
			settings.Prefetch = nil
		}
		p := NewPod(podName)
		configure(t, p, settings)
		conn := connect(p)
		must(t, conn.FromWorker(one.Open()))
		frames, _ := codectest.SplitFrames(data, maxPayload)
		for i, f := range frames {
			p.now += 30 * time.Millisecond
			// Most frames are refused by one side or the other.
			_ = conn.FromWorker(f)
			_ = conn.FromBroker(f)
			conn.EndBatch()
			if i == 5 {
				p.Drain()
			}
		}
		conn.WorkerGone(io.EOF)
		for _, written := range [][]byte{conn.ToBroker, conn.ToWorker} {
			if _, rest := codectest.SplitFrames(written, len(written)); len(rest) > 0 {
				t.Fatalf("the sidecar wrote a broken frame: %q", rest)
			}
		}
		report := p.Report()
		total := report.Total()
		if p.jobs.active != 0 || p.allocator.pendingGets != 0 || total.Held != 0 || total.Consumers != 0 {
			t.Fatalf("a worker that has gone has %d running, %d polling and %+v", p.jobs.active, p.allocator.pendingGets, report)
		}
	})
}

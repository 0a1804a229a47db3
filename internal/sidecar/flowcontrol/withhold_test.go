package flowcontrol

import (
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

func (s script) withholdsOne() {
	s.Helper()
	s.takesOne(0)
	s.worker(one.Settle(codec.BasicReject, 1, 0)).brokerGets(codec.BasicConsume, codec.BasicCancel, codec.BasicCancel)
	s.broker(about(codec.BasicCancelOk, roundTripTag), about(codec.BasicCancelOk, "a"))
}

func (s script) brokerGetsARequeue() {
	s.Helper()
	requeue := one.Settle(codec.BasicNack, 1, codectest.NackRequeue)
	if frames := take(&s.ToBroker); !slices.ContainsFunc(frames, func(f codec.Frame) bool { return slices.Equal(f, requeue) }) {
		s.Errorf("the broker was sent %q", frames)
	}
}

// Over the timeout the broker would close the channel, under the jobs that are running on it.
func TestAWithheldMessageGoesBackJustBeforeTheAckTimeout(t *testing.T) {
	s := newScript(t, sidecartest.Prefetch(1), sidecartest.HoldRejects)
	s.withholdsOne()
	take(&s.wait(29 * time.Minute).ToBroker)
	s.wait(59 * time.Second).brokerGetsARequeue()
}

func TestAWithheldMessageGoesBackWhenItsQueueLeavesTheSettings(t *testing.T) {
	s := newScript(t, sidecartest.Prefetch(1), sidecartest.HoldRejects)
	s.withholdsOne()
	settings := sidecartest.Settings()
	settings.Queues = settings.Queues[:1]
	configure(t, s.pod, settings)
	s.wait(time.Second).brokerGetsARequeue()
}

func TestAWorkerThatUsesTransactionsGoesOnOnceFailuresAreKept(t *testing.T) {
	s := newScript(t, sidecartest.HoldRejects)
	s.worker(one.Begin(codec.TxSelect).End())
	for tag := range uint64(maxWithheld) {
		getOk := codec.Deliver{Method: codec.BasicGetOk, Tag: tag + 1}.Append(nil, 1)
		s.worker(one.Get(tasks, 0)).broker(getOk, one.Header(0))
		s.worker(one.Settle(codec.BasicReject, tag+1, 0), one.Begin(codec.TxCommit).End())
	}
	take(&s.ToBroker)
	s.worker(one.Get(tasks, 0)).brokerGets(codec.BasicCancel)
	configure(t, s.pod, sidecartest.Settings())
	s.brokerGets(append(slices.Repeat([]codec.Method{codec.BasicNack}, maxWithheld), codec.TxCommit)...)
	s.worker(one.Get(tasks, 0)).brokerGets(codec.BasicGet)

	// The worker gets the answers to its own commits, and not the one to the sidecar's.
	take(&s.ToWorker)
	commitOk := one.Begin(codec.TxCommitOk).End()
	s.broker(slices.Repeat([]codec.Frame{commitOk}, maxWithheld+1)...)
	s.workerGets(slices.Repeat([]codec.Method{codec.TxCommitOk}, maxWithheld)...)
}

func TestTheLimitOnWithheldMessagesStopsAConsumerWithNoPrefetch(t *testing.T) {
	s := newScript(t, sidecartest.Prefetch(0), sidecartest.HoldRejects)
	s.worker(one.Consume(tasks, "a", 0)).brokerGets(codec.BasicConsume, codec.BasicCancel)
	for tag := range uint64(maxWithheld) {
		s.brokerGets()
		s.broker(message("a", tag+1, 0)...).worker(one.Settle(codec.BasicReject, tag+1, 0))
	}
	s.brokerGets(codec.BasicCancel)
}

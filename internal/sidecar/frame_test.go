package sidecar

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// readAll joins the body frames that follow one another, since the reader may cut them anywhere.
func readAll(source io.Reader, maxPayload int) (frames []frame, err error) {
	r := newFrameReader(source, maxPayload)
	defer r.giveBack()
	for {
		f, err := r.next()
		if err != nil {
			return frames, err
		}
		frames = appendJoined(frames, f)
	}
}

func appendJoined(frames []frame, f frame) []frame {
	if last := len(frames) - 1; last >= 0 && f.kind() == frameBody && bytes.Equal(f[:3], frames[last][:3]) {
		frames[last] = on(f.channel()).body(string(frames[last].payload()) + string(f.payload()))
		return frames
	}
	return append(frames, slices.Clone(f))
}

// wholeFrames is the plainest parser, for data that is all in memory. It gives what it cannot read.
func wholeFrames(data []byte, maxPayload int) (frames []frame, rest []byte) {
	for {
		d := &decoder{rest: data}
		kind, _, payload, end := d.octet(), d.short(), d.longString(), d.octet()
		if d.broken || end != frameEnd || len(payload) > maxPayload || !slices.Contains([]byte{frameMethod, frameHeader, frameBody, frameHeartbeat}, kind) {
			return frames, data
		}
		frames, data = appendJoined(frames, data[:len(data)-len(d.rest)]), d.rest
	}
}

// Whatever the bytes and however they arrive, the reader gives them back as the same frames, and
// a tracker that is fed those writes only whole frames.
func FuzzFrameReader(f *testing.F) {
	const limit = 20_000 // more than the first buffer
	deliver := one.begin(basicDeliver).shortString("a").longLong(1).octet(1).end()
	f.Add([]byte(slices.Concat(one.consume(tasks, "a", 0), deliver, one.settle(basicNack, 0, ackMultiple), one.recover(basicRecover), one.close())))
	f.Add([]byte(slices.Concat(one.get(tasks, 0), one.publish(other), one.header(2), one.body("hi"), heartbeatFrame, one.cancel("a", 0))))
	f.Add([]byte(slices.Concat(one.qos(1, qosGlobal), one.consume(tasks, "a", 0), deliver, one.qos(2, qosGlobal), one.declare(tasks, 0), one.begin(txCommit).end())))
	f.Add(one.begin(basicConsume).short(0).shortString(tasks).short(0).longString([]byte("\x01kS\x00\x00\x00\x01v")).end())
	f.Add([]byte(slices.Concat(heartbeatFrame, one.body(string(bytes.Repeat([]byte("0123456"), limit/7))), one.begin(basicPublish).raw(make([]byte, 9000)).end(), heartbeatFrame)))
	f.Add([]byte(slices.Concat(one.body(string(make([]byte, limit))), one.body(string(make([]byte, limit+1))))))
	f.Add([]byte(protocolHeader))
	f.Fuzz(func(t *testing.T, data []byte) {
		want, rest := wholeFrames(data, limit)
		for _, source := range []io.Reader{bytes.NewReader(data), iotest.OneByteReader(bytes.NewReader(data)), iotest.HalfReader(bytes.NewReader(data))} {
			got, err := readAll(source, limit)
			if !errors.Is(err, io.EOF) && (!errors.Is(err, errMalformed) || len(rest) == 0) {
				t.Fatal(err)
			}
			same := len(want)
			if len(rest) > 0 && rest[0] == frameBody {
				// The beginning of a body that breaks off may have passed, and been joined to the last.
				same = max(same-1, 0)
				got = got[:min(len(got), same)]
			}
			if !bytes.Equal(slices.Concat(got...), slices.Concat(want[:same]...)) {
				t.Fatalf("read %d frames, which are not the %d that were sent", len(got), same)
			}
		}

		settings := testSettings()
		settings.Queues[1].Declared, settings.Queues[1].SetAside = true, true
		if len(data)%2 == 0 {
			settings.AckMode, settings.Prefetch = contract.AckAuto, nil
		}
		p := newPod(podName)
		steer(t, p, settings)
		tracker := p.connect(false, vhost{}, func() {})
		must(t, tracker.fromWorker(one.open()))
		for i, f := range want {
			p.now += 30 * time.Millisecond
			_, _ = tracker.fromWorker(f), tracker.fromBroker(f) // most are refused
			if tracker.endBatch(); i == 5 {
				p.drain()
			}
		}
		tracker.workerGone()
		for _, written := range [][]byte{tracker.toBroker, tracker.toWorker} {
			if _, rest := wholeFrames(written, len(written)); len(rest) > 0 {
				t.Fatalf("the tracker wrote a broken frame: %q", rest)
			}
		}
		if r := p.report(); p.running != 0 || p.polling != 0 || r.Total().Held != 0 || r.Total().Consumers != 0 {
			t.Fatalf("a worker that has gone has %d running, %d polling and %+v", p.running, p.polling, r)
		}
	})
}

package codec_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
)

const one = codectest.Channel(1)

// A singleBuffer lends the one buffer that it has.
type singleBuffer struct{ buffer []byte }

func (s *singleBuffer) Borrow() []byte {
	buffer := s.buffer
	s.buffer = nil
	return buffer
}

func (s *singleBuffer) Return(buffer []byte) { s.buffer = buffer }

// readAll joins the body frames that follow one another, since the reader may split them anywhere.
func readAll(source io.Reader, options codec.ReaderOptions) (frames []codec.Frame, err error) {
	r := codec.NewReader(source, options)
	defer r.Close()
	for {
		f, err := r.Next()
		if err != nil {
			return frames, err
		}
		frames = codectest.AppendJoined(frames, f)
	}
}

// Whatever the bytes and however they arrive, the reader gives them back as the same frames.
func FuzzReader(f *testing.F) {
	const limit = 20_000 // more than the first buffer
	heartbeat := codec.Frame(codec.AppendHeartbeat(nil))
	f.Add([]byte(slices.Concat(one.Get("q", 0), one.Publish("q"), one.Header(2), one.Body("hi"), heartbeat, one.Cancel("a", 0))))
	f.Add([]byte(slices.Concat(heartbeat, one.Body(strings.Repeat("0123456", limit/7)), one.Begin(codec.BasicPublish).Raw(make([]byte, 9000)).End(), heartbeat)))
	f.Add([]byte(slices.Concat(one.Body(string(make([]byte, limit))), one.Body(string(make([]byte, limit+1))))))
	f.Add([]byte(codec.ProtocolHeader))
	f.Fuzz(func(t *testing.T, data []byte) {
		want, rest := codectest.SplitFrames(data, limit)
		lender := &singleBuffer{make([]byte, 16<<10)}
		for _, source := range []io.Reader{bytes.NewReader(data), iotest.OneByteReader(bytes.NewReader(data)), iotest.HalfReader(bytes.NewReader(data))} {
			got, err := readAll(source, codec.ReaderOptions{MaxPayload: limit, BufferSize: 4 << 10, Lender: lender})
			rightlyRefused := errors.Is(err, codec.ErrMalformed) && len(rest) > 0
			if !errors.Is(err, io.EOF) && !rightlyRefused {
				t.Fatal(err)
			}
			if lender.buffer == nil {
				t.Fatal("the reader has kept the buffer that it borrowed")
			}
			same := len(want)
			if len(rest) > 0 && codec.FrameType(rest[0]) == codec.FrameBody {
				// The beginning of a body that breaks off may have passed, and been joined to the last.
				same = max(same-1, 0)
				got = got[:min(len(got), same)]
			}
			if !bytes.Equal(slices.Concat(got...), slices.Concat(want[:same]...)) {
				t.Fatalf("read %d frames, which are not the %d that were sent", len(got), same)
			}
		}
	})
}

func TestABodysFirstFrameHasAllThatItsFingerprintNeedsWhereverAReadEnds(t *testing.T) {
	for _, size := range []int{3000, 10_000} {
		sent := slices.Concat(one.Header(uint64(size)), one.Body(strings.Repeat("x", size)))
		for cut := range sent {
			source := io.MultiReader(bytes.NewReader(sent[:cut]), bytes.NewReader(sent[cut:]))
			r := codec.NewReader(source, codec.ReaderOptions{MaxPayload: size, BufferSize: 4 << 10})
			_, headerErr := r.Next()
			first, bodyErr := r.Next()
			if err := errors.Join(headerErr, bodyErr); err != nil {
				t.Fatal(err)
			}
			if got := len(first.Payload()); got < min(size, codec.FingerprintBodyBytes) {
				t.Fatalf("a read that ended at byte %d left %d of %d bytes in the first frame", cut, got, size)
			}
		}
	}
}

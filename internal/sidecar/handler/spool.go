//go:build unix

package handler

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
)

const (
	// maxInMemory is the largest body that gets no file.
	maxInMemory = 16 << 10
	// maxFrameSize is the most that the proxy passes on.
	maxFrameSize   = 1 << 20
	readBufferSize = 32 << 10
)

// A body is in bytes or in a file, unless err says why the file is not whole.
type body struct {
	size  int64
	bytes []byte
	file  *os.File
	err   error
}

func (b body) open() io.ReadCloser {
	if b.file == nil {
		return io.NopCloser(bytes.NewReader(b.bytes))
	}
	return io.NopCloser(io.NewSectionReader(b.file, 0, b.size))
}

// scratchFile has no name, so it goes when it is closed, however the sidecar ends.
func scratchFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "body")
	if err != nil {
		return nil, err
	}
	// A command of another user can then open it again, as /dev/stdin.
	if err := errors.Join(os.Remove(file.Name()), file.Chmod(0o644)); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// A spool is a connection with one channel, whose large bodies go to files. The AMQP library, which
// would hold each one in memory, is shown an empty body instead.
type spool struct {
	net.Conn
	dir    string
	frames *codec.Reader
	// unread is what the library has yet to read of the present frame.
	unread []byte
	// tag is that of the delivery which is under way, and large is nil unless its body goes to a file.
	tag   uint64
	large *largeBody

	mu sync.Mutex
	// channel is the number of the connection's channel, which the library keeps to itself.
	channel uint16
	// stored has the bodies that are in files, by their delivery tags.
	stored map[uint64]body
}

// A largeBody is one that is being written to a file.
type largeBody struct {
	body
	bytesLeft int64
	// header is the frame that the library gets once the file is complete.
	header codec.Frame
}

func newSpool(conn net.Conn, dir string) *spool {
	return &spool{
		Conn:   conn,
		dir:    dir,
		frames: codec.NewReader(conn, codec.ReaderOptions{MaxPayload: maxFrameSize, BufferSize: readBufferSize}),
		stored: map[uint64]body{},
	}
}

func (s *spool) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		f, err := s.frames.Next()
		if err != nil {
			return 0, err
		}
		s.unread, err = s.filter(f)
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// filter gives what the library is to read in the place of a frame, which may be nothing.
func (s *spool) filter(f codec.Frame) (codec.Frame, error) {
	switch {
	case f.Method() == codec.BasicDeliver:
		method, err := codec.ReadDeliver(f)
		s.tag = method.Tag
		s.mu.Lock()
		defer s.mu.Unlock()
		s.channel = f.Channel()
		return f, err
	case f.Type() == codec.FrameHeader:
		header, err := codec.ReadContentHeader(f)
		if err != nil || header.BodySize <= maxInMemory {
			return f, err
		}
		s.beginFile(header, f.Channel())
		return nil, nil
	case f.Type() == codec.FrameBody && s.large != nil:
		return s.addToFile(f.Payload()), nil
	}
	return f, nil
}

func (s *spool) beginFile(header codec.ContentHeader, channel uint16) {
	size := int64(header.BodySize)
	header.BodySize = 0
	file, err := scratchFile(s.dir)
	s.large = &largeBody{
		body:      body{size: size, file: file, err: err},
		bytesLeft: size,
		header:    header.Append(nil, channel),
	}
	s.store(s.large.body) // so that Close finds the file
}

// addToFile gives the body's header once the last part has come.
func (s *spool) addToFile(part []byte) (header codec.Frame) {
	large := s.large
	if large.err == nil {
		_, large.err = large.file.Write(part)
	}
	large.bytesLeft -= int64(len(part))
	if large.bytesLeft > 0 {
		return nil
	}
	s.store(large.body)
	s.large = nil
	return large.header
}

func (s *spool) store(b body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stored[s.tag] = b
}

func (s *spool) channelNumber() uint16 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.channel
}

func (s *spool) bodyOf(d *amqp.Delivery) body {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b, ok := s.stored[d.DeliveryTag]; ok {
		return b
	}
	return body{size: int64(len(d.Body)), bytes: d.Body}
}

// release is for a message that has been settled.
func (s *spool) release(d *amqp.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b, ok := s.stored[d.DeliveryTag]; ok {
		_ = b.file.Close()
		delete(s.stored, d.DeliveryTag)
	}
}

// Close keeps the entries, so that a late job finds a closed file and not an empty body.
func (s *spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.stored {
		_ = b.file.Close()
	}
	return s.Conn.Close()
}

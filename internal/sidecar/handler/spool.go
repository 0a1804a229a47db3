//go:build unix

package handler

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// maxInMemory is the largest body that gets no file.
const maxInMemory = 16 << 10

// A frame is its kind, channel and size, then its payload, then one byte.
const (
	framePrefix                         = 7
	frameMethod, frameHeader, frameBody = 1, 2, 3
	basicDeliver                        = "\x00\x3c\x00\x3c"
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
	frames *bufio.Reader
	// unread is what the library has yet to read of frame.
	frame, unread []byte

	// The delivery that is under way has a tag. If it is large, its header waits for the bytes that are left.
	tag    uint64
	header []byte
	body   body
	left   int64

	mu     sync.Mutex
	stored map[uint64]body
}

func newSpool(conn net.Conn, dir string) *spool {
	return &spool{Conn: conn, dir: dir, frames: bufio.NewReaderSize(conn, 16<<10), stored: map[uint64]body{}}
}

func (s *spool) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if err := s.readFrame(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// readFrame relies on the proxy, which passes on no frame of more than 1 MB.
func (s *spool) readFrame() error {
	prefix, err := s.frames.Peek(framePrefix)
	if err != nil {
		return err
	}
	size := framePrefix + int(binary.BigEndian.Uint32(prefix[3:])) + 1
	s.frame = slices.Grow(s.frame[:0], size)[:size]
	if _, err := io.ReadFull(s.frames, s.frame); err != nil {
		return err
	}
	switch kind, payload := s.frame[0], s.frame[framePrefix:size-1]; {
	case kind == frameMethod && bytes.HasPrefix(payload, []byte(basicDeliver)) && len(payload) > 4 && len(payload) >= 13+int(payload[4]):
		s.tag = binary.BigEndian.Uint64(payload[5+int(payload[4]):]) // after the consumer's tag
	case kind == frameHeader && len(payload) >= 12 && binary.BigEndian.Uint64(payload[4:]) > maxInMemory:
		s.begin(int64(binary.BigEndian.Uint64(payload[4:])))
		clear(payload[4:12])
		s.header = slices.Clone(s.frame)
		return nil
	case kind == frameBody && s.left > 0:
		s.add(payload)
		return nil
	}
	s.unread = s.frame
	return nil
}

func (s *spool) begin(size int64) {
	s.body, s.left = body{size: size}, size
	s.body.file, s.body.err = scratchFile(s.dir)
	s.store()
}

func (s *spool) add(part []byte) {
	if s.body.err == nil {
		_, s.body.err = s.body.file.Write(part)
	}
	if s.left -= int64(len(part)); s.left <= 0 {
		s.store()
		s.unread, s.header = s.header, nil
	}
}

func (s *spool) store() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stored[s.tag] = s.body
}

func (s *spool) bodyOf(d *amqp.Delivery) body {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b, ok := s.stored[d.DeliveryTag]; ok {
		return b
	}
	return body{size: int64(len(d.Body)), bytes: d.Body}
}

// forget is for a message that has been settled.
func (s *spool) forget(d *amqp.Delivery) {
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

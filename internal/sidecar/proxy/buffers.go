package proxy

import "sync"

// Each connection keeps only small buffers. One with much to move borrows large ones, if there are any
// left. So the sidecar's memory depends neither on the size of messages nor on how many connections move
// them at once.
const (
	smallBufferSize = 4 << 10
	largeBufferSize = 128 << 10
	maxBorrowed     = 32
	// headroom lets a write buffer hold a little more than was read, such as a longer consumer tag.
	headroom = 4 << 10
)

type largeBuffer [largeBufferSize + headroom]byte

var largeBuffers = sync.Pool{New: func() any { return new(largeBuffer) }}

func getLargeBuffer() []byte { return largeBuffers.Get().(*largeBuffer)[:] }

// putLargeBuffer ignores a buffer of any other size.
func putLargeBuffer(buffer []byte) {
	if cap(buffer) == len(largeBuffer{}) {
		largeBuffers.Put((*largeBuffer)(buffer[:cap(buffer)]))
	}
}

// readBuffers limits how many readers have a large buffer. That bounds the write buffers too, since one
// is large only after a large read, and the reader keeps its buffer until the write is done.
var readBuffers = make(bufferLender, maxBorrowed)

// A bufferLender has an element for each buffer that it has lent.
type bufferLender chan struct{}

func (lent bufferLender) Borrow() []byte {
	select {
	case lent <- struct{}{}:
		return getLargeBuffer()[:largeBufferSize]
	default:
		return nil
	}
}

func (lent bufferLender) Return(buffer []byte) {
	putLargeBuffer(buffer)
	<-lent
}

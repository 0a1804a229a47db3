package sidecar

import "sync"

const (
	// smallBuffer is the size of the buffers that a connection keeps.
	smallBuffer = 4 << 10
	// A connection with much to move borrows large ones, if there are any left. So memory depends
	// on neither the size of messages nor how many connections move them at once.
	largeBuffer  = 128 << 10
	largeBuffers = 32
	// headroom is for an outbox to hold a little more than was read.
	headroom = 4 << 10
)

var (
	// loans has an element for each large buffer that a reader has.
	loans = make(chan struct{}, largeBuffers)
	// An outbox is large only after a large read, whose loan lasts until it has been written.
	large = sync.Pool{New: func() any { return new([largeBuffer + headroom]byte) }}
)

func takeLarge() []byte { return large.Get().(*[largeBuffer + headroom]byte)[:] }

// putLarge ignores a buffer of any other size.
func putLarge(buffer []byte) {
	if cap(buffer) == largeBuffer+headroom {
		large.Put((*[largeBuffer + headroom]byte)(buffer[:cap(buffer)]))
	}
}

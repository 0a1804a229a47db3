package transfer

// batchBytes is what a batch should weigh, give or take one message.
const batchBytes = 2 << 20

// A Window is a prefetch that follows the size of messages, since RabbitMQ has no prefetch in bytes.
// It widens slowly while messages are small, and narrows at once when one is large.
type Window struct {
	size    int
	maxSize int

	// seen and largest describe the messages since the size was last set.
	seen    int
	largest int
}

// NewWindow returns a window that starts at size messages, and never grows beyond maxSize.
func NewWindow(size, maxSize int) Window {
	return Window{size: size, maxSize: maxSize}
}

// Size is the number of messages to take at once.
func (w *Window) Size() int { return w.size }

// Observe adapts the window to a message of this many bytes.
func (w *Window) Observe(bytes int) {
	w.seen++
	w.largest = max(w.largest, bytes, 1)

	fitInBatch := max(batchBytes/w.largest, 1)
	allowed := min(fitInBatch, w.maxSize)
	doubled := 2 * w.size
	switch {
	case allowed < w.size:
		*w = NewWindow(allowed, w.maxSize)
	case w.seen >= doubled:
		*w = NewWindow(min(doubled, allowed), w.maxSize)
	}
}

package retry

const (
	// moveBatch and maxBatch are how many messages a mover and a sift have under way at most.
	moveBatch, maxBatch = 64, 256
	// batchBytes is what a batch should weigh, give or take one message.
	batchBytes = 2 << 20
)

// A window is a prefetch that follows the size of messages, since RabbitMQ has no limit in bytes.
// It widens slowly while they are small, and narrows at once when one is not.
type window struct {
	size, widest int
	// seen and largest are about the messages since size was last reviewed.
	seen, largest int
}

// after gives the window that follows a message of this many bytes.
func (w window) after(bytes int) window {
	w.seen++
	w.largest = max(w.largest, bytes, 1)
	fits := min(max(batchBytes/w.largest, 1), w.widest)
	switch {
	case fits < w.size:
		return window{size: fits, widest: w.widest}
	case w.seen >= 2*w.size:
		return window{size: min(fits, 2*w.size), widest: w.widest}
	default:
		return w
	}
}

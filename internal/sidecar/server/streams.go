package server

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// MaxStreams is how many streams of one kind there may be. A further one ends the oldest, so that
	// readers which hang or have gone cannot keep the operator out.
	MaxStreams = 8
	// repeatAfter is when a stream with no news sends a line, early enough to arrive within ReportPeriod.
	repeatAfter = contract.ReportPeriod - 2*contract.ReportGap
)

// A streamLimit bounds the endless answers of one kind.
type streamLimit struct {
	mu sync.Mutex
	// open has the streams that are being served, oldest first.
	open []*stream
}

type stream struct{ end context.CancelFunc }

// limit serves each request with a context that ends when the stream has to make way.
func (l *streamLimit) limit(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		ctx, end := context.WithCancel(request.Context())
		defer end()
		s := &stream{end: end}
		l.add(s)
		defer l.remove(s)
		serve(w, request.WithContext(ctx))
	}
}

func (l *streamLimit) add(s *stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, s)
	if len(l.open) > MaxStreams {
		l.open[0].end()
		l.open = slices.Delete(l.open, 0, 1)
	}
}

func (l *streamLimit) remove(s *stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = slices.DeleteFunc(l.open, func(other *stream) bool { return other == s })
}

// sendLine writes one line of JSON at once.
func sendLine(w http.ResponseWriter, line []byte) error {
	w.Header().Set("Content-Type", "application/x-ndjson")
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(contract.ReportPeriod)) // if it is closed, the write says so
	if _, err := w.Write(append(line, '\n')); err != nil {
		return err
	}
	return controller.Flush()
}

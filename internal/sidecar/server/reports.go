package server

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// MaxStreams is how many report streams there may be. A further one ends the oldest, so that readers
	// which hang or have gone cannot keep the operator out.
	MaxStreams = 8
	// maxTextBytes is the longest that any sentence in a report can be.
	maxTextBytes = 500
	// repeatAfter is when an unchanged report is sent again, early enough to arrive within ReportPeriod.
	repeatAfter = contract.ReportPeriod - 2*contract.ReportGap
)

// reportStreams serves endless answers, with one report of JSON on each line.
type reportStreams struct {
	sidecar Sidecar

	mu sync.Mutex
	// open has the streams that are being served, oldest first.
	open []*stream
}

type stream struct{ end context.CancelFunc }

func (r *reportStreams) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	ctx, end := context.WithCancel(request.Context())
	defer end()
	s := &stream{end: end}
	r.add(s)
	defer r.remove(s)

	w.Header().Set("Content-Type", "application/x-ndjson")
	var last contract.Report
	var sentAt time.Time
	ticks := time.Tick(contract.ReportGap)
	for {
		report := r.sidecar.Report()
		last.Uptime = report.Uptime // the passing of time is no news
		if !reflect.DeepEqual(report, last) || time.Since(sentAt) > repeatAfter {
			last = report
			sentAt = time.Now()
			if err := send(w, report); err != nil {
				return
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (r *reportStreams) add(s *stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = append(r.open, s)
	if len(r.open) > MaxStreams {
		r.open[0].end()
		r.open = slices.Delete(r.open, 0, 1)
	}
}

func (r *reportStreams) remove(s *stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = slices.DeleteFunc(r.open, func(other *stream) bool { return other == s })
}

func send(w http.ResponseWriter, report contract.Report) error {
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(contract.ReportPeriod)) // if it is closed, the write says so
	if _, err := w.Write(reportLine(report)); err != nil {
		return err
	}
	return controller.Flush()
}

// reportLine always fits MaxReportBytes. The queues that do not fit are added up in a last entry with
// no name, so that the totals stay right.
func reportLine(report contract.Report) []byte {
	for _, text := range []*string{&report.Revision, &report.Unusable, &report.Refusal, &report.HandlerTrouble} {
		clipped := (*text)[:min(len(*text), maxTextBytes)]
		*text = strings.ToValidUTF8(clipped, "")
	}
	queues := report.Queues
	named := len(queues)
	for {
		line, _ := json.Marshal(report) // it has no value that JSON lacks
		if len(line) < contract.MaxReportBytes {
			return append(line, '\n')
		}
		named /= 2
		unnamed := contract.Report{Queues: queues[named:]}
		report.Queues = append(slices.Clone(queues[:named]), unnamed.Total())
	}
}

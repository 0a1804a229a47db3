package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/joblog"
)

const (
	// maxTextBytes is the longest that any sentence in a report can be.
	maxTextBytes = 500
	// failureGap lets the failures of a storm share their lines.
	failureGap = 5 * time.Millisecond
)

// serveReports sends a report on each line. If the request asks, the failures go between them. Each of
// those is sent at once, since its message is on its way to the operator too.
func (s *Server) serveReports(w http.ResponseWriter, request *http.Request) {
	stream := &reportStream{server: s, w: w, request: request}
	if request.URL.Query().Has(contract.FailuresParameter) {
		stream.failures = s.jobs.NewReader(time.Now().Add(-contract.FailureRetention))
	}
	ticks := time.Tick(contract.ReportGap)
	err := stream.sendReport()
	for err == nil {
		select {
		case <-ticks:
			err = stream.sendReport()
		case <-stream.moreFailures:
			err = stream.sendFailures()
			time.Sleep(failureGap)
		case <-request.Context().Done():
			_ = stream.sendFailures() // they may be the pod's last
			return
		}
	}
}

var errTokenChanged = errors.New("the request's token is no longer the pod's")

// A reportStream is the state of one answer.
type reportStream struct {
	server  *Server
	w       http.ResponseWriter
	request *http.Request

	last   contract.Report
	sentAt time.Time
	// failures is nil unless the request has asked for them, and moreFailures until it may read them.
	failures     *joblog.Reader
	moreFailures <-chan struct{}
}

// sendReport sends nothing if there is no news, and the last report is recent.
func (r *reportStream) sendReport() error {
	report := r.server.sidecar.Report()
	r.last.Uptime = report.Uptime // the passing of time is no news
	if reflect.DeepEqual(report, r.last) && time.Since(r.sentAt) <= repeatAfter {
		return nil
	}
	r.last = report
	r.sentAt = time.Now()
	// The failures come first, because the operator may remove the pod over what the report says.
	if err := r.sendFailures(); err != nil {
		return err
	}
	return sendLine(r.w, reportLine(report))
}

// sendFailures sends the new ones, if the request may read them. It fails if the request may read nothing.
func (r *reportStream) sendFailures() error {
	access := r.server.token.accessOf(r.request)
	if access == readsNothing {
		return errTokenChanged
	}
	r.moreFailures = nil
	if access != readsRecords || r.failures == nil {
		return nil
	}

	records, first, more := r.failures.ReadFailures()
	r.moreFailures = more
	for len(records) > 0 {
		count := countFittingLine(records)
		failures := contract.Failures{Pod: r.last.Pod, Run: r.last.Run, First: first, Jobs: records[:count]}
		line, _ := json.Marshal(contract.FailureLine{Failures: failures}) // it has no value that JSON lacks
		if err := sendLine(r.w, line); err != nil {
			return err
		}
		records = records[count:]
		first += int64(count)
	}
	return nil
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
			return line
		}
		named /= 2
		unnamed := contract.Report{Queues: queues[named:]}
		report.Queues = append(slices.Clone(queues[:named]), unnamed.Total())
	}
}

package sidecar

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// maxReaders is how many report streams there may be. A further one ends the oldest, so that
	// readers which have gone or hang cannot keep the operator out.
	maxReaders = 8
	// maxText is the most bytes of any sentence in a report.
	maxText = 500
)

// SetHandlerTrouble reports why the handler takes no job at present, or with "" that it does.
func (s *Server) SetHandlerTrouble(trouble string) {
	s.shared.with(func(*pod) { s.handlerTrouble = trouble })
}

// report leaves out Uptime, so that two can be compared.
func (s *Server) report() (r contract.Report) {
	s.shared.with(func(p *pod) {
		r = p.report()
		r.Run, r.Unusable, r.HandlerTrouble = s.run, s.unusable, s.handlerTrouble
	})
	select {
	case <-s.drain.done:
		r.Gate = contract.GateDrained
	default:
	}
	return r
}

func (s *Server) streamReports(w http.ResponseWriter, request *http.Request) {
	displaced := make(chan struct{})
	s.shared.with(func(*pod) {
		if s.readers = append(s.readers, displaced); len(s.readers) > maxReaders {
			close(shift(&s.readers))
		}
	})
	defer s.shared.with(func(*pod) { remove(&s.readers, displaced) })

	w.Header().Set("Content-Type", "application/x-ndjson")
	stream := http.NewResponseController(w)
	var last contract.Report
	var sent time.Time
	for tick := time.Tick(contract.ReportGap); ; {
		if r := s.report(); !reflect.DeepEqual(r, last) || time.Since(sent) > contract.ReportPeriod-2*contract.ReportGap {
			last, sent = r, time.Now()
			r.Uptime = sent.Sub(s.shared.started)
			_ = stream.SetWriteDeadline(sent.Add(contract.ReportPeriod)) // if it is closed, the write says so
			if _, err := w.Write(reportLine(r)); err != nil || stream.Flush() != nil {
				return
			}
		}
		select {
		case <-tick:
		case <-displaced:
			return
		case <-request.Context().Done():
			return
		}
	}
}

// reportLine always fits MaxReportBytes. Queues that do not are added up in a last entry with no
// name, so that the totals stay right.
func reportLine(r contract.Report) []byte {
	for _, text := range []*string{&r.Revision, &r.Unusable, &r.Refusal, &r.HandlerTrouble} {
		*text = strings.ToValidUTF8((*text)[:min(len(*text), maxText)], "")
	}
	for all, keep := r.Queues, len(r.Queues); ; {
		line, _ := json.Marshal(r) // it has no value that JSON lacks
		if len(line) < contract.MaxReportBytes {
			return append(line, '\n')
		}
		keep /= 2
		rest := contract.Report{Queues: all[keep:]}
		r.Queues = append(all[:keep:keep], rest.Total())
	}
}

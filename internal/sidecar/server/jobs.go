package server

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// endedJobsGap is how often a stream reads the log. At this interval no record is missed below 20,000 jobs a second.
	endedJobsGap = 100 * time.Millisecond

	// These bound the JSON of a record, in which one byte of text can take six. The frame is what surrounds
	// a line's records.
	recordFieldBytes = 300
	bytesPerTextByte = 6
	lineFrameBytes   = 1 << 10
)

func (s *Server) serveRunningJobs(w http.ResponseWriter, _ *http.Request) {
	var records []contract.JobRecord
	for _, job := range s.sidecar.RunningJobs() {
		job.Error = job.Error[:min(len(job.Error), contract.MaxErrorBytes)]
		records = append(records, contract.JobRecord{Job: job})
	}
	_ = sendJobs(w, records, 0) // the reader notices an answer that breaks off
}

func (s *Server) serveEndedJobs(w http.ResponseWriter, request *http.Request) {
	since, err := time.ParseDuration(cmp.Or(request.URL.Query().Get(contract.SinceParameter), "0s"))
	if err != nil {
		http.Error(w, contract.SinceParameter+" must be a duration", http.StatusBadRequest)
		return
	}
	reader := s.jobs.NewReader(time.Now().Add(-since))
	var sentAt time.Time
	ticks := time.Tick(endedJobsGap)
	for {
		isLast := request.Context().Err() != nil
		records, dropped := reader.Read()
		if len(records) > 0 || time.Since(sentAt) > repeatAfter {
			if s.token.accessOf(request) < readsRecords {
				return
			}
			sentAt = time.Now()
			if err := sendJobs(w, records, dropped); err != nil {
				return
			}
		}
		if isLast {
			return
		}
		select {
		case <-ticks:
		case <-request.Context().Done():
		}
	}
}

// sendJobs sends at least one line.
func sendJobs(w http.ResponseWriter, records []contract.JobRecord, dropped int64) error {
	for {
		count := countFittingLine(records)
		line, _ := json.Marshal(contract.JobList{Jobs: records[:count], Dropped: dropped}) // it has no value that JSON lacks
		if err := sendLine(w, line); err != nil || count == len(records) {
			return err
		}
		records = records[count:]
		dropped = 0
	}
}

// countFittingLine says how many of the first records are sure to fit MaxReportBytes. One always does.
func countFittingLine(records []contract.JobRecord) int {
	size := lineFrameBytes
	for i, r := range records {
		text := len(r.Queue) + len(r.MessageID) + len(r.RoutingKey) + len(r.Error)
		size += recordFieldBytes + bytesPerTextByte*text
		if size > contract.MaxReportBytes && i > 0 {
			return i
		}
	}
	return len(records)
}

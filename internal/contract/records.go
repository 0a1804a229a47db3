package contract

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

const (
	// KeyToken is the key of the workers' Secret from which each pod's token is made. See PodToken.
	KeyToken = "report-token"
	// TokenHeader carries a pod's token. Authorization would not do, since the API server's proxy consumes that.
	TokenHeader = "X-Workqueue-Token"

	// JobsPath, on DrainPort, answers with lines of JobList that have the pod's unfinished jobs.
	JobsPath = "/jobs"
	// EndedJobsPath is an endless answer with lines of JobList that have the jobs as they end, and an
	// empty one at least every ReportPeriod. SinceParameter, a duration, says how far back it begins.
	EndedJobsPath  = "/jobs/ended"
	SinceParameter = "since"

	// FailuresParameter asks for lines of FailureLine among the reports of ReportsPath.
	FailuresParameter = "failures"
	// FailureLinePrefix tells a FailureLine from a Report.
	FailureLinePrefix = `{"failures":`
	// FailureRetention is how long the record of a failure is worth matching with its message.
	FailureRetention = 30 * time.Minute

	// MaxErrorBytes is the longest that a Job's Error can be.
	MaxErrorBytes = 1 << 10
)

// PodToken is what the pod "namespace/name" asks of a reader, or "" if the Secret has no KeyToken. Each
// pod has its own, because a request may reach a stranger who has been given a deleted pod's address.
func PodToken(secretToken, pod string) string {
	if secretToken == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(secretToken))
	mac.Write([]byte(pod))
	return hex.EncodeToString(mac.Sum(nil))
}

// A JobRecord is a job as the sidecar sends it.
type JobRecord struct {
	Job
	// Age is how long ago the job ended, or 0 if it has not. It is no time of day, since clocks differ.
	Age time.Duration `json:"age,omitempty"`
}

// A JobList is one line of JSON, which fits MaxReportBytes.
type JobList struct {
	Jobs []JobRecord `json:"jobs,omitempty"`
	// Dropped counts the records since the last line that made way for newer ones before they could be sent.
	Dropped int64 `json:"dropped,omitempty"`
}

// A FailureLine brings the operator the records of failed jobs. A new stream repeats those that the sidecar still has.
type FailureLine struct {
	Failures Failures `json:"failures"`
}

// Failures are consecutive failures of one sidecar.
type Failures struct {
	// Pod and Run are as in a Report.
	Pod string `json:"pod"`
	Run string `json:"run"`
	// First is how many failures of this run came before these.
	First int64       `json:"first"`
	Jobs  []JobRecord `json:"jobs"`
}

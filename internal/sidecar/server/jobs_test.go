package server

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/joblog"
)

const (
	testPod      = "team/a"
	withFailures = contract.ReportsPath + "?" + contract.FailuresParameter
)

var failedJob = contract.Job{MessageID: "order-7", Outcome: contract.OutcomeFailed}

// A busySidecar has running jobs, and is drained.
type busySidecar struct{ running []contract.Job }

func (busySidecar) Report() contract.Report       { return contract.Report{Pod: testPod, Run: "1"} }
func (s busySidecar) RunningJobs() []contract.Job { return s.running }
func (s busySidecar) Draining() <-chan struct{}   { return s.Drained() }
func (busySidecar) Drained() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}

type served struct {
	t         *testing.T
	jobs      *joblog.Log
	url       string
	secretDir string
	stop      func()
}

func serve(t *testing.T, running ...contract.Job) *served {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &served{t: t, jobs: joblog.New(), url: "http://" + listener.Addr().String(), secretDir: t.TempDir()}
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { New(busySidecar{running}, s.jobs, testPod, s.secretDir).Serve(ctx, listener) })
	s.stop = func() { cancel(); serving.Wait() }
	t.Cleanup(s.stop)
	return s
}

// setToken gives the pod's token.
func (s *served) setToken(secretToken string) string {
	staged := filepath.Join(s.secretDir, "..staged")
	s.must(os.WriteFile(staged, []byte(secretToken), 0o600))
	s.must(os.Rename(staged, filepath.Join(s.secretDir, contract.KeyToken)))
	return contract.PodToken(secretToken, testPod)
}

func (s *served) get(path, token string) (status int, lines *bufio.Scanner) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+path, nil)
	s.must(err)
	request.Header.Set(contract.TokenHeader, token)
	answer, err := (&http.Client{Timeout: time.Minute}).Do(request)
	s.must(err)
	s.t.Cleanup(func() { _ = answer.Body.Close() })
	lines = bufio.NewScanner(answer.Body)
	lines.Buffer(nil, contract.MaxReportBytes)
	return answer.StatusCode, lines
}

func (s *served) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func hasLineWith(lines *bufio.Scanner, text string) bool {
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return true
		}
	}
	return false
}

func TestOnlyTheHookIsOpenOnceThereIsAToken(t *testing.T) {
	s := serve(t)
	token := s.setToken("secret")
	for _, path := range []string{contract.ReportsPath, contract.JobsPath, contract.EndedJobsPath} {
		for _, wrong := range []string{"", "secret", contract.PodToken("secret", "team/b")} {
			if status, _ := s.get(path, wrong); status != http.StatusForbidden {
				t.Errorf("%s with the token %q: %d", path, wrong, status)
			}
		}
		if status, _ := s.get(path, token); status != http.StatusOK {
			t.Errorf("%s with the pod's token: %d", path, status)
		}
	}
	if _, lines := s.get(contract.DrainedPath, ""); !hasLineWith(lines, "drained") {
		t.Error("the hook needs a token")
	}
}

func TestWithoutATokenInTheSecretThereAreReportsButNoRecords(t *testing.T) {
	s := serve(t)
	s.jobs.Add(failedJob)
	for _, path := range []string{contract.JobsPath, contract.EndedJobsPath} {
		if status, _ := s.get(path, ""); status != http.StatusForbidden {
			t.Errorf("%s: %d", path, status)
		}
	}
	_, strangers := s.get(withFailures, "")
	_, operators := s.get(withFailures, contract.PodToken("secret", testPod))
	if !operators.Scan() || !strings.HasPrefix(operators.Text(), `{"pod":"team/a"`) {
		t.Fatalf("the first line is %q", operators.Text())
	}

	s.setToken("secret")
	if !hasLineWith(operators, failedJob.MessageID) {
		t.Error("the stream with the token got no record once the Secret had it")
	}
	if hasLineWith(strangers, failedJob.MessageID) || strangers.Err() != nil {
		t.Errorf("the stream without the token got a record, or did not end: %v", strangers.Err())
	}
}

func TestTheLastJobsAreSentBeforeTheSidecarEnds(t *testing.T) {
	s := serve(t)
	token := s.setToken("secret")
	_, reports := s.get(withFailures, token)
	_, ended := s.get(contract.EndedJobsPath, token)
	s.jobs.Add(failedJob)
	s.stop()
	if !hasLineWith(reports, failedJob.MessageID) || !hasLineWith(ended, failedJob.MessageID) {
		t.Error("the last failure was not sent on both streams")
	}
}

func TestJobsWithTheLongestTextStillFitTheLines(t *testing.T) {
	long := strings.Repeat("\x00", 1<<20)
	job := contract.Job{Queue: long[:255], MessageID: long[:255], RoutingKey: long[:255], Error: long}
	s := serve(t, slices.Repeat([]contract.Job{job}, 50)...)

	count := 0
	_, lines := s.get(contract.JobsPath, s.setToken("secret"))
	for lines.Scan() {
		var list contract.JobList
		s.must(json.Unmarshal(lines.Bytes(), &list))
		count += len(list.Jobs)
	}
	if count != 50 || lines.Err() != nil {
		t.Errorf("got %d jobs, and then %v", count, lines.Err())
	}
}

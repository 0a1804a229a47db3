package reports

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"

	"workqueue.dev/operator/internal/contract"
)

func parseReport(t *testing.T, report contract.Report) *contract.Report {
	t.Helper()
	report.Pod = "team/a"
	report.Run = "1"
	line, err := json.Marshal(report)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := Parse(line, report.Pod)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestNoCounterIsTooHighForAReport(t *testing.T) {
	const most = math.MaxInt64
	const overflowed = math.MinInt64
	for _, jobTime := range []time.Duration{835 * 24 * time.Hour, most, overflowed} {
		report := parseReport(t, contract.Report{
			Uptime: most, Connects: most, Refusals: most, Crashes: most, DeadLettered: most,
			Queues: []contract.QueueReport{{
				Polls: most, Delivered: most, Acked: most, Rejected: most, Returned: most, AckTimeouts: most, Timed: most, JobTime: jobTime,
			}},
		})
		if got := report.Total().JobTime; got != jobTime {
			t.Errorf("got a job time of %s, want %s", got, jobTime)
		}
	}
}

func TestTheQueuesBeyondWhatASpecCanNameAreAddedUp(t *testing.T) {
	var queues []contract.QueueReport
	for i := range 200 {
		queues = append(queues, contract.QueueReport{Name: fmt.Sprint("queue-", i), Held: 1, Acked: 2})
	}
	report := parseReport(t, contract.Report{Queues: queues})
	if total := report.Total(); len(report.Queues) != maxQueues+1 || total.Held != 200 || total.Acked != 400 {
		t.Errorf("got %d queues with a total of %+v", len(report.Queues), total)
	}
}

func TestARefusalIsLoggedOnceAndLastsUntilAGoodReport(t *testing.T) {
	for reason, line := range map[string]string{
		"held is negative":         strings.Replace(good, `"held":2`, `"held":-2`, 1),
		"not the JSON of a report": "\x00\n",
		"longer than":              strings.Repeat(" ", contract.MaxReportBytes+1),
	} {
		synctest.Test(t, func(t *testing.T) {
			var fixed atomic.Bool
			var logged atomic.Int64
			log := funcr.New(func(_, entry string) {
				if strings.Contains(entry, reason) && strings.Contains(entry, `"pod"="a"`) {
					logged.Add(1)
				}
			}, funcr.Options{})
			l, _ := listenAndLog(t, log, func(conn net.Conn) {
				if fixed.Load() {
					sends(answer, good)(conn)
				} else {
					sends(answer, line)(conn)
				}
			})
			time.Sleep(time.Minute)
			if got := l.Errors(owner)["a"]; !strings.Contains(got, reason) || logged.Load() != 1 {
				t.Errorf("got the refusal %q and %d log lines, want %q and one", got, logged.Load(), reason)
			}
			fixed.Store(true)
			time.Sleep(longestPause + time.Second)
			if got := l.Errors(owner); len(got) > 0 {
				t.Errorf("still refused: %v", got)
			}
		})
	}
}

func TestAReportThatALostConnectionCutsShortIsNoRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := listenTo(t, sends(answer, good[:20]))
		time.Sleep(time.Minute)
		if got := l.Errors(owner); len(got) > 0 {
			t.Errorf("refused: %v", got)
		}
	})
}

package reports

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
)

const (
	answer = "HTTP/1.1 200 OK\r\n\r\n"
	good   = `{"pod":"team/a","run":"1","gate":"Open","queues":[{"name":"tasks","consumers":1,"held":2}]}` + "\n"
)

var (
	owner = types.NamespacedName{Namespace: "team", Name: "tasks"}
	podA  = []Source{{"a", netip.MustParseAddr("127.0.0.2")}}
)

// listenTo gives a listener whose pod is serve, on a pipe, and counts its notifications.
func listenTo(t *testing.T, serve func(net.Conn)) (*Listener, *atomic.Int64) {
	return listenAndLog(t, logr.Discard(), serve)
}

func listenAndLog(t *testing.T, log logr.Logger, serve func(net.Conn)) (*Listener, *atomic.Int64) {
	var news atomic.Int64
	l := NewListener(func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			if _, err := http.ReadRequest(bufio.NewReader(theirs)); err == nil {
				serve(theirs)
			}
		}()
		return ours, nil
	}, log, Events{Changed: func(types.NamespacedName) { news.Add(1) }})
	l.Follow(owner, podA)
	t.Cleanup(func() { l.Follow(owner, nil) })
	synctest.Wait()
	return l, &news
}

func sends(texts ...string) func(net.Conn) {
	return func(conn net.Conn) {
		for _, text := range texts {
			_, _ = io.WriteString(conn, text) // the listener may hang up
		}
		_, _ = io.Copy(io.Discard, conn)
	}
}

func TestAReportIsKnownUntilThePodFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served atomic.Bool
		l, news := listenTo(t, func(conn net.Conn) {
			if !served.Swap(true) {
				sends(answer, good, strings.Replace(good, `"held":2`, `"held":3`, 1))(conn)
			}
		})
		if report := l.Follow(owner, podA)["a"]; report == nil || report.Total().Held != 3 || news.Load() != 1 {
			t.Errorf("got %+v with %d notifications, want the second report with one", report, news.Load())
		}
		time.Sleep(silence + time.Second)
		if report := l.Follow(owner, podA)["a"]; report != nil || news.Load() != 2 {
			t.Errorf("got %+v with %d notifications, want none with two", report, news.Load())
		}
	})
}

func TestAPodThatSendsWhatNoSidecarWouldIsUnknownAndLittleOfItIsRead(t *testing.T) {
	endless := func(first, again string) func(net.Conn) {
		return func(conn net.Conn) {
			sent, err := io.WriteString(conn, first)
			for ; err == nil; sent += len(again) {
				if _, err = io.WriteString(conn, again); sent > 3*contract.MaxReportBytes {
					t.Errorf("%d bytes were read", sent)
					return
				}
			}
		}
	}
	for name, serve := range map[string]func(net.Conn){
		"an older sidecar": sends("HTTP/1.1 404 Not Found\r\n\r\n"),
		"a hang":           sends(),
		"garbage":          sends(answer, good, "\x00\n"),
		"another pod":      sends(answer, strings.Replace(good, "team/a", "other/a", 1)),
		"less than none":   sends(answer, strings.Replace(good, `"held":2`, `"held":-2`, 1)),
		"an endless line":  endless(answer+good, strings.Repeat(" ", 1000)),
		"endless headers":  endless("HTTP/1.1 200 OK\r\n", "A: b\r\n"),
		"a flood":          endless(answer, good),
	} {
		synctest.Test(t, func(t *testing.T) {
			if l, _ := listenTo(t, serve); l.Follow(owner, podA)["a"] != nil {
				t.Errorf("%s is believed", name)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		good, "null", "[]", `{"pod":"team/a","run":"1","queues":[{"held":1,"parked":2}]}`, `{"pod":"team/a","run":"1","crashes":9223372036854775807}`,
		fmt.Sprintf(`{"pod":"team/a","run":"1","refusal":"\u001b[2J\n\u202e%s","queues":[{"askedArguments":["\u0000"]}]}`, strings.Repeat("é", 500)),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		report, err := Parse(line, "team/a")
		if err != nil {
			return
		}
		texts := []string{report.Refusal, report.Unusable, report.HandlerTrouble, report.Revision, string(report.Gate)}
		for _, q := range report.Queues {
			texts = append(texts, q.AskedArguments...)
		}
		for _, text := range texts {
			if len(text) > maxText || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
				t.Errorf("the text %q is passed on", text)
			}
		}
		if total := report.Total(); total.Deferred < 0 || total.Held < total.Deferred || total.HeldRejects < 0 || report.Crashes < 0 {
			shown, _ := json.Marshal(report)
			t.Errorf("the counts of %s are passed on", shown)
		}
	})
}

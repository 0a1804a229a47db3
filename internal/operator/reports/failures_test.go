package reports

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
)

// A failingPod answers only a request with its token, and then hangs up.
type failingPod struct {
	mu     sync.Mutex
	answer string
	heard  []string
}

func listenToFailingPod(t *testing.T, log logr.Logger) (*Listener, *failingPod) {
	pod := &failingPod{}
	dial := func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go pod.serve(theirs)
		return ours, nil
	}
	l := NewListener(dial, log, Events{
		Changed: func(types.NamespacedName) {},
		Failed: func(_ types.NamespacedName, _ string, job contract.JobRecord) {
			pod.mu.Lock()
			defer pod.mu.Unlock()
			pod.heard = append(pod.heard, job.MessageID)
		},
	})
	l.SetToken(owner, "secret")
	l.Follow(owner, podA)
	t.Cleanup(func() { l.Forget(owner) })
	return l, pod
}

func (p *failingPod) serve(conn net.Conn) {
	defer conn.Close()
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err == nil && request.Header.Get(contract.TokenHeader) == contract.PodToken("secret", "team/a") {
		p.mu.Lock()
		text := p.answer
		p.mu.Unlock()
		_, _ = io.WriteString(conn, text) // the listener may hang up
	}
}

func (p *failingPod) sendFrom(run string, jobs string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer = answer + fmt.Sprintf(`{"failures":{"pod":"team/a","run":%q,"first":0,"jobs":[%s]}}`+"\n", run, jobs)
}

func (p *failingPod) wantHeard(t *testing.T, want ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.heard, want) {
		t.Errorf("heard of %q, want %q", p.heard, want)
	}
}

func TestEachFailureIsPassedOnOnceThroughReconnectsAndRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, pod := listenToFailingPod(t, logr.Discard())
		for _, step := range [][2]string{
			{"1", `{"messageID":"a"}`},
			{"1", `{"messageID":"a"},{"messageID":"b"}`},
			{"2", `{"messageID":"c"}`},
		} {
			pod.sendFrom(step[0], step[1])
			time.Sleep(3 * longestPause)
		}
		pod.wantHeard(t, "a", "b", "c")
		if !l.IsFailing(owner) {
			t.Error("the WorkQueue does not count as failing")
		}
		time.Sleep(failureMemory)
		if l.IsFailing(owner) {
			t.Error("the WorkQueue counts as failing for ever")
		}
	})
}

func TestAMissingRecordHasASlowStarterDialedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, pod := listenToFailingPod(t, logr.Discard())
		time.Sleep(time.Minute + 4*time.Second)
		pod.sendFrom("1", `{"messageID":"a"}`)
		if l.ExpectRecords(owner) != recordTimeout {
			t.Error("no record is expected")
		}
		time.Sleep(2 * firstPause)
		pod.wantHeard(t, "a")
	})
}

func TestARecordMayTakeLongerWhileANewPodHasNoAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewListener(nil, logr.Discard(), Events{})
		l.Follow(owner, []Source{{Name: "a"}})
		if got := l.ExpectRecords(owner); got != newPodRecordTimeout {
			t.Errorf("at first it may take %s", got)
		}
		time.Sleep(newPodAge)
		if got := l.ExpectRecords(owner); got != recordTimeout {
			t.Errorf("for a pod that stays pending it may take %s", got)
		}
	})
}

func TestAMalformedRecordIsRefusedWithoutBeingQuoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logged := make(chan string, 100)
		l, pod := listenToFailingPod(t, funcr.New(func(_, line string) { logged <- line }, funcr.Options{}))
		pod.sendFrom("1", `{"fingerprint":"order-7"}`)
		if said := <-logged + l.Errors(owner)["a"]; strings.Contains(said, "order-7") {
			t.Errorf("the operator says %q", said)
		}
	})
}

package outcome

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
)

func TestEachResultHasItsSettlementAndExplanation(t *testing.T) {
	const output = "private\n"
	for _, c := range []struct {
		got        Outcome
		settlement Settlement
		kind       flowcontrol.ExplanationKind
		text       string
	}{
		{OfStatus(204, output, 0), Ack, 0, ""},
		{OfStatus(307, "", 0), Reject, flowcontrol.Failed, "the service answered 307 Temporary Redirect"},
		{OfStatus(599, output, 0), Reject, flowcontrol.Failed, "the service answered 599: private"},
		{OfStatus(422, output, 0), Reject, flowcontrol.FailedForGood, "the service answered 422 Unprocessable Entity: private"},
		{OfStatus(429, output, 0), Requeue, flowcontrol.Refused, "the service answered 429 Too Many Requests: private"},
		{OfStatus(503, output, 0), Requeue, flowcontrol.Refused, "the service answered 503 Service Unavailable: private"},
		{OfExit(0, output), Ack, 0, ""},
		{OfExit(1, output), Reject, flowcontrol.Failed, "the command exited with 1: private"},
		{OfExit(65, output), Reject, flowcontrol.FailedForGood, "the command exited with 65: private"},
		{OfExit(75, output), Requeue, flowcontrol.Refused, "the command exited with 75: private"},
		{Killed("signal 9", output), Requeue, flowcontrol.BrokeOff, "the command ended with signal 9: private"},
		{TimedOut(time.Second, ""), Reject, flowcontrol.Failed, "the command took longer than the timeout of 1s"},
		{BrokeOff(output), Requeue, flowcontrol.BrokeOff, "the handler broke off: private"},
		{NotOffered("nothing listens"), Requeue, flowcontrol.NotOffered, ""},
	} {
		want := flowcontrol.Explanation{Kind: c.kind, Text: c.text}
		if c.got.Settlement != c.settlement || c.got.Explanation != want {
			t.Errorf("got %+v, want settlement %d with %+v", c.got, c.settlement, want)
		}
		if strings.Contains(c.got.Trouble, "private") {
			t.Errorf("the handler's output would reach the status: %q", c.got.Trouble)
		}
	}
}

func TestACauseKeepsTheStartOfAReplyAndTheEndOfStandardError(t *testing.T) {
	output := "first\xff" + strings.Repeat("€", 1<<20) + "last"
	for kept, o := range map[string]Outcome{"first": OfStatus(500, output, 0), "last": OfExit(1, output)} {
		text := o.Explanation.Text
		if len(text) > contract.MaxErrorBytes || !utf8.ValidString(text) || !strings.Contains(text, kept) {
			t.Errorf("the cause has %d bytes, and should be valid text with %q: %q", len(text), kept, text)
		}
	}
}

func TestLongStandardErrorIsCutAtALine(t *testing.T) {
	const line = "\x1b[31mstill trying\x1b[0m\n"
	for padding := range len(line) {
		cause := OfExit(1, strings.Repeat(line, 100)+strings.Repeat("!", padding)).Explanation.Text
		if !strings.HasPrefix(cause, "the command exited with 1: "+line) {
			t.Errorf("the cause starts within a line: %.60q", cause)
		}
	}

	cause := OfExit(1, strings.Repeat("x", 2000)+" the real error\nexit status 1").Explanation.Text
	if !strings.HasSuffix(cause, "the real error\nexit status 1") {
		t.Errorf("the end of a long line is lost: %q", cause)
	}
}

func TestRetryAfterCountsOnlyForARefusalAndUpToAnHour(t *testing.T) {
	if got := OfStatus(503, "", 48*time.Hour).RetryAfter; got != time.Hour {
		t.Errorf("a 503 stops the pod for %s", got)
	}
	if got := OfStatus(500, "", time.Minute).RetryAfter; got != 0 {
		t.Errorf("a 500 stops the pod for %s", got)
	}
}

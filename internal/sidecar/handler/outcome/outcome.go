// Package outcome translates the end of a handler's job into what an AMQP worker would have done with
// the message, and an explanation for flowcontrol. It does no I/O, and remembers nothing: back-off, blame
// and timeouts are flowcontrol's, which has one set of rules for handlers and AMQP workers.
package outcome

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
)

const (
	// maxRetryAfter is the longest that a service can have its pod take no message.
	maxRetryAfter = time.Hour

	// These are EX_DATAERR and EX_TEMPFAIL of sysexits.h.
	exitFailedForGood = 65
	exitNotNow        = 75
)

// A Settlement is what the handler sends for a message.
type Settlement uint8

// The settlements.
const (
	Ack Settlement = iota + 1
	// Reject is basic.reject without requeue.
	Reject
	// Requeue is basic.nack with requeue.
	Requeue
)

// An Outcome is what the handler does about a job that has ended.
type Outcome struct {
	Settlement Settlement
	// Explanation goes to flowcontrol before the settlement. An Ack has none.
	Explanation flowcontrol.Explanation
	// Trouble is why the handler did not take the job, or "". It reaches the WorkQueue's status, so
	// unlike the explanation it holds nothing that the handler wrote.
	Trouble string
	// RetryAfter is how long the service has asked to get no job, or 0.
	RetryAfter time.Duration
}

// KeepsPlace reports whether a message that is to be requeued really goes back to its place. Otherwise a
// copy goes to the back of the queue, and the explanation says Copied. A queue that the operator does not
// declare may have a delivery limit, which a message should not use up before its job has even begun.
func (o Outcome) KeepsPlace(queueIsDeclared bool) bool {
	return queueIsDeclared || o.Explanation.Kind == flowcontrol.BrokeOff
}

// Done is a job that succeeded.
func Done() Outcome { return Outcome{Settlement: Ack} }

// OfStatus is for a web service's answer. The reply is the start of its body.
func OfStatus(code int, reply string, retryAfter time.Duration) Outcome {
	status := strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
	cause := withStart("the service answered "+status, reply)
	switch {
	case code/100 == 2:
		return Done()
	case code == http.StatusUnprocessableEntity:
		return explained(Reject, flowcontrol.FailedForGood, cause)
	case code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable:
		o := explained(Requeue, flowcontrol.Refused, cause)
		o.Trouble = "the service answers " + status
		o.RetryAfter = min(retryAfter, maxRetryAfter)
		return o
	}
	return explained(Reject, flowcontrol.Failed, cause)
}

// OfExit is for a command that exited by itself. Its stderr is the end of its standard error.
func OfExit(code int, stderr string) Outcome {
	cause := withEnd(fmt.Sprint("the command exited with ", code), stderr)
	switch code {
	case 0:
		return Done()
	case exitFailedForGood:
		return explained(Reject, flowcontrol.FailedForGood, cause)
	case exitNotNow:
		o := explained(Requeue, flowcontrol.Refused, cause)
		o.Trouble = fmt.Sprintf("the command exits with %d, which means not now; see the container's log", code)
		return o
	}
	return explained(Reject, flowcontrol.Failed, cause)
}

// Killed is for a command that was ended by a signal which the sidecar did not send. That is a crash and
// no verdict, since the kernel may have picked it for the memory that another job took.
func Killed(signal, stderr string) Outcome {
	return explained(Requeue, flowcontrol.BrokeOff, withEnd("the command ended with "+signal, stderr))
}

// TimedOut is for a command that the sidecar has ended at the timeout, however it then exited.
func TimedOut(timeout time.Duration, stderr string) Outcome {
	summary := fmt.Sprint("the command took longer than the timeout of ", timeout)
	return explained(Reject, flowcontrol.Failed, withEnd(summary, stderr))
}

// BrokeOff is for a job whose connection ended before the answer did.
func BrokeOff(why string) Outcome {
	return explained(Requeue, flowcontrol.BrokeOff, withStart("the handler broke off", why))
}

// NotOffered is for a message that the handler has not seen. The trouble is why, or "" if nothing is wrong.
func NotOffered(trouble string) Outcome {
	o := explained(Requeue, flowcontrol.NotOffered, "")
	o.Trouble = trouble
	return o
}

// Undeliverable is for a message that the sidecar cannot hand to the handler, although it can others.
func Undeliverable(why string) Outcome {
	return explained(Reject, flowcontrol.Failed, withStart("the job could not start", why))
}

func explained(settlement Settlement, kind flowcontrol.ExplanationKind, cause string) Outcome {
	return Outcome{Settlement: settlement, Explanation: flowcontrol.Explanation{Kind: kind, Text: cause}}
}

const separator = ": "

// withStart follows a summary with as much of the output's start as fits.
func withStart(summary, output string) string {
	output = strings.TrimSpace(output)
	return join(summary, output[:min(len(output), roomAfter(summary))])
}

// withEnd follows a summary with as much of the output's end as fits.
func withEnd(summary, output string) string {
	output = strings.TrimSpace(output)
	return join(summary, tail(output, roomAfter(summary)))
}

// tail is at most the last size bytes of a text. It starts at a line, unless that would lose half of them,
// because a cut within a line can split a word or a colour code.
func tail(text string, size int) string {
	if len(text) <= size {
		return text
	}
	text = text[len(text)-size:]
	if cutLine, wholeLines, found := strings.Cut(text, "\n"); found && len(cutLine) < len(wholeLines) {
		return wholeLines
	}
	return text
}

func roomAfter(summary string) int { return contract.MaxErrorBytes - len(summary) - len(separator) }

// join drops the bytes that are not UTF-8, such as those of a character that has been cut in two.
func join(summary, output string) string {
	output = strings.ToValidUTF8(output, "")
	if output == "" {
		return summary
	}
	return summary + separator + output
}

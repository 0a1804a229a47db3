package contract

import (
	"fmt"
	"strings"
	"time"
)

const (
	// FailuresExchange gets every failed message of a vhost, and routes it by LastDeathHeader.
	// With one exchange for all, queues can share a policy.
	FailuresExchange = "workqueue.failures"
	// LastDeathHeader is where the broker names the queue that a message failed in.
	LastDeathHeader = "x-last-death-queue"

	deadSuffix, failedSuffix, retryInfix = ".dead", ".failed", ".retry."
)

// DeadQueue keeps the messages that have failed for good.
func DeadQueue(work string) string { return work + deadSuffix }

// FailedQueue holds failed messages until the operator has moved them on.
func FailedQueue(work string) string { return work + failedSuffix }

// RetryQueue holds messages for a delay. Equal delays have one name, however they were written.
func RetryQueue(work string, delay time.Duration) string {
	name := work + retryInfix
	for _, unit := range []struct {
		size   time.Duration
		symbol string
	}{{time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}, {time.Millisecond, "ms"}} {
		if delay >= unit.size {
			name += fmt.Sprint(int64(delay/unit.size), unit.symbol)
			delay %= unit.size
		}
	}
	return name
}

// ProbeQueue exists for a few seconds, to ask the broker for its ack timeout. Permissions on the
// retry queues cover it.
func ProbeQueue(work string) string { return work + retryInfix + "probe" }

// WorkQueueOf gives the queue whose helper would have this name.
func WorkQueueOf(helper string) (work string, ok bool) {
	if at := strings.LastIndex(helper, retryInfix); at > 0 {
		if delay, err := time.ParseDuration(helper[at+len(retryInfix):]); err == nil && RetryQueue(helper[:at], delay) == helper {
			return helper[:at], true
		}
	}
	if work, ok = strings.CutSuffix(helper, deadSuffix); ok {
		return work, true
	}
	return strings.CutSuffix(helper, failedSuffix)
}

// Overlap tells whether two work queues are one, or one has the name of the other's helper.
func Overlap(a, b string) bool {
	ofA, _ := WorkQueueOf(a)
	ofB, _ := WorkQueueOf(b)
	return a == b || ofA == b || ofB == a
}

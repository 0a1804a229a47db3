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

	// A work queue's auxiliary queues have its name and one of these.
	deadSuffix   = ".dead"
	failedSuffix = ".failed"
	retryInfix   = ".retry."
)

// DeadQueue is the dead-letter queue, which keeps the messages that have failed for good.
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

// WorkQueueOf gives the work queue whose dead-letter, failed or retry queue would have this name.
func WorkQueueOf(auxiliary string) (work string, ok bool) {
	if at := strings.LastIndex(auxiliary, retryInfix); at > 0 {
		work = auxiliary[:at]
		delay, err := time.ParseDuration(auxiliary[at+len(retryInfix):])
		if err == nil && RetryQueue(work, delay) == auxiliary {
			return work, true
		}
	}
	if work, ok := strings.CutSuffix(auxiliary, deadSuffix); ok {
		return work, true
	}
	return strings.CutSuffix(auxiliary, failedSuffix)
}

// Overlap reports whether two work queues are the same, or one has the name of an auxiliary queue of the other.
func Overlap(a, b string) bool {
	ofA, _ := WorkQueueOf(a)
	ofB, _ := WorkQueueOf(b)
	return a == b || ofA == b || ofB == a
}

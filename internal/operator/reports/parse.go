package reports

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"workqueue.dev/operator/internal/contract"
)

const (
	maxText = 400
	// A WorkQueue has its own queue and 64 more. Any further entries of a report are added up in one.
	maxQueues    = 65
	maxArguments = 32
	// maxHeld is beyond what any pod can hold at one time, and small enough to add up over all pods.
	maxHeld = 1 << 32
)

// Parse reads one report of the pod "namespace/name". A report is only that pod's claim, so what no
// sidecar would say is refused, and its text is made safe to quote. Nothing that grows with a pod's
// age is a reason to refuse one.
func Parse(line []byte, pod string) (*contract.Report, error) {
	var r contract.Report
	if err := json.Unmarshal(line, &r); err != nil {
		return nil, fmt.Errorf("it is not the JSON of a report: %w", err)
	}
	if r.Pod != pod {
		return nil, errors.New("another pod answers at this address")
	}
	if err := validate(&r); err != nil {
		return nil, err
	}
	if len(r.Queues) > maxQueues {
		rest := contract.Report{Queues: r.Queues[maxQueues:]}
		r.Queues = append(slices.Clone(r.Queues[:maxQueues]), rest.Total())
	}
	for i := range r.Queues {
		q := &r.Queues[i]
		q.AskedArguments = q.AskedArguments[:min(len(q.AskedArguments), maxArguments)]
		for j := range q.AskedArguments {
			q.AskedArguments[j] = clean(q.AskedArguments[j])
		}
	}
	r.Run = clean(r.Run)
	r.Client = clean(r.Client)
	r.Revision = clean(r.Revision)
	r.Unusable = clean(r.Unusable)
	r.Refusal = clean(r.Refusal)
	r.HandlerTrouble = clean(r.HandlerTrouble)
	r.Gate = contract.Gate(clean(string(r.Gate)))
	return &r, nil
}

// validate names a field that cannot be true. It is the only range check, which the pod tracker
// relies on. JobTime is not checked, because it may have overflowed
// in a very busy pod, and only the difference between two reports is used.
func validate(r *contract.Report) error {
	if r.Run == "" {
		return errors.New("it has no run")
	}
	const unbounded = math.MaxInt64
	err := cmp.Or(
		checkRange("uptime", int64(r.Uptime), unbounded),
		checkRange("connections", int64(r.Connections), maxHeld),
		checkRange("prefetch", int64(r.Prefetch), math.MaxUint16),
		checkRange("connects", r.Connects, unbounded),
		checkRange("refusals", r.Refusals, unbounded),
		checkRange("firstMishaps", r.FirstMishaps, unbounded),
		checkRange("crashes", r.Crashes, unbounded),
		checkRange("lostJobs", r.LostJobs, maxHeld),
		checkRange("keptSlots", r.KeptSlots, math.MaxUint16),
		checkRange("setAside", r.DeadLettered, unbounded),
	)
	for _, q := range r.Queues {
		err = cmp.Or(err,
			checkRange("consumers", int64(q.Consumers), maxHeld),
			checkRange("held", q.Held, maxHeld),
			checkRange("parked", q.Deferred, q.Held),
			checkRange("overdue", q.Overdue, maxHeld),
			checkRange("suspects", q.Suspects, maxHeld),
			checkRange("heldRejects", q.HeldRejects, maxHeld),
			checkRange("ackTimeouts", q.AckTimeouts, unbounded),
			checkRange("polls", q.Polls, unbounded),
			checkRange("delivered", q.Delivered, unbounded),
			checkRange("acked", q.Acked, unbounded),
			checkRange("rejected", q.Rejected, unbounded),
			checkRange("requeued", q.Requeued, unbounded),
			checkRange("returned", q.Returned, unbounded),
			checkRange("timed", q.Timed, unbounded),
		)
	}
	return err
}

func checkRange(field string, value, most int64) error {
	switch {
	case value < 0:
		return fmt.Errorf("its field %s is negative", field)
	case value > most:
		return fmt.Errorf("its field %s is above %d", field, most)
	}
	return nil
}

// clean makes a pod's text safe to quote: printable, and no longer than maxText.
func clean(text string) string {
	text = strings.Map(func(r rune) rune {
		if strconv.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
	if len(text) > maxText {
		const ellipsis = "..."
		return strings.ToValidUTF8(text[:maxText-len(ellipsis)], "") + ellipsis
	}
	return text
}

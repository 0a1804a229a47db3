package reports

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"workqueue.dev/operator/internal/contract"
)

const (
	maxText = 400
	// A WorkQueue has its own queue and 64 more.
	maxQueues, maxArguments = 65, 32
	// These are beyond any real pod, and small enough to add up over a whole fleet.
	maxCount = 1 << 40
	maxTime  = 1 << 56 // nanoseconds
)

// Parse reads one report of the pod "namespace/name". A report is only that pod's claim, so what no
// sidecar would say is refused, and its text is made safe to quote.
func Parse(line []byte, pod string) (*contract.Report, error) {
	var r contract.Report
	if err := json.Unmarshal(line, &r); err != nil {
		return nil, err
	}
	if r.Pod != pod {
		return nil, errors.New("the address is another pod's by now")
	}
	sane := len(r.Queues) <= maxQueues && r.Run != "" && r.Uptime >= 0 &&
		within(maxCount, int64(r.Connections), r.Connects, int64(r.Prefetch), r.Refusals, r.Crashes, r.SetAside)
	for i := range r.Queues {
		q := &r.Queues[i]
		sane = sane && within(maxCount, int64(q.Consumers), q.Held, q.Held-q.Parked, q.Parked, q.Polls, q.Delivered, q.Acked, q.Rejected, q.Timed) &&
			within(maxTime, int64(q.JobTime))
		q.AskedArguments = q.AskedArguments[:min(len(q.AskedArguments), maxArguments)]
		for j := range q.AskedArguments {
			clean(&q.AskedArguments[j])
		}
	}
	if !sane {
		return nil, fmt.Errorf("pod %s reports what cannot be", pod)
	}
	clean(&r.Run, &r.Revision, &r.Unusable, &r.Refusal, &r.HandlerTrouble, (*string)(&r.Gate))
	return &r, nil
}

func within(most int64, counts ...int64) bool {
	for _, count := range counts {
		if count < 0 || count > most {
			return false
		}
	}
	return true
}

func clean(texts ...*string) {
	for _, text := range texts {
		*text = strings.Map(func(r rune) rune {
			if strconv.IsGraphic(r) {
				return r
			}
			return ' '
		}, *text)
		if len(*text) > maxText {
			*text = strings.ToValidUTF8((*text)[:maxText-3], "") + "..."
		}
	}
}

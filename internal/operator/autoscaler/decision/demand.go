package decision

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/forecast"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
)

const (
	// A reason names at most maxNamedQueues, and none whose slots would show as 0.0.
	maxNamedQueues  = 4
	negligibleSlots = 0.05

	untilJobTimeIsLearned = "a slot each until the job time is learned"
)

// scalesByWait is false until some job time is known, and in the mode that needs none.
func scalesByWait(p *config.Policy, s *metrics.Snapshot) bool {
	return p.MessagesPerPod == 0 && s.KnowsJobTime()
}

// podsForAll is the pods that would leave no message waiting.
func podsForAll(s *metrics.Snapshot) int32 {
	return podsForSlots(float64(s.Capacity.Waiting+s.Capacity.Running), &s.Capacity)
}

// podsForSlots is the pods that have so many slots between them, where some are restrained.
func podsForSlots(slots float64, c *metrics.Capacity) int32 {
	return podsFor(slots+float64(slotsToMakeUpFor(c)), c.SlotsPerPod)
}

// slotsToMakeUpFor is what the restrained pods lack, and what pods keep free. It matters only while messages wait.
func slotsToMakeUpFor(c *metrics.Capacity) int64 {
	if c.Waiting == 0 {
		return 0
	}
	return c.UnusableSlots + c.KeptSlots
}

func describeIdleness(s *metrics.Snapshot) string {
	c := &s.Capacity
	switch {
	case c.Stranded > 0:
		return "nothing waiting, and only jobs that have timed out or lost their message"
	case c.Draining > 0:
		return "nothing waiting, and only draining pods hold work"
	case len(onlyWithholding(s.Pods)) > 0:
		return "nothing waiting, and only held-back messages are unacked"
	}
	return "nothing waiting or running"
}

// demand is the first step of a decision: the pods that the present work calls for.
func demand(p *config.Policy, s *metrics.Snapshot) step {
	c := &s.Capacity
	if c.Waiting+c.Unacked+c.Running == 0 && s.Counts.Listing != nil {
		return step{pods: 0, why: describeIdleness(s)}
	}
	if p.MessagesPerPod > 0 {
		return demandByMessages(p, s)
	}
	jobs := fmt.Sprintf("%d waiting and %d running", c.Waiting, c.Running)
	perPod := describeSlots(p, s) + describeRestraint(c)
	if c.Waiting == 0 {
		return step{pods: podsForAll(s), why: jobs + perPod}
	}
	if !s.KnowsJobTime() {
		return step{pods: podsForAll(s), why: jobs + perPod + ", " + untilJobTimeIsLearned}
	}

	var forBacklog float64
	var terms string
	if len(s.Queues) == 1 {
		forBacklog = slotsForBacklog(p, s, &s.Queues[0])
		terms = ", " + describeTarget(p, s, &s.Queues[0])
	} else {
		var eachQueue string
		forBacklog, eachQueue = slotsForAllQueues(p, s)
		terms = " (" + eachQueue + ")"
	}
	load := ", no new arrivals"
	if s.Load > 0 {
		load = fmt.Sprintf(", load %.1f, %.1f spare", s.Load, s.Spare)
	}
	// The pods must both clear the backlog in time, and keep up with the arrivals. For one queue that is
	// max(backlog + spare, load). With several, slotsForQueue has already raised each queue to its own
	// load, so the spare comes on top: the sum of max(backlog, load), plus spare.
	slots := max(forBacklog+s.Spare, s.Load)
	return step{pods: podsForSlots(slots, c), why: jobs + terms + load + perPod}
}

func demandByMessages(p *config.Policy, s *metrics.Snapshot) step {
	c := &s.Capacity
	unacked := strconv.FormatInt(c.Unacked, 10)
	if s.Counts.Listing == nil {
		unacked = "an unknown number"
	}
	lackingPods := float64(slotsToMakeUpFor(c)) / float64(c.SlotsPerPod)
	return step{
		pods: podsFor(float64(c.Waiting+c.Unacked)+lackingPods*float64(p.MessagesPerPod), p.MessagesPerPod),
		why:  fmt.Sprintf("%d waiting and %s unacked, %d a pod", c.Waiting, unacked, p.MessagesPerPod) + describeRestraint(c),
	}
}

// slotsForBacklog is the slots that reach a queue's last waiting message within its target.
func slotsForBacklog(p *config.Policy, s *metrics.Snapshot, queue *metrics.Queue) float64 {
	available := queue.Target - startAllowance(p, s, queue)
	return float64(queue.Waiting) * queue.SlotSeconds / available.Seconds()
}

// startAllowance is the part of a target that is left for new pods to start in.
func startAllowance(p *config.Policy, s *metrics.Snapshot, queue *metrics.Queue) time.Duration {
	if p.Lookback > 0 {
		return forecast.StartAllowance(s.PodStart, queue.Target)
	}
	if s.PodStart > config.HopelessStart*queue.Target {
		return 0
	}
	return min(s.PodStart, queue.Target/config.StartAllowanceDivisor)
}

// slotsForAllQueues adds up the slots that each queue needs for its own target, and describes the sum.
func slotsForAllQueues(p *config.Policy, s *metrics.Snapshot) (total float64, description string) {
	var parts []string
	for i := range s.Queues {
		queue := &s.Queues[i]
		slots, terms := slotsForQueue(p, s, i), describeTarget(p, s, queue)
		if most := float64(activePods(queue) * s.Capacity.SlotsPerPod); queue.Counts.SingleActive && slots > most {
			slots = most
			terms = "a single active consumer"
		}
		total += slots
		if slots >= negligibleSlots {
			parts = append(parts, fmt.Sprintf("%.1f slots for %d waiting in %s, %s", slots, queue.Waiting, formatQueue(queue), terms))
		}
	}
	if len(parts) == 0 {
		return total, "all within their targets"
	}
	if len(parts) > maxNamedQueues {
		parts = append(parts[:maxNamedQueues], "more")
	}
	return total, strings.Join(parts, " + ")
}

// slotsForQueue is what one of several queues needs for its backlog or its load, whichever is more,
// up to a slot for each job. It includes no spare.
func slotsForQueue(p *config.Policy, s *metrics.Snapshot, index int) float64 {
	queue := &s.Queues[index]
	oneEach := float64(queue.Waiting) + queue.Running
	if queue.JobSeconds == 0 {
		return oneEach
	}
	slots := min(max(slotsForBacklog(p, s, queue), queue.Load), oneEach)
	if blocksAnotherQueue(s.Queues, index) {
		// The slots that its jobs have taken are of no use to that one.
		return max(slots, queue.Running)
	}
	return slots
}

// blocksAnotherQueue tells whether a queue's jobs last longer than another's waiting messages may wait.
func blocksAnotherQueue(queues []metrics.Queue, index int) bool {
	for i := range queues {
		other := &queues[i]
		if i != index && other.Waiting > 0 && queues[index].JobSeconds > other.Target.Seconds() {
			return true
		}
	}
	return false
}

// backlogSeconds is the slot-seconds of work that wait. It is not known while a queue without a job time has messages.
func backlogSeconds(s *metrics.Snapshot) (seconds float64, known bool) {
	for i := range s.Queues {
		queue := &s.Queues[i]
		if queue.Waiting > 0 && queue.JobSeconds == 0 {
			return 0, false
		}
		seconds += float64(queue.Waiting) * queue.SlotSeconds
	}
	return seconds, true
}

func describeSlots(p *config.Policy, s *metrics.Snapshot) string {
	switch slots := s.Capacity.SlotsPerPod; {
	case slots < p.Concurrency && slots == p.JobsPerPod:
		return fmt.Sprintf(", jobsPerPod leaves a pod %d of its %d slots", slots, p.Concurrency)
	case slots < p.Concurrency:
		return fmt.Sprintf(", prefetch leaves a pod %d of its %d slots", slots, p.Concurrency)
	case slots > 1:
		return fmt.Sprintf(", %d slots a pod", slots)
	}
	return ""
}

// describeRestraint explains slotsToMakeUpFor.
func describeRestraint(c *metrics.Capacity) string {
	if slotsToMakeUpFor(c) == 0 {
		return ""
	}
	var text string
	if c.UnusableSlots > 0 {
		why := "after a job went wrong"
		if c.ExhaustedPods > c.RestrainedPods {
			why = "because of jobsPerPod"
		}
		text = fmt.Sprintf(", %s cannot use %s %s", formatPods(c.RestrainedPods+c.ExhaustedPods), formatSlots(c.UnusableSlots), why)
	}
	if c.KeptSlots > 0 {
		text += ", " + formatSlots(c.KeptSlots) + " kept free for urgent work"
	}
	return text
}

func formatSlots(slots int64) string {
	if slots == 1 {
		return "1 slot"
	}
	return fmt.Sprint(slots, " slots")
}

func describeTarget(p *config.Policy, s *metrics.Snapshot, queue *metrics.Queue) string {
	if queue.JobSeconds == 0 {
		return untilJobTimeIsLearned
	}
	text := formatSeconds(queue.JobSeconds) + " a job"
	if queue.SlotSeconds > queue.JobSeconds {
		text += " and " + formatSeconds(queue.SlotSeconds-queue.JobSeconds) + " for a new pod"
	}
	text += ", target " + formatDuration(queue.Target)
	if allowance := startAllowance(p, s, queue); allowance > 0 {
		text += " less " + formatDuration(allowance) + " for starts"
	}
	return text
}

package plugin

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
)

func newWhyCommand(p *plugin) *cobra.Command {
	return &cobra.Command{
		Use:               "why NAME",
		Short:             "Explain the last scaling decision, what each pod does, and what is wrong",
		Args:              exactlyOneName,
		ValidArgsFunction: completeOneWorkQueue(p),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, wq, err := connectAndGet(cmd.Context(), p, args[0])
			if err != nil {
				return err
			}
			now := time.Now()
			printSummary(p.Out, wq, now)
			printQueues(p.Out, wq.Status.Queues)
			printRevisions(p.Out, wq.Status.Revisions)
			printPods(p.Out, wq)
			printLongJobs(cmd.Context(), p.Out, c, wq)
			stoppedOperators := findStoppedOperators(listOperators(cmd.Context(), c), *wq)
			printFindings(p.Out, append(stoppedOperators, diagnose(wq, now)...))
			return nil
		},
	}
}

func printSummary(w io.Writer, wq *v1alpha1.WorkQueue, now time.Time) {
	var rows [][]string
	// A row with no text is left out.
	addRow := func(label, text string) {
		if text != "" {
			rows = append(rows, []string{label + ":", text})
		}
	}

	s := wq.Status
	addRow("WorkQueue", fmt.Sprintf("%s/%s, %s", wq.Namespace, wq.Name, statusWord(wq)))
	addRow("Queue", describeQueue(wq))
	addRow("Messages", fmt.Sprintf("%s waiting, %s unacked, %s retrying, %s dead",
		formatCount(s.MessagesReady), formatCount(s.MessagesUnacked), formatCount(s.MessagesRetrying), formatCount(s.MessagesDead)))
	if workers := wq.Spec.Workers; workers != nil {
		addRow("Workers", describeWorkers(workers))
		addRow("Limits", describeLimits(workers, wq.Spec.Failures.Breaker))
		if !hasSidecar(wq) && workers.SecretRef == nil {
			addRow("Secret", "the workers get the operator's credentials, which may set policies; give them their own with spec.workers.secretRef")
		}
	}
	addRow("Measured", describeMeasurements(s))
	addRow("Scaling", describeScaling(wq.Spec.Scaling))
	addRow("Decision", s.Decision)
	if wq.Spec.Suspend && s.DesiredReplicas != nil && s.Replicas != nil {
		addRow("Trial", fmt.Sprintf("the operator would run %s, and the Deployment has %d", plural(*s.DesiredReplicas, "pod"), *s.Replicas))
	}
	if s.LastScaleTime != nil {
		addRow("Last scaled", formatAge(s.LastScaleTime.Time, now))
	}
	if isUnfinished(s.Redrive) {
		addRow("Redrive", describeRedrive(s.Redrive))
	}
	printTable(w, rows)
}

func describeQueue(wq *v1alpha1.WorkQueue) string {
	declared := wq.Status.Declared
	if declared == nil {
		return wq.QueueName()
	}
	queueType := cmp.Or(strings.ToLower(string(declared.Type)), "type unknown")
	return fmt.Sprintf("%s (%s) in vhost %s at %s", wq.QueueName(), queueType, declared.Vhost, declared.Broker)
}

func describeWorkers(workers *v1alpha1.Workers) string {
	prefetch := fmt.Sprintf("prefetch %d", workers.EffectivePrefetch())
	if workers.Prefetch == nil && workload.Enforces(workers) {
		prefetch += " over all its consumers"
	}
	return fmt.Sprintf("Deployment %s, %s at once in a pod, %s, ack mode %s",
		workers.TargetRef.Name, plural(workers.EffectiveConcurrency(), "job"), prefetch, workers.EffectiveAckMode())
}

func describeLimits(workers *v1alpha1.Workers, breaker *v1alpha1.Breaker) string {
	var parts []string
	if limit := workers.RateLimit; limit != nil {
		parts = append(parts, fmt.Sprintf("%s in %s", plural(limit.Jobs, "job"), limit.Per.Or(time.Second)))
	}
	if workers.JobsPerPod != nil {
		parts = append(parts, plural(*workers.JobsPerPod, "job")+" for each pod")
	}
	if breaker != nil {
		failures := ptr.Deref(breaker.ConsecutiveFailures, v1alpha1.DefaultBreakerFailures)
		parts = append(parts, "a breaker after "+plural(failures, "failure")+" in a row")
	}
	return strings.Join(parts, "; ")
}

func describeMeasurements(s v1alpha1.WorkQueueStatus) string {
	var parts []string
	if s.JobDuration != "" {
		parts = append(parts, "a job takes "+string(s.JobDuration))
	}
	if s.PodStartDuration != "" {
		parts = append(parts, "a pod starts in "+string(s.PodStartDuration))
	}
	if s.WaitP95 != "" {
		parts = append(parts, "95% of messages wait at most "+string(s.WaitP95))
	}
	if s.FailurePercent != nil {
		parts = append(parts, formatPercent(s.FailurePercent)+" of the last minute's jobs failed")
	}
	return strings.Join(parts, "; ")
}

func describeScaling(scaling *v1alpha1.Scaling) string {
	if scaling == nil {
		return "off, since spec.scaling is not set"
	}
	target := "a wait of " + scaling.TargetWait.Or(v1alpha1.DefaultTargetWait).String()
	if scaling.MessagesPerPod != nil {
		target = plural(*scaling.MessagesPerPod, "message") + " a pod"
	}
	return fmt.Sprintf("%d to %s, for %s; surplus pods go within %s",
		scaling.MinReplicas, plural(scaling.MaxReplicas, "pod"), target, scaling.ScaleDownDelay.Or(v1alpha1.DefaultScaleDownDelay))
}

func printQueues(w io.Writer, queues []v1alpha1.QueueStatus) {
	if len(queues) == 0 {
		return
	}
	rows := [][]string{{"QUEUE", "WAITING", "UNACKED", "RETRYING", "DEAD", "JOB"}}
	for _, q := range queues {
		rows = append(rows, append(queueCells(q), formatDuration(q.JobDuration)))
	}
	say(w, "")
	printTable(w, rows)
}

var (
	podStatesInOrder = []v1alpha1.PodState{
		v1alpha1.PodBusy, v1alpha1.PodIdle, v1alpha1.PodStarting, v1alpha1.PodFailing,
		v1alpha1.PodHalted, v1alpha1.PodDraining, v1alpha1.PodUnknown,
	}
	// A pod in one of these states may have no sidecar running, so no report is expected of it.
	podStatesWithoutReports = []v1alpha1.PodState{v1alpha1.PodStarting, v1alpha1.PodFailing, v1alpha1.PodDraining}
)

func printPods(w io.Writer, wq *v1alpha1.WorkQueue) {
	if len(wq.Status.Pods) == 0 {
		return
	}
	var rows [][]string
	notReporting := 0
	for _, pod := range wq.Status.Pods {
		rows = append(rows, []string{"  " + pod.Name, describePod(pod)})
		if pod.Source == v1alpha1.SourceBroker && !slices.Contains(podStatesWithoutReports, pod.State) {
			notReporting++
		}
	}
	say(w, "")
	say(w, "Pods: %s", countPodsByState(wq.Status))
	printTable(w, rows)

	switch {
	case notReporting > 0 && hasSidecar(wq):
		say(w, "No report comes from %d of them. Those are as the broker showed them some seconds ago.", notReporting)
	case notReporting > 0:
		say(w, "They have no sidecar, so this is how the broker showed them some seconds ago.")
	}
}

func describePod(pod v1alpha1.PodStatus) string {
	parts := []string{strings.ToLower(string(pod.State))}
	if restraint, isKnown := restraints[pod.Restraint]; isKnown {
		parts = append(parts, restraint.label)
	}
	if pod.Suspects > 0 {
		parts = append(parts, "holds back "+plural(pod.Suspects, "suspect message"))
	}
	return strings.Join(parts, ", ")
}

func countPodsByState(s v1alpha1.WorkQueueStatus) string {
	counts := map[v1alpha1.PodState]int{}
	for _, pod := range s.Pods {
		counts[pod.State]++
	}
	var parts []string
	for _, state := range podStatesInOrder {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], strings.ToLower(string(state))))
		}
	}
	allPods := int(ptr.Deref(s.Replicas, 0) + ptr.Deref(s.DrainingReplicas, 0))
	listIsFull := len(s.Pods) == v1alpha1.MaxPodStatuses
	if listIsFull && allPods > len(s.Pods) {
		parts = append(parts, fmt.Sprintf("%d not listed", allPods-len(s.Pods)))
	}
	return strings.Join(parts, ", ")
}

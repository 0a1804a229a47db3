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

func (p *plugin) whyCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "why NAME",
		Short:             "Explain the last scaling decision, what each pod does, and what is wrong",
		Args:              oneName,
		ValidArgsFunction: p.completeOneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, wq, err := p.open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			now := time.Now()
			table(p.Out, summary(wq, now))
			listQueues(p.Out, wq.Status)
			listPods(p.Out, wq)
			listFindings(p.Out, wq, now)
			return nil
		},
	}
}

func summary(wq *v1alpha1.WorkQueue, now time.Time) [][]string {
	s := wq.Status
	queue := wq.QueueName()
	if d := s.Declared; d != nil {
		queue += fmt.Sprintf(" (%s) in vhost %s at %s", cmp.Or(strings.ToLower(string(d.Type)), "type unknown"), d.Vhost, d.Broker)
	}
	rows := [][]string{
		{"WorkQueue:", fmt.Sprintf("%s/%s, %s", wq.Namespace, wq.Name, state(wq))},
		{"Queue:", queue},
		{"Messages:", fmt.Sprintf("%s waiting, %s unacked, %s retrying, %s dead",
			count(s.MessagesReady), count(s.MessagesUnacked), count(s.MessagesRetrying), count(s.MessagesDead))},
	}
	add := func(label string, parts ...string) {
		if len(parts) > 0 {
			rows = append(rows, []string{label, strings.Join(parts, "; ")})
		}
	}
	if w := wq.Spec.Workers; w != nil {
		rows = append(rows, []string{"Workers:", fmt.Sprintf("Deployment %s, %s at once in a pod, %s, ack mode %s",
			w.TargetRef.Name, plural(w.EffectiveConcurrency(), "job"), prefetch(w), w.EffectiveAckMode())})
		add("Limits:", limits(&wq.Spec)...)
		if w.EffectiveSidecar() == nil && w.SecretRef == nil {
			add("Login:", "the workers get the operator's own, which may set policies; give them another with spec.workers.secretRef")
		}
	}
	add("Measured:", measures(s)...)
	rows = append(rows, []string{"Scaling:", scalingRule(wq.Spec.Scaling)})
	if s.Decision != "" {
		rows = append(rows, []string{"Decision:", s.Decision})
	}
	if wq.Spec.Suspend && s.DesiredReplicas != nil && s.Replicas != nil {
		add("Trial:", fmt.Sprintf("the operator would run %s, and the Deployment has %d", plural(*s.DesiredReplicas, "pod"), *s.Replicas))
	}
	if s.LastScaleTime != nil {
		rows = append(rows, []string{"Last scaled:", ago(s.LastScaleTime.Time, now)})
	}
	if r := s.Redrive; r != nil && r.CompletionTime == nil {
		rows = append(rows, []string{"Redrive:", progress(r)})
	}
	return rows
}

func prefetch(w *v1alpha1.Workers) string {
	if w.Prefetch == nil && workload.Enforces(w) {
		return fmt.Sprint("prefetch ", w.EffectivePrefetch(), " over all its consumers")
	}
	return fmt.Sprint("prefetch ", w.EffectivePrefetch())
}

func limits(spec *v1alpha1.WorkQueueSpec) (parts []string) {
	if r := spec.Workers.RateLimit; r != nil {
		parts = append(parts, fmt.Sprintf("%s in %s", plural(r.Jobs, "job"), r.Per.Or(time.Second)))
	}
	if n := spec.Workers.JobsPerPod; n != nil {
		parts = append(parts, plural(*n, "job")+" for each pod")
	}
	if b := spec.Failures.Breaker; b != nil {
		parts = append(parts, "a breaker after "+plural(ptr.Deref(b.ConsecutiveFailures, v1alpha1.DefaultBreakerFailures), "failure")+" in a row")
	}
	return parts
}

func measures(s v1alpha1.WorkQueueStatus) (parts []string) {
	for _, m := range []struct {
		words string
		value v1alpha1.Duration
	}{{"a job takes", s.JobDuration}, {"a pod starts in", s.PodStartDuration}, {"95% of messages wait at most", s.WaitP95}} {
		if m.value != "" {
			parts = append(parts, m.words+" "+string(m.value))
		}
	}
	if s.FailurePercent != nil {
		parts = append(parts, percent(s.FailurePercent)+" of the last minute's jobs failed")
	}
	return parts
}

func percent(n *int32) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n, "%")
}

func timeOr(d v1alpha1.Duration) string { return cmp.Or(string(d), "-") }

func listQueues(w io.Writer, s v1alpha1.WorkQueueStatus) {
	if len(s.Queues) == 0 {
		return
	}
	rows := [][]string{{"QUEUE", "WAITING", "UNACKED", "RETRYING", "DEAD", "JOB"}}
	for _, q := range s.Queues {
		rows = append(rows, []string{queueLabel(q), count(q.MessagesReady), count(q.MessagesUnacked), count(q.MessagesRetrying), count(q.MessagesDead), timeOr(q.JobDuration)})
	}
	say(w, "")
	table(w, rows)
}

func queueLabel(q v1alpha1.QueueStatus) string {
	if q.Pattern != "" {
		return fmt.Sprintf("%s(%s)", q.Pattern, count(q.Matches))
	}
	return q.Name
}

func scalingRule(s *v1alpha1.Scaling) string {
	if s == nil {
		return "off, since spec.scaling is not set"
	}
	target := "a wait of " + s.TargetWait.Or(v1alpha1.DefaultTargetWait).String()
	if s.MessagesPerPod != nil {
		target = plural(*s.MessagesPerPod, "message") + " a pod"
	}
	return fmt.Sprintf("%d to %s, for %s; surplus pods go within %s",
		s.MinReplicas, plural(s.MaxReplicas, "pod"), target, s.ScaleDownDelay.Or(v1alpha1.DefaultScaleDownDelay))
}

// A pod in these states may have no sidecar running.
var mayBeSilent = []v1alpha1.PodState{v1alpha1.PodStarting, v1alpha1.PodFailing, v1alpha1.PodDraining}

func listPods(w io.Writer, wq *v1alpha1.WorkQueue) {
	s := wq.Status
	if len(s.Pods) == 0 {
		return
	}
	var rows [][]string
	var unreported int
	tally := map[v1alpha1.PodState]int{}
	for _, pod := range s.Pods {
		tally[pod.State]++
		rows = append(rows, []string{"  " + pod.Name, strings.ToLower(string(pod.State))})
		if pod.Source == v1alpha1.SourceBroker && !slices.Contains(mayBeSilent, pod.State) {
			unreported++
		}
	}
	var parts []string
	for _, state := range []v1alpha1.PodState{v1alpha1.PodBusy, v1alpha1.PodIdle, v1alpha1.PodStarting, v1alpha1.PodFailing, v1alpha1.PodDraining, v1alpha1.PodUnknown} {
		if tally[state] > 0 {
			parts = append(parts, fmt.Sprint(tally[state], " ", strings.ToLower(string(state))))
		}
	}
	if more := int(ptr.Deref(s.Replicas, 0)+ptr.Deref(s.DrainingReplicas, 0)) - len(s.Pods); more > 0 && len(s.Pods) == v1alpha1.MaxPodStatuses {
		parts = append(parts, fmt.Sprint(more, " not listed"))
	}
	say(w, "")
	say(w, "Pods: %s", strings.Join(parts, ", "))
	table(w, rows)
	switch workers := wq.Spec.Workers; {
	case unreported == 0:
	case workers == nil || workers.EffectiveSidecar() == nil:
		say(w, "They have no sidecar, so this is how the broker showed them some seconds ago.")
	default:
		say(w, "No report comes from %d of them. Those are as the broker showed them some seconds ago.", unreported)
	}
}

package plugin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	minInterval = 100 * time.Millisecond
	// refreshLimit is how long a live table may go on showing old counts.
	refreshLimit = 10 * time.Second
)

type top struct {
	selection
	watch, noHeaders bool
	interval         time.Duration
}

func (p *plugin) topCommand() *cobra.Command {
	var t top
	cmd := &cobra.Command{
		Use:               "top [NAME...]",
		Short:             "Show the messages and pods of WorkQueues, the longest backlog first",
		Example:           "  kubectl workqueue top -A --watch",
		ValidArgsFunction: p.completeNames,
		RunE: func(cmd *cobra.Command, names []string) error {
			if t.names = names; t.interval < minInterval {
				return usageError(cmd, fmt.Errorf("--interval is %s, but must be at least %s", t.interval, minInterval))
			}
			return t.run(cmd.Context(), p)
		},
	}
	t.addFlags(cmd)
	cmd.Flags().BoolVarP(&t.watch, "watch", "w", false, "Keep the table live, with a sparkline of each backlog")
	cmd.Flags().DurationVar(&t.interval, "interval", 2*time.Second, "With --watch, the time between refreshes, and so for each bar")
	cmd.Flags().BoolVar(&t.noHeaders, "no-headers", false, "Print one row for each WorkQueue, with no headers and no rows for its queues")
	return cmd
}

func (t top) run(ctx context.Context, p *plugin) error {
	c, err := p.connect()
	if err != nil {
		return err
	}
	queues, err := t.list(ctx, c)
	switch {
	case err != nil:
		return err
	case t.watch:
		t.follow(ctx, c, &screen{out: p.Out}, queues)
	case len(queues) == 0:
		say(p.ErrOut, "%s", t.nothingFound(c))
	default:
		t.draw(p.Out, queues, nil)
	}
	return nil
}

// follow outlasts an API server that is away, and meanwhile shows the error in place of old counts.
func (t top) follow(ctx context.Context, c cluster, out *screen, queues []v1alpha1.WorkQueue) {
	ticker := time.NewTicker(t.interval)
	defer ticker.Stop()
	var err error
	for past := (backlogs{}); ctx.Err() == nil; {
		var frame bytes.Buffer
		switch {
		case err != nil:
			past.skip()
			say(&frame, "%s (trying again)", describe(err))
		case len(queues) == 0:
			say(&frame, "%s", t.nothingFound(c))
		default:
			past = past.with(queues)
			t.draw(&frame, queues, past)
		}
		out.show(frame.String())
		select {
		case <-ctx.Done():
		case <-ticker.C:
			limited, cancel := context.WithTimeout(ctx, refreshLimit)
			queues, err = t.list(limited, c)
			cancel()
		}
	}
}

func (t top) draw(w io.Writer, queues []v1alpha1.WorkQueue, past backlogs) {
	slices.SortStableFunc(queues, func(a, b v1alpha1.WorkQueue) int {
		return cmp.Compare(ptr.Deref(b.Status.MessagesReady, 0), ptr.Deref(a.Status.MessagesReady, 0))
	})
	// What is measured comes after the other columns, so that scripts find those where they were.
	measured := slices.ContainsFunc(queues, func(wq v1alpha1.WorkQueue) bool {
		return wq.Status.JobDuration != "" || wq.Status.FailurePercent != nil
	})
	var rows [][]string
	add := func(namespace, backlog string, measures []string, cells ...string) {
		if t.allNamespaces {
			cells = slices.Insert(cells, 0, namespace)
		}
		if measured {
			cells = append(cells, measures...)
		}
		if t.watch {
			cells = append(cells, backlog)
		}
		rows = append(rows, cells)
	}
	if !t.noHeaders {
		add("NAMESPACE", "BACKLOG", []string{"BUSY", "JOB", "FAILED", "WAIT"}, "NAME", "WAITING", "UNACKED", "RETRYING", "DEAD", "PODS", "DESIRED", "STATUS")
	}
	for _, wq := range queues {
		s := wq.Status
		add(wq.Namespace, sparkline(past[wq.UID]), []string{count(s.BusyReplicas), timeOr(s.JobDuration), percent(s.FailurePercent), timeOr(s.WaitP95)},
			wq.Name, count(s.MessagesReady), count(s.MessagesUnacked), count(s.MessagesRetrying), count(s.MessagesDead), count(s.Replicas), count(s.DesiredReplicas), state(&wq))
		for _, q := range s.Queues {
			if !t.noHeaders {
				add("", "", []string{"", timeOr(q.JobDuration), "", ""},
					"  "+queueLabel(q), count(q.MessagesReady), count(q.MessagesUnacked), count(q.MessagesRetrying), count(q.MessagesDead), "", "", "")
			}
		}
	}
	table(w, rows)
}

// state is one word for how a WorkQueue is.
func state(wq *v1alpha1.WorkQueue) string {
	ready := meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case wq.DeletionTimestamp != nil:
		return "Terminating"
	case wq.Spec.Suspend:
		return string(v1alpha1.ReasonSuspended)
	case ready == nil:
		return string(v1alpha1.ReasonPending)
	}
	return ready.Reason
}

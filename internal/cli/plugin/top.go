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
	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	defaultRefreshInterval = 2 * time.Second
	minRefreshInterval     = 100 * time.Millisecond
	// refreshTimeout is how long a live table may go on showing old counts.
	refreshTimeout = 10 * time.Second
	// operatorsInterval is how often a live table looks for the operator among the cluster's Deployments.
	operatorsInterval = 15 * time.Second
)

type topCommand struct {
	plugin    *plugin
	selection selection
	watch     bool
	interval  time.Duration
	noHeaders bool
}

func newTopCommand(p *plugin) *cobra.Command {
	t := &topCommand{plugin: p}
	cmd := &cobra.Command{
		Use:               "top [NAME...]",
		Short:             "Show the messages and pods of WorkQueues, the longest backlog first",
		Example:           "  kubectl workqueue top -A --watch",
		ValidArgsFunction: completeWorkQueues(p),
		RunE:              t.run,
	}
	t.selection.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&t.watch, "watch", "w", false, "Keep the table live, with a sparkline of each backlog")
	flags.DurationVar(&t.interval, "interval", defaultRefreshInterval, "The time between refreshes with --watch. Each bar of the sparkline covers this long")
	flags.BoolVar(&t.noHeaders, "no-headers", false, "Print one row for each WorkQueue, with no headers and no rows for its queues")
	return cmd
}

func (t *topCommand) run(cmd *cobra.Command, names []string) error {
	if t.interval < minRefreshInterval {
		return usageError(cmd, fmt.Errorf("--interval is %s, but must be at least %s", t.interval, minRefreshInterval))
	}
	t.selection.names = names
	ctx := cmd.Context()
	c, err := connectToCluster(t.plugin)
	if err != nil {
		return err
	}
	workQueues, err := t.selection.list(ctx, c)
	if err != nil {
		return err
	}

	switch {
	case t.watch:
		t.refreshUntilInterrupted(ctx, c, workQueues)
	case len(workQueues) == 0:
		say(t.plugin.ErrOut, "%s", t.selection.nothingFound(c))
	default:
		t.print(t.plugin.Out, workQueues, nil)
		warnOfStoppedOperators(t.plugin.ErrOut, listOperators(ctx, c), workQueues)
	}
	return nil
}

// refreshUntilInterrupted outlasts an API server that is away, and meanwhile shows the error in place of old counts.
func (t *topCommand) refreshUntilInterrupted(ctx context.Context, c cluster, workQueues []v1alpha1.WorkQueue) {
	ticker := time.NewTicker(t.interval)
	defer ticker.Stop()
	out := &screen{out: t.plugin.Out}
	history := backlogHistory{}
	var listErr error
	var operators []appsv1.Deployment
	readOperators := rate.Sometimes{Interval: operatorsInterval}

	for ctx.Err() == nil {
		var frame bytes.Buffer
		switch {
		case listErr != nil:
			history.addGap()
			say(&frame, "%s (trying again)", formatError(listErr))
		case len(workQueues) == 0:
			say(&frame, "%s", t.selection.nothingFound(c))
		default:
			history = history.withSamples(workQueues)
			readOperators.Do(func() { operators = listOperators(ctx, c) })
			// The warning comes first, because the screen cuts off the end of a long frame.
			warnOfStoppedOperators(&frame, operators, workQueues)
			t.print(&frame, workQueues, history)
		}
		out.show(frame.String())

		select {
		case <-ctx.Done():
		case <-ticker.C:
			listCtx, cancel := context.WithTimeout(ctx, refreshTimeout)
			workQueues, listErr = t.selection.list(listCtx, c)
			cancel()
		}
	}
}

// A topRow has the cells of every column that top can show.
type topRow struct {
	// namespace is shown with --all-namespaces.
	namespace string
	// always has the columns from NAME to STATUS.
	always []string
	// measured is shown if any WorkQueue has measurements. It comes after the others, so that a script
	// finds those in the same place either way.
	measured []string
	// backlog is shown with --watch.
	backlog string
}

var topHeader = topRow{
	namespace: "NAMESPACE",
	always:    []string{"NAME", "WAITING", "UNACKED", "RETRYING", "DEAD", "PODS", "DESIRED", "STATUS"},
	measured:  []string{"BUSY", "JOB", "FAILED", "WAIT"},
	backlog:   "BACKLOG",
}

func workQueueRow(wq *v1alpha1.WorkQueue, history backlogHistory) topRow {
	s := wq.Status
	return topRow{
		namespace: wq.Namespace,
		always: []string{
			wq.Name,
			formatCount(s.MessagesReady),
			formatCount(s.MessagesUnacked),
			formatCount(s.MessagesRetrying),
			formatCount(s.MessagesDead),
			formatCount(s.Replicas),
			formatCount(s.DesiredReplicas),
			statusWord(wq),
		},
		measured: []string{
			formatCount(s.BusyReplicas),
			formatDuration(s.JobDuration),
			formatPercent(s.FailurePercent),
			formatDuration(s.WaitP95),
		},
		backlog: sparkline(history[wq.UID]),
	}
}

// queueRow is indented under its WorkQueue's, and leaves the columns about pods empty.
func queueRow(q v1alpha1.QueueStatus) topRow {
	cells := queueCells(q)
	cells[0] = "  " + cells[0]
	return topRow{
		always:   append(cells, "", "", ""),
		measured: []string{"", formatDuration(q.JobDuration), "", ""},
	}
}

func (t *topCommand) print(w io.Writer, workQueues []v1alpha1.WorkQueue, history backlogHistory) {
	slices.SortStableFunc(workQueues, func(a, b v1alpha1.WorkQueue) int {
		return cmp.Compare(ptr.Deref(b.Status.MessagesReady, 0), ptr.Deref(a.Status.MessagesReady, 0))
	})
	showMeasured := slices.ContainsFunc(workQueues, func(wq v1alpha1.WorkQueue) bool {
		return wq.Status.JobDuration != "" || wq.Status.FailurePercent != nil
	})

	var table [][]string
	if !t.noHeaders {
		table = append(table, t.visibleCells(topHeader, showMeasured))
	}
	for _, wq := range workQueues {
		table = append(table, t.visibleCells(workQueueRow(&wq, history), showMeasured))
		if t.noHeaders {
			continue
		}
		for _, q := range wq.Status.Queues {
			table = append(table, t.visibleCells(queueRow(q), showMeasured))
		}
	}
	printTable(w, table)
}

func (t *topCommand) visibleCells(row topRow, showMeasured bool) []string {
	var cells []string
	if t.selection.allNamespaces {
		cells = append(cells, row.namespace)
	}
	cells = append(cells, row.always...)
	if showMeasured {
		cells = append(cells, row.measured...)
	}
	if t.watch {
		cells = append(cells, row.backlog)
	}
	return cells
}

package plugin

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate"
	"workqueue.dev/operator/internal/cli/simulate/plot"
	"workqueue.dev/operator/internal/cli/simulate/trace"
)

func init() { commands = append(commands, (*plugin).simulateCommand) }

const (
	// defaultPodStart is for a WorkQueue whose status has none.
	defaultPodStart = 3 * time.Second
	// longestPodTime bounds how long a pod may take to start or stop, and with that the time before the trace.
	longestPodTime = time.Hour
	// simulateGCPercent lets the heap grow to five times what is in use.
	simulateGCPercent = 400
)

// simulateOptions are the flags of simulate.
type simulateOptions struct {
	conditions simulate.Conditions
	manifests  []string
	svg        string
	explain    bool
}

// A candidate is a WorkQueue to be priced, and what to call it.
type candidate struct {
	name string
	wq   *v1alpha1.WorkQueue
}

func (p *plugin) simulateCommand() *cobra.Command {
	var s simulateOptions
	cmd := &cobra.Command{
		Use:   "simulate -f FILE TRACE...",
		Short: "Replay a trace of jobs against a WorkQueue's scaling settings, and print the wait and the cost",
		Long: "Play a trace of jobs against the operator's scaling, and print the wait and the cost. The cluster is not contacted.\n" +
			"A trace is CSV with a row for each job: at_ms (its arrival, from the start of the trace), duration_ms, and optionally\n" +
			"queue and rejects (how many of its attempts fail).",
		Example: "  kubectl workqueue simulate -f workqueue.yaml --pod-start 20s trace.csv\n" +
			"  kubectl workqueue simulate -f now.yaml -f proposed.yaml --svg run.svg trace.csv",
		RunE: func(cmd *cobra.Command, traces []string) error {
			if s.conditions.Begin.IsZero() {
				s.conditions.Begin = time.Now().Truncate(time.Minute)
			}
			if err := s.check(traces); err != nil {
				return usageError(cmd, err)
			}
			candidates, err := p.readCandidates(s.manifests)
			if err != nil {
				return err
			}
			// A long run ends at an interrupt.
			done := make(chan error, 1)
			go func() { done <- p.simulate(s, candidates, traces) }()
			select {
			case err := <-done:
				return err
			case <-cmd.Context().Done():
				return cmd.Context().Err()
			}
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&s.manifests, "filename", "f", nil,
		"A YAML or JSON file with a WorkQueue, or - for standard input. Give several to compare them")
	flags.DurationVar(&s.conditions.PodStart, "pod-start", 0,
		"The time from a pod's creation to its first job (default: the file's status.podStartDuration, else 3s)")
	flags.DurationVar(&s.conditions.PodSpacing, "pod-spacing", 0,
		"The least time between two pods coming up, as on a small node")
	flags.DurationVar(&s.conditions.PodStop, "pod-stop", 2*time.Second, "The time from the end of a pod's last job to its removal")
	flags.DurationVar(&s.conditions.WarmUp, "warm-up", 0,
		"Leave jobs that arrive before this out of the waits; their cost still counts")
	flags.DurationVar(&s.conditions.Tail, "tail", 7*time.Minute, "How long after the last job pods still count toward the cost")
	flags.TimeVar(&s.conditions.Begin, "begin", time.Time{}, []string{time.RFC3339},
		"When the trace starts, for schedules, as in 2027-01-04T07:30:00+01:00 (default: now)")
	flags.StringVar(&s.svg, "svg", "", "Draw the waiting messages and the pods into this file")
	flags.BoolVar(&s.explain, "explain", false, "Print each change of the replicas, with its reason")
	return cmd
}

func (s *simulateOptions) check(traces []string) error {
	c := s.conditions
	shortest := min(c.PodStart, c.PodSpacing, c.PodStop, c.WarmUp, c.Tail)
	longestOfAPod := max(c.PodStart, c.PodSpacing, c.PodStop)
	switch {
	case len(s.manifests) == 0 || len(traces) == 0:
		return errors.New("give a WorkQueue with -f, and a trace")
	case s.svg != "" && len(traces) > 1:
		return errors.New("--svg draws one trace; give only one")
	case shortest < 0 || longestOfAPod > longestPodTime:
		return errors.New("no time may be negative, and none of a pod's longer than 1h")
	}
	return nil
}

// conditionsFor takes the pods' start time from the WorkQueue's status, unless the flag gives one.
func (s *simulateOptions) conditionsFor(wq *v1alpha1.WorkQueue) simulate.Conditions {
	conditions := s.conditions
	if conditions.PodStart == 0 {
		conditions.PodStart = min(wq.Status.PodStartDuration.Or(defaultPodStart), longestPodTime)
	}
	return conditions
}

func (p *plugin) readCandidates(paths []string) ([]candidate, error) {
	var candidates []candidate
	for _, path := range paths {
		found, err := p.readWorkQueues(path)
		if err != nil {
			return nil, err
		}
		for _, wq := range found {
			name := wq.Name
			if len(paths) > 1 {
				name = filepath.Base(path) + ":" + wq.Name
			}
			candidates = append(candidates, candidate{name: name, wq: wq})
		}
	}
	return candidates, nil
}

// readWorkQueues reads a file, or standard input for "-".
func (p *plugin) readWorkQueues(path string) ([]*v1alpha1.WorkQueue, error) {
	content := p.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content = file
	}
	found, err := simulate.WorkQueuesIn(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds no WorkQueue", path)
	}
	return found, nil
}

// simulate prints one table for all the traces, and then the operator's caveats.
func (p *plugin) simulate(s simulateOptions, candidates []candidate, paths []string) error {
	// A run makes much garbage but keeps little, so collecting less often saves a good part of its time.
	defer debug.SetGCPercent(debug.SetGCPercent(simulateGCPercent))
	rows := tabwriter.NewWriter(p.Out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(rows, "TRACE\tWORKQUEUE\tJOBS\tP50 WAIT\tP95 WAIT\tMAX WAIT\tPOD-SECONDS\tMOST PODS\tPODS CREATED\tINTERRUPTED\tDEAD")
	var caveats []string
	for _, path := range paths {
		more, err := p.simulateTrace(s, candidates, path, rows)
		if err != nil {
			return err
		}
		caveats = append(caveats, more...)
	}
	err := rows.Flush()
	for _, caveat := range caveats {
		p.warn("%s", caveat)
	}
	return err
}

// simulateTrace plays one trace against each candidate, and adds their rows.
func (p *plugin) simulateTrace(s simulateOptions, candidates []candidate, path string, rows io.Writer) (caveats []string, _ error) {
	t, err := trace.Read(path)
	if err != nil {
		return nil, err
	}
	var runs []plot.Run
	for _, c := range candidates {
		result, err := simulate.Run(c.wq, s.conditionsFor(c.wq), t.Jobs)
		if err != nil {
			return nil, err
		}
		if s.explain {
			for _, change := range result.Changes {
				say(p.Out, "%7.1fs  %s", change.At.Seconds(), change.Reason)
			}
		}
		printRun(rows, t, c.name, result)
		if result.Caveat.Exists() {
			caveats = append(caveats, fmt.Sprintf("%s, at the end of %s: %s", c.name, t.Name, result.Caveat.Message))
		}
		runs = append(runs, plot.Run{
			Name:        c.name,
			WaitP95:     result.WaitP95().Seconds(),
			PodSeconds:  result.PodSeconds,
			Interrupted: result.Interrupted,
			Timeline:    result.Timeline,
		})
	}
	if s.svg == "" {
		return caveats, nil
	}
	return caveats, os.WriteFile(s.svg, []byte(plot.SVG(t.Name, len(t.Jobs), runs)), 0o644)
}

// printRun adds a row for the run, and one for each queue where there are several.
func printRun(rows io.Writer, t trace.Trace, name string, r simulate.Result) {
	fmt.Fprintf(rows, "%s\t%s\t%d\t%s\t%.0f\t%d\t%d\t%d\t%d\n",
		inert(t.Name), inert(name), len(t.Jobs), waitColumns(slices.Concat(r.Waits...)),
		r.PodSeconds, r.PeakPods, r.PodsCreated, r.Interrupted, r.Dead)
	for i, q := range r.Status.Queues {
		if len(r.Waits[i]) > 0 {
			fmt.Fprintf(rows, "\t  %s\t%d\t%s\t\t\t\t\t\n", inert(q.Name+q.Pattern), len(r.Waits[i]), waitColumns(r.Waits[i]))
		}
	}
}

// waitColumns are the median, the 95th percentile and the longest.
func waitColumns(waits []time.Duration) string {
	seconds := func(percent int) float64 { return simulate.Percentile(waits, percent).Seconds() }
	return fmt.Sprintf("%.1fs\t%.1fs\t%.1fs", seconds(50), seconds(95), seconds(100))
}

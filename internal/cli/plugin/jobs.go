package plugin

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/internal/contract"
)

// rfc3339Milli is precise enough to find a job in a log.
const rfc3339Milli = "2006-01-02T15:04:05.000Z07:00"

type jobsCommand struct {
	plugin *plugin
	watch  bool
	format string
}

func newJobsCommand(p *plugin) *cobra.Command {
	j := &jobsCommand{plugin: p}
	cmd := &cobra.Command{
		Use:   "jobs NAME",
		Short: "List the running jobs, oldest first",
		Long: "List the running jobs, oldest first. The sidecars are read through the API server, so you need permission to " +
			"get pods/proxy, the Deployment and the workers' Secret, and to list pods.",
		Example: "  kubectl workqueue jobs tasks\n" +
			`  kubectl workqueue jobs tasks --watch -o json | jq 'select(.state == "failed")'`,
		Args:              exactlyOneName,
		ValidArgsFunction: completeOneWorkQueue(p),
		RunE:              j.run,
	}
	cmd.Flags().BoolVarP(&j.watch, "watch", "w", false, "After the list, print each job as it ends")
	cmd.Flags().StringVarP(&j.format, "output", "o", "", "The output format: json prints one object on each line")
	return cmd
}

func (j *jobsCommand) run(cmd *cobra.Command, args []string) error {
	if j.format != "" && j.format != formatJSON {
		return usageError(cmd, fmt.Errorf("--output is %q, but the only format is json", j.format))
	}
	ctx := cmd.Context()
	c, wq, err := connectAndGet(ctx, j.plugin, args[0])
	if err != nil {
		return err
	}
	reader, err := newSidecarReader(ctx, c, wq)
	if err != nil {
		return err
	}

	began := time.Now()
	jobs, unread, err := reader.runningJobs(ctx)
	if err != nil {
		return err
	}
	for _, err := range unread {
		j.plugin.warn("Cannot read %v", err)
	}
	if err := j.printRunning(jobs, len(unread) == 0); err != nil {
		return err
	}
	if j.watch {
		return j.follow(ctx, reader, began)
	}
	if len(unread) > 0 {
		return fmt.Errorf("the jobs of %s are missing", plural(len(unread), "pod"))
	}
	return nil
}

func (j *jobsCommand) printRunning(jobs []podJob, isComplete bool) error {
	switch {
	case j.format == formatJSON:
		for _, job := range jobs {
			if err := writeJSONLine(j.plugin.Out, newJobJSON(job)); err != nil {
				return err
			}
		}
	case len(jobs) > 0:
		rows := [][]string{{"ID", "QUEUE", "ATTEMPT", "POD", "AGE", "STATE"}}
		for _, job := range jobs {
			rows = append(rows, []string{jobID(job), job.Queue, strconv.Itoa(job.Attempt), job.pod, formatElapsed(job.Duration), string(job.Outcome)})
		}
		printTable(j.plugin.Out, rows)
	case isComplete:
		say(j.plugin.ErrOut, "No job is running.")
	}
	return nil
}

// follow runs until it is interrupted, or its output is closed.
func (j *jobsCommand) follow(ctx context.Context, reader *sidecarReader, since time.Time) error {
	following, stop := context.WithCancel(ctx)
	defer stop()
	var writeErr error
	follower := &jobFollower{reader: reader, since: since, warn: j.plugin.warn, ended: func(job podJob) {
		if err := j.printEnded(job); err != nil {
			writeErr = err
			stop()
		}
	}}
	err := follower.run(following)
	return cmp.Or(err, writeErr)
}

func (j *jobsCommand) printEnded(job podJob) error {
	if j.format == formatJSON {
		return writeJSONLine(j.plugin.Out, newJobJSON(job))
	}
	line := fmt.Sprintf("%s  %-8s  %s  queue %s, attempt %d, pod %s, took %s",
		job.at.Format(time.TimeOnly), job.Outcome, jobID(job), job.Queue, job.Attempt, job.pod, formatElapsed(job.Duration))
	for _, cause := range []string{string(job.Reason), shorten(job.Error)} {
		if cause != "" {
			line += ": " + cause
		}
	}
	say(j.plugin.Out, "%s", line)
	return nil
}

func jobID(job podJob) string { return cmp.Or(job.MessageID, "<none>") }

// jobJSON is a line of jobs -o json.
type jobJSON struct {
	ID         string                 `json:"id,omitempty"`
	Queue      string                 `json:"queue"`
	RoutingKey string                 `json:"routingKey"`
	Attempt    int                    `json:"attempt"`
	Pod        string                 `json:"pod"`
	State      contract.Outcome       `json:"state"`
	StartedAt  string                 `json:"startedAt"`
	DurationMS int64                  `json:"durationMs"`
	Reason     contract.FailureReason `json:"reason,omitempty"`
	Error      string                 `json:"error,omitempty"`
	Permanent  bool                   `json:"permanent,omitempty"`
}

func newJobJSON(job podJob) jobJSON {
	return jobJSON{
		ID:         job.MessageID,
		Queue:      job.Queue,
		RoutingKey: job.RoutingKey,
		Attempt:    job.Attempt,
		Pod:        job.pod,
		State:      job.Outcome,
		StartedAt:  job.startedAt().UTC().Format(rfc3339Milli),
		DurationMS: job.Duration.Milliseconds(),
		Reason:     job.Reason,
		Error:      job.Error,
		Permanent:  job.Permanent,
	}
}

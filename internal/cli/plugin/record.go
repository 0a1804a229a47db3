package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/cli/recording"
	"workqueue.dev/operator/internal/cli/simulate/trace"
)

const (
	// sampleInterval is how often each queue's length is read, and so how exact an arrival behind a backlog is.
	sampleInterval = 100 * time.Millisecond
	sampleTimeout  = 5 * time.Second
	// lastRecordsDelay lets the records of the last jobs arrive, after the end of a recording.
	lastRecordsDelay = 500 * time.Millisecond
)

type recordCommand struct {
	plugin   *plugin
	broker   brokerFlags
	duration time.Duration

	began time.Time
	// mu guards the recording and the plugin's standard error.
	mu        sync.Mutex
	recording recording.Recording
}

func newRecordCommand(p *plugin) *cobra.Command {
	r := &recordCommand{plugin: p}
	cmd := &cobra.Command{
		Use:   "record NAME",
		Short: "Record real traffic as a trace for simulate",
		Long: "Record real traffic until --duration has passed or you press Ctrl-C, and then write it to standard output " +
			"as a trace for simulate. The trace has times and queue names, and nothing of any message.\n" +
			"It reads the sidecars as the command jobs does, and the queues' lengths from the broker.",
		Example: "  kubectl workqueue record tasks --duration 1h >tasks.csv\n" +
			"  kubectl workqueue simulate -f workqueue.yaml tasks.csv",
		Args:              exactlyOneName,
		ValidArgsFunction: completeOneWorkQueue(p),
		RunE:              r.run,
	}
	r.broker.addURLFlag(cmd)
	cmd.Flags().DurationVar(&r.duration, "duration", 0, "How long to record (default: until Ctrl-C)")
	return cmd
}

func (r *recordCommand) run(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("duration") && r.duration <= 0 {
		return usageError(cmd, fmt.Errorf("--duration is %s, but must be above 0", r.duration))
	}
	ctx := cmd.Context()
	c, wq, err := connectAndGet(ctx, r.plugin, args[0])
	if err != nil {
		return err
	}
	reader, err := newSidecarReader(ctx, c, wq)
	if err != nil {
		return err
	}
	endpoint, err := r.broker.endpoint(ctx, c, wq)
	if err != nil {
		return err
	}
	broker := newBrokerClient(ctx, c, endpoint)
	defer broker.Close()
	conn := broker.NewConnection("plugin: record", sampleTimeout)
	defer conn.Close()
	if err := conn.Connect(ctx); err != nil {
		return explainDialError(err, endpoint, r.broker)
	}

	if err := r.record(ctx, wq, reader, conn); err != nil {
		return err
	}
	return r.writeTrace(wq)
}

// record returns nil at an interrupt, which is the usual way to end it.
func (r *recordCommand) record(ctx context.Context, wq *v1alpha1.WorkQueue, reader *sidecarReader, conn *rabbitmq.Connection) error {
	r.began = time.Now()
	sampling, stopSampling := context.WithCancel(ctx)
	defer stopSampling()
	if r.duration > 0 {
		defer time.AfterFunc(r.duration, stopSampling).Stop()
	}
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFollowing()

	followed := make(chan error, 1)
	go func() {
		follower := &jobFollower{reader: reader, since: r.began, ended: r.addJob, warn: r.warn}
		followed <- follower.run(following)
		stopSampling()
	}()
	r.sampleQueues(sampling, wq, conn)

	time.Sleep(lastRecordsDelay)
	stopFollowing()
	if err := <-followed; err != nil {
		return err
	}
	// A job that still runs has no duration yet, but it has taken its place among the arrivals.
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), sampleTimeout)
	defer cancel()
	running, _, _ := reader.runningJobs(ending) // The follower has warned of the pods that cannot be read.
	for _, job := range running {
		r.addJob(job)
	}
	return nil
}

func (r *recordCommand) addJob(job podJob) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recording.AddJob(job.Job, job.at.Sub(r.began))
}

func (r *recordCommand) warn(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plugin.warn(format, args...)
}

// sampleQueues reads the length of each queue that the spec names, until ctx ends.
func (r *recordCommand) sampleQueues(ctx context.Context, wq *v1alpha1.WorkQueue, conn *rabbitmq.Connection) {
	// A queue that cannot be counted is asked seldom, since each refusal is a line in the broker's log.
	failedAt := map[string]time.Time{}
	ticks := time.Tick(sampleInterval)
	for round := 0; ; round++ {
		for _, queue := range wq.QueueReferences() {
			if queue.Name == "" || time.Since(failedAt[queue.Name]) < sampleTimeout {
				continue
			}
			err := r.sample(ctx, conn, queue.Name)
			if err == nil || ctx.Err() != nil {
				delete(failedAt, queue.Name)
				continue
			}
			if failedAt[queue.Name].IsZero() {
				r.warn("While queue %q cannot be counted, its jobs may seem to arrive later than they did: %v", queue.Name, err)
			}
			failedAt[queue.Name] = time.Now()
		}
		if round == 0 {
			r.mu.Lock()
			say(r.plugin.ErrOut, "Recording. Press Ctrl-C to stop and write the trace.")
			r.mu.Unlock()
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (r *recordCommand) sample(ctx context.Context, conn *rabbitmq.Connection, queue string) error {
	at := time.Since(r.began)
	counts, err := conn.Inspect(ctx, queue)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recording.AddSample(queue, at, counts.Messages)
	return nil
}

func (r *recordCommand) writeTrace(wq *v1alpha1.WorkQueue) error {
	result := r.recording.Result()
	if len(result.Jobs) == 0 {
		return errors.New("no job both began and ended during the recording, so there is no trace")
	}
	for i := range result.Jobs {
		job := &result.Jobs[i]
		// Without its name, the main queue's jobs suit any WorkQueue.
		if job.Queue == wq.QueueName() {
			job.Queue = ""
		}
		job.Queue = inert(job.Queue)
	}
	if err := trace.Write(r.plugin.Out, result.Jobs); err != nil {
		return err
	}

	say(r.plugin.ErrOut, "Recorded %s in %s.", plural(len(result.Jobs), "job"), formatElapsed(time.Since(r.began)))
	if result.Backlog > 0 {
		r.plugin.warn("The %s that waited at the start all arrive at 0 in the trace.", plural(result.Backlog, "message"))
	}
	if result.Unfinished > 0 {
		r.plugin.warn("The trace lacks the %s that still waited or ran at the end.", plural(result.Unfinished, "message"))
	}
	if len(result.Unsampled) > 0 {
		r.plugin.warn("The queues %q were not counted, so their jobs arrive when they were delivered, which hides any backlog. "+
			"Name them in spec.scaling.extraQueues.", result.Unsampled)
	}
	return nil
}

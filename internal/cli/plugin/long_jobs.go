package plugin

import (
	"cmp"
	"context"
	"io"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

const (
	// A job is long once it has taken longJobFactor times the usual time, and at least minLongJob.
	// Where the usual time is unknown, it is long after unmeasuredLongJob.
	longJobFactor     = 10
	minLongJob        = 30 * time.Second
	unmeasuredLongJob = 5 * time.Minute

	maxLongJobsShown = 3
	longJobsTimeout  = 3 * time.Second
)

// printLongJobs names the jobs that have run far longer than usual. It prints nothing if the sidecars
// cannot be read, since why needs no more than the right to read the WorkQueue.
func printLongJobs(ctx context.Context, w io.Writer, c cluster, wq *v1alpha1.WorkQueue) {
	ctx, cancel := context.WithTimeout(ctx, longJobsTimeout)
	defer cancel()
	reader, err := newSidecarReader(ctx, c, wq)
	if err != nil {
		return
	}
	jobs, _, _ := reader.runningJobs(ctx) // Those that could be read are worth showing.

	count := 0
	for _, job := range jobs {
		comparison, isLong := compareWithUsual(job.Job, &wq.Status)
		if !isLong {
			continue
		}
		count++
		if count == 1 {
			say(w, "")
		}
		if count <= maxLongJobsShown {
			say(w, "%s of queue %q has run for %s in pod %s, %s.", jobAsSubject(job), job.Queue, formatElapsed(job.Duration), job.pod, comparison)
		}
	}
	if count > maxLongJobsShown {
		say(w, "In all, %d jobs have run for unusually long.", count)
	}
	if count > 0 {
		say(w, "See all with: kubectl workqueue jobs %s -n %s", wq.Name, wq.Namespace)
	}
	if count > 0 && wq.Spec.Workers.EffectiveJobTimeout() == 0 {
		say(w, "To fail a job that hangs, set spec.workers.jobTimeout.")
	}
}

func jobAsSubject(job podJob) string {
	if job.MessageID == "" {
		return "A job"
	}
	return "Job " + job.MessageID
}

func compareWithUsual(job contract.Job, status *v1alpha1.WorkQueueStatus) (comparison string, isLong bool) {
	usual := status.JobDuration.Or(0)
	for _, queue := range status.Queues {
		if queue.Name == job.Queue {
			usual = cmp.Or(queue.JobDuration.Or(0), usual)
		}
	}
	switch {
	case job.Outcome == contract.OutcomeOverdue:
		return "which is past its timeout", true
	case job.Outcome != contract.OutcomeRunning:
		return "", false
	case usual == 0:
		return "and no usual time is known yet", job.Duration >= unmeasuredLongJob
	default:
		return "but a job usually takes " + formatElapsed(usual), job.Duration >= max(longJobFactor*usual, minLongJob)
	}
}

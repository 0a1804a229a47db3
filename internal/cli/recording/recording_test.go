package recording

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate"
	"workqueue.dev/operator/internal/cli/simulate/trace"
	"workqueue.dev/operator/internal/contract"
)

const (
	tasks        = "tasks"
	samplePeriod = 100 * time.Millisecond
)

// traffic is a trickle, with a burst every few minutes.
func traffic(seed uint64) (jobs []trace.Job) {
	random := rand.New(rand.NewPCG(seed, 0))
	for at := time.Second; at < 15*time.Minute; at += time.Duration(random.ExpFloat64() * float64(4*time.Second)) {
		count := 1
		if random.IntN(50) == 0 {
			count = 40 + random.IntN(100)
		}
		for range count {
			at += time.Duration(random.IntN(30)) * time.Millisecond
			jobs = append(jobs, trace.Job{At: at, Takes: time.Duration(200+random.IntN(2000)) * time.Millisecond})
		}
	}
	return jobs
}

// watch records two workers that fall far behind in each burst, and each hold so many messages. The records
// come up to 200 ms late.
func watch(jobs []trace.Job, prefetch int, withSamples bool) *Recording {
	random := rand.New(rand.NewPCG(1, 2))
	var recording Recording
	var deliveries []time.Duration
	// ends has the ends of each worker's jobs.
	ends := [2][]time.Duration{make([]time.Duration, prefetch), make([]time.Duration, prefetch)}
	roomAt := func(worker int) time.Duration { return ends[worker][len(ends[worker])-prefetch] }
	for _, job := range jobs {
		worker := max(cmp.Compare(roomAt(0), roomAt(1)), 0)
		deliveredAt := max(job.At, roomAt(worker))
		startedAt := max(deliveredAt, slices.Max(ends[worker]))
		ends[worker] = append(ends[worker], startedAt+job.Takes)
		deliveries = append(deliveries, deliveredAt)

		done := contract.Job{Queue: tasks, Attempt: 1, Duration: job.Takes, Buffered: startedAt - deliveredAt, Outcome: contract.OutcomeDone}
		recording.AddJob(done, startedAt+job.Takes+time.Duration(random.IntN(200))*time.Millisecond)
	}
	for at := time.Duration(0); withSamples && at <= slices.Max(deliveries)+time.Second; at += samplePeriod {
		ready := 0
		for i, job := range jobs {
			if job.At <= at && at < deliveries[i] {
				ready++
			}
		}
		recording.AddSample(tasks, at, ready)
	}
	return &recording
}

// difference is the larger of the relative errors in the simulated wait and cost.
func difference(t *testing.T, original, recorded []trace.Job) float64 {
	wq := &v1alpha1.WorkQueue{}
	wq.Name = tasks
	wq.Spec.Broker.SecretRef.Name = "broker"
	wq.Spec.Workers = &v1alpha1.Workers{Sidecar: &v1alpha1.Sidecar{}}
	wq.Spec.Workers.TargetRef.Name = "worker"
	wq.Spec.Scaling = &v1alpha1.Scaling{MaxReplicas: 10}
	run := func(jobs []trace.Job) simulate.Result {
		result, err := simulate.Run(wq, simulate.Conditions{PodStart: 5 * time.Second, PodStop: time.Second, Tail: 7 * time.Minute}, jobs)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	want := run(original)
	got := run(recorded)
	t.Logf("a wait of %s for %s, and a cost of %.0f for %.0f", got.WaitP95(), want.WaitP95(), got.PodSeconds, want.PodSeconds)
	return max(math.Abs(got.WaitP95().Seconds()/want.WaitP95().Seconds()-1), math.Abs(got.PodSeconds/want.PodSeconds-1))
}

func TestSimulatingARecordingIsWithin15PercentOfSimulatingTheOriginal(t *testing.T) {
	t.Parallel()
	for seed, prefetch := range []int{1, 1, 20} {
		original := traffic(uint64(seed))
		recorded := watch(original, prefetch, true).Result()
		if off := difference(t, original, recorded.Jobs); off > 0.15 || len(recorded.Jobs) != len(original) {
			t.Errorf("seed %d: %d of %d jobs, and %.0f%% off", seed, len(recorded.Jobs), len(original), 100*off)
		}
	}
}

func TestWithoutTheQueuesLengthABacklogHidesTheArrivalsAndTheResultSaysSo(t *testing.T) {
	t.Parallel()
	original := traffic(0)
	recorded := watch(original, 1, false).Result()
	if off := difference(t, original, recorded.Jobs); off <= 0.15 || !slices.Equal(recorded.Unsampled, []string{tasks}) {
		t.Errorf("%.0f%% off, with %q unsampled", 100*off, recorded.Unsampled)
	}
}

func TestRetriesCountAsRejectsAndOtherAttemptsAreNoJobs(t *testing.T) {
	var recording Recording
	for i, job := range []contract.Job{
		{Fingerprint: 1, Attempt: 1, Outcome: contract.OutcomeDone, Buffered: time.Hour},
		{Fingerprint: 2, Attempt: 1, Outcome: contract.OutcomeRequeued},
		{Fingerprint: 2, Attempt: 1, Outcome: contract.OutcomeFailed},
		{Fingerprint: 3, Attempt: 2, Outcome: contract.OutcomeFailed},
		{Fingerprint: 2, Attempt: 2, Outcome: contract.OutcomeFailed},
		{Fingerprint: 2, Attempt: 3, Outcome: contract.OutcomeDone},
		{Fingerprint: 4, Attempt: 1, Outcome: contract.OutcomeRunning},
	} {
		job.Queue = tasks
		job.Duration = time.Second
		recording.AddJob(job, time.Duration(i+1)*time.Minute)
	}
	want := []trace.Job{{At: 3*time.Minute - time.Second, Takes: time.Second, Queue: tasks, Rejects: 2}}
	if got := recording.Result(); !slices.Equal(got.Jobs, want) || got.Unfinished != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestPurgedMessagesDoNotMakeLaterJobsArriveEarly(t *testing.T) {
	var recording Recording
	for second, ready := range []int{100, 100, 0, 0, 0, 0, 0, 1, 1, 1, 0} {
		recording.AddSample(tasks, time.Duration(second)*time.Second, ready)
	}
	recording.AddJob(contract.Job{Queue: tasks, Attempt: 1, Outcome: contract.OutcomeDone}, 9500*time.Millisecond)
	if got := recording.Result(); got.Jobs[0].At != 7*time.Second || got.Backlog != 100 {
		t.Errorf("got %+v", got)
	}
}

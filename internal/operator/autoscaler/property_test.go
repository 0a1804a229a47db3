package autoscaler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/decision"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// A trial is the inputs of one step of the autoscaler.
type trial struct {
	config.Policy
	queuestats.Counts
	deploymentFacts
	// input is what the tracker has made of those.
	input metrics.Input
	// before is the autoscaler as it was before the step. It is set only by forAllWithFork.
	before   *Autoscaler
	snapshot *metrics.Snapshot
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

type property func(*rand.Rand, trial, verdict) bool

// forAll checks a property along seeded histories whose inputs need not agree with each other.
func forAll(t *testing.T, holds property) {
	t.Helper()
	check(t, holds, func(*Autoscaler) *Autoscaler { return nil })
}

// forAllWithFork is for a property that takes the same step again with other inputs.
func forAllWithFork(t *testing.T, holds property) {
	t.Helper()
	check(t, holds, deepCopy[*Autoscaler])
}

func check(t *testing.T, holds property, fork func(*Autoscaler) *Autoscaler) {
	t.Helper()
	t.Parallel()
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		c, now := trial{Policy: randomPolicy(r)}, start
		scaler := newAutoscaler(start, oneOf(r, 0, time.Millisecond, time.Second, time.Hour))
		var tracker pods.Tracker
		var finished int64
		sidecars, withReports := randomSidecars{}, r.IntN(3) > 0
		for step := range 60 {
			now = now.Add(oneOf(r, 0, 200*time.Millisecond, time.Second, 5*time.Second, time.Minute))
			finished = oneOf(r, finished, finished, finished+1, finished+r.Int64N(1000), 0)
			c.deploymentFacts = randomDeployment(r)
			if withReports {
				sidecars.report(r, c.Policy, c.Pods, now)
			}
			c.Counts = randomCounts(r, c.deploymentFacts, finished, now)
			c.Queues = splitCounts(r, c.Policy, c.Counts)
			c.input = c.deploymentFacts.input(&tracker, c.Counts, now)
			c.before = fork(scaler)
			result := scaler.Step(&c.Policy, c.input)
			c.snapshot = result.Snapshot
			if !holds(r, c, verdictOf(result)) {
				t.Fatalf("seed %d, step %d: %q\n%+v\n%+v %+v\n%+v",
					seed, step, result.Decision.Reason, c.Policy, c.Probe, c.Listing, c.deploymentFacts)
			}
		}
	}
}

func randomPolicy(r *rand.Rand) config.Policy {
	p := config.Policy{
		Max: oneOf[int32](r, 1, 8, 100, 10000), Fallback: r.Int32N(4), AutoAck: r.IntN(8) == 0,
		Concurrency: oneOf[int64](r, 1, 1, 10), Prefetch: oneOf[int64](r, 0, 1, 100), MessagesPerPod: oneOf[int64](r, 0, 0, 1, 10),
		TargetWait: oneOf(r, time.Millisecond, 2*time.Second, time.Hour), ScaleDownDelay: oneOf(r, 0, 5*time.Second, time.Minute),
	}
	p.Min = min(oneOf[int32](r, 0, 0, 2), p.Max)
	if p.MessagesPerPod == 0 {
		p.Lookback = oneOf(r, 0, 0, time.Minute)
	}
	if r.IntN(3) == 0 {
		p.ExtraQueues = []v1alpha1.QueueReference{{Name: "low", TargetWait: "10m"}, {Pattern: "^tenant"}}
	}
	p.Rate = oneOf(r, 0, 0, 0, 0, 5.0)
	p.JobsPerPod = oneOf[int64](r, 0, 0, 0, 3)
	p.Paused = r.IntN(12) == 0
	return p
}

func queuesIn(p config.Policy) []v1alpha1.QueueReference {
	return append([]v1alpha1.QueueReference{{Name: "main"}}, p.ExtraQueues...)
}

// randomSidecars has the last report of each pod, so that its counters grow as real ones do.
type randomSidecars map[string]contract.Report

// report gives most pods a report that agrees with what they hold.
func (s randomSidecars) report(r *rand.Rand, p config.Policy, list []podFacts, now time.Time) {
	for i, pod := range list {
		if !pod.Known || r.IntN(6) == 0 {
			continue
		}
		report, running := s[pod.Name]
		if !running || r.IntN(30) == 0 {
			report = contract.Report{Run: fmt.Sprint(r.Int()), Prefetch: int(p.Prefetch)}
			for _, queue := range queuesIn(p) {
				report.Queues = append(report.Queues, contract.QueueReport{Name: queue.Name, Pattern: queue.Pattern})
			}
		}
		report.Uptime = now.Sub(start)
		report.Gate = oneOf(r, contract.GateOpen, contract.GateOpen, contract.GateOpen, contract.GateBreaker, contract.GateExhausted,
			contract.GateCautious, contract.GateBackoff, contract.GateTimedOut)
		report.LostJobs = oneOf[int64](r, 0, 0, 0, 0, 1)
		report.Crashes += oneOf[int64](r, 0, 0, 0, 0, 0, 1)
		report.Queues = slices.Clone(report.Queues)
		holder := r.IntN(len(report.Queues))
		for j := range report.Queues {
			q := &report.Queues[j]
			*q = afterRandomJobs(r, *q)
			if pod.TakesWork {
				q.Consumers = 1
			}
			if j == holder {
				q.Held = pod.Unacked
				q.Deferred = oneOf(r, 0, 0, 0, q.Held/2)
			}
		}
		s[pod.Name] = report
		list[i].Report = &report
	}
}

func afterRandomJobs(r *rand.Rand, q contract.QueueReport) contract.QueueReport {
	acked, rejected := oneOf[int64](r, 0, 0, 1, 20), oneOf[int64](r, 0, 0, 0, 3)
	return contract.QueueReport{
		Name: q.Name, Pattern: q.Pattern,
		Delivered: q.Delivered + acked + rejected, Acked: q.Acked + acked, Rejected: q.Rejected + rejected,
		Timed: q.Timed + acked, JobTime: q.JobTime + time.Duration(acked)*oneOf(r, time.Millisecond, time.Second, time.Minute),
	}
}

// splitCounts puts all the messages in one of the policy's queues.
func splitCounts(r *rand.Rand, p config.Policy, total queuestats.Counts) (queues []queuestats.QueueCounts) {
	references := queuesIn(p)
	holder := r.IntN(len(references))
	for i, queue := range references {
		counts := queuestats.QueueCounts{Name: queue.Name, Pattern: queue.Pattern, Probe: &queuestats.Probe{}, Listing: &queuestats.Listing{}}
		if i == holder {
			counts.Probe, counts.Listing, counts.Finished = total.Probe, total.Listing, total.Finished
		}
		queues = append(queues, counts)
	}
	return queues
}

func randomDeployment(r *rand.Rand) deploymentFacts {
	f := deploymentFacts{Replicas: oneOf[int32](r, 0, 0, 3), RollingOut: r.IntN(10) == 0, MixedTemplates: r.IntN(10) == 0}
	protected, known := r.IntN(2) == 0, r.IntN(4) > 0
	for i := range r.IntN(12) {
		pod := podFacts{Name: fmt.Sprint(i), Ready: r.IntN(8) > 0, Terminating: r.IntN(8) == 0, Protected: protected, Known: known}
		if pod.TakesWork = known && r.IntN(8) > 0; pod.TakesWork {
			pod.Unacked = oneOf[int64](r, 0, 0, 1, 3000)
		}
		if f.Pods = append(f.Pods, pod); !pod.Terminating {
			f.Replicas++
		}
	}
	return f
}

func randomCounts(r *rand.Rand, f deploymentFacts, finished int64, now time.Time) queuestats.Counts {
	probe := &queuestats.Probe{Ready: oneOf(r, 0, 0, 0, r.Int64N(20), 1e12), Consumers: r.Int64N(int64(f.Replicas) + 2)}
	listing := &queuestats.Listing{Ready: oneOf(r, 0, probe.Ready), Unacked: oneOf[int64](r, 0, 0, 2), At: now, AsOf: now.Add(-config.CounterPeriod)}
	for _, pod := range f.Pods {
		listing.Unacked += pod.Unacked
	}
	return queuestats.Counts{Probe: oneOf(r, probe, probe, probe, probe, nil), Listing: oneOf(r, listing, listing, listing, listing, nil), Finished: oneOf(r, &finished, &finished, nil)}
}

func TestReplicasAreAlwaysWithinBounds(t *testing.T) {
	forAll(t, func(_ *rand.Rand, c trial, d verdict) bool { return c.Min <= d.Replicas && d.Replicas <= c.Max })
}

func TestUnknownCountsNeverRemoveAPod(t *testing.T) {
	forAll(t, func(_ *rand.Rand, c trial, d verdict) bool {
		return c.Probe != nil && c.Listing != nil || d.Replicas >= min(c.Replicas, c.Max)
	})
}

func TestPodsThatHoldWorkAreNeverRemoved(t *testing.T) {
	forAll(t, func(_ *rand.Rand, c trial, d verdict) bool {
		busy := map[string]bool{}
		for _, pod := range c.Pods {
			hasLostJobs := pod.Report != nil && pod.Report.LostJobs > 0
			if (pod.Unacked > 0 || hasLostJobs) && !pod.Terminating {
				busy[pod.Name] = true
			}
		}
		for _, name := range d.Remove {
			if busy[name] && len(busy) <= int(c.Max) {
				return false
			}
		}
		return d.Replicas >= min(int32(len(busy)), c.Max)
	})
}

// Reports may be anything that parses.
func TestNoReportBreaksADecisionOrRemovesAPodThatCannotDrain(t *testing.T) {
	t.Parallel()
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 1))
		odd := func() int64 {
			return oneOf(r, 0, 0, 0, 1, 3, r.Int64N(1000), oneOf[int64](r, -1, 1<<32, 1<<53, math.MaxInt64, math.MinInt64))
		}
		p, scaler, now := randomPolicy(r), newAutoscaler(start, time.Second), start
		var tracker pods.Tracker
		p.Lookback, p.Rate, p.JobsPerPod, p.Paused = oneOf(r, 0, time.Minute), oneOf(r, 0, 0, 0.001, 1e9), oneOf[int64](r, 0, 0, 1), r.IntN(8) == 0
		for range 40 {
			now = now.Add(oneOf(r, 0, time.Second, 20*time.Second))
			f := randomDeployment(r)
			c, exposed := randomCounts(r, f, 0, now), int32(0)
			for i := range f.Pods {
				pod := &f.Pods[i]
				if r.IntN(4) > 0 {
					pod.receive(t, contract.Report{
						Run: oneOf(r, "a", "a", "b"), Gate: oneOf(r, contract.GateOpen, contract.GateBreaker, contract.GateExhausted, "?"), Prefetch: int(odd()), Crashes: odd(),
						Queues: []contract.QueueReport{{
							Consumers: int(odd()), Held: odd(), Deferred: odd(), Delivered: odd(), Acked: odd(), Rejected: odd(), Returned: odd(), Timed: odd(), JobTime: time.Duration(odd()),
						}},
					})
				}
				if pod.Unacked > 0 && !pod.Terminating && !pod.Protected {
					exposed++
				}
			}
			var status v1alpha1.WorkQueueStatus
			d := verdictOf(scaler.Step(&p, f.input(&tracker, c, now)))
			scaler.Record(&status)
			if d.Replicas < min(max(exposed, p.Min), p.Max) || d.Replicas > p.Max || d.JobTime < 0 || strings.Contains(d.Reason, "NaN") || strings.Contains(d.Reason, " -") || len(status.Arrivals) > 4096 {
				t.Fatalf("seed %d: %d busy pods cannot drain, and got %+v, %+v", seed, exposed, d, status.Learned)
			}
		}
	}
}

func TestMoreBacklogNeverGivesFewerPods(t *testing.T) {
	forAllWithFork(t, func(r *rand.Rand, c trial, d verdict) bool {
		if c.Probe == nil {
			return true
		}
		more := *c.Probe
		added := oneOf[int64](r, 1, 10, 1e6)
		more.Ready += added
		c.Queues = slices.Clone(c.Queues)
		for i, q := range c.Queues {
			if q.Probe == c.Probe {
				c.Queues[i].Probe = &more
			}
		}
		c.Probe = &more
		// A rate limit lets pods go although messages wait, so the first of them can lower the count.
		if c.Probe.Ready == added && c.Rate > 0 {
			return true
		}
		// A backtest keeps no warm pods for arrivals that no number of them would have served in time.
		if strings.Contains(d.Reason, "; warm ") {
			return true
		}
		want := d.Replicas
		// Reports can show more running jobs than the pods are taken to have room for. With nothing
		// waiting that asks for a slot each, while a backlog asks only for what its target needs.
		if c.Probe.Ready == added && slices.ContainsFunc(c.Pods, func(pod podFacts) bool { return pod.Report != nil }) {
			want = min(want, c.Replicas)
		}
		c.input.Counts = c.Counts
		return c.before.Step(&c.Policy, c.input).Decision.Replicas >= want
	})
}

func TestDecidingChangesNothingAndGivesTheSameAnswerAgain(t *testing.T) {
	forAll(t, func(_ *rand.Rand, c trial, d verdict) bool {
		policy, snapshot := deepCopy(c.Policy), deepCopy(c.snapshot)
		again := decision.Decide(&c.Policy, c.snapshot)
		return reflect.DeepEqual(again, d.Decision) && reflect.DeepEqual(policy, c.Policy) && reflect.DeepEqual(snapshot, c.snapshot)
	})
}

// deepCopy also copies unexported fields.
func deepCopy[T any](value T) T {
	detach(reflect.ValueOf(&value).Elem())
	return value
}

// detach replaces all that an addressable value refers to with copies.
func detach(v reflect.Value) {
	v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
	if v.IsZero() || v.Type() == reflect.TypeFor[time.Time]() {
		return
	}
	copyOf := func(original reflect.Value) reflect.Value {
		c := reflect.New(original.Type()).Elem()
		c.Set(original)
		detach(c)
		return c
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case reflect.Struct:
		for i := range v.NumField() {
			detach(v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			detach(v.Index(i))
		}
	case reflect.Map:
		c := reflect.MakeMap(v.Type())
		for key, element := range v.Seq2() {
			c.SetMapIndex(key, copyOf(element))
		}
		v.Set(c)
	}
}

package scaling

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// A trial is one call of Decide.
type trial struct {
	Policy
	Memory
	Counts
	Fleet
	now time.Time
}

func (c trial) decide() Decision {
	d, _ := Decide(c.Policy, c.Memory, c.Counts, c.Fleet, c.now)
	return d
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// forAll checks a property along seeded histories whose inputs need not agree with each other.
func forAll(t *testing.T, holds func(*rand.Rand, trial, Decision) bool) {
	t.Helper()
	t.Parallel()
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		c := trial{Policy: randomPolicy(r), Memory: NewMemory(start, oneOf(r, 0, time.Millisecond, time.Second, time.Hour)), now: start}
		var finished int64
		sidecars, withReports := randomSidecars{}, r.IntN(3) > 0
		for step := range 60 {
			c.now = c.now.Add(oneOf(r, 0, 200*time.Millisecond, time.Second, 5*time.Second, time.Minute))
			finished = oneOf(r, finished, finished, finished+1, finished+r.Int64N(1000), 0)
			c.Fleet = randomFleet(r)
			if withReports {
				sidecars.report(r, c.Policy, c.Pods, c.now)
			}
			c.Counts = randomCounts(r, c.Fleet, finished, c.now)
			c.Queues = splitCounts(r, c.Policy, c.Counts)
			d, next := Decide(c.Policy, c.Memory, c.Counts, c.Fleet, c.now)
			if !holds(r, c, d) {
				t.Fatalf("seed %d, step %d: %q\n%+v\n%+v %+v\n%+v", seed, step, d.Reason, c.Policy, c.Probe, c.Listing, c.Fleet)
			}
			c.Memory = next
		}
	}
}

func randomPolicy(r *rand.Rand) Policy {
	p := Policy{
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

func queuesIn(p Policy) []v1alpha1.QueueReference {
	return append([]v1alpha1.QueueReference{{Name: "main"}}, p.ExtraQueues...)
}

// randomSidecars has the last report of each pod, so that its counters grow as real ones do.
type randomSidecars map[string]contract.Report

// report gives most pods a report that agrees with what they hold.
func (s randomSidecars) report(r *rand.Rand, p Policy, pods []Pod, now time.Time) {
	for i, pod := range pods {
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
		report.Gate = oneOf(r, contract.GateOpen, contract.GateOpen, contract.GateOpen, contract.GateBreaker, contract.GateSpent)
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
				q.Parked = oneOf(r, 0, 0, 0, q.Held/2)
			}
		}
		s[pod.Name] = report
		pods[i].Report = &report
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
func splitCounts(r *rand.Rand, p Policy, total Counts) (queues []QueueCounts) {
	references := queuesIn(p)
	holder := r.IntN(len(references))
	for i, queue := range references {
		counts := QueueCounts{Name: queue.Name, Pattern: queue.Pattern, Probe: &Probe{}, Listing: &Listing{}}
		if i == holder {
			counts.Probe, counts.Listing, counts.Finished = total.Probe, total.Listing, total.Finished
		}
		queues = append(queues, counts)
	}
	return queues
}

func randomFleet(r *rand.Rand) Fleet {
	f := Fleet{Replicas: oneOf[int32](r, 0, 0, 3), RollingOut: r.IntN(10) == 0, Mixed: r.IntN(10) == 0}
	protected, known := r.IntN(2) == 0, r.IntN(4) > 0
	for i := range r.IntN(12) {
		pod := Pod{Name: fmt.Sprint(i), Ready: r.IntN(8) > 0, Terminating: r.IntN(8) == 0, Protected: protected, Known: known}
		if pod.TakesWork = known && r.IntN(8) > 0; pod.TakesWork {
			pod.Unacked = oneOf[int64](r, 0, 0, 1, 3000)
		}
		if f.Pods = append(f.Pods, pod); !pod.Terminating {
			f.Replicas++
		}
	}
	return f
}

func randomCounts(r *rand.Rand, f Fleet, finished int64, now time.Time) Counts {
	probe := &Probe{Ready: oneOf(r, 0, 0, 0, r.Int64N(20), 1e12), Consumers: r.Int64N(int64(f.Replicas) + 2)}
	listing := &Listing{Ready: oneOf(r, 0, probe.Ready), Unacked: oneOf[int64](r, 0, 0, 2), At: now, AsOf: now.Add(-counterPeriod)}
	for _, pod := range f.Pods {
		listing.Unacked += pod.Unacked
	}
	return Counts{Probe: oneOf(r, probe, probe, probe, probe, nil), Listing: oneOf(r, listing, listing, listing, listing, nil), Finished: oneOf(r, &finished, &finished, nil)}
}

func TestReplicasAreAlwaysWithinBounds(t *testing.T) {
	forAll(t, func(_ *rand.Rand, c trial, d Decision) bool { return c.Min <= d.Replicas && d.Replicas <= c.Max })
}

func TestUnknownCountsNeverRemoveAPod(t *testing.T) {
	forAll(t, func(_ *rand.Rand, c trial, d Decision) bool {
		return c.Probe != nil && c.Listing != nil || d.Replicas >= min(c.Replicas, c.Max)
	})
}

func TestPodsThatHoldWorkAreNeverRemoved(t *testing.T) {
	forAll(t, func(_ *rand.Rand, c trial, d Decision) bool {
		busy := map[string]bool{}
		for _, pod := range c.Pods {
			if pod.Unacked > 0 && !pod.Terminating {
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
		p, m, now := randomPolicy(r), NewMemory(start, time.Second), start
		p.Lookback, p.Rate, p.JobsPerPod, p.Paused = oneOf(r, 0, time.Minute), oneOf(r, 0, 0, 0.001, 1e9), oneOf[int64](r, 0, 0, 1), r.IntN(8) == 0
		for range 40 {
			now = now.Add(oneOf(r, 0, time.Second, 20*time.Second))
			f := randomFleet(r)
			c, exposed := randomCounts(r, f, 0, now), int32(0)
			for i, pod := range f.Pods {
				if r.IntN(4) > 0 {
					f.Pods[i].Report = &contract.Report{
						Run: oneOf(r, "a", "a", "b"), Gate: oneOf(r, contract.GateOpen, contract.GateBreaker, contract.GateSpent, "?"), Prefetch: int(odd()), Crashes: odd(),
						Queues: []contract.QueueReport{{
							Consumers: int(odd()), Held: odd(), Parked: odd(), Delivered: odd(), Acked: odd(), Rejected: odd(), Returned: odd(), Timed: odd(), JobTime: time.Duration(odd()),
						}},
					}
				}
				if pod.Unacked > 0 && !pod.Terminating && !pod.Protected {
					exposed++
				}
			}
			var d Decision
			var status v1alpha1.WorkQueueStatus
			d, m = Decide(p, m, c, f, now)
			m.Record(&status)
			if d.Replicas < min(max(exposed, p.Min), p.Max) || d.Replicas > p.Max || d.JobTime < 0 || strings.Contains(d.Reason, "NaN") || strings.Contains(d.Reason, " -") || len(status.Arrivals) > 4096 {
				t.Fatalf("seed %d: %d busy pods cannot drain, and got %+v, %+v", seed, exposed, d, status.Learned)
			}
		}
	}
}

func TestMoreBacklogNeverGivesFewerPods(t *testing.T) {
	forAll(t, func(r *rand.Rand, c trial, d Decision) bool {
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
		want := d.Replicas
		// Reports can show more running jobs than the pods are taken to have room for. With nothing
		// waiting that asks for a slot each, while a backlog asks only for what its target needs.
		if c.Probe.Ready == added && slices.ContainsFunc(c.Pods, func(pod Pod) bool { return pod.Report != nil }) {
			want = min(want, c.Replicas)
		}
		return c.decide().Replicas >= want
	})
}

func TestDecidingLeavesTheOldMemoryAsItWas(t *testing.T) {
	forAll(t, func(_ *rand.Rand, c trial, _ Decision) bool {
		before := fmt.Sprint(c.peaks, c.queues[0].meter.marks)
		c.now, c.Probe = c.now.Add(time.Second), &Probe{Ready: 5}
		c.decide()
		return fmt.Sprint(c.peaks, c.queues[0].meter.marks) == before
	})
}

package autoscaler

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
)

const plantTick = 50 * time.Millisecond

// A dependency gives the speed of a job, from its place among the running jobs, oldest first, and their number.
type dependency func(place, running int) float64

func unlimited(int, int) float64 { return 1 }

// shared divides its capacity among all jobs, as a CPU does.
func shared(capacity float64) dependency {
	return func(_, running int) float64 { return min(capacity/float64(running), 1) }
}

// pooled serves so many jobs and makes the others wait, as a connection pool does.
func pooled(size int) dependency {
	return func(place, _ int) float64 {
		if place < size {
			return 1
		}
		return 0
	}
}

// thrashing gets less done the further it is overloaded.
func thrashing(capacity float64) dependency {
	return func(_, running int) float64 { return math.Pow(min(capacity/float64(running), 1), 1.2) }
}

// A jobSize gives the seconds that a job takes at full speed.
type jobSize func(*rand.Rand) float64

func constant(seconds float64) jobSize { return func(*rand.Rand) float64 { return seconds } }

func uniform(mean float64) jobSize {
	return func(r *rand.Rand) float64 { return mean * (0.5 + r.Float64()) }
}

func exponential(mean float64) jobSize {
	return func(r *rand.Rand) float64 { return mean * r.ExpFloat64() }
}

func logNormal(mean, sigma float64) jobSize {
	return func(r *rand.Rand) float64 { return mean * math.Exp(sigma*r.NormFloat64()-sigma*sigma/2) }
}

// A plant is a queue, pods with the sidecar and what their jobs depend on, in a closed loop with the
// real tracker and autoscaler. A test may change its first group of fields between runs.
type plant struct {
	policy     config.Policy
	dependency dependency
	size       jobSize
	podStart   time.Duration
	// arrivals is the messages a second.
	arrivals float64
	waiting  int64

	random  *rand.Rand
	now     time.Time
	tracker pods.Tracker
	scaler  *Autoscaler
	pods    []*plantPod
	jobs    []plantJob
	created int
	// arriving is the part of a message that has arrived so far.
	arriving float64
	// overshoot is the work that the last tick did beyond the end of a job. The next job gets it.
	overshoot float64
	last      Result
}

type plantPod struct {
	pods.Pod
	upAt     time.Time
	counters contract.QueueReport
}

type plantJob struct {
	pod       *plantPod
	startedAt time.Time
	left      float64
}

// newPlant has the spec's defaults, and room for ten pods.
func newPlant(seed uint64, d dependency, size jobSize) *plant {
	spec := v1alpha1.WorkQueueSpec{Workers: &v1alpha1.Workers{Sidecar: &v1alpha1.Sidecar{}}, Scaling: &v1alpha1.Scaling{MaxReplicas: 10}}
	return &plant{
		policy: config.PolicyOf(&spec), dependency: d, size: size, podStart: 3 * time.Second,
		random: rand.New(rand.NewPCG(seed, 0)), now: start, scaler: newAutoscaler(start, 0),
	}
}

// A stretch is what happened in one run of a plant.
type stretch struct {
	// work is the seconds of work that got done.
	work float64
	// fewest and most are replicas.
	fewest int32
	most   int32
	// confirmed is the time in which a bottleneck was said to be confirmed.
	confirmed time.Duration
	// caveats has each message once.
	caveats map[string]bool
}

func (p *plant) run(period time.Duration) stretch {
	s := stretch{fewest: math.MaxInt32, caveats: map[string]bool{}}
	for range period / contract.ReportGap {
		for range contract.ReportGap / plantTick {
			s.work += p.tick()
		}
		p.reconcile()
		s.fewest = min(s.fewest, p.last.Decision.Replicas)
		s.most = max(s.most, p.last.Decision.Replicas)
		s.caveats[p.last.Caveat.Message] = true
		if p.last.Snapshot.Bottleneck.Confirmed() {
			s.confirmed += contract.ReportGap
		}
	}
	return s
}

func (p *plant) tick() (work float64) {
	p.now = p.now.Add(plantTick)
	p.arriving += p.arrivals * plantTick.Seconds()
	p.waiting += int64(p.arriving)
	p.arriving -= math.Floor(p.arriving)

	for i := range p.jobs {
		job := &p.jobs[i]
		progress := p.dependency(i, len(p.jobs)) * plantTick.Seconds()
		work += progress
		job.left -= progress
		if job.left <= 0 {
			p.overshoot -= job.left
			counters := &job.pod.counters
			counters.Held--
			counters.Acked++
			counters.Timed++
			counters.JobTime += p.now.Sub(job.startedAt)
		}
	}
	p.jobs = slices.DeleteFunc(p.jobs, func(job plantJob) bool { return job.left <= 0 })

	for _, pod := range p.pods {
		if pod.Terminating || p.now.Before(pod.upAt) {
			continue
		}
		pod.ReadySince = pod.upAt
		pod.counters.Consumers = 1
		for p.waiting > 0 && pod.counters.Held < p.policy.Concurrency {
			p.waiting--
			pod.counters.Held++
			pod.counters.Delivered++
			p.jobs = append(p.jobs, plantJob{pod: pod, startedAt: p.now, left: p.size(p.random) - p.overshoot})
			p.overshoot = 0
		}
	}
	return work
}

func (p *plant) reconcile() {
	sources := pods.Sources{Reports: map[string]*contract.Report{}, Broker: pods.BrokerView{Known: true}}
	probe := &queuestats.Probe{Ready: p.waiting}
	var replicas int32
	for _, pod := range p.pods {
		sources.Pods = append(sources.Pods, &pod.Pod)
		if pod.Ready() {
			sources.Reports[pod.Name] = &contract.Report{Gate: contract.GateOpen, Queues: []contract.QueueReport{pod.counters}}
		}
		if !pod.Terminating {
			replicas++
			probe.Consumers += int64(pod.counters.Consumers)
		}
	}
	listing := &queuestats.Listing{Ready: p.waiting, Unacked: int64(len(p.jobs)), At: p.now, AsOf: p.now}
	p.last = p.scaler.Step(&p.policy, metrics.Input{
		Now:        p.now,
		Deployment: metrics.Deployment{Replicas: replicas},
		State:      p.tracker.Observe(sources, p.now),
		Counts:     queuestats.Counts{Probe: probe, Listing: listing},
	})
	p.pods = slices.DeleteFunc(p.pods, func(pod *plantPod) bool { return pod.Terminating && pod.counters.Held == 0 })
	p.resize(replicas)
}

// resize removes the marked pods, and then the newest. New pods come up one after another.
func (p *plant) resize(replicas int32) {
	decided := p.last.Decision
	for i := range decided.Replicas - replicas {
		p.created++
		name := strconv.Itoa(p.created)
		p.pods = append(p.pods, &plantPod{
			Pod:  pods.Pod{Name: name, UID: types.UID(name), CreatedAt: p.now, SidecarImage: "i", Drains: true},
			upAt: p.now.Add(p.podStart + time.Duration(i)*200*time.Millisecond),
		})
	}
	for _, markedOnly := range []bool{true, false} {
		for _, pod := range slices.Backward(p.pods) {
			mayGo := !pod.Terminating && (!markedOnly || slices.Contains(decided.Remove, pod.Name))
			if mayGo && replicas > decided.Replicas {
				pod.Terminating = true
				replicas--
			}
		}
	}
}

func scaled(size jobSize, factor float64) jobSize {
	return func(r *rand.Rand) float64 { return factor * size(r) }
}

package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/rollout"
	"workqueue.dev/operator/internal/sidecar/gate"
)

const (
	oldTemplate = "old"
	newTemplate = "new"
	// step is how finely the pods' time passes. They report every contract.ReportGap.
	step = 50 * time.Millisecond
)

// A world has pods that work off a backlog behind real gates, with the real trackers following their reports.
type world struct {
	random *rand.Rand
	now    time.Duration
	wq     *v1alpha1.WorkQueue
	pods   []*worker
	// annotations are the Deployment's.
	annotations  map[string]string
	scaledToZero bool

	jobTime     time.Duration
	failureTime time.Duration
	concurrency int
	// settingsDelay is how long the operator's word takes to reach a pod.
	settingsDelay time.Duration
	// fails says how the job of the nth message ends, if the pod starts it now.
	fails func(pod *worker, n int) bool
	// requeues is true if a job that fails gives its message back.
	requeues bool
	// redelivers is true if each message that fails has been delivered before.
	redelivers bool
	// backlog is the messages that are left, and taken those that have been delivered.
	backlog int
	taken   int

	numbers    map[string]int64
	latest     int64
	podTracker pods.Tracker
	tracker    rollout.Tracker
	result     rollout.Result
	underWay   []sentSettings
}

type sentSettings struct {
	arrivesAt time.Duration
	settings  *contract.Rollout
}

type worker struct {
	name     string
	template string
	gate     gate.Gate
	running  []job
	report   contract.Report
	queue    contract.QueueReport
	// startedAt is when its sidecar did.
	startedAt time.Duration
	// isSilent sends no report, and isAsleep takes no message.
	isSilent bool
	isAsleep bool
	// crashLoop is what Kubernetes says of a pod that keeps crashing.
	crashLoop string
}

type job struct {
	startedAt     time.Duration
	endsAt        time.Duration
	fails         bool
	isRedelivered bool
}

// newWorld has three old pods, half-second jobs that all succeed, and the guard.
func newWorld(seed uint64) *world {
	w := &world{
		random:        rand.New(rand.NewPCG(seed, 0)),
		wq:            &v1alpha1.WorkQueue{},
		jobTime:       500 * time.Millisecond,
		failureTime:   time.Millisecond,
		concurrency:   1,
		settingsDelay: time.Second,
		fails:         func(*worker, int) bool { return false },
		backlog:       1 << 40,
		numbers:       map[string]int64{},
	}
	w.wq.Name = "tasks"
	w.wq.Namespace = "shop"
	w.wq.Spec.Workers = &v1alpha1.Workers{
		TargetRef:    v1alpha1.TargetReference{Name: "worker"},
		Sidecar:      &v1alpha1.Sidecar{},
		RolloutGuard: &v1alpha1.RolloutGuard{},
	}
	w.release(oldTemplate, 3)
	w.observe()
	return w
}

// newRandomWorld varies the jobs, the pods and the delays.
func newRandomWorld(seed uint64) *world {
	w := newWorld(seed)
	w.jobTime = pick(w, 20*time.Millisecond, 500*time.Millisecond, 3*time.Second)
	w.failureTime = pick(w, time.Millisecond, w.jobTime)
	w.concurrency = pick(w, 1, 1, 4, 16)
	w.settingsDelay = pick(w, 100*time.Millisecond, time.Second, 2*time.Second)
	w.addPods(oldTemplate, pick(w, 0, 0, 5))
	w.pods = w.pods[pick(w, 0, 0, 2):]
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// release also serves for a rollback, which gives an earlier template the next number.
func (w *world) release(template string, count int) {
	w.latest++
	w.numbers[template] = w.latest
	w.addPods(template, count)
}

func (w *world) addPods(template string, count int) {
	for range count {
		pod := &worker{name: fmt.Sprintf("%s-%d", template, w.random.Uint32()), template: template}
		pod.start(w)
		w.pods = append(w.pods, pod)
	}
}

func (w *world) removePods(template string) {
	w.pods = slices.DeleteFunc(w.pods, func(pod *worker) bool { return pod.template == template })
}

// start begins a run of the pod's sidecar.
func (p *worker) start(w *world) {
	p.gate = gate.Gate{}
	p.running = nil
	p.startedAt = w.now
	p.report = contract.Report{Run: fmt.Sprint(w.now, " ")}
	p.queue = contract.QueueReport{Consumers: 1}
	p.gate.FollowRollout(w.result.Settings, p.name, p.template, w.now)
}

func (w *world) pass(period time.Duration) {
	for end := w.now + period; w.now < end; {
		w.tick()
	}
}

// awaitVerdict gives the newest revision once it has a verdict, or when the period is over.
func (w *world) awaitVerdict(period time.Duration) v1alpha1.RevisionStatus {
	w.observe()
	for end := w.now + period; w.now < end && w.newest().Verdict == v1alpha1.VerdictJudging; {
		w.tick()
	}
	return w.newest()
}

func (w *world) newest() v1alpha1.RevisionStatus { return w.result.Revisions[0] }

func (w *world) tick() {
	w.now += step
	for len(w.underWay) > 0 && w.underWay[0].arrivesAt <= w.now {
		for _, pod := range w.pods {
			pod.gate.FollowRollout(w.underWay[0].settings, pod.name, pod.template, w.now)
		}
		w.underWay = w.underWay[1:]
	}
	for _, pod := range w.pods {
		pod.endJobs(w)
		pod.takeJobs(w)
	}
	if w.now%contract.ReportGap == 0 {
		w.observe()
	}
}

func (p *worker) endJobs(w *world) {
	p.running = slices.DeleteFunc(p.running, func(j job) bool {
		if j.endsAt > w.now {
			return false
		}
		if j.fails {
			p.queue.Rejected++
			if w.requeues {
				p.queue.Requeued++
			}
			if w.requeues && !j.isRedelivered {
				p.report.FirstMishaps++
			}
		} else {
			p.queue.Acked++
			p.queue.Timed++
			p.queue.JobTime += j.endsAt - j.startedAt
			p.gate.Succeeded()
		}
		return true
	})
}

func (p *worker) takeJobs(w *world) {
	for !p.isAsleep && !w.wq.Spec.Workers.Paused && w.backlog > 0 && len(p.running) < w.concurrency {
		if room, _ := p.gate.Room(w.now, len(p.running)); room == 0 {
			return
		}
		p.gate.Took(w.now, false)
		p.queue.Delivered++
		w.backlog--
		w.taken++
		j := job{startedAt: w.now, fails: w.fails(p, w.taken), isRedelivered: w.redelivers}
		takes := w.jobTime
		if j.fails {
			takes = w.failureTime
		}
		j.endsAt = w.now + takes/2 + time.Duration(w.random.Int64N(int64(takes)))
		p.running = append(p.running, j)
	}
}

func (w *world) clock() time.Time { return time.Unix(1e9, 0).Add(w.now) }

func (w *world) observe() {
	now := w.clock()
	sources := pods.Sources{Reports: map[string]*contract.Report{}}
	for _, pod := range w.pods {
		seen := &pods.Pod{Name: pod.name, UID: types.UID(pod.name), Template: pod.template, SidecarImage: "sidecar"}
		seen.Failing = pod.crashLoop
		seen.Crashing = pod.crashLoop != ""
		if !pod.gate.HoldsRollout(w.now) {
			seen.ReadySince = now
		}
		sources.Pods = append(sources.Pods, seen)
		if pod.isSilent {
			continue
		}
		report := pod.report
		report.Uptime = w.now - pod.startedAt
		_, report.Gate = pod.gate.Room(w.now, len(pod.running))
		pod.queue.Held = int64(len(pod.running))
		report.Queues = []contract.QueueReport{pod.queue}
		sources.Reports[pod.name] = &report
	}
	state := w.podTracker.Observe(sources, now)
	w.result = w.tracker.Observe(rollout.Input{
		Now: now, WorkQueue: w.wq, Pods: state.Pods, MessagesWait: w.backlog > 0, Numbers: w.numbers, Latest: w.latest,
		Annotations: w.annotations, ScaledToZero: w.scaledToZero,
	})
	w.underWay = append(w.underWay, sentSettings{arrivesAt: w.now + w.settingsDelay, settings: w.result.Settings})
}

// failedIn counts the failed jobs of the template's present pods.
func (w *world) failedIn(template string) (failed int64) {
	for _, pod := range w.podsOf(template) {
		failed += pod.queue.Rejected
	}
	return failed
}

func (w *world) podsOf(template string) []*worker {
	return slices.DeleteFunc(slices.Clone(w.pods), func(pod *worker) bool { return pod.template != template })
}

func (w *world) isHeld(template string) bool {
	return slices.ContainsFunc(w.podsOf(template), func(pod *worker) bool { return pod.gate.HoldsRollout(w.now) })
}

func newRevisionFails(pod *worker, _ int) bool { return pod.template == newTemplate }

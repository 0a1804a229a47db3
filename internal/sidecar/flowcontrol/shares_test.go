package flowcontrol

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/gate"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
)

// A workload is one queue of a workerPool.
type workload struct {
	name            string
	target, jobTime time.Duration
	// arrivals are in order. waits are those of the jobs that have started.
	arrivals, waits []time.Duration
	delivered       int
}

func urgentQueue(arrivals []time.Duration) *workload {
	return &workload{name: "high", target: 2 * time.Second, jobTime: 100 * time.Millisecond, arrivals: arrivals}
}

func bulkQueue(name string) *workload {
	return &workload{name: name, target: 5 * time.Minute, jobTime: 25 * time.Second, arrivals: burst(0, 100_000)}
}

func burst(at time.Duration, messages int) []time.Duration {
	return slices.Repeat([]time.Duration{at}, messages)
}

func atRandom(seed uint64, meanGap, until time.Duration) (arrivals []time.Duration) {
	random := rand.New(rand.NewPCG(seed, 0))
	for at := time.Second; at < until; at += time.Duration(random.ExpFloat64() * float64(meanGap)) {
		arrivals = append(arrivals, at)
	}
	return arrivals
}

// A workerPool is a broker, and a worker that starts its messages in the order in which they came, as
// Celery and a handler do. The pod between them is woken only when it asks to be.
type workerPool struct {
	script
	concurrency int
	queues      []*workload

	subscriptions []*subscription
	// consumes counts the upstream consumers that have been started.
	consumes int
	prefetch int
	lastTag  uint64
	unacked  map[uint64]*subscription

	buffered, running []*poolJob
}

type subscription struct {
	tag    string
	queue  *workload
	credit int
}

type poolJob struct {
	tag               uint64
	queue             *workload
	arrivedAt, endsAt time.Duration
}

// newWorkerPool consumes from the queues in this order, and may get messages before it has come to the last.
func newWorkerPool(t *testing.T, concurrency int, queues ...*workload) *workerPool {
	options := []sidecartest.Option{sidecartest.Concurrency(uint16(concurrency)), func(s *contract.Settings) { s.Queues = nil }}
	for _, q := range queues {
		options = append(options, sidecartest.Queue(contract.Queue{Name: q.name, TargetWait: q.target}))
	}
	w := &workerPool{script: newScript(t, options...), concurrency: concurrency, queues: queues, unacked: map[uint64]*subscription{}}
	for _, q := range queues {
		w.worker(one.Consume(q.name, q.name, 0))
		w.exchangeFrames()
	}
	return w
}

func (w *workerPool) runUntil(end time.Duration) {
	for w.pod.now < end {
		w.startJobs()
		next := min(end, w.pod.WakeAt())
		for _, job := range w.running {
			next = min(next, job.endsAt)
		}
		for _, q := range w.queues {
			if i, _ := slices.BinarySearch(q.arrivals, w.pod.now+1); i < len(q.arrivals) {
				next = min(next, q.arrivals[i])
			}
		}
		if next <= w.pod.now {
			w.Fatalf("at %s the pod asks to be woken at %s", w.pod.now, next)
		}
		w.pod.SetTime(next)
		w.pod.Allocate()
		for _, job := range slices.Clone(w.running) {
			if job.endsAt == next {
				remove(&w.running, job)
				w.worker(one.Settle(codec.BasicAck, job.tag, 0))
			}
		}
		w.exchangeFrames()
	}
}

func (w *workerPool) startJobs() {
	for len(w.running) < w.concurrency && len(w.buffered) > 0 {
		job := shift(&w.buffered)
		// Jobs differ a little, so that they do not all end together.
		job.endsAt = w.pod.now + job.queue.jobTime + job.queue.jobTime*time.Duration(job.tag%7)/100
		job.queue.waits = append(job.queue.waits, w.pod.now-job.arrivedAt)
		w.running = append(w.running, job)
	}
}

func (w *workerPool) exchangeFrames() {
	for len(w.ToBroker) > 0 || w.deliverOne() {
		for _, f := range take(&w.ToBroker) {
			w.brokerReads(f)
		}
	}
	w.ToWorker = nil
}

func (w *workerPool) brokerReads(f codec.Frame) {
	fields := f.Fields()
	switch f.Method() {
	case codec.BasicQos:
		qos, err := codec.ReadQos(f)
		must(w, err)
		w.prefetch = int(qos.Prefetch)
		w.broker(one.Begin(codec.BasicQosOk).End())
	case codec.BasicConsume:
		_, name, tag := fields.Short(), string(fields.ShortString()), string(fields.ShortString())
		queue := w.queues[slices.IndexFunc(w.queues, func(q *workload) bool { return q.name == name })]
		w.subscriptions = append(w.subscriptions, &subscription{tag: tag, queue: queue, credit: w.prefetch})
		w.consumes++
	case codec.BasicCancel:
		tag := string(fields.ShortString())
		w.subscriptions = slices.DeleteFunc(w.subscriptions, func(s *subscription) bool { return s.tag == tag })
		w.broker(about(codec.BasicCancelOk, tag))
	case codec.BasicAck:
		acked, multiple := fields.LongLong(), fields.Octet() == 1
		for tag, s := range w.unacked {
			if tag == acked || (multiple && tag < acked) {
				s.credit++
				delete(w.unacked, tag)
			}
		}
	}
}

func (w *workerPool) deliverOne() bool {
	for _, s := range w.subscriptions {
		q := s.queue
		if s.credit == 0 || q.delivered == len(q.arrivals) || q.arrivals[q.delivered] > w.pod.now {
			continue
		}
		s.credit--
		w.lastTag++
		w.unacked[w.lastTag] = s
		w.buffered = append(w.buffered, &poolJob{tag: w.lastTag, queue: q, arrivedAt: q.arrivals[q.delivered]})
		q.delivered++
		w.broker(message(s.tag, w.lastTag, 0)...)
		return true
	}
	return false
}

func (w *workerPool) expectRunning(q *workload, want int) {
	w.Helper()
	w.startJobs()
	running := 0
	for _, job := range w.running {
		if job.queue == q {
			running++
		}
	}
	if running != want {
		w.Errorf("at %s, %d jobs of %s run, want %d", w.pod.now, running, q.name, want)
	}
}

func (w *workerPool) expectNoneLate(q *workload) {
	w.Helper()
	if len(q.waits) < len(q.arrivals) {
		w.Fatalf("%d of the %d jobs of %s have started", len(q.waits), len(q.arrivals), q.name)
	}
	if longest := slices.Max(q.waits); longest > q.target {
		w.Errorf("a job of %s waited %s, and the target is %s", q.name, longest, q.target)
	}
}

// slotsUsed is the mean of those that the queue's jobs have had.
func (w *workerPool) slotsUsed(q *workload) float64 {
	return float64(len(q.waits)) * float64(q.jobTime) / float64(w.pod.now)
}

func TestUrgentJobsAreInTimeBesideABacklogOfSlowOnes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		meanGap := []time.Duration{300 * time.Millisecond, 2 * time.Second, 30 * time.Second}[seed%3]
		high, low := urgentQueue(atRandom(seed, meanGap, 9*time.Minute)), bulkQueue("low")
		unused := &workload{name: "default", target: 10 * time.Second}
		queues := []*workload{high, unused, low}
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
		w := newWorkerPool(t, 4, queues...)
		w.runUntil(10 * time.Minute)
		w.expectNoneLate(high)
		if used := w.slotsUsed(low); used < 0.7*4 {
			t.Errorf("seed %d: the slow queue had %.2f of 4 slots", seed, used)
		}
	}
}

func TestMoreSlowQueuesThanSlotsTakeTurnsAndLeaveOneFree(t *testing.T) {
	t.Parallel()
	high := urgentQueue(atRandom(1, time.Second, 9*time.Minute))
	slow := []*workload{bulkQueue("a"), bulkQueue("b"), bulkQueue("c"), bulkQueue("d"), bulkQueue("e"), bulkQueue("f")}
	w := newWorkerPool(t, 4, append(slices.Clone(slow), high)...)
	w.runUntil(10 * time.Minute)
	w.expectNoneLate(high)
	for _, q := range slow {
		if used := w.slotsUsed(q); used < 0.4 {
			t.Errorf("queue %s had %.2f slots, and its part is 0.5", q.name, used)
		}
	}
}

func TestAnUrgentQueueGetsAsManySlotsAsItsLoadNeeds(t *testing.T) {
	t.Parallel()
	high, low := urgentQueue(atRandom(1, 40*time.Millisecond, 2*time.Minute)), bulkQueue("low")
	w := newWorkerPool(t, 8, high, low)
	w.runUntil(2 * time.Minute)
	// The first slow jobs began before anything was known of the load.
	settled := high.waits[len(high.waits)*2/3:]
	if longest, used := slices.Max(settled), w.slotsUsed(low); longest > high.target || used < 3 {
		t.Errorf("at a load of 2.5 slots, a job waited %s, and the slow queue had %.2f of 8 slots", longest, used)
	}
}

func TestNoSlotIsKeptForAQueueThatHasLongBeenQuiet(t *testing.T) {
	t.Parallel()
	const wakesAt = 10 * time.Minute
	high, low := urgentQueue(burst(wakesAt, 1)), bulkQueue("low")
	w := newWorkerPool(t, 4, low, high)
	for _, step := range []struct {
		at   time.Duration
		kept int
	}{
		{gate.QuietAfterStart - time.Second, 1},
		{gate.QuietAfterStart + 2*time.Second, 0},
		{wakesAt + time.Minute, 1},
		{wakesAt + gate.QuietAfter, 1},
		{wakesAt + gate.QuietAfter + time.Minute, 0},
	} {
		w.runUntil(step.at)
		w.expectRunning(low, 4-step.kept)
		if kept := w.pod.Report().KeptSlots; kept != int64(step.kept) {
			t.Errorf("at %s the report has %d kept slots, want %d", step.at, kept, step.kept)
		}
	}
}

func TestNoSlotIsKeptFromQuickJobsOrBetweenEqualTargets(t *testing.T) {
	t.Parallel()
	quick, alike := bulkQueue("low"), bulkQueue("low")
	quick.jobTime = time.Second
	alike.target = 2 * time.Second
	for _, low := range []*workload{quick, alike} {
		w := newWorkerPool(t, 4, urgentQueue(burst(0, 1)), low)
		w.runUntil(30 * time.Second)
		w.expectRunning(low, 4)
	}
}

func TestAPodWithOneSlotEmptiesTheUrgentQueueBetweenSlowJobs(t *testing.T) {
	t.Parallel()
	high, low := urgentQueue(burst(time.Second, 50)), bulkQueue("low")
	w := newWorkerPool(t, 1, low, high)
	w.runUntil(32 * time.Second)
	if len(high.waits) != 50 || len(low.waits) != 2 {
		t.Errorf("%d urgent and %d slow jobs have started, want 50 and 2", len(high.waits), len(low.waits))
	}
}

func TestASlowQueueGetsAJobWithinEachTargetWhileTheUrgentOneCouldFillThePod(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 2, 4} {
		high, low := urgentQueue(burst(0, 100_000)), bulkQueue("low")
		high.jobTime = time.Second
		low.target = time.Minute
		w := newWorkerPool(t, concurrency, high, low)
		w.runUntil(10 * time.Minute)
		starts := append(slices.Clone(low.waits), w.pod.now)
		for i := 1; i < len(starts); i++ {
			if gap := starts[i] - starts[i-1]; gap > low.jobTime+low.target+5*time.Second {
				t.Errorf("at concurrency %d, no slow job started for %s", concurrency, gap)
			}
		}
		if used := w.slotsUsed(high); len(low.waits) == 0 || used < float64(concurrency)-0.7 {
			t.Errorf("the urgent queue had %.2f of %d slots, and %d slow jobs started", used, concurrency, len(low.waits))
		}
	}
}

func TestAJobOfAnHourDoesNotShutOutAnotherSlowQueue(t *testing.T) {
	t.Parallel()
	high, low := urgentQueue(atRandom(1, time.Second, 5*time.Minute)), bulkQueue("low")
	low.jobTime = time.Hour
	middle := &workload{name: "default", target: 10 * time.Second, jobTime: 5 * time.Second, arrivals: []time.Duration{time.Minute, 2 * time.Minute}}
	w := newWorkerPool(t, 2, low, middle, high)
	w.runUntil(5 * time.Minute)
	w.expectNoneLate(middle)
}

// Each new consumer of a quorum queue is a write to its log.
func TestKeepingASlotRestartsNoConsumer(t *testing.T) {
	t.Parallel()
	w := newWorkerPool(t, 4, urgentQueue(atRandom(1, 2*time.Second, 10*time.Minute)), bulkQueue("low"))
	w.runUntil(time.Minute)
	before := w.consumes
	w.runUntil(10 * time.Minute)
	if started := w.consumes - before; started > 0 {
		t.Errorf("%d consumers were started", started)
	}
}

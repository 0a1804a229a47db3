package simulation

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// maxEvents ends a run in which something spins. An ordinary one has a few thousand.
const maxEvents = 1_000_000

// A world is one run. Each of its parts embeds it, and so reaches the clock, the timeline and the other parts.
type world struct {
	clock
	timeline
	scenario *scenario
	random   random

	workQueue  *v1alpha1.WorkQueue
	broker     *broker
	poller     *poller
	deployment *deployment
	operator   *manager
	judge      *judge
	database   database

	// messages are the scenario's, and those that have followed them.
	messages []*message
	// failureReasons has what the sidecars last recorded of each failed message, by its fingerprint.
	failureReasons map[uint64]contract.FailureReason
	// faultsUntil is the end of all faults that have begun.
	faultsUntil         time.Duration
	dependencyDownUntil time.Duration
	reportsBlockedUntil time.Duration
}

// A Result is how one run went.
type Result struct {
	// Scenario is what the seed picked.
	Scenario fmt.Stringer
	// Violation is the first broken promise, at which the run ended. It is nil if all were kept.
	Violation *Violation
	// Waived names the waivers that the run needed.
	Waived []string
}

// Run plays the scenario of a seed.
func Run(seed uint64) Result { return newWorld(seed, generate(seed)).run() }

// Explain plays a seed again, and gives its scenario, its timeline and its violation as text. Unless the
// whole timeline is asked for, it has only the lines that bear on the violation.
func Explain(seed uint64, whole bool) string {
	return newWorld(seed, generate(seed)).explain(seed, whole)
}

func (w *world) explain(seed uint64, whole bool) string {
	w.recording = true
	result := w.run()
	lines := w.lines
	outcome := "All promises were kept."
	if v := result.Violation; v != nil {
		outcome = v.String()
		if !whole {
			lines = w.linesAbout(v.message, v.pod)
		}
	}
	return fmt.Sprintf("Seed %d\n%s\n%s\n%s\n", seed, result.Scenario, formatLines(lines), outcome)
}

func newWorld(seed uint64, s *scenario) *world {
	w := &world{scenario: s, random: newRandom(seed, worldStream), messages: slices.Clip(s.messages)}
	w.failureReasons = map[uint64]contract.FailureReason{}
	w.workQueue = &v1alpha1.WorkQueue{Spec: *s.spec.DeepCopy()}
	w.workQueue.Name = workQueueName
	w.workQueue.Namespace = namespace
	w.workQueue.Generation = 1
	w.broker = &broker{world: w}
	for _, name := range queueNames[:s.traffic.queues] {
		w.broker.queues = append(w.broker.queues, &queue{world: w, name: name})
	}
	w.poller = newPoller(w)
	w.operator = newManager(w)
	w.deployment = newDeployment(w)
	w.judge = newJudge(w)
	return w
}

func (w *world) run() Result {
	w.operator.start()
	for _, m := range w.messages {
		w.at(m.publishAt, func() { w.publish(m) })
	}
	for _, f := range w.scenario.faults {
		w.at(f.at, func() { w.inject(f) })
	}
	w.judge.watch()
	w.play()
	return Result{Scenario: w.scenario, Violation: w.judge.violation, Waived: w.judge.waived}
}

func (w *world) play() {
	defer func() {
		if cause := recover(); cause != nil {
			w.judge.report(Violation{Promise: runsOn, Detail: fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())})
		}
	}()
	for !w.judge.finished {
		if w.scheduled > maxEvents {
			w.judge.report(Violation{Promise: runsOn, Detail: "something spins"})
			return
		}
		w.step()
	}
}

func (w *world) publish(m *message) {
	w.log("%s is published", m)
	w.broker.queues[m.queue].publish(&storedMessage{message: m, attempt: 1})
}

// publishAnother adds a good message to those of the scenario.
func (w *world) publishAnother(queue int) {
	m := &message{number: len(w.messages) + 1, queue: queue, publishAt: w.now, jobTime: w.scenario.traffic.jobTime}
	w.scenario.traffic.dress(m)
	w.messages = append(w.messages, m)
	w.publish(m)
}

func (w *world) spec() *v1alpha1.WorkQueueSpec { return &w.workQueue.Spec }

func (w *world) changeSpec(change func(*v1alpha1.WorkQueueSpec)) {
	change(w.spec())
	w.workQueue.Generation++
	w.judge.specChanged()
	w.operator.wake()
}

func (w *world) dependencyIsDown() bool { return w.now < w.dependencyDownUntil }

// log adds a line to the timeline. The messages and pods among its arguments are what the line is about.
func (w *world) log(format string, args ...any) {
	if w.recording {
		w.record(w.now, format, args)
	}
}

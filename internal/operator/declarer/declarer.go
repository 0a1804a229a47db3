// Package declarer keeps one vhost as its WorkQueues want it. It works in passes over all of them,
// so that a pass costs a few listings however many WorkQueues and logins there are, and policy
// writes are batched. Each change is made with the login of the WorkQueue that it is for.
package declarer

import (
	"context"
	"reflect"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

const (
	// driftPeriod leaves time to repair within 30 s.
	driftPeriod = 15 * time.Second
	retryPeriod = 3 * time.Second
	// gather lets the objects of one kubectl apply share a pass.
	gather = 100 * time.Millisecond
)

// A DesiredState is what one WorkQueue asks for.
type DesiredState struct {
	// Wants has the main queue, and then the extra ones to declare.
	Queues []topology.DesiredQueue
	// Watched are its other extra queues. Rejects is true if a rejected message of theirs should be kept.
	Undeclared   []v1alpha1.QueueReference
	KeepRejected bool
	// Delete asks for the wanted queues to be removed.
	Delete bool
}

// A Request is a wish, and the login to carry it out with.
type Request struct {
	Desired DesiredState
	Client  *rabbitmq.Client
	// Previous is what the WorkQueue's status says was declared, here or elsewhere.
	Previous *v1alpha1.Declared
}

// An Result is the state after the last pass.
type Result struct {
	// Declared is nil until the main queue is known to exist.
	Declared *v1alpha1.Declared
	// Queues are the declared ones that the pass has seen, the main one first.
	Queues []Queue
	// Deleted is true once nothing is left that waiting would remove. Problem names any queue that stays.
	Deleted bool
	// Problem is what is not as wanted, and Caveat what can drop messages or should be looked at all the same.
	Problem, Caveat problem.Problem
	// Changes are the things that were made since the outcome was last read.
	Changes []string
}

// A Queue is a declared one, as it is.
type Queue struct {
	Name string
	// Arguments are names, in order.
	Arguments []string
}

// Events are called from the declarer's goroutine, and must not block.
type Events struct {
	Changed  func(Key)
	Declared func(queue string)
}

// A Declarer serves the WorkQueues that reach one vhost through one management API.
type Declarer struct {
	events Events
	turns  *VhostLocks
	poked  chan struct{}
	facts  facts

	mu      sync.Mutex
	entries map[Key]*entry
}

type entry struct {
	request Request
	// outcome is nil until a pass has served this request.
	outcome *Result
	// taken is set while another WorkQueue has the main queue.
	taken problem.Problem
}

// New makes a declarer that does nothing until it is Run.
func New(turns *VhostLocks, events Events) *Declarer {
	return &Declarer{events: events, turns: turns, poked: make(chan struct{}, 1), entries: map[Key]*entry{}}
}

// Submit sets a WorkQueue's request, and gives its outcome if it has one yet.
func (d *Declarer) Submit(key Key, request Request) (Result, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[key]
	if e == nil {
		e = &entry{request: Request{Previous: request.Previous}} // from here on, the passes know better than the status
		d.entries[key] = e
	}
	if e.request.Client != request.Client || !reflect.DeepEqual(e.request.Desired, request.Desired) {
		e.request.Client, e.request.Desired, e.outcome = request.Client, request.Desired, nil
		d.Trigger()
	}
	if e.outcome == nil {
		return Result{}, false
	}
	outcome := *e.outcome
	e.outcome.Changes = nil
	return outcome, true
}

// Taken says if the last pass found that one of its rivals has a WorkQueue's main queue.
func (d *Declarer) MainQueueTaken(key Key) problem.Problem {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[key]; e != nil {
		return e.taken
	}
	return problem.Problem{}
}

// Withdraw leaves a WorkQueue's part of the broker as it is.
func (d *Declarer) Withdraw(key Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.entries, key)
}

// Trigger brings the next pass forward.
func (d *Declarer) Trigger() {
	select {
	case d.poked <- struct{}{}:
	default:
	}
}

// Run makes passes until ctx ends. It logs each change to the context's logger.
func (d *Declarer) Run(ctx context.Context) {
	defer d.facts.learning.Wait()
	for period := driftPeriod; ; {
		select {
		case <-ctx.Done():
			return
		case <-d.poked:
			time.Sleep(gather)
		case <-time.After(period):
		}
		period = driftPeriod
		began := time.Now()
		if troubled := d.serve(ctx); troubled {
			period = min(max(retryPeriod, 20*time.Since(began)), driftPeriod)
		}
	}
}

func (d *Declarer) serve(ctx context.Context) (troubled bool) {
	p := &pass{facts: &d.facts, turns: d.turns, declared: d.events.Declared, poke: d.Trigger}
	tasks, served := map[Key]*task{}, map[Key]*entry{}
	d.mu.Lock()
	for key, e := range d.entries {
		if e.outcome == nil || !e.outcome.Deleted {
			tasks[key], served[key] = p.add(e.request, e.taken, log.FromContext(ctx).WithValues("WorkQueue", key)), e
		}
	}
	d.mu.Unlock()
	if len(tasks) == 0 {
		return false
	}
	p.run(ctx)

	d.mu.Lock()
	defer d.mu.Unlock()
	for key, t := range tasks {
		outcome := t.outcome()
		troubled = troubled || outcome.Problem.Exists()
		current := d.entries[key]
		if current != served[key] || current.request.Client != t.Client {
			continue // after a withdrawal, the key may be another WorkQueue's
		}
		if outcome.Declared != nil || t.taken.Exists() {
			current.request.Previous = outcome.Declared
		}
		if !reflect.DeepEqual(current.request.Desired, t.Desired) {
			continue
		}
		if current.outcome != nil {
			outcome.Changes = append(current.outcome.Changes, outcome.Changes...)
		}
		if current.taken = t.taken; !reflect.DeepEqual(current.outcome, &outcome) {
			current.outcome = &outcome
			d.events.Changed(key)
		}
	}
	return troubled
}

// Key names a WorkQueue.
type Key = types.NamespacedName

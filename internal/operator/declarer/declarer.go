package declarer

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

const (
	// resyncPeriod leaves time to repair within 30 s.
	resyncPeriod = 15 * time.Second
	// After a pass that met a problem, the next comes after retryPeriod. To spare a slow broker, it
	// waits at least retryCostFactor times as long as the pass took.
	retryPeriod     = 3 * time.Second
	retryCostFactor = 20
	// batchDelay lets the objects of one kubectl apply share a pass.
	batchDelay = 100 * time.Millisecond
)

// Key names a WorkQueue.
type Key = types.NamespacedName

// DesiredState is what one WorkQueue asks for.
type DesiredState struct {
	// Queues are those to declare: the main queue, and then the extra ones.
	Queues []topology.DesiredQueue
	// Undeclared are the other extra queues, which are only checked.
	Undeclared []v1alpha1.QueueReference
	// KeepRejected is true if a message that is rejected in an undeclared queue ought to be kept.
	KeepRejected bool
	// Delete asks for Queues to be removed instead.
	Delete bool
}

// A Request is a desired state, and the client to bring it about with.
type Request struct {
	Desired DesiredState
	Client  *rabbitmq.Client
	// Previous is what the WorkQueue's status says was declared, in this vhost or another. Only that of
	// the first request counts, since from then on the declarer knows better than the status.
	Previous *v1alpha1.Declared
}

// A Result is a WorkQueue's state after the last pass.
type Result struct {
	// Declared is nil until the main queue is known to exist.
	Declared *v1alpha1.Declared
	// Queues are the declared ones that the pass has seen, the main one first.
	Queues []Queue
	// Deleted is true once nothing is left that waiting would remove. Problem names any queue that stays.
	Deleted bool
	// Problem is what is not as desired.
	Problem problem.Problem
	// Caveat is what can drop messages, or should be looked at all the same.
	Caveat problem.Problem
	// Changes describe the things that were created since the result was last read.
	Changes []Change
}

// A Change is something that was missing on the broker, and has been created.
type Change struct {
	Kind        ObjectKind
	Description string
	// IsFollowUp is true if it completes what an earlier pass could not know, and so repairs nothing.
	IsFollowUp bool
}

// An ObjectKind is a kind of thing that the broker holds.
type ObjectKind string

// The kinds of things that are declared.
const (
	KindQueue    ObjectKind = "Queue"
	KindExchange ObjectKind = "Exchange"
	KindBinding  ObjectKind = "Binding"
	KindPolicy   ObjectKind = "Policy"
)

// A Queue is a declared one, as it is.
type Queue struct {
	Name string
	// Arguments has the sorted names of its arguments.
	Arguments []string
}

// Events are called from the declarer's goroutine, and must not block.
type Events struct {
	// Changed says that a WorkQueue has a new result.
	Changed func(Key)
	// Declared says that a queue has just been created.
	Declared func(queue string)
}

// A Declarer serves the WorkQueues that reach one vhost through one management API.
type Declarer struct {
	events    Events
	locks     *VhostLocks
	triggered chan struct{}
	broker    brokerInfo

	mu      sync.Mutex
	entries map[Key]*entry
}

// An entry is what is kept of a WorkQueue between passes.
type entry struct {
	request Request
	// result is nil until a pass has served this request.
	result *Result
	// mainQueueTaken is set while another WorkQueue has the main queue.
	mainQueueTaken problem.Problem
	// refusedDetours is replaced with the request. Only the passes touch its content.
	refusedDetours refusedDetours
}

// New makes a declarer that does nothing until it is Run.
func New(locks *VhostLocks, events Events) *Declarer {
	d := &Declarer{
		events:    events,
		locks:     locks,
		triggered: make(chan struct{}, 1),
		entries:   map[Key]*entry{},
	}
	d.broker.learned = d.Trigger
	return d
}

// Submit sets a WorkQueue's request, and gives the result for that request if there is one yet.
func (d *Declarer) Submit(key Key, request Request) (Result, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[key]
	if e == nil {
		e = &entry{request: Request{Previous: request.Previous}}
		d.entries[key] = e
	}
	if e.request.Client != request.Client || !reflect.DeepEqual(e.request.Desired, request.Desired) {
		e.request.Client = request.Client
		e.request.Desired = request.Desired
		e.result = nil
		e.refusedDetours = refusedDetours{}
		d.Trigger()
	}
	if e.result == nil {
		return Result{}, false
	}
	result := *e.result
	e.result.Changes = nil
	return result, true
}

// MainQueueTaken says if the last pass found that another WorkQueue's claim on the main queue holds.
func (d *Declarer) MainQueueTaken(key Key) problem.Problem {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[key]; e != nil {
		return e.mainQueueTaken
	}
	return problem.Problem{}
}

// Withdraw forgets a WorkQueue's request, and leaves its part of the broker as it is.
func (d *Declarer) Withdraw(key Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.entries, key)
}

// Trigger brings the next pass forward.
func (d *Declarer) Trigger() {
	select {
	case d.triggered <- struct{}{}:
	default:
	}
}

// Run makes passes until ctx ends. It logs each change to the context's logger.
func (d *Declarer) Run(ctx context.Context) {
	defer d.broker.lookups.Wait()
	period := resyncPeriod
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.triggered:
			time.Sleep(batchDelay)
		case <-time.After(period):
		}
		began := time.Now()
		anyProblem := d.runPass(ctx)
		period = resyncPeriod
		if anyProblem {
			backoff := max(retryPeriod, retryCostFactor*time.Since(began))
			period = min(backoff, resyncPeriod)
		}
	}
}

// runPass does not hold the lock while it waits for the broker, so requests can change meanwhile.
func (d *Declarer) runPass(ctx context.Context) (anyProblem bool) {
	p := newPass(&d.broker, d.locks, d.events.Declared)
	type served struct {
		key   Key
		entry *entry
		task  *task
	}
	var all []served
	d.mu.Lock()
	for key, e := range d.entries {
		if e.result == nil || !e.result.Deleted {
			t := p.addTask(e.request, e.mainQueueTaken, log.FromContext(ctx).WithValues("WorkQueue", key))
			t.refusedDetours = e.refusedDetours
			all = append(all, served{key: key, entry: e, task: t})
		}
	}
	d.mu.Unlock()
	if len(all) == 0 {
		return false
	}

	p.run(ctx)

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range all {
		result := s.task.result()
		if result.Problem.Exists() {
			anyProblem = true
		}
		if d.entries[s.key] != s.entry {
			continue // It was withdrawn, and the key may be another WorkQueue's by now.
		}
		if changed := s.entry.store(s.task, result); changed {
			d.events.Changed(s.key)
		}
	}
	return anyProblem
}

// store keeps as much of a task's result as is still true of the entry's present request.
func (e *entry) store(t *task, result Result) (changed bool) {
	if e.request.Client != t.user.client {
		return false
	}
	// What has been declared stays on record even if the desired state has changed since.
	if result.Declared != nil || t.mainQueueTaken.Exists() {
		e.request.Previous = result.Declared
	}
	if !reflect.DeepEqual(e.request.Desired, t.desired) {
		return false
	}
	e.mainQueueTaken = t.mainQueueTaken
	if e.result != nil {
		result.Changes = append(e.result.Changes, result.Changes...)
	}
	if reflect.DeepEqual(e.result, &result) {
		return false
	}
	e.result = &result
	return true
}

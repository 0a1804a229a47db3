package declarer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

const (
	// requestLimit allows for a quorum queue's first election on a busy cluster.
	requestLimit = 10 * time.Second
	// The most helper queues and bindings that a status holds.
	maxHelpers, maxBindings = 127, 512
)

// A login is one client within a pass.
type login struct {
	client *rabbitmq.Client
	access rabbitmq.Access
	link   *rabbitmq.Link
	// lost is set once there is no connection to be had. It spares the login's other jobs the wait.
	lost error
}

func (l *login) connect(ctx context.Context) error {
	if l.lost == nil {
		l.lost = l.link.Connect(ctx)
	}
	return l.lost
}

// A task is one request within a pass.
type task struct {
	Request
	*login
	log logr.Logger
	// vhost is as the login may see it.
	vhost *topology.Vhost
	jobs  []*job
	// here is true if Previous is about this vhost.
	here    bool
	cluster string

	taken, problem, hazard, caveat problem.Problem
	changes                        []string
	deleted                        bool
}

// A job is one of a task's queues.
type job struct {
	*task
	want topology.DesiredQueue
	// plan is nil unless the queue exists and is the task's to set up.
	plan   *topology.Plan
	policy string
	// inForce starts as what the status records, and changes only with an answer from the broker.
	inForce v1alpha1.InForce
	// ackTimeoutAtStart is the queue's before the pass wrote any policy.
	ackTimeoutAtStart time.Duration
	// yields is true if another WorkQueue has the queue, and removed once it has been deleted.
	yields, removed bool
}

// before is what was declared in this vhost, or nil.
func (t *task) before() *v1alpha1.Declared {
	if t.here {
		return t.Previous
	}
	return nil
}

func (t *task) fail(err error) {
	// One cause often fails each of a task's queues alike.
	if p := problem.From(err, v1alpha1.ReasonDeclareRefused); !strings.Contains(t.problem.Message, p.Message) {
		t.problem = t.problem.And(p)
	}
}

// change makes an AMQP request. If that works, it logs the message with the keys.
func (t *task) change(ctx context.Context, request func() error, message string, keys ...any) bool {
	err := t.connect(ctx)
	if err == nil {
		err = request()
	}
	if t.fail(err); err == nil {
		t.log.Info(message, keys...)
	}
	return err == nil
}

// made records something that was missing, for the WorkQueue's event.
func (t *task) made(format string, args ...any) {
	t.changes = append(t.changes, fmt.Sprintf(format, args...))
}

func (t *task) outcome() Result {
	o := Result{Deleted: t.deleted, Problem: t.taken.And(t.problem), Caveat: t.hazard.And(t.caveat), Changes: t.changes}
	main, before := t.jobs[0], t.before()
	if t.taken.Exists() {
		return o
	} else if main.plan == nil {
		o.Declared = before
		return o
	}
	var boundBefore []v1alpha1.Binding
	if before != nil {
		boundBefore, t.cluster = before.Bindings, cmp.Or(t.cluster, before.Cluster)
	}
	bound := t.vhost.Bound(main.want, boundBefore)
	o.Declared = &v1alpha1.Declared{
		Broker: t.Client.Endpoint.Address, Cluster: t.cluster, Vhost: t.Client.Endpoint.Vhost,
		Bindings: bound[:min(len(bound), maxBindings)], Policy: main.policy,
	}
	for _, j := range t.jobs {
		declared := before.Queue(j.want.Name)
		if j.plan != nil {
			queue := t.vhost.Queues[j.want.Name]
			declared = v1alpha1.DeclaredQueue{Name: queue.Name, Type: topology.APIType(queue.Type), Helpers: j.plan.Helpers[:min(len(j.plan.Helpers), maxHelpers)]}
			declared.InForce = j.inForce
			o.Queues = append(o.Queues, Queue{Name: queue.Name, Arguments: slices.Sorted(maps.Keys(queue.Arguments))})
		}
		if j == main {
			o.Declared.Type, o.Declared.Queues = declared.Type, append([]string{declared.Name}, declared.Helpers...)
			o.Declared.InForce = declared.InForce
		} else if declared.Name != "" && !j.yields {
			o.Declared.ExtraQueues = append(o.Declared.ExtraQueues, declared)
		}
	}
	return o
}

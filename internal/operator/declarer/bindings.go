package declarer

import (
	"context"
	"slices"

	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
)

func (t *task) addBinding(ctx context.Context, b topology.Binding) bool {
	made := t.change(ctx, func() error { return t.link.Bind(ctx, b) }, "Bound a queue", "queue", b.Queue, "exchange", b.Exchange, "routingKey", b.RoutingKey)
	if t.vhost.SetBound(b, made); made && b.FailedIn != "" {
		t.made("the binding of %q to %q", b.Queue, b.Exchange)
	} else if made {
		t.made("the binding to %q with key %q", b.Exchange, b.RoutingKey)
	}
	return made
}

func (t *task) removeBinding(ctx context.Context, b topology.Binding) {
	if t.change(ctx, func() error { return t.link.Unbind(ctx, b) }, "Unbound a queue", "queue", b.Queue, "exchange", b.Exchange, "routingKey", b.RoutingKey) {
		t.vhost.SetBound(b, false)
	}
}

func (t *task) bind(ctx context.Context) {
	for _, j := range t.jobs {
		if j.plan == nil {
			continue
		}
		for _, x := range j.plan.Exchanges {
			// Another WorkQueue of this pass may have made it.
			if t.vhost.Exchanges[x.Name] == "" &&
				t.change(ctx, func() error { return t.link.DeclareExchange(ctx, x) }, "Declared an exchange", "exchange", x.Name, "type", x.Type) {
				t.vhost.Exchanges[x.Name] = x.Type
				t.made("exchange %q", x.Name)
			}
		}
		replaced := true
		for _, b := range j.plan.Bind {
			replaced = t.addBinding(ctx, b) && replaced
		}
		for _, b := range j.plan.Unbind {
			// What a new binding is to replace stays until that works, or messages would have nowhere to go.
			if replaced || b.FailedIn != "" {
				t.removeBinding(ctx, b)
			}
		}
	}
}

// letGo leads the failures of an extra queue that is no longer declared straight to its dead queue,
// since nothing moves them on from the failed queue any more.
func (t *task) letGo(ctx context.Context) {
	for _, was := range t.before().All() {
		dead, failed := topology.FailureRoute(was.Name, contract.DeadQueue(was.Name)), topology.FailureRoute(was.Name, contract.FailedQueue(was.Name))
		_, deadExists := t.vhost.Queues[dead.Queue]
		wanted := slices.ContainsFunc(t.Desired.Queues, func(w topology.DesiredQueue) bool { return w.Name == was.Name })
		if !wanted && deadExists && slices.Contains(was.Helpers, failed.Queue) && t.addBinding(ctx, dead) {
			t.removeBinding(ctx, failed)
		}
	}
}

package topology

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// An Exchange is a durable one to make.
type Exchange struct{ Name, Type string }

// A Binding leads from an exchange to a queue. Equal ones are the same to the broker.
type Binding struct {
	Exchange, RoutingKey, Queue string
	// FailedIn is the work queue whose failures this binding takes, if it is that kind.
	FailedIn string
	// Matching holds the arguments of any other kind, as one JSON object.
	Matching Value
}

// NewBinding takes a binding as the broker lists it.
func NewBinding(exchange, routingKey, queue string, arguments Settings) Binding {
	b := Binding{Exchange: exchange, RoutingKey: routingKey, Queue: queue}
	if exchange == contract.FailuresExchange {
		b.FailedIn = arguments[contract.LastDeathHeader].Text()
	}
	if !maps.Equal(arguments, b.Arguments()) {
		matching, _ := json.Marshal(arguments) // sorts the keys, and cannot fail
		b.FailedIn, b.Matching = "", Value(matching)
	}
	return b
}

func bindingOf(stated v1alpha1.Binding, queue string) Binding {
	arguments, _ := argumentsOf("", ptr.Deref(stated.Arguments, nil)) // DesiredQueueOf has checked them
	return NewBinding(stated.Exchange, stated.RoutingKey, queue, arguments)
}

// Arguments are those of the binding.
func (b Binding) Arguments() (arguments Settings) {
	if b.FailedIn != "" {
		// Plain "all" ignores headers that start with x-.
		return Settings{"x-match": Text("all-with-x"), contract.LastDeathHeader: Text(b.FailedIn)}
	}
	_ = arguments.UnmarshalJSON([]byte(b.Matching)) // NewBinding wrote it
	return arguments
}

// SetBound records a binding that has been made or removed.
func (v *Vhost) SetBound(b Binding, exists bool) { v.bindings[b] = exists }

// Bound gives those of a want's bindings that exist, and then those of the earlier ones that are left.
func (v *Vhost) Bound(w DesiredQueue, before []v1alpha1.Binding) (bound []v1alpha1.Binding) {
	seen := map[Binding]bool{}
	for _, stated := range slices.Concat(w.Bindings, before) {
		if b := bindingOf(stated, w.Name); v.bindings[b] && !seen[b] {
			bound, seen[b] = append(bound, stated), true
		}
	}
	return bound
}

func (v *Vhost) planBindings(plan *Plan, w DesiredQueue, boundBefore []v1alpha1.Binding) {
	wanted, types := map[Binding]bool{}, map[string]string{}
	for _, stated := range w.Bindings {
		b := bindingOf(stated, w.Name)
		if !v.bindings[b] && !wanted[b] {
			plan.Bind = append(plan.Bind, b)
		}
		wanted[b] = true

		kind := strings.ToLower(string(stated.ExchangeType))
		if kind == "" || types[b.Exchange] == kind {
			continue
		}
		if actual := cmp.Or(v.Exchanges[b.Exchange], types[b.Exchange]); actual == "" {
			plan.Exchanges = append(plan.Exchanges, Exchange{b.Exchange, kind})
		} else if actual != kind {
			plan.Conflict = plan.Conflict.And(problem.New(v1alpha1.ReasonExchangeConflict,
				"Exchange %q is of the type %s, but a binding's exchangeType is %s. It is bound as it is, and was not changed. "+
					"Correct or remove exchangeType, or use another exchange.", b.Exchange, actual, stated.ExchangeType))
		}
		types[b.Exchange] = kind
	}
	for _, stated := range boundBefore {
		if b := bindingOf(stated, w.Name); v.bindings[b] && !wanted[b] {
			plan.Unbind = append(plan.Unbind, b)
		}
	}
}

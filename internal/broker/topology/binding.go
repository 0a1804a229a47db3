package topology

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// An Exchange is a durable one to create.
type Exchange struct {
	Name string
	Type string
}

// A Binding leads from an exchange to a queue. It is comparable, and equal ones are the same to the broker.
type Binding struct {
	Exchange   string
	RoutingKey string
	Queue      string
	// FailedIn is set for a failure route. It is the work queue whose failures the binding takes.
	FailedIn string
	// ArgumentsJSON holds the arguments of any other binding, as one JSON object.
	ArgumentsJSON string
}

// NewBinding takes a binding as the broker lists it.
func NewBinding(exchange, routingKey, queue string, arguments Settings) Binding {
	binding := Binding{Exchange: exchange, RoutingKey: routingKey, Queue: queue}
	if len(arguments) == 0 {
		return binding
	}
	work := arguments[contract.LastDeathHeader].Text()
	if exchange == contract.FailuresExchange && work != "" && maps.Equal(arguments, failureRouteArguments(work)) {
		binding.FailedIn = work
		return binding
	}
	encoded, _ := json.Marshal(arguments) // This sorts the keys, and cannot fail.
	binding.ArgumentsJSON = string(encoded)
	return binding
}

func bindingOf(stated v1alpha1.Binding, queue string) Binding {
	arguments, _ := parseArguments("", ptr.Deref(stated.Arguments, nil)) // DesiredQueueOf has checked them.
	return NewBinding(stated.Exchange, stated.RoutingKey, queue, arguments)
}

// IsFailureRoute tells a binding that takes a work queue's failures from one of the spec's.
func (b Binding) IsFailureRoute() bool { return b.FailedIn != "" }

// Arguments are those of the binding.
func (b Binding) Arguments() Settings {
	if b.IsFailureRoute() {
		return failureRouteArguments(b.FailedIn)
	}
	var arguments Settings
	_ = arguments.UnmarshalJSON([]byte(b.ArgumentsJSON)) // NewBinding wrote it.
	return arguments
}

func failureRouteArguments(work string) Settings {
	// Plain "all" ignores headers that start with x-.
	return Settings{"x-match": Text("all-with-x"), contract.LastDeathHeader: Text(work)}
}

// planExchanges adds the missing exchanges for which a binding states a type.
func planExchanges(plan *Plan, vhost *Vhost, desired DesiredQueue) {
	statedTypes := map[string]string{}
	for _, stated := range desired.Bindings {
		name := stated.Exchange
		statedType := strings.ToLower(string(stated.ExchangeType))
		if statedType == "" || statedType == statedTypes[name] {
			continue
		}
		actualType := cmp.Or(vhost.Exchanges[name], statedTypes[name])
		if actualType == "" {
			plan.Exchanges = append(plan.Exchanges, Exchange{Name: name, Type: statedType})
		} else if actualType != statedType {
			plan.Conflict = plan.Conflict.And(problem.New(v1alpha1.ReasonExchangeConflict,
				"Exchange %q is of the type %s, but a binding's exchangeType is %s. It is bound as it is, and was not changed. "+
					"Correct or remove exchangeType, or use another exchange.", name, actualType, stated.ExchangeType))
		}
		statedTypes[name] = statedType
	}
}

// planBindings removes only previous bindings, so that those which others made stay.
func planBindings(plan *Plan, vhost *Vhost, desired DesiredQueue, previous []v1alpha1.Binding) {
	needed := map[Binding]bool{}
	for _, stated := range desired.Bindings {
		binding := bindingOf(stated, desired.Name)
		if !vhost.bindings[binding] && !needed[binding] {
			plan.Bind = append(plan.Bind, binding)
		}
		needed[binding] = true
	}
	for _, stated := range previous {
		binding := bindingOf(stated, desired.Name)
		if vhost.bindings[binding] && !needed[binding] {
			plan.Unbind = append(plan.Unbind, binding)
		}
	}
}

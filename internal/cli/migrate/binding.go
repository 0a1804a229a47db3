package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
)

type bindingSpec struct {
	Vhost           string                     `json:"vhost"`
	Source          string                     `json:"source"`
	Destination     string                     `json:"destination"`
	DestinationType string                     `json:"destinationType"`
	RoutingKey      string                     `json:"routingKey"`
	Arguments       map[string]json.RawMessage `json:"arguments"`
	Cluster         clusterReference           `json:"rabbitmqClusterReference"`
}

type exchangeSpec struct {
	Name       string                     `json:"name"`
	Vhost      string                     `json:"vhost"`
	Type       string                     `json:"type"`
	Durable    bool                       `json:"durable"`
	AutoDelete bool                       `json:"autoDelete"`
	Arguments  map[string]json.RawMessage `json:"arguments"`
	Cluster    clusterReference           `json:"rabbitmqClusterReference"`
}

// importBinding adds a Binding to the draft whose main queue it leads to.
func importBinding(o *object, drafts []*draft) error {
	var spec bindingSpec
	ignored, err := decode("spec", o.Spec, &spec)
	if err != nil {
		return err
	}
	if err := addBinding(o, spec, drafts); err != nil {
		o.warn("not imported: %v. Keep it.", err)
		return nil
	}
	o.warn("deleting this object unbinds the queue until the operator binds it again, within 30s. " +
		"Keep it, or pause the publishers meanwhile.")
	o.warnOfIgnoredFields(ignored)
	return nil
}

// addBinding returns the reason if no draft can have the binding.
func addBinding(o *object, spec bindingSpec, drafts []*draft) error {
	binding, err := convertBinding(spec)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(drafts, func(d *draft) bool {
		return d.wq.QueueName() == spec.Destination && d.sharesVhostWith(o, spec.Cluster.seenFrom(o), vhostOrDefault(spec.Vhost))
	})
	if i < 0 {
		return errors.New("its destination is not the main queue of any WorkQueue that was imported")
	}

	queue := &drafts[i].wq.Spec.Queue
	if slices.ContainsFunc(queue.Bindings, func(b v1alpha1.Binding) bool { return reflect.DeepEqual(b, binding) }) {
		return nil
	}
	if len(queue.Bindings) == maxBindings {
		return errors.New("its WorkQueue has no room for more bindings")
	}
	queue.Bindings = append(queue.Bindings, binding)
	return nil
}

func convertBinding(spec bindingSpec) (v1alpha1.Binding, error) {
	arguments, unsupported := convertArguments(spec.Arguments)
	switch {
	case spec.DestinationType == "exchange":
		return v1alpha1.Binding{}, errors.New("it binds two exchanges")
	case len(unsupported) > 0:
		// Without one of its arguments it would route other messages.
		return v1alpha1.Binding{}, errors.New(argumentLimits)
	case spec.Source == "", len(spec.Source) > maxShortString, len(spec.RoutingKey) > maxShortString:
		return v1alpha1.Binding{}, errors.New("it needs a source, and that and the routing key have at most 255 bytes")
	}
	binding := v1alpha1.Binding{Exchange: spec.Source, RoutingKey: spec.RoutingKey}
	if len(arguments) > 0 {
		binding.Arguments = new(v1alpha1.BindingArguments(arguments))
	}
	return binding, nil
}

// importExchange gives an Exchange's type to the bindings that lead from it.
func importExchange(o *object, drafts []*draft) error {
	var spec exchangeSpec
	ignored, err := decode("spec", o.Spec, &spec)
	if err != nil {
		return err
	}
	exchangeType, supported := convertExchangeType(cmp.Or(spec.Type, "direct"))
	if !supported || len(spec.Arguments) > 0 {
		o.warn("not imported: a WorkQueue declares only a direct, fanout, topic or headers exchange with no arguments. Keep it.")
		return nil
	}

	used := false
	for _, d := range drafts {
		if !d.sharesVhostWith(o, spec.Cluster.seenFrom(o), vhostOrDefault(spec.Vhost)) {
			continue
		}
		bindings := d.wq.Spec.Queue.Bindings
		for i := range bindings {
			if bindings[i].Exchange == spec.Name {
				bindings[i].ExchangeType = exchangeType
				used = true
			}
		}
	}
	if !used {
		o.warn("not imported: no Binding that was imported leads from it. Keep it.")
		return nil
	}

	if !spec.Durable || spec.AutoDelete {
		o.warn("exchange %q has durable %t and autoDelete %t. If it is ever missing it is declared durable, "+
			"and a client that declares it otherwise is refused.", spec.Name, spec.Durable, spec.AutoDelete)
	}
	o.warn("deleting this object deletes the exchange and all its bindings, and the operator restores only those of WorkQueues, " +
		"within 30s. Keep it, or pause the publishers meanwhile.")
	o.warnOfIgnoredFields(ignored)
	return nil
}

func convertExchangeType(name string) (v1alpha1.ExchangeType, bool) {
	types := []v1alpha1.ExchangeType{v1alpha1.ExchangeDirect, v1alpha1.ExchangeFanout, v1alpha1.ExchangeTopic, v1alpha1.ExchangeHeaders}
	for _, t := range types {
		if strings.EqualFold(string(t), name) {
			return t, true
		}
	}
	return "", false
}

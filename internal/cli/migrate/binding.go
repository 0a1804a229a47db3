package migrate

import (
	"cmp"
	"encoding/json"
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

var exchangeTypes = []v1alpha1.ExchangeType{v1alpha1.ExchangeDirect, v1alpha1.ExchangeFanout, v1alpha1.ExchangeTopic, v1alpha1.ExchangeHeaders}

// addBinding gives the Binding to the draft whose main queue it leads to.
func addBinding(o *object, drafts []*draft) error {
	var spec bindingSpec
	unread, err := o.decode("spec", o.Spec, &spec)
	if err != nil {
		return err
	}
	if obstacle := spec.addTo(drafts, o); obstacle != "" {
		o.warn("not imported: %s. Keep it.", obstacle)
		return nil
	}
	o.warn("deleting this object unbinds the queue until the operator binds it again, within 30s. Keep it, or pause the publishers meanwhile.")
	o.warnUnread(unread)
	return nil
}

func (spec bindingSpec) addTo(drafts []*draft, o *object) (obstacle string) {
	binding := v1alpha1.Binding{Exchange: spec.Source, RoutingKey: spec.RoutingKey}
	kept, left := arguments(spec.Arguments)
	if len(kept) > 0 {
		binding.Arguments = new(v1alpha1.BindingArguments(kept))
	}
	i := slices.IndexFunc(drafts, func(d *draft) bool {
		return d.QueueName() == spec.Destination && d.isIn(cmp.Or(spec.Vhost, "/"), spec.Cluster.from(o), o)
	})
	switch {
	case spec.DestinationType == "exchange":
		return "it binds two exchanges"
	case len(left) > 0:
		// Without one of its arguments it would route other messages.
		return argumentLimits
	case binding.Exchange == "" || len(binding.Exchange) > maxShortString || len(binding.RoutingKey) > maxShortString:
		return "it needs a source, and that and the routing key have at most 255 bytes"
	case i < 0:
		return "its destination is not the main queue of any WorkQueue that was imported"
	}
	queue := &drafts[i].Spec.Queue
	if !slices.ContainsFunc(queue.Bindings, func(b v1alpha1.Binding) bool { return reflect.DeepEqual(b, binding) }) {
		if len(queue.Bindings) == maxBindings {
			return "its WorkQueue has no room for more bindings"
		}
		queue.Bindings = append(queue.Bindings, binding)
	}
	return ""
}

// addExchange gives the Exchange's type to the bindings that lead from it.
func addExchange(o *object, drafts []*draft) error {
	var spec exchangeSpec
	unread, err := o.decode("spec", o.Spec, &spec)
	if err != nil {
		return err
	}
	known := slices.IndexFunc(exchangeTypes, func(t v1alpha1.ExchangeType) bool { return strings.EqualFold(string(t), cmp.Or(spec.Type, "direct")) })
	if known < 0 || len(spec.Arguments) > 0 {
		o.warn("not imported: a WorkQueue declares only a direct, fanout, topic or headers exchange with no arguments. Keep it.")
		return nil
	}
	used := false
	for _, d := range drafts {
		for i, binding := range d.Spec.Queue.Bindings {
			if binding.Exchange == spec.Name && d.isIn(cmp.Or(spec.Vhost, "/"), spec.Cluster.from(o), o) {
				d.Spec.Queue.Bindings[i].ExchangeType, used = exchangeTypes[known], true
			}
		}
	}
	if !used {
		o.warn("not imported: no Binding that was imported leads from it. Keep it.")
		return nil
	}
	if !spec.Durable || spec.AutoDelete {
		o.warn("exchange %q has durable %t and autoDelete %t. If it is ever missing it is declared durable, and a client that declares it otherwise is refused.",
			spec.Name, spec.Durable, spec.AutoDelete)
	}
	o.warn("deleting this object deletes the exchange and all its bindings, and the operator restores only those of WorkQueues, within 30s. Keep it, or pause the publishers meanwhile.")
	o.warnUnread(unread)
	return nil
}

// isIn tells whether the draft's queue is in the vhost and on the broker that a further object names.
func (d *draft) isIn(vhost string, cluster *clusterReference, o *object) bool {
	if d.cluster == nil {
		return d.inVhost(vhost) && sameNamespace(d.Namespace, o.Metadata.Namespace)
	}
	return d.inVhost(vhost) && d.cluster.is(cluster)
}

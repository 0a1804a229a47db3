package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
)

type queueSpec struct {
	Name           string                     `json:"name"`
	Vhost          string                     `json:"vhost"`
	Type           string                     `json:"type"`
	Durable        bool                       `json:"durable"`
	AutoDelete     bool                       `json:"autoDelete"`
	Arguments      map[string]json.RawMessage `json:"arguments"`
	DeletionPolicy string                     `json:"deletionPolicy"`
	Cluster        clusterReference           `json:"rabbitmqClusterReference"`
}

// mergeMainQueues merges each Queue into the draft whose main queue it is, and gives the rest.
func mergeMainQueues(scaled, queues []*draft) []*draft {
	// Queues are often kept in the broker's namespace, but one beside the workers comes first.
	ambiguous := map[*draft]bool{}
	for _, beside := range []bool{true, false} {
		for _, d := range scaled {
			matches := slices.DeleteFunc(slices.Clone(queues), func(q *draft) bool {
				return d.cluster != nil || ambiguous[d] || (q.Namespace == d.Namespace) != beside || d.QueueName() != q.QueueName() || !d.inVhost(q.Spec.Broker.Vhost)
			})
			if len(matches) > 1 {
				ambiguous[d] = true
				d.source.warn("%s and %s both declare a queue %q. Neither is merged into this WorkQueue: import the right one with it.",
					matches[0].source, matches[1].source, d.QueueName())
			} else if len(matches) == 1 {
				d.merge(matches[0])
				queues = slices.DeleteFunc(queues, func(q *draft) bool { return q == matches[0] })
			}
		}
	}
	return queues
}

// mergeExtraQueues has each draft declare those of its extra queues that would come out as their
// Queues say. It gives the rest, which stay WorkQueues of their own.
func mergeExtraQueues(scaled, queues []*draft) []*draft {
	for _, d := range scaled {
		for i, extra := range d.Spec.Scaling.ExtraQueues {
			at := slices.IndexFunc(queues, func(q *draft) bool {
				return q.QueueName() == extra.Name && d.isIn(q.Spec.Broker.Vhost, q.cluster, q.source)
			})
			if at < 0 {
				continue
			}
			if q := queues[at]; !declaredAlike(q.Spec.Queue, d.Spec.Queue) || len(q.Spec.Queue.Bindings) > 0 {
				q.source.warn("it stays a WorkQueue of its own, which %q only counts: an extra queue has the main queue's type and arguments, and no bindings.", d.Name)
				continue
			}
			d.Spec.Scaling.ExtraQueues[i].Declare = true
			d.Spec.Broker.Vhost, d.cluster = queues[at].Spec.Broker.Vhost, queues[at].cluster
			queues = slices.Delete(queues, at, at+1)
		}
	}
	return queues
}

func declaredAlike(a, b v1alpha1.Queue) bool {
	return a.Type == b.Type && maps.EqualFunc(a.Arguments, b.Arguments, func(a, b apiextensionsv1.JSON) bool { return bytes.Equal(a.Raw, b.Raw) })
}

func (d *draft) inVhost(vhost string) bool { return cmp.Or(d.Spec.Broker.Vhost, vhost) == vhost }

func (d *draft) merge(q *draft) {
	if q.Namespace != d.Namespace {
		d.source.warn("its queue is taken to be that of %s. If that is on another broker, import the two apart.", q.source)
	}
	d.Spec.Queue, d.Spec.Broker.Vhost, d.cluster = q.Spec.Queue, q.Spec.Broker.Vhost, q.cluster
}

// fromQueue gives nil for a queue that no WorkQueue can have.
func fromQueue(_ input, o *object) (*draft, error) {
	var spec queueSpec
	unread, err := o.decode("spec", o.Spec, &spec)
	if err != nil {
		return nil, err
	}
	d := newDraft(o, spec.Name, cmp.Or(spec.Vhost, "/"))
	if err := checkQueue(d.Spec.Queue.Name, d.Spec.Broker.Vhost); err != nil {
		o.warn("not imported: %v.", err)
		return nil, nil
	}
	queueType := cmp.Or(spec.Type, topology.Value(spec.Arguments["x-queue-type"]).Text())
	if d.Spec.Queue.Type = topology.APIType(queueType); d.Spec.Queue.Type == "" && queueType != "" {
		o.warn("not imported: its type is %q, and a WorkQueue's queue is quorum or classic.", queueType)
		return nil, nil
	}
	d.cluster = spec.Cluster.from(o)
	// They stay arguments, and do not become fields such as messageTTL, so that the queue is made
	// again just as its clients declare it.
	delete(spec.Arguments, "x-queue-type")
	var left []string
	d.Spec.Queue.Arguments, left = arguments(spec.Arguments)
	for _, name := range left {
		o.warn("the argument %.60q is not carried over: %s.", name, argumentLimits)
	}

	if spec.DeletionPolicy != "retain" {
		o.warn("deleting this object deletes queue %q and its messages. First set its spec.deletionPolicy to retain, which needs Topology Operator 1.17.", spec.Name)
	}
	if spec.AutoDelete || !spec.Durable && queueType != topology.Quorum {
		o.warn("queue %q has durable %t and autoDelete %t. A WorkQueue's queue is durable and stays, so it will report a conflict: give it a new queue name.",
			spec.Name, spec.Durable, spec.AutoDelete)
	}
	o.warnUnread(unread)
	return d, nil
}

const argumentLimits = "a WorkQueue takes up to 32 arguments, each a boolean, a number or a string of at most 1024 bytes"

// arguments gives those that the operator takes, and the names of the others.
func arguments(given map[string]json.RawMessage) (kept map[string]apiextensionsv1.JSON, left []string) {
	kept = map[string]apiextensionsv1.JSON{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		alone := v1alpha1.Queue{Arguments: map[string]apiextensionsv1.JSON{name: {Raw: given[name]}}}
		if _, err := topology.DesiredQueueOf(&v1alpha1.WorkQueue{Spec: v1alpha1.WorkQueueSpec{Queue: alone}}); err != nil || len(kept) == maxArguments {
			left = append(left, name)
		} else {
			kept[name] = alone.Arguments[name]
		}
	}
	return kept, left
}

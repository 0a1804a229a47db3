package migrate

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
)

const (
	queueTypeArgument = "x-queue-type"
	argumentLimits    = "a WorkQueue takes up to 32 arguments, each a boolean, a number or a string of at most 1024 bytes"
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

// draftQueue converts a Topology Operator's Queue. It returns nil for one that no WorkQueue can have.
func draftQueue(o *object) (*draft, error) {
	var spec queueSpec
	ignored, err := decode("spec", o.Spec, &spec)
	if err != nil {
		return nil, err
	}
	vhost := vhostOrDefault(spec.Vhost)
	if err := checkQueue(spec.Name, vhost); err != nil {
		o.warn("not imported: %v.", err)
		return nil, nil
	}
	brokerType := cmp.Or(spec.Type, topology.Value(spec.Arguments[queueTypeArgument]).Text())
	apiType := topology.APIType(brokerType)
	if brokerType != "" && apiType == "" {
		o.warn("not imported: its type is %q, and a WorkQueue's queue is quorum or classic.", brokerType)
		return nil, nil
	}

	// The other arguments stay arguments, and do not become fields such as messageTTL, so that the queue
	// is made again just as its clients declare it.
	delete(spec.Arguments, queueTypeArgument)
	arguments, unsupported := convertArguments(spec.Arguments)
	for _, name := range unsupported {
		o.warn("the argument %.60q is not carried over: %s.", name, argumentLimits)
	}

	if spec.DeletionPolicy != "retain" {
		o.warn("deleting this object deletes queue %q and its messages. "+
			"First set its spec.deletionPolicy to retain, which needs Topology Operator 1.17.", spec.Name)
	}
	durable := spec.Durable || brokerType == topology.Quorum
	if spec.AutoDelete || !durable {
		o.warn("queue %q has durable %t and autoDelete %t. A WorkQueue's queue is durable and stays, "+
			"so it will report a conflict: give it a new queue name.", spec.Name, spec.Durable, spec.AutoDelete)
	}
	o.warnOfIgnoredFields(ignored)

	d := newDraft(o, spec.Name, vhost)
	d.cluster = spec.Cluster.seenFrom(o)
	d.wq.Spec.Queue.Type = apiType
	d.wq.Spec.Queue.Arguments = arguments
	return d, nil
}

// convertArguments returns the arguments that a WorkQueue can have, and the names of the others.
func convertArguments(given map[string]json.RawMessage) (arguments map[string]apiextensionsv1.JSON, unsupported []string) {
	arguments = map[string]apiextensionsv1.JSON{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := apiextensionsv1.JSON{Raw: given[name]}
		if len(arguments) < maxArguments && operatorAcceptsArgument(name, value) {
			arguments[name] = value
		} else {
			unsupported = append(unsupported, name)
		}
	}
	return arguments, unsupported
}

func operatorAcceptsArgument(name string, value apiextensionsv1.JSON) bool {
	var wq v1alpha1.WorkQueue
	wq.Spec.Queue.Arguments = map[string]apiextensionsv1.JSON{name: value}
	_, err := topology.DesiredQueueOf(&wq)
	return err == nil
}

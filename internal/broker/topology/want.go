// Package topology works out the queues, bindings and policies that WorkQueues need. It does no I/O.
package topology

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// The queue types, as the broker spells them.
const (
	Classic = "classic"
	Quorum  = "quorum"
)

const (
	maxArgumentName  = 255
	maxArgumentValue = 1024
	// brokerAckTimeout is RabbitMQ's default. For a shorter job, the broker's own is not looked up.
	brokerAckTimeout = 30 * time.Minute
)

// A DesiredQueue is what a WorkQueue asks of the broker for one work queue.
type DesiredQueue struct {
	Namespace, Name string
	// Type is "" where the spec leaves it open.
	Type      string
	Arguments Settings
	// Stated are the policy keys that the spec sets, and Defaults those that yield to anyone else's.
	Stated, Defaults Settings
	// LongestJob is how long a worker may hold a message, where the ack timeout may have to be raised to that.
	LongestJob  time.Duration
	Action      v1alpha1.FailureAction
	RetryDelays []time.Duration
	Bindings    []v1alpha1.Binding
	// Rivals may have the queue already.
	Claims []Claim
}

// DesiredQueueOf reads a spec, for its main queue. It fails for arguments that the schema cannot refuse.
func DesiredQueueOf(wq *v1alpha1.WorkQueue) (DesiredQueue, error) {
	queue, failures := wq.Spec.Queue, wq.Spec.Failures
	w := DesiredQueue{
		Namespace: wq.Namespace, Name: wq.QueueName(), Type: strings.ToLower(string(queue.Type)),
		Stated: Settings{}, Defaults: Settings{}, Action: failures.Action, Bindings: queue.Bindings,
	}
	var err error
	if w.Arguments, err = argumentsOf("spec.queue", queue.Arguments); err != nil {
		return DesiredQueue{}, err
	}
	for i, binding := range queue.Bindings {
		if _, err := argumentsOf(fmt.Sprintf("spec.queue.bindings[%d]", i), ptr.Deref(binding.Arguments, nil)); err != nil {
			return DesiredQueue{}, err
		}
	}
	if ttl := queue.MessageTTL.Or(0); ttl > 0 {
		w.Stated[keyTTL] = Int(ttl.Milliseconds())
	}
	if queue.MaxLength != nil {
		w.Stated[keyMaxLength], w.Stated[keyOverflow] = Int(*queue.MaxLength), rejectPublish
	}
	if timeout := queue.AckTimeout.Or(0); timeout > 0 {
		w.Stated[keyAckTimeout] = Int(timeout.Milliseconds())
	} else if longest := longestJob(wq.Spec.Workers); longest > brokerAckTimeout {
		w.LongestJob = longest
	}
	if failures.DeliveryLimit != nil {
		w.Stated[keyDeliveryLimit] = Int(int64(*failures.DeliveryLimit))
	}
	for _, delay := range failures.RetryDelays {
		w.RetryDelays = append(w.RetryDelays, delay.Or(0).Truncate(time.Millisecond))
	}
	if w.Action == v1alpha1.FailureDeadLetter || len(w.RetryDelays) > 0 {
		w.Stated[keyDeadLetterExchange] = ourExchange
	} else if w.Action == "" {
		w.Defaults[keyDeadLetterExchange] = ourExchange
	}
	return w, nil
}

func longestJob(workers *v1alpha1.Workers) time.Duration {
	switch {
	case workers == nil:
		return 0
	case workers.Handler != nil:
		// The handler must be the one to end a job, so that it counts as failed.
		return max(workers.EffectiveDrainTimeout(), workers.Handler.Timeout.Or(0)) + time.Minute
	}
	return workers.EffectiveDrainTimeout()
}

func argumentsOf(field string, stated map[string]apiextensionsv1.JSON) (Settings, error) {
	arguments := Settings{}
	for _, name := range slices.Sorted(maps.Keys(stated)) {
		var value Value
		err := json.Unmarshal(stated[name].Raw, &value)
		if err != nil || name == "" || len(name) > maxArgumentName || len(value.Text()) > maxArgumentValue || strings.ContainsAny(string(value[0]), "[{n") {
			return nil, problem.New(v1alpha1.ReasonDeclareRefused,
				"%s.arguments[%.60q] must have a name of 1 to %d bytes, and be a boolean, a number or a string of at most %d bytes.",
				field, name, maxArgumentName, maxArgumentValue)
		}
		arguments[name] = value
	}
	return arguments, nil
}

// For is the want of an extra queue that is declared like this one.
func (w DesiredQueue) ForExtraQueue(queue string) DesiredQueue {
	w.Name, w.Bindings, w.Claims = queue, nil, nil
	return w
}

// Declaration is how to make the work queue. It has the other type unless the spec states one.
func (w DesiredQueue) Declaration(otherType string) Declaration {
	arguments := Settings{}
	maps.Copy(arguments, w.Arguments)
	if kind := cmp.Or(w.Type, otherType); kind != "" {
		arguments[argType] = Text(kind)
	}
	return Declaration{w.Name, arguments}
}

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

const (
	maxArgumentName  = 255
	maxArgumentValue = 1024
	// defaultAckTimeout is RabbitMQ's default. For a shorter job, the broker's own is not looked up.
	defaultAckTimeout = 30 * time.Minute
)

// A DesiredQueue is what a WorkQueue asks of the broker for one work queue.
type DesiredQueue struct {
	// Namespace is the WorkQueue's.
	Namespace string
	Name      string
	// Type is "" where the spec leaves it open.
	Type      string
	Arguments Settings
	// Required are the policy keys that the spec sets.
	Required Settings
	// Defaults are the policy keys to set only if no other policy or argument does.
	Defaults Settings
	// LiftsDeliveryLimit is true where the sidecar finds poison messages, and keeps a limit that the spec states.
	// The broker's limit would count an outage against good messages. A limit that another policy sets
	// stays, unless OverridesDeliveryLimit says that the spec has one of its own.
	LiftsDeliveryLimit     bool
	OverridesDeliveryLimit bool
	// LongestJob is how long a worker may hold a message. It is 0 unless the ack timeout may have to be
	// raised to that.
	LongestJob  time.Duration
	Action      v1alpha1.FailureAction
	RetryDelays []time.Duration
	// WantsCauses is true if a sidecar records why jobs fail, and the failed messages are kept.
	WantsCauses bool
	Bindings    []v1alpha1.Binding
	// Claims are those of other WorkQueues that may have the queue already.
	Claims []Claim
}

// DesiredQueueOf reads a spec, for its main queue. It fails with a problem for invalid arguments,
// which the schema cannot refuse.
func DesiredQueueOf(wq *v1alpha1.WorkQueue) (DesiredQueue, error) {
	queue := wq.Spec.Queue
	arguments, err := parseArguments("spec.queue", queue.Arguments)
	if err != nil {
		return DesiredQueue{}, err
	}
	for i, binding := range queue.Bindings {
		field := fmt.Sprintf("spec.queue.bindings[%d]", i)
		if _, err := parseArguments(field, ptr.Deref(binding.Arguments, nil)); err != nil {
			return DesiredQueue{}, err
		}
	}
	desired := DesiredQueue{
		Namespace: wq.Namespace,
		Name:      wq.QueueName(),
		Type:      strings.ToLower(string(queue.Type)),
		Arguments: arguments,
		Required:  Settings{},
		Defaults:  Settings{},
		Action:    wq.Spec.Failures.Action,
		Bindings:  queue.Bindings,
	}
	desired.WantsCauses = wantsCauses(&wq.Spec)

	if ttl := queue.MessageTTL.Or(0); ttl > 0 {
		desired.Required[keyTTL] = Int(ttl.Milliseconds())
	}
	if queue.MaxLength != nil {
		desired.Required[keyMaxLength] = Int(*queue.MaxLength)
		desired.Required[keyOverflow] = rejectPublish
	}
	if timeout := queue.AckTimeout.Or(0); timeout > 0 {
		desired.Required[keyAckTimeout] = Int(timeout.Milliseconds())
	} else if longest := wq.Spec.Workers.LongestJob(); longest > defaultAckTimeout {
		desired.LongestJob = longest
	}

	failures := wq.Spec.Failures
	desired.LiftsDeliveryLimit = wq.Spec.Workers != nil && wq.Spec.Workers.EffectiveSidecar() != nil
	switch {
	case failures.DeliveryLimit == nil:
	case desired.LiftsDeliveryLimit:
		desired.OverridesDeliveryLimit = true
	default:
		desired.Required[keyDeliveryLimit] = Int(int64(*failures.DeliveryLimit))
	}
	for _, delay := range failures.RetryDelays {
		desired.RetryDelays = append(desired.RetryDelays, delay.Or(0).Truncate(time.Millisecond))
	}
	switch {
	case desired.Action == v1alpha1.FailureDeadLetter || desired.HasRetries():
		desired.Required[keyDeadLetterExchange] = ourExchange
	case desired.Action == "":
		desired.Defaults[keyDeadLetterExchange] = ourExchange
	}
	return desired, nil
}

// HasRetries tells whether failed messages are tried again.
func (d DesiredQueue) HasRetries() bool { return len(d.RetryDelays) > 0 }

// ForExtraQueue gives the same settings to another queue of the WorkQueue. Bindings and claims are
// the main queue's own.
func (d DesiredQueue) ForExtraQueue(name string) DesiredQueue {
	d.Name = name
	d.Bindings = nil
	d.Claims = nil
	return d
}

// Declaration is how to create the work queue. It has the default type unless the spec states one.
// With neither, the broker chooses.
func (d DesiredQueue) Declaration(defaultType string) Declaration {
	arguments := Settings{}
	maps.Copy(arguments, d.Arguments)
	if queueType := cmp.Or(d.Type, defaultType); queueType != "" {
		arguments[argType] = Text(queueType)
	}
	return Declaration{Name: d.Name, Arguments: arguments}
}

// parseArguments takes the path of the field in the spec for its message.
func parseArguments(field string, stated map[string]apiextensionsv1.JSON) (Settings, error) {
	arguments := Settings{}
	for _, name := range slices.Sorted(maps.Keys(stated)) {
		var value Value
		err := json.Unmarshal(stated[name].Raw, &value)
		if err != nil || !isValidArgument(name, value) {
			return nil, problem.New(v1alpha1.ReasonDeclareRefused,
				"%s.arguments[%.60q] must have a name of 1 to %d bytes, and be a boolean, a number or a string of at most %d bytes.",
				field, name, maxArgumentName, maxArgumentValue)
		}
		arguments[name] = value
	}
	return arguments, nil
}

func isValidArgument(name string, value Value) bool {
	if name == "" || len(name) > maxArgumentName {
		return false
	}
	isListOrObject := value[0] == '[' || value[0] == '{'
	if isListOrObject || value == "null" {
		return false
	}
	return len(value.Text()) <= maxArgumentValue
}

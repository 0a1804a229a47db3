package topology

import (
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// The policy keys that matter here. With x- before it, each is a queue argument too.
const (
	keyTTL                = "message-ttl"
	keyExpires            = "expires"
	keyMaxLength          = "max-length"
	keyMaxBytes           = "max-length-bytes"
	keyOverflow           = "overflow"
	keyAckTimeout         = "consumer-timeout"
	keyDeliveryLimit      = "delivery-limit"
	keyDeadLetterExchange = "dead-letter-exchange"
	keyDeadLetterKey      = "dead-letter-routing-key"
	keyDeadLetterStrategy = "dead-letter-strategy"

	argType = "x-queue-type"
	// argHelperOf marks the helper queues that the operator made, so that it never empties or
	// deletes another queue that happens to have such a name.
	argHelperOf = "x-workqueue-for"
)

var (
	ourExchange   = Text(contract.FailuresExchange)
	rejectPublish = Text("reject-publish")
	atLeastOnce   = Text("at-least-once")
)

// A Queue is one that exists.
type Queue struct {
	Name, Type         string
	Durable, Exclusive bool
	AutoDelete         bool `json:"auto_delete"`
	Arguments          Settings
}

// A Declaration is a durable queue to make.
type Declaration struct {
	Name      string
	Arguments Settings
}

// A Vhost is what exists on the broker, indexed so that planning costs the same for each queue.
type Vhost struct {
	Queues map[string]Queue
	// Exchanges has each one's type. It is needed only where a binding states one.
	Exchanges map[string]string
	Version   Version
	// AckTimeout is the broker's own: nil while it is unknown, and 0 for none.
	AckTimeout *time.Duration

	bindings map[Binding]bool
	helpers  map[string][]string
	// ours has the operator's policy for each queue that is in one.
	ours map[string]*Policy
	// listed has all policies by name, as the broker listed them.
	listed   map[string]Policy
	policies matcher
	limits   matcher
}

// NewVhost takes the broker's listings. Limits are its operator policies.
func NewVhost(queues []Queue, bindings []Binding, policies, limits []Policy) *Vhost {
	v := &Vhost{
		Queues: make(map[string]Queue, len(queues)), bindings: make(map[Binding]bool, len(bindings)), helpers: map[string][]string{},
		ours: map[string]*Policy{}, listed: make(map[string]Policy, len(policies)), policies: newMatcher(policies), limits: newMatcher(limits),
	}
	for _, queue := range queues {
		v.Queues[queue.Name] = queue
		if work, ok := contract.WorkQueueOf(queue.Name); ok && queue.Arguments[argHelperOf] == Text(work) {
			v.helpers[work] = append(v.helpers[work], queue.Name)
		}
	}
	for _, binding := range bindings {
		v.bindings[binding] = true
	}
	for _, policy := range policies {
		v.listed[policy.Name] = policy
		v.SetPolicy(policy)
	}
	return v
}

// WithoutPolicies is the vhost as a login sees it that may not read them.
func (v *Vhost) WithoutPolicies() *Vhost {
	blind := *v
	blind.ours, blind.policies, blind.limits = nil, nil, nil
	blind.listed = nil
	return &blind
}

// SetPolicy records one of the operator's policies that has been written.
func (v *Vhost) SetPolicy(policy Policy) {
	if isOurs(policy) {
		for _, queue := range parsePattern(policy.Pattern) {
			v.ours[queue] = &policy
		}
	}
}

// HasPolicyLike tells whether a queue is in one of the operator's policies that has the same settings.
func (v *Vhost) HasPolicyLike(queue string, policy Policy) bool {
	present := v.ours[queue]
	return present != nil && present.hasSettings(policy)
}

// HelpersOf are the helper queues that the operator made for a work queue, needed now or not.
func (v *Vhost) HelpersOf(work string) []string { return v.helpers[work] }

// Unavailable is the problem of a queue that exists but does not answer.
func Unavailable(queue string) problem.Problem {
	return problem.New(v1alpha1.ReasonQueueUnavailable,
		"Queue %q is unavailable: its node, its leader or most of its replicas are down. Check the broker's nodes.", queue)
}

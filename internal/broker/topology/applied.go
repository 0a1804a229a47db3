package topology

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// An AppliedPolicy is what the broker says is in force on a queue: its policy, with any operator
// policy laid over it. The zero value is that of a queue without either.
type AppliedPolicy struct {
	Name       string
	Definition Settings
}

// settingsOn lays a queue's own arguments over the definition.
func (a AppliedPolicy) settingsOn(queue Queue) Settings {
	settings := Settings{}
	maps.Copy(settings, a.Definition)
	for name, value := range queue.Arguments {
		if key, ok := strings.CutPrefix(name, argumentPrefix); ok {
			settings[key] = effectiveValue(key, value, settings[key])
		}
	}
	return settings
}

// AckTimeout is the timeout that the broker enforces on a queue through its policy or its arguments,
// or 0 if neither sets one. For a classic queue that depends on the broker's version being known.
func (a AppliedPolicy) AckTimeout(queue Queue, version Version) (timeout time.Duration, known bool) {
	timeout, stated := a.settingsOn(queue)[keyAckTimeout].Duration()
	if !stated || !version.hasAckTimeout(queue) {
		return 0, true
	}
	if queue.Type != Quorum && version == "" {
		return 0, false
	}
	return timeout, true
}

// UsesOwnExchange tells whether the queue dead-letters to an exchange that is not the operator's.
// DroppedFailures then needs the vhost's Routes.
func (a AppliedPolicy) UsesOwnExchange(queue Queue) bool {
	exchange := a.settingsOn(queue)[keyDeadLetterExchange]
	return exchange != "" && exchange != ourExchange
}

// Routes has the ways out of each of a vhost's exchanges, by its name.
type Routes map[string]ExchangeRoutes

// ExchangeRoutes are the ways out of one exchange.
type ExchangeRoutes struct {
	Type      string
	Arguments Settings
	// Policy names the policy that is in force on it, if any.
	Policy string
	// BindingKeys has the routing key of each binding, whether to a queue or to another exchange.
	BindingKeys []string
}

// DroppedFailures says why the broker would drop a message that is rejected in a queue. It is no
// problem if such a message is kept.
func DroppedFailures(vhost *Vhost, queue Queue, applied AppliedPolicy, routes Routes) problem.Problem {
	cause := whyDropped(vhost, queue, applied, routes)
	if cause == "" {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonFailuresNotKept,
		"A message that is rejected in queue %q would be dropped, because %s.", queue.Name, cause)
}

func whyDropped(vhost *Vhost, queue Queue, applied AppliedPolicy, routes Routes) string {
	settings := applied.settingsOn(queue)
	exchange := settings[keyDeadLetterExchange]
	isAtLeastOnce := settings[keyDeadLetterStrategy] == atLeastOnce && settings[keyOverflow] == rejectPublish
	switch {
	case exchange == "" && applied.Name == "":
		return "no policy gives it a dead-letter exchange"
	case exchange == "":
		return fmt.Sprintf("its policy %.255q has no dead-letter exchange", applied.Name)
	case queue.Type == Quorum && isAtLeastOnce:
		// The queue holds a failed message until some queue has taken it.
		return ""
	case exchange != ourExchange:
		return whyUnroutable(vhost, exchange.Text(), settings[keyDeadLetterKey], routes)
	case !vhost.HasFailureRoute(queue.Name):
		return fmt.Sprintf("no binding leads from %s to its dead-letter queue", exchange)
	}
	return ""
}

// whyUnroutable looks at a user's own dead-letter exchange. Where routing depends on the message, any
// binding counts as a way, so that a setup which works is never held up.
func whyUnroutable(vhost *Vhost, name string, routingKey Value, routes Routes) string {
	if name == "" {
		// The default exchange routes to the queue that the key names.
		if _, exists := vhost.Queues[routingKey.Text()]; routingKey != "" && !exists {
			return fmt.Sprintf("it dead-letters to queue %.255q, which does not exist. Create that queue", routingKey.Text())
		}
		return ""
	}
	exchange, exists := routes[name]
	switch {
	case !exists:
		return fmt.Sprintf("its dead-letter exchange %.255q does not exist. Create it, and bind a queue to it", name)
	case mayHaveAlternate(vhost, exchange):
		return ""
	case len(exchange.BindingKeys) == 0:
		return fmt.Sprintf("its dead-letter exchange %.255q has no binding. Bind a queue to it", name)
	case exchange.Type == "direct" && routingKey != "" && !slices.Contains(exchange.BindingKeys, routingKey.Text()):
		return fmt.Sprintf("its dead-letter exchange %.255q has no binding with the key %.255q. Bind a queue with that key",
			name, routingKey.Text())
	}
	return ""
}

func mayHaveAlternate(vhost *Vhost, exchange ExchangeRoutes) bool {
	if exchange.Arguments[keyAlternateExchange] != "" {
		return true
	}
	if exchange.Policy == "" {
		return false
	}
	policy, readable := vhost.policiesByName[exchange.Policy]
	return !readable || policy.Definition[keyAlternateExchange] != ""
}

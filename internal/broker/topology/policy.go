package topology

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dlclark/regexp2"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A Policy is as the management API reads and writes it.
type Policy struct {
	Name       string   `json:"name"`
	Pattern    string   `json:"pattern"`
	ApplyTo    string   `json:"apply-to"`
	Priority   int64    `json:"priority"`
	Definition Settings `json:"definition"`
}

// The broker passes over a policy that has a key which the queue's type does not support.
var unsupportedKeys = map[string][]string{
	Classic: {
		"max-age", "stream-max-segment-size-bytes", "stream-filter-size-bytes", "initial-cluster-size",
		keyDeliveryLimit, keyDeadLetterStrategy, "max-in-memory-length", "max-in-memory-bytes", "target-group-size",
	},
	Quorum: {
		"max-age", "stream-max-segment-size-bytes", "initial-cluster-size", "max-priority", "queue-mode", "single-active-consumer",
		"ha-mode", "ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "ha-promote-on-failure", "queue-master-locator",
	},
}

// canApplyTo tells whether the policy applies to a queue of this type, if its pattern matches.
func (p Policy) canApplyTo(queueType string) bool {
	for _, key := range unsupportedKeys[queueType] {
		if p.Definition[key] != "" {
			return false
		}
	}
	return p.ApplyTo == "all" || p.ApplyTo == "queues" || p.ApplyTo == queueType+"_queues"
}

// hasSettings compares all but the name and the pattern.
func (p Policy) hasSettings(other Policy) bool {
	return p.ApplyTo == other.ApplyTo && p.Priority == other.Priority && maps.Equal(p.Definition, other.Definition)
}

// A policyMatcher picks a queue's policy as the broker does, from those that are not this operator's.
// It has the highest priority first.
type policyMatcher []*compiledPolicy

type compiledPolicy struct {
	policy Policy
	// pattern is nil if it cannot be read. The broker's dialect has look-ahead, as in the common
	// ^(?!amq\.), which package regexp lacks.
	pattern *regexp2.Regexp
}

func newPolicyMatcher(policies []Policy) policyMatcher {
	var matcher policyMatcher
	for _, policy := range policies {
		if isOurs(policy) {
			continue
		}
		pattern, err := regexp2.Compile(policy.Pattern, regexp2.RE2)
		if err == nil {
			pattern.MatchTimeout = time.Second
		}
		matcher = append(matcher, &compiledPolicy{policy: policy, pattern: pattern})
	}
	slices.SortFunc(matcher, func(a, b *compiledPolicy) int {
		return cmp.Or(cmp.Compare(b.policy.Priority, a.policy.Priority), cmp.Compare(a.policy.Name, b.policy.Name))
	})
	return matcher
}

// match gives the policy that would apply to a queue without this operator's, or the zero value.
func (m policyMatcher) match(queue Queue) (Policy, error) {
	for _, candidate := range m {
		if !candidate.policy.canApplyTo(queue.Type) {
			continue
		}
		matches, known := candidate.matches(queue.Name)
		if !known {
			return Policy{}, problem.New(v1alpha1.ReasonQueueConflict,
				"The operator cannot tell whether policy %q applies to queue %q, so it has set no policy over it. "+
					"Simplify that policy's pattern.", candidate.policy.Name, queue.Name)
		}
		if matches {
			return candidate.policy, nil
		}
	}
	return Policy{}, nil
}

func (c *compiledPolicy) matches(queue string) (matches, known bool) {
	if c.pattern == nil {
		return false, false
	}
	matches, err := c.pattern.MatchString(queue)
	if err != nil {
		c.pattern = nil // It is too slow to try again.
		return false, false
	}
	return matches, true
}

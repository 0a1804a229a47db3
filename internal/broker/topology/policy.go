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

func (p Policy) suits(queueType string) bool {
	return slices.Contains([]string{"all", "queues", queueType + "_queues"}, p.ApplyTo) &&
		!slices.ContainsFunc(unsupportedKeys[queueType], func(key string) bool { return p.Definition[key] != "" })
}

// hasSettings compares all but the name and the pattern.
func (p Policy) hasSettings(other Policy) bool {
	return p.ApplyTo == other.ApplyTo && p.Priority == other.Priority && maps.Equal(p.Definition, other.Definition)
}

// A matcher holds the policies that are not ours, highest priority first.
type matcher []*candidate

type candidate struct {
	Policy
	// pattern is nil if it cannot be read. The broker's dialect has look-ahead, as in the common
	// ^(?!amq\.), which package regexp lacks.
	pattern *regexp2.Regexp
}

func newMatcher(policies []Policy) matcher {
	var m matcher
	for _, policy := range policies {
		if isOurs(policy) {
			continue
		}
		pattern, err := regexp2.Compile(policy.Pattern, regexp2.RE2)
		if err == nil {
			pattern.MatchTimeout = time.Second
		}
		m = append(m, &candidate{policy, pattern})
	}
	slices.SortFunc(m, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return m
}

// inForce is the policy that would apply to a queue without ours, or the zero value.
func (m matcher) inForce(queue Queue) (Policy, error) {
	for _, c := range m {
		if !c.suits(queue.Type) {
			continue
		}
		if c.pattern != nil {
			matches, err := c.pattern.MatchString(queue.Name)
			if matches {
				return c.Policy, nil
			} else if err == nil {
				continue
			}
			c.pattern = nil // it is too slow to try again
		}
		return Policy{}, problem.New(v1alpha1.ReasonQueueConflict,
			"The operator cannot tell whether policy %q applies to queue %q, so it has set no policy over it. Simplify that policy's pattern.", c.Name, queue.Name)
	}
	return Policy{}, nil
}

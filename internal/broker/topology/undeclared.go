package topology

import (
	"fmt"
	"regexp"
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// A QueuePattern is a pattern of spec.scaling.extraQueues. The zero value matches nothing.
type QueuePattern struct {
	expression *regexp.Regexp
}

// ParseQueuePattern fails with a problem.
func ParseQueuePattern(text string) (QueuePattern, error) {
	expression, err := regexp.Compile(text)
	if err != nil {
		return QueuePattern{}, problem.New(v1alpha1.ReasonPatternInvalid,
			"The pattern %q of spec.scaling.extraQueues cannot be read (%v), so its queues are not counted and no pod is removed. "+
				"Write it in RE2 syntax.", text, err)
	}
	return QueuePattern{expression: expression}, nil
}

// Matches is never true of an auxiliary queue.
func (p QueuePattern) Matches(queue string) bool {
	if p.expression == nil || !p.expression.MatchString(queue) {
		return false
	}
	_, isAuxiliary := contract.WorkQueueOf(queue)
	return !isAuxiliary
}

// CheckUndeclared looks at the extra queues that a WorkQueue consumes but does not declare. It names
// those that are missing, and those that would drop a message which a worker rejects. A pattern may
// also match one of the declared queues, which is then left out.
func CheckUndeclared(vhost *Vhost, references []v1alpha1.QueueReference, declared []string) (missing, dropping problem.Problem) {
	existing, missingNames := resolveReferences(vhost, references)
	if len(missingNames) > 0 {
		missing = problem.New(v1alpha1.ReasonQueueNotFound,
			"The broker does not list %s of spec.scaling.extraQueues. A queue that does not exist counts as empty. "+
				"Check the name, or set declare: true.", describeQueues(missingNames))
	}

	var droppingNames []string
	for _, queue := range existing {
		if !slices.Contains(declared, queue.Name) && lacksDeadLetterExchange(vhost, queue) {
			droppingNames = append(droppingNames, queue.Name)
		}
	}
	if len(droppingNames) > 0 {
		dropping = problem.New(v1alpha1.ReasonMayDropMessages,
			"A rejected message is dropped in %s of spec.scaling.extraQueues, because there is no dead-letter exchange. "+
				"Set declare: true on a named queue, or give it one by a policy.", describeQueues(droppingNames))
	}
	return missing, dropping
}

func resolveReferences(vhost *Vhost, references []v1alpha1.QueueReference) (existing []Queue, missing []string) {
	for _, reference := range references {
		if reference.Name == "" {
			pattern, _ := ParseQueuePattern(reference.Pattern) // One that cannot be read matches nothing.
			for name, queue := range vhost.Queues {
				if pattern.Matches(name) {
					existing = append(existing, queue)
				}
			}
		} else if queue, exists := vhost.Queues[reference.Name]; exists {
			existing = append(existing, queue)
		} else {
			missing = append(missing, reference.Name)
		}
	}
	return existing, missing
}

func lacksDeadLetterExchange(vhost *Vhost, queue Queue) bool {
	inForce, err := vhost.SettingsInForce(queue)
	return err == nil && queue.hasSupportedType() && inForce[keyDeadLetterExchange] == ""
}

// describeQueues names a few queues, however many there are.
func describeQueues(names []string) string {
	const maxNamed = 3
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(names) == 1:
		return fmt.Sprintf("queue %q", names[0])
	case len(names) <= maxNamed:
		return fmt.Sprintf("the queues %q", names)
	}
	return fmt.Sprintf("the queues %q and others", names[:maxNamed])
}

package topology

import (
	"fmt"
	"regexp"
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// A Pattern selects queues that come and go.
type Pattern struct{ expression *regexp.Regexp }

// ParseQueuePattern fails with a problem.
func ParseQueuePattern(text string) (Pattern, error) {
	expression, err := regexp.Compile(text)
	if err != nil {
		return Pattern{}, problem.New(v1alpha1.ReasonPatternInvalid,
			"The pattern %q of spec.scaling.extraQueues cannot be read (%v), so its queues are not counted and no pod is removed. Write it in RE2 syntax.", text, err)
	}
	return Pattern{expression}, nil
}

// Matches is never true of a dead, failed or retry queue.
func (p Pattern) Matches(queue string) bool {
	if p.expression == nil || !p.expression.MatchString(queue) {
		return false
	}
	_, helper := contract.WorkQueueOf(queue)
	return !helper
}

// Watched looks at the extra queues that are consumed but not declared. It names those that are
// missing, and those that would drop a message which a worker rejects.
func (v *Vhost) Watched(references []v1alpha1.QueueReference, declared []string) (missing, dropping problem.Problem) {
	var absent, drop []string
	check := func(queue Queue) {
		if !slices.Contains(declared, queue.Name) && v.dropsFailures(queue) {
			drop = append(drop, queue.Name)
		}
	}
	for _, reference := range references {
		if queue, exists := v.Queues[reference.Name]; exists {
			check(queue)
		} else if reference.Name != "" {
			absent = append(absent, reference.Name)
		} else {
			pattern, _ := ParseQueuePattern(reference.Pattern) // one that cannot be read matches nothing
			for name, queue := range v.Queues {
				if pattern.Matches(name) {
					check(queue)
				}
			}
		}
	}
	if len(absent) > 0 {
		missing = problem.New(v1alpha1.ReasonQueueNotFound,
			"The broker does not list %s of spec.scaling.extraQueues. A queue that does not exist counts as empty. Check the name, or set declare: true.", some(absent))
	}
	if len(drop) > 0 {
		dropping = problem.New(v1alpha1.ReasonMayDropMessages,
			"A rejected message is dropped in %s of spec.scaling.extraQueues, for want of a dead-letter exchange. Set declare: true on a named queue, "+
				"or give it one by a policy.", some(drop))
	}
	return missing, dropping
}

func (v *Vhost) dropsFailures(queue Queue) bool {
	inForce, err := v.InForce(queue)
	return err == nil && (queue.Type == Classic || queue.Type == Quorum) && inForce[keyDeadLetterExchange] == ""
}

// some names a few queues, however many there are.
func some(queues []string) string {
	const named = 3
	slices.Sort(queues)
	switch queues = slices.Compact(queues); {
	case len(queues) == 1:
		return fmt.Sprintf("queue %q", queues[0])
	case len(queues) <= named:
		return fmt.Sprintf("the queues %q", queues)
	}
	return fmt.Sprintf("the queues %q and others", queues[:named])
}

package plugin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/api/meta"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	argType, argLimit = "x-queue-type", "x-delivery-limit"
	// maxArguments is more than a broker compares.
	maxArguments = 32
)

// harmOfLooking is nil for a queue that takes back any message that it has delivered.
func (l link) harmOfLooking(ctx context.Context, wq *v1alpha1.WorkQueue, queue string) error {
	const harm = "each look counts toward its delivery limit of %v, at which the broker drops the message"
	limit, limited, unasked := l.client.DeliveryLimit(ctx, queue)
	switch {
	case unasked == nil && limited:
		return fmt.Errorf(harm, limit)
	case unasked == nil:
		return nil
	}
	// A port-forward often has the AMQP port alone. That shows the queue's arguments, and the
	// operator, while it acts, reports a policy that sets a limit.
	declared := meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionQueueDeclared)
	vouched := !wq.Spec.Suspend && (declared == nil || declared.Reason == string(v1alpha1.ReasonDeclared))
	if name, value, err := l.limitingArgument(queue); err == nil {
		switch limit, err := strconv.ParseInt(value, 10, 64); {
		case name == argType:
			return nil // only a quorum queue has a limit
		case err == nil && limit >= 0 && limit < math.MaxInt32:
			return fmt.Errorf(harm, limit)
		case err == nil && vouched:
			return nil
		}
	}
	return fmt.Errorf("a look can drop a message if the queue has a delivery limit, and the broker could not be asked: %w\n"+
		"From outside the cluster, forward the management port too, or give --management-url", unasked)
}

var inequivalent = regexp.MustCompile(`(?s)inequivalent arg '(x-[a-z-]+)' .* but current is (?:none|(?:the value )?'(.*?)'(?: of type '(\w+)')?)$`)

// limitingArgument gives argType for a queue that is not quorum, or else argLimit and its value. AMQP
// names the first argument in which a declaration differs, so this one is corrected until it is one of
// those. It can make no queue, since its limit is not a number.
func (l link) limitingArgument(queue string) (name, value string, err error) {
	arguments := amqp.Table{argType: "quorum", argLimit: "?"}
	for range maxArguments {
		channel, err := l.Channel()
		if err != nil {
			return "", "", err
		}
		_, err = channel.QueueDeclare(queue, true, false, false, false, arguments)
		_ = channel.Close() // the refusal has closed it
		refusal, _ := errors.AsType[*amqp.Error](err)
		if refusal == nil || !inequivalent.MatchString(refusal.Reason) {
			break
		}
		found := inequivalent.FindStringSubmatch(refusal.Reason)
		switch name, value = found[1], found[2]; {
		case name == argType || name == argLimit:
			return name, value, nil
		case found[3] == "longstr":
			arguments[name] = value
		case found[3] == "bool":
			arguments[name] = value == "true"
		default:
			arguments[name], _ = strconv.ParseInt(value, 10, 64) // a wrong one is refused again
		}
	}
	return "", "", errors.New("the broker does not name the queue's arguments")
}

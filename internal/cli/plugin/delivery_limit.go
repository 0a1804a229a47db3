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
	"workqueue.dev/operator/internal/amqp/client"
)

const (
	queueTypeArgument     = "x-queue-type"
	deliveryLimitArgument = "x-delivery-limit"
	// maxComparedArguments is more than the number of arguments that a broker compares in a declaration.
	maxComparedArguments = 32
)

// checkSafeToRequeue returns nil for a queue that takes back any message that it has delivered. It
// returns the reason if the queue has a delivery limit, or may have one.
func checkSafeToRequeue(ctx context.Context, broker brokerConn, wq *v1alpha1.WorkQueue, queue string) error {
	limit, limited, managementErr := broker.management.DeliveryLimit(ctx, queue)
	if managementErr == nil {
		if limited {
			return deliveryLimitError(limit)
		}
		return nil
	}

	// A port-forward often has the AMQP port alone. That shows the queue's arguments, but not its policy.
	if argument, ok := probeDeliveryLimit(broker.amqp, queue); ok {
		if argument.name == queueTypeArgument {
			return nil // Only a quorum queue has a limit.
		}
		if limit, err := strconv.ParseInt(argument.value, 10, 64); err == nil {
			if limit >= 0 && limit < math.MaxInt32 {
				return deliveryLimitError(limit)
			}
			if operatorSeesNoLimitingPolicy(wq) {
				return nil
			}
		}
	}
	return fmt.Errorf("a look can drop a message if the queue has a delivery limit, and the broker could not be asked: %w\n"+
		"From outside the cluster, forward the management port too, or give --management-url", managementErr)
}

func deliveryLimitError(limit any) error {
	return fmt.Errorf("each look counts toward its delivery limit of %v, at which the broker drops the message", limit)
}

// operatorSeesNoLimitingPolicy relies on the operator, which reports a policy that sets a limit unless it is suspended.
func operatorSeesNoLimitingPolicy(wq *v1alpha1.WorkQueue) bool {
	if wq.Spec.Suspend {
		return false
	}
	declared := meta.FindStatusCondition(wq.Status.Conditions, v1alpha1.ConditionQueueDeclared)
	return declared == nil || declared.Reason == string(v1alpha1.ReasonDeclared)
}

// A queueArgument is an argument of an existing queue, as the broker describes it in an error.
type queueArgument struct {
	name string
	// value and amqpType are "" if the queue does not have the argument.
	value    string
	amqpType string
}

// probeDeliveryLimit finds a queue's delivery limit over AMQP alone. It returns x-queue-type if the
// queue is not a quorum queue, and otherwise x-delivery-limit.
//
// AMQP cannot read a queue's arguments, but the broker's refusal of a declaration names the first one
// that differs. So this declares the queue, and corrects the argument that is named, until that is
// one of the two. It can never create a queue, because the limit that it gives is not a number.
func probeDeliveryLimit(conn *client.Conn, queue string) (queueArgument, bool) {
	arguments := amqp.Table{queueTypeArgument: "quorum", deliveryLimitArgument: "?"}
	for range maxComparedArguments {
		differing, ok := firstDifferingArgument(conn, queue, arguments)
		if !ok {
			break
		}
		if differing.name == queueTypeArgument || differing.name == deliveryLimitArgument {
			return differing, true
		}
		arguments[differing.name] = differing.typedValue()
	}
	return queueArgument{}, false
}

var inequivalentArgument = regexp.MustCompile(
	`(?s)inequivalent arg '(x-[a-z-]+)' .* but current is (?:none|(?:the value )?'(.*?)'(?: of type '(\w+)')?)$`)

func firstDifferingArgument(conn *client.Conn, queue string, arguments amqp.Table) (queueArgument, bool) {
	channel, err := conn.Channel()
	if err != nil {
		return queueArgument{}, false
	}
	defer channel.Close()

	_, err = channel.QueueDeclare(queue, true, false, false, false, arguments)
	refusal, ok := errors.AsType[*amqp.Error](err)
	if !ok || refusal == nil {
		return queueArgument{}, false
	}
	found := inequivalentArgument.FindStringSubmatch(refusal.Reason)
	if found == nil {
		return queueArgument{}, false
	}
	return queueArgument{name: found[1], value: found[2], amqpType: found[3]}, true
}

func (a queueArgument) typedValue() any {
	switch a.amqpType {
	case "longstr":
		return a.value
	case "bool":
		return a.value == "true"
	default:
		number, _ := strconv.ParseInt(a.value, 10, 64) // A wrong value is only refused again.
		return number
	}
}

package deadletter

import (
	"slices"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/failure"
)

// An action is what a scan does with the messages that it selects. Only apply is required.
type action struct {
	// apply returns an outcome for each message.
	apply func([]failure.Message) []outcome
	// keepBody says how much of a body apply needs. If it is nil, apply gets whole bodies, as far as
	// the memory budget allows at a time.
	keepBody client.Keep
	// isNew recognises a message that was dead-lettered after the work began. It is never selected.
	isNew func(failure.Message) bool
	// close is called when the scan has ended.
	close func()
}

// An outcome is what an action made of one message.
type outcome struct {
	kind outcomeKind
	// err is the cause, for the kinds that are not a success.
	err error
}

type outcomeKind int

const (
	// failed ends the scan, and the message stays.
	failed outcomeKind = iota
	// shown means that the message is done, and stays.
	shown
	// removable means that the message is done, and is to be acked.
	removable
	// refused means that the work queue is full. The message is held, and tried again after a pause.
	refused
	// movedToBack means that the work queue is full, and that a copy is now at the back of the
	// dead-letter queue. The message is to be acked, and the scan will come to the copy.
	movedToBack
	// unpublishable means that no queue takes the message. It stays, and the scan goes on and fails at its end.
	unpublishable
)

func keepNoBody(int) int         { return 0 }
func keepWholeBody(size int) int { return size }

func peekAction(bodyBytes int, show func(failure.Message)) action {
	return action{
		keepBody: func(size int) int { return min(size, bodyBytes) },
		apply: func(messages []failure.Message) []outcome {
			for _, m := range messages {
				show(m)
			}
			return sameForAll(messages, outcome{kind: shown})
		},
	}
}

func purgeAction(save func([]failure.Message) error) action {
	if save == nil {
		return action{
			keepBody: keepIdentityBody,
			apply: func(messages []failure.Message) []outcome {
				return sameForAll(messages, outcome{kind: removable})
			},
		}
	}
	return action{
		apply: func(messages []failure.Message) []outcome {
			if err := save(messages); err != nil {
				return sameForAll(messages, outcome{kind: failed, err: err})
			}
			return sameForAll(messages, outcome{kind: removable})
		},
	}
}

func sameForAll(messages []failure.Message, o outcome) []outcome {
	return slices.Repeat([]outcome{o}, len(messages))
}

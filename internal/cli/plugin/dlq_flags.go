package plugin

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

const (
	unlimited = math.MaxInt
	// minRate keeps a redrive's pauses well within the broker's ack timeout.
	minRate = 0.01
	maxRate = math.MaxInt32
	// defaultLeaderTimeout is far longer than an election takes.
	defaultLeaderTimeout = time.Minute
)

// dlqFlags are the flags that dead, redrive and purge share.
type dlqFlags struct {
	filter messageFilter
	broker brokerFlags
	queue  string
	limit  int
	// rate is a flag of redrive only.
	rate float64
	// leaderTimeout is a flag of dead and purge only. Redrive has a timeout for all that it waits for.
	leaderTimeout time.Duration
}

func (f *dlqFlags) addLeaderTimeoutFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.leaderTimeout, "leader-timeout", defaultLeaderTimeout,
		"Give up if a quorum queue has no working leader for this long; 0 is no limit")
}

func (f *dlqFlags) addFlags(cmd *cobra.Command, limitUsage string) {
	f.filter.addFlags(cmd)
	f.broker.addFlags(cmd)
	cmd.Flags().StringVar(&f.queue, "queue", "", "Use only this queue's dead-letter queue (default: those of all declared queues)")
	cmd.Flags().IntVar(&f.limit, "limit", 0, limitUsage)
}

// complete fills in the default limit. It refuses an empty or zero value, such as an unset shell
// variable gives, because treating that as no flag would widen the command.
func (f *dlqFlags) complete(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	if !given("limit") {
		f.limit = unlimited
	}
	rateInRange := f.rate >= minRate && f.rate <= maxRate // This is false for NaN too.
	switch {
	case f.limit < 1:
		return usageError(cmd, fmt.Errorf("--limit is %d, but must be at least 1", f.limit))
	case f.leaderTimeout < 0:
		return usageError(cmd, fmt.Errorf("--leader-timeout is %s, but must not be negative", f.leaderTimeout))
	case given("queue") && f.queue == "":
		return usageError(cmd, errors.New("--queue is empty"))
	case given("rate") && !rateInRange:
		return usageError(cmd, fmt.Errorf("--rate is %v, but must be from %v to %d messages a second", f.rate, minRate, maxRate))
	}
	return nil
}

// findQueues returns the dead-letter queues that --queue selects. That flag takes the name of a work
// queue or of its dead-letter queue. It also takes a failed queue's, for a message that is stuck there.
func (f *dlqFlags) findQueues(wq *v1alpha1.WorkQueue) ([]deadLetterQueue, error) {
	var queues []deadLetterQueue
	for _, declared := range wq.Status.Declared.All() {
		name := contract.DeadQueue(declared.Name)
		if f.queue == contract.FailedQueue(declared.Name) {
			name = f.queue
		}
		selected := f.queue == "" || f.queue == declared.Name || f.queue == name
		if selected && slices.Contains(declared.Helpers, name) {
			queues = append(queues, deadLetterQueue{name: name, workQueue: declared.Name, classic: declared.Type == v1alpha1.QueueClassic})
		}
	}
	if len(queues) > 0 {
		return queues, nil
	}

	workQueues := wq.Status.Declared.WorkQueues()
	if f.queue != "" && len(workQueues) > 0 && !slices.Contains(workQueues, f.queue) {
		return nil, fmt.Errorf("WorkQueue %q declares no queue %q, only %q", wq.Name, f.queue, workQueues)
	}
	return nil, fmt.Errorf("WorkQueue %q has no dead-letter queue: it is not declared yet, discards failures, "+
		"or sends them to your own dead-letter exchange", wq.Name)
}

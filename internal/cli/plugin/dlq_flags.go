package plugin

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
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
	queues []string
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
	cmd.Flags().StringArrayVar(&f.queues, "queue", nil,
		"Use only this `queue`'s dead-letter queue; may be repeated (default: those of all declared queues)")
	cmd.Flags().IntVar(&f.limit, "limit", 0, limitUsage)
	refuseRepeats(cmd, "limit")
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
	case slices.Contains(f.queues, ""):
		return usageError(cmd, errors.New("--queue is empty"))
	case given("rate") && !rateInRange:
		return usageError(cmd, fmt.Errorf("--rate is %v, but must be from %v to %d messages a second", f.rate, minRate, maxRate))
	}
	return nil
}

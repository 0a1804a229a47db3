package plugin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/internal/broker/failure"
)

// A filter picks dead messages. One must pass every flag, and any value of a flag that is repeated.
type filter struct {
	reasons     []failure.Reason
	headers     map[string][]string
	routingKeys []string
	since       time.Time
}

func (f *filter) addFlags(cmd *cobra.Command) {
	reasons := slices.Sorted(maps.Keys(causes))
	f.headers = map[string][]string{}
	flags := cmd.Flags()
	flags.Func("reason", fmt.Sprintf("Only messages that failed for this `reason`, one of %v", reasons), func(list string) error {
		for word := range strings.SplitSeq(list, ",") {
			reason := failure.Reason(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "-", "_"))
			if f.reasons = append(f.reasons, reason); causes[reason] == "" {
				return fmt.Errorf("the reasons are %v", reasons)
			}
		}
		return nil
	})
	flags.Func("header", "Only messages with this header, as `name=value`", func(pair string) error {
		name, value, ok := strings.Cut(pair, "=")
		if f.headers[name] = append(f.headers[name], value); !ok || name == "" {
			return errors.New("give name=value, such as task=mail.send")
		}
		return nil
	})
	flags.StringArrayVar(&f.routingKeys, "routing-key", nil, "Only messages that were first published with this routing `key`")
	flags.Func("since", "Only messages that failed since this `time`, such as 2h or 2030-01-31T09:00:00Z", func(text string) (err error) {
		if age, err := time.ParseDuration(text); err == nil && age > 0 {
			f.since = time.Now().Add(-age)
			return nil
		}
		if f.since, err = time.Parse(time.RFC3339, text); err != nil {
			return errors.New("give a duration such as 90m or 48h, or a time such as 2030-01-31T09:00:00Z")
		}
		return nil
	})
}

func (f *filter) filters() bool {
	return len(f.reasons)+len(f.headers)+len(f.routingKeys) > 0 || !f.since.IsZero()
}

func (f *filter) match(m failure.Message) bool {
	for name, values := range f.headers {
		if value, has := m.Headers[name]; !has || !slices.Contains(values, headerText(value)) {
			return false
		}
	}
	// The broker notes whole seconds.
	return anyOf(f.reasons, m.Failure.Reason) && anyOf(f.routingKeys, m.Failure.Origin.RoutingKey) &&
		(f.since.IsZero() || m.Failure.Time.Unix() >= f.since.Unix())
}

func anyOf[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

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

// A messageFilter selects dead-lettered messages. A message must pass every flag, and passes one that
// is repeated if it has any of the values.
type messageFilter struct {
	ids         []string
	reasons     []failure.Reason
	headers     map[string][]string
	routingKeys []string
	since       time.Time
}

func knownReasons() []failure.Reason { return slices.Sorted(maps.Keys(reasonDescriptions)) }

func (f *messageFilter) addFlags(cmd *cobra.Command) {
	f.headers = map[string][]string{}
	flags := cmd.Flags()
	flags.Func("id", "Only messages with this message `id` or correlation id, which is a Celery task's id", f.addID)
	flags.Func("reason", fmt.Sprintf("Only messages that failed for this `reason`, one of %v", knownReasons()), f.addReasons)
	flags.Func("header", "Only messages with this header, as `name=value`", f.addHeader)
	flags.StringArrayVar(&f.routingKeys, "routing-key", nil, "Only messages that were first published with this routing `key`")
	flags.Func("since", "Only messages that failed since this `time`, such as 2h or 2030-01-31T09:00:00Z", f.addSince)
}

// addID refuses what an unset shell variable gives, which would match every message without an id.
func (f *messageFilter) addID(id string) error {
	if id == "" {
		return errors.New("the id is empty")
	}
	f.ids = append(f.ids, id)
	return nil
}

func (f *messageFilter) addReasons(list string) error {
	for word := range strings.SplitSeq(list, ",") {
		word = strings.ToLower(strings.TrimSpace(word))
		reason := failure.Reason(strings.ReplaceAll(word, "-", "_"))
		if !slices.Contains(knownReasons(), reason) {
			return fmt.Errorf("the reasons are %v", knownReasons())
		}
		f.reasons = append(f.reasons, reason)
	}
	return nil
}

func (f *messageFilter) addHeader(pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || name == "" {
		return errors.New("give name=value, such as task=mail.send")
	}
	f.headers[name] = append(f.headers[name], value)
	return nil
}

// addSince keeps the earliest time, because a message passes a repeated flag with any of its values.
func (f *messageFilter) addSince(text string) error {
	since, err := parseSince(text)
	if err != nil {
		return err
	}
	if f.since.IsZero() || since.Before(f.since) {
		f.since = since
	}
	return nil
}

func parseSince(text string) (time.Time, error) {
	if age, err := time.ParseDuration(text); err == nil && age > 0 {
		return time.Now().Add(-age), nil
	}
	since, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return time.Time{}, errors.New("give a duration such as 90m or 48h, or a time such as 2030-01-31T09:00:00Z")
	}
	return since, nil
}

// isSet reports whether any of the flags was given.
func (f *messageFilter) isSet() bool {
	values := len(f.ids) + len(f.reasons) + len(f.headers) + len(f.routingKeys)
	return values > 0 || !f.since.IsZero()
}

func (f *messageFilter) matches(m failure.Message) bool {
	for name, wanted := range f.headers {
		value, ok := m.Headers[name]
		if !ok || !slices.Contains(wanted, headerText(value)) {
			return false
		}
	}
	hasID := slices.Contains(f.ids, m.MessageID) || slices.Contains(f.ids, m.CorrelationID)
	if len(f.ids) > 0 && !hasID {
		return false
	}
	if len(f.reasons) > 0 && !slices.Contains(f.reasons, m.Failure.Reason) {
		return false
	}
	if len(f.routingKeys) > 0 && !slices.Contains(f.routingKeys, m.Failure.Origin.RoutingKey) {
		return false
	}
	// The broker records whole seconds.
	return f.since.IsZero() || m.Failure.Time.Unix() >= f.since.Unix()
}

package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"workqueue.dev/operator/internal/broker/failure"
)

// maxValueShown is how many bytes of a body or header the text form shows.
const maxValueShown = 1024

type shownMessage struct {
	failure.Message
	queue string
}

var causes = map[failure.Reason]string{
	failure.Rejected:      "a worker rejected it",
	failure.Expired:       "it waited longer than its TTL",
	failure.DeliveryLimit: "it passed the delivery limit: its workers crashed, or requeued it",
	failure.MaxLength:     "a full queue pushed it out",
	failure.Unknown:       "it has no record of a failure",
}

func writeDead(w io.Writer, messages []shownMessage, withQueue bool, now time.Time) {
	for i, m := range messages {
		when, f := "", m.Failure
		if !f.Time.IsZero() {
			when = ", " + ago(f.Time, now)
		}
		say(w, "%d. %s on attempt %d%s: %s", i+1, f.Reason, f.Origin.Attempt, when, causes[f.Reason])
		rows := [][]string{{"   Sent to:", fmt.Sprintf("exchange %q, routing key %q", f.Origin.Exchange, f.Origin.RoutingKey)}}
		if withQueue {
			rows = append(rows, []string{"   Queue:", m.queue})
		}
		if m.MessageID != "" {
			rows = append(rows, []string{"   ID:", m.MessageID})
		}
		headers := ownHeaders(m.Message)
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			rows = append(rows, []string{"   Header:", name + ": " + shorten(headers[name])})
		}
		table(w, append(rows,
			[]string{"   Size:", plural(m.Size, "byte") + ", " + cmp.Or(m.ContentType, "no content type")},
			[]string{"   Body:", shorten(string(m.Body))}))
		say(w, "")
	}
}

func shorten(text string) string {
	if len(text) > maxValueShown {
		return text[:maxValueShown] + "..."
	}
	return text
}

// ownHeaders leaves out the records of the broker and the operator, which the failure sums up.
func ownHeaders(m failure.Message) map[string]string {
	records := []string{"x-death", "x-first-death-", "x-last-death-", "x-delivery-count", "x-acquired-count", "x-workqueue-"}
	own := map[string]string{}
	for name, value := range m.Headers {
		if !slices.ContainsFunc(records, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			own[name] = headerText(value)
		}
	}
	return own
}

// headerText is a header's value as it is shown, and as --header and --group-by take it.
func headerText(value any) string {
	if raw, ok := value.([]byte); ok {
		return string(raw)
	}
	return fmt.Sprint(value)
}

type deadJSON struct {
	Queue       string            `json:"queue"`
	Reason      failure.Reason    `json:"reason"`
	Attempt     int               `json:"attempt"`
	FailedAt    string            `json:"failedAt,omitempty"`
	Exchange    string            `json:"exchange"`
	RoutingKey  string            `json:"routingKey"`
	MessageID   string            `json:"messageId,omitempty"`
	ContentType string            `json:"contentType,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	Size        int               `json:"size"`
	Truncated   bool              `json:"truncated,omitempty"`
	Body        *string           `json:"body,omitempty"`
	BodyBase64  []byte            `json:"bodyBase64,omitempty"`
}

func writeDeadJSON(w io.Writer, messages []shownMessage) error {
	for _, m := range messages {
		f := m.Failure
		record := deadJSON{
			Queue: m.queue, Reason: f.Reason, Attempt: f.Origin.Attempt, Exchange: f.Origin.Exchange, RoutingKey: f.Origin.RoutingKey, MessageID: m.MessageID,
			ContentType: m.ContentType, Headers: ownHeaders(m.Message), Size: m.Size, Truncated: !m.Whole(), BodyBase64: m.Body,
		}
		if !f.Time.IsZero() {
			record.FailedAt = f.Time.UTC().Format(time.RFC3339)
		}
		if utf8.Valid(m.Body) {
			record.Body, record.BodyBase64 = new(string(m.Body)), nil
		}
		if err := writeJSONLine(w, record); err != nil {
			return err
		}
	}
	return nil
}

// writeJSONLine also escapes the controls that JSON allows bare.
func writeJSONLine(w io.Writer, value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	shown := make([]byte, 0, len(line)+1)
	for _, r := range string(line) {
		if r < utf8.RuneSelf-1 || strconv.IsGraphic(r) {
			shown = utf8.AppendRune(shown, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			shown = fmt.Appendf(shown, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(shown, '\n'))
	return err
}

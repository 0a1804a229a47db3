package plugin

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"workqueue.dev/operator/internal/broker/failure"
)

// maxValueShown is how many bytes of a body or a header the text format shows.
const maxValueShown = 1024

// A deadMessage is a dead-lettered message, and the queue in which it failed.
type deadMessage struct {
	failure.Message
	workQueue string
}

var reasonDescriptions = map[failure.Reason]string{
	failure.Rejected:      "a worker rejected it",
	failure.Expired:       "it waited longer than its TTL",
	failure.DeliveryLimit: "it passed the delivery limit: its workers crashed, or requeued it",
	failure.MaxLength:     "a full queue pushed it out",
	failure.Unknown:       "it has no record of a failure",
}

// bookkeepingPrefixes start the names of the headers that the broker and the operator add. They are
// not shown, because the description of the failure sums them up.
var bookkeepingPrefixes = []string{"x-death", "x-first-death-", "x-last-death-", "x-delivery-count", "x-acquired-count", "x-workqueue-"}

func printDeadMessages(w io.Writer, messages []deadMessage, showQueue bool, now time.Time) {
	for i, m := range messages {
		reason := m.Failure.Reason
		from := m.Failure.Origin
		age := ""
		if !m.Failure.Time.IsZero() {
			age = ", " + formatAge(m.Failure.Time, now)
		}
		say(w, "%d. %s on attempt %d%s: %s", i+1, reason, from.Attempt, age, reasonDescriptions[reason])

		var rows [][]string
		addRow := func(label, value string) { rows = append(rows, []string{"   " + label + ":", value}) }
		addRow("Sent to", fmt.Sprintf("exchange %q, routing key %q", from.Exchange, from.RoutingKey))
		if showQueue {
			addRow("Queue", m.workQueue)
		}
		if m.MessageID != "" {
			addRow("ID", m.MessageID)
		}
		headers := publishersHeaders(m)
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			addRow("Header", name+": "+truncateValue(headers[name]))
		}
		addRow("Size", plural(m.Size, "byte")+", "+cmp.Or(m.ContentType, "no content type"))
		addRow("Body", truncateValue(string(m.Body)))
		printTable(w, rows)
		say(w, "")
	}
}

func truncateValue(text string) string {
	if len(text) > maxValueShown {
		return text[:maxValueShown] + "..."
	}
	return text
}

// publishersHeaders returns the headers that the message was first published with, as text.
func publishersHeaders(m deadMessage) map[string]string {
	headers := map[string]string{}
	for name, value := range m.Headers {
		isBookkeeping := slices.ContainsFunc(bookkeepingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if !isBookkeeping {
			headers[name] = headerText(value)
		}
	}
	return headers
}

// headerText is a header's value as it is shown, and as --header and --group-by compare it.
func headerText(value any) string {
	if raw, ok := value.([]byte); ok {
		return string(raw)
	}
	return fmt.Sprint(value)
}

// deadJSON is a line of dead -o json. It is for reading. Package savedmessage has the format that keeps everything.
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

func writeDeadMessagesAsJSON(w io.Writer, messages []deadMessage) error {
	for _, m := range messages {
		line := deadJSON{
			Queue:       m.workQueue,
			Reason:      m.Failure.Reason,
			Attempt:     m.Failure.Origin.Attempt,
			Exchange:    m.Failure.Origin.Exchange,
			RoutingKey:  m.Failure.Origin.RoutingKey,
			MessageID:   m.MessageID,
			ContentType: m.ContentType,
			Headers:     publishersHeaders(m),
			Size:        m.Size,
			Truncated:   !m.Whole(),
		}
		if !m.Failure.Time.IsZero() {
			line.FailedAt = m.Failure.Time.UTC().Format(time.RFC3339)
		}
		if utf8.Valid(m.Body) {
			line.Body = new(string(m.Body))
		} else {
			line.BodyBase64 = m.Body
		}
		if err := writeJSONLine(w, line); err != nil {
			return err
		}
	}
	return nil
}

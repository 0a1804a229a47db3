package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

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
	failure.Crashed:       "its worker kept crashing or disconnecting on it, while other messages succeeded",
	failure.Requeued:      "its worker kept giving it back, while other messages succeeded",
	failure.Timeout:       "its job ran past the timeout",
	failure.Expired:       "it waited longer than its TTL",
	failure.DeliveryLimit: "it passed the delivery limit: its workers crashed, or requeued it",
	failure.MaxLength:     "a full queue pushed it out",
	failure.Unknown:       "it has no record of a failure",
}

// permanentCause matches the sidecar's own words at the start of a cause, for the status and the exit code
// that skip the retries. No other header records that.
var permanentCause = regexp.MustCompile(`^the (service answered 422|command exited with 65)\b`)

// describeFailure claims no more than the record shows. The reason rejected is also that of a handler's
// failure, and of a crash or a timeout whose record never reached the operator.
func describeFailure(record failure.Record) string {
	switch {
	case record.Reason != failure.Rejected:
	case permanentCause.MatchString(record.Cause.Error):
		return "its handler failed it permanently, which skips any retries"
	case record.Cause.Error != "":
		return "its job failed"
	case record.Cause.Pod == "":
		return "its job failed, and no cause was recorded"
	}
	return reasonDescriptions[record.Reason]
}

// bookkeepingPrefixes start the names of the headers that the broker and the operator add. They are
// not shown, because the description of the failure sums them up.
var bookkeepingPrefixes = []string{"x-death", "x-first-death-", "x-last-death-", "x-delivery-count", "x-acquired-count", "x-workqueue-"}

func printDeadMessages(w io.Writer, messages []deadMessage, showQueue bool, now time.Time) {
	for i, m := range messages {
		from := m.Failure.Origin
		age := ""
		if !m.Failure.Time.IsZero() {
			age = ", " + formatAge(m.Failure.Time, now)
		}
		say(w, "%d. %s on attempt %d%s: %s", i+1, m.Failure.Reason, from.Attempt, age, describeFailure(m.Failure))

		var rows [][]string
		// A row with no label continues the one before.
		addRow := func(label, value string) {
			if label != "" {
				label = "   " + label + ":"
			}
			rows = append(rows, []string{label, value})
		}
		addCauseRows(addRow, m.Failure)
		if id := cmp.Or(m.MessageID, m.CorrelationID); id != "" {
			addRow("ID", id)
		}
		addRow("Sent to", fmt.Sprintf("exchange %q, routing key %q", from.Exchange, from.RoutingKey))
		if showQueue {
			addRow("Queue", m.workQueue)
		}
		addHeaderRows(addRow, m)
		addRow("Size", plural(m.Size, "byte")+", "+cmp.Or(m.ContentType, "no content type"))
		addRow("Body", truncateValue(string(m.Body)))
		printTable(w, rows)
		say(w, "")
	}
}

func addCauseRows(addRow func(label, value string), record failure.Record) {
	cause := record.Cause
	label := "Error"
	for line := range strings.Lines(cutMiddle(cause.Error, maxValueShown)) {
		addRow(label, strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
		label = ""
	}
	if cause.Pod != "" {
		addRow("Pod", truncateValue(cause.Pod))
	}
	if !cause.StartedAt.IsZero() {
		addRow("Ran", fmt.Sprintf("for %s from %s", formatElapsed(cause.Duration), formatTime(cause.StartedAt)))
	}
}

// celeryHeaders are on every message of Celery's, and are mostly empty or its own bookkeeping.
var celeryHeaders = []string{
	"lang", "task", "id", "argsrepr", "kwargsrepr", "origin", "root_id", "parent_id", "shadow", "group", "group_index",
	"timelimit", "ignore_result", "replaced_task_nesting", "stamped_headers", "stamps",
}

// addHeaderRows sums up a Celery task in one row.
func addHeaderRows(addRow func(label, value string), m deadMessage) {
	headers := publishersHeaders(m)
	if headers["task"] != "" && headers["id"] == m.CorrelationID && m.CorrelationID != "" {
		addRow("Task", truncateValue(strings.TrimSpace(headers["task"]+" "+headers["argsrepr"]+" "+headers["kwargsrepr"])))
		maps.DeleteFunc(headers, func(name, text string) bool {
			isFirstTry := name == "retries" && text == "0"
			return slices.Contains(celeryHeaders, name) || m.Headers[name] == nil || isFirstTry
		})
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		addRow("Header", name+": "+truncateValue(headers[name]))
	}
}

// formatTime gives "" for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func truncateValue(text string) string {
	if len(text) > maxValueShown {
		return trimPartialRune(text[:maxValueShown]) + "..."
	}
	return text
}

// trimPartialRune is for text whose end was cut off. It removes what is left of a character that was cut in two.
func trimPartialRune(text string) string {
	for start := len(text) - 1; start >= max(len(text)-utf8.UTFMax, 0); start-- {
		if !utf8.RuneStart(text[start]) {
			continue
		}
		if utf8.FullRuneInString(text[start:]) {
			return text
		}
		return text[:start]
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

// headerText is a header's value as it is shown, and as --header and --group-by compare it. Text and
// numbers are as they are, and a null, a list or a table is JSON.
func headerText(value any) string {
	switch v := value.(type) {
	case []byte:
		return string(v)
	case nil, []any, amqp.Table:
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		// JSON has no NaN.
		if encoder.Encode(v) == nil {
			return strings.TrimSuffix(encoded.String(), "\n")
		}
	}
	return fmt.Sprint(value)
}

// deadJSON is a line of dead -o json. It is for reading. Package savedmessage has the format that keeps everything.
type deadJSON struct {
	Queue         string            `json:"queue"`
	Reason        failure.Reason    `json:"reason"`
	Attempt       int               `json:"attempt"`
	FailedAt      string            `json:"failedAt,omitempty"`
	Error         string            `json:"error,omitempty"`
	Pod           string            `json:"pod,omitempty"`
	StartedAt     string            `json:"startedAt,omitempty"`
	DurationMS    int64             `json:"durationMs,omitempty"`
	Exchange      string            `json:"exchange"`
	RoutingKey    string            `json:"routingKey"`
	MessageID     string            `json:"messageId,omitempty"`
	CorrelationID string            `json:"correlationId,omitempty"`
	ContentType   string            `json:"contentType,omitempty"`
	Headers       map[string]string `json:"headers,omitempty"`
	Size          int               `json:"size"`
	Truncated     bool              `json:"truncated,omitempty"`
	Body          *string           `json:"body,omitempty"`
	BodyBase64    []byte            `json:"bodyBase64,omitempty"`
}

func writeDeadMessagesAsJSON(w io.Writer, messages []deadMessage) error {
	for _, m := range messages {
		line := deadJSON{
			Queue:         m.workQueue,
			Reason:        m.Failure.Reason,
			Attempt:       m.Failure.Origin.Attempt,
			FailedAt:      formatTime(m.Failure.Time),
			Error:         m.Failure.Cause.Error,
			Pod:           m.Failure.Cause.Pod,
			StartedAt:     formatTime(m.Failure.Cause.StartedAt),
			DurationMS:    m.Failure.Cause.Duration.Milliseconds(),
			Exchange:      m.Failure.Origin.Exchange,
			RoutingKey:    m.Failure.Origin.RoutingKey,
			MessageID:     m.MessageID,
			CorrelationID: m.CorrelationID,
			ContentType:   m.ContentType,
			Headers:       publishersHeaders(m),
			Size:          m.Size,
			Truncated:     !m.Whole(),
		}
		text := string(m.Body)
		if !m.Whole() {
			text = trimPartialRune(text)
		}
		if utf8.ValidString(text) {
			line.Body = &text
		} else {
			line.BodyBase64 = m.Body
		}
		if err := writeJSONLine(w, line); err != nil {
			return err
		}
	}
	return nil
}

//go:build unix

package handler

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/origin"
)

const contentType = "Content-Type"

// metadata is what a target is told of a message besides its body. Any publisher chooses its content, so
// each name is safe for an HTTP header and an environment variable, and no value has a control character.
type metadata []field

type field struct{ name, value string }

func metadataOf(queue string, d *amqp.Delivery) metadata {
	from := origin.Of(d)
	fields := metadata{
		{"Queue", queue},
		{"Attempt", strconv.Itoa(from.Attempt)},
		{"Exchange", from.Exchange},
		{"Routing-Key", from.RoutingKey},
		{contentType, d.ContentType},
		{"Content-Encoding", d.ContentEncoding},
		{"Message-Id", d.MessageId},
		{"Correlation-Id", d.CorrelationId},
		{"Reply-To", d.ReplyTo},
		{"Type", d.Type},
	}
	fields = slices.DeleteFunc(fields, func(f field) bool { return f.value == "" })
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		// The operator's own headers are among the fields above.
		if isSafeName(name) && !strings.HasPrefix(name, "x-workqueue-") {
			fields = append(fields, field{"Header-" + name, headerText(d.Headers[name])})
		}
	}
	for i := range fields {
		fields[i].value = strings.Map(blankControl, fields[i].value)
	}
	return fields
}

func isSafeName(name string) bool {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	return name != "" && strings.Trim(name, safe) == ""
}

func blankControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

func headerText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case []byte:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339)
	case amqp.Table, []any, amqp.Decimal:
		encoded, _ := json.Marshal(v) // a NaN leaves it empty
		return string(encoded)
	}
	return fmt.Sprint(value)
}

func (m metadata) httpHeaders() http.Header {
	headers := make(http.Header, len(m))
	for _, f := range m {
		if f.name == contentType {
			headers.Set(contentType, f.value)
		} else {
			headers.Set("X-Workqueue-"+f.name, f.value)
		}
		// Tracing libraries look for the headers of W3C Trace Context under their own names.
		if name := strings.ToLower(f.name); name == "header-traceparent" || name == "header-tracestate" {
			headers.Set(strings.TrimPrefix(name, "header-"), f.value)
		}
	}
	return headers
}

var toUnderscores = strings.NewReplacer("-", "_", ".", "_")

// environment gives variables without the prefix that the runner adds.
func (m metadata) environment() map[string]string {
	variables := make(map[string]string, len(m))
	for _, f := range m {
		variables[strings.ToUpper(toUnderscores.Replace(f.name))] = f.value
	}
	return variables
}

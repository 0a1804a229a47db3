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

	"workqueue.dev/operator/internal/broker/origin"
)

const contentType = "Content-Type"

// about is what a handler is told of a message. Any publisher chooses its content, so each name is
// safe for an HTTP header and a variable, and no value has a control character.
type about []fact

type fact struct{ name, value string }

func aboutOf(queue string, d *amqp.Delivery) about {
	from := origin.Of(d)
	a := slices.DeleteFunc(about{
		{"Queue", queue}, {"Attempt", strconv.Itoa(from.Attempt)},
		{"Exchange", from.Exchange}, {"Routing-Key", from.RoutingKey},
		{contentType, d.ContentType}, {"Content-Encoding", d.ContentEncoding},
		{"Message-Id", d.MessageId}, {"Correlation-Id", d.CorrelationId}, {"Reply-To", d.ReplyTo}, {"Type", d.Type},
	}, func(f fact) bool { return f.value == "" })
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		// The operator's own headers are among the facts above.
		if name != "" && !strings.ContainsFunc(name, isOdd) && !strings.HasPrefix(name, "x-workqueue-") {
			a = append(a, fact{"Header-" + name, text(d.Headers[name])})
		}
	}
	for i := range a {
		a[i].value = strings.Map(blankControl, a[i].value)
	}
	return a
}

func isOdd(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
}

func blankControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

func text(value any) string {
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

func (a about) headers() http.Header {
	headers := make(http.Header, len(a))
	for _, f := range a {
		if f.name != contentType {
			f.name = "X-Workqueue-" + f.name
		}
		headers.Set(f.name, f.value)
	}
	return headers
}

var underscores = strings.NewReplacer("-", "_", ".", "_")

// variables lack the prefix that the runner adds.
func (a about) variables() map[string]string {
	variables := make(map[string]string, len(a))
	for _, f := range a {
		variables[strings.ToUpper(underscores.Replace(f.name))] = f.value
	}
	return variables
}

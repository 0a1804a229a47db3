package wire

import (
	"bytes"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// maxDepth is how deep arrays and tables are read.
const maxDepth = 32

// Raw is a header's value as it is on the wire, from its type on. It stands for one that is nested
// too deeply to read. Every other value has the type that amqp091 gives it.
type Raw []byte

func (r *reader) table(depth int) amqp.Table {
	table := amqp.Table{}
	for entries := (reader{rest: r.long()}); len(entries.rest) > 0; {
		name := entries.short()
		table[name] = entries.value(depth + 1)
	}
	return table
}

func (r *reader) value(depth int) any {
	whole := r.rest
	kind := r.number(1)
	if depth > maxDepth && (kind == 'A' || kind == 'F') {
		r.long()
		return Raw(bytes.Clone(whole[:len(whole)-len(r.rest)]))
	}
	switch kind {
	case 't':
		return r.number(1) != 0
	case 'b':
		return int8(r.number(1))
	case 'B':
		return uint8(r.number(1))
	case 's':
		return int16(r.number(2))
	case 'u':
		return uint16(r.number(2))
	case 'I':
		return int32(r.number(4))
	case 'i':
		return uint32(r.number(4))
	case 'l', 'L':
		return int64(r.number(8))
	case 'f':
		return math.Float32frombits(uint32(r.number(4)))
	case 'd':
		return math.Float64frombits(r.number(8))
	case 'D':
		return amqp.Decimal{Scale: uint8(r.number(1)), Value: int32(r.number(4))}
	case 'T':
		return time.Unix(int64(r.number(8)), 0)
	case 'S':
		return string(r.long())
	case 'x':
		return bytes.Clone(r.long())
	case 'F':
		return r.table(depth)
	case 'A':
		values := []any{}
		for elements := (reader{rest: r.long()}); len(elements.rest) > 0; {
			values = append(values, elements.value(depth+1))
		}
		return values
	}
	return nil
}

func (w *writer) table(table amqp.Table) {
	w.sized(func() {
		for name, value := range table {
			w.short(name)
			w.value(value)
		}
	})
}

func (w *writer) value(value any) {
	if raw, ok := value.(Raw); ok {
		w.data = append(w.data, raw...)
		return
	}
	kind := kindOf(value)
	w.data = append(w.data, kind)
	switch v := value.(type) {
	case nil:
	case time.Time:
		w.number(v.Unix())
	case string:
		w.sized(func() { w.data = append(w.data, v...) })
	case []byte:
		w.sized(func() { w.data = append(w.data, v...) })
	case amqp.Table:
		w.table(v)
	case []any:
		w.sized(func() {
			for _, element := range v {
				w.value(element)
			}
		})
	default:
		if kind == 0 {
			w.err = fmt.Errorf("a header cannot hold a %T", value)
			return
		}
		w.number(v)
	}
}

func kindOf(value any) byte {
	switch value.(type) {
	case nil:
		return 'V'
	case bool:
		return 't'
	case int8:
		return 'b'
	case uint8:
		return 'B'
	case int16:
		return 's'
	case uint16:
		return 'u'
	case int32:
		return 'I'
	case uint32:
		return 'i'
	case int64:
		return 'l'
	case float32:
		return 'f'
	case float64:
		return 'd'
	case amqp.Decimal:
		return 'D'
	case time.Time:
		return 'T'
	case string:
		return 'S'
	case []byte:
		return 'x'
	case amqp.Table:
		return 'F'
	case []any:
		return 'A'
	}
	return 0
}

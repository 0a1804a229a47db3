package plugin

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/codec"
)

// JSON has fewer types than AMQP, so a value of another type is saved as a string with the type's
// name before it, such as "int32:5". These read them.
var valueReaders = map[string]func(string) (any, error){
	"int8": scan[int8], "uint8": scan[uint8], "int16": scan[int16], "uint16": scan[uint16],
	"int32": scan[int32], "uint32": scan[uint32], "int64": scan[int64], "float32": scan[float32], "float64": scan[float64],
	"base64": fromBase64[string], "bytes": fromBase64[[]byte], "raw": fromBase64[codec.Value],
	"time": func(text string) (any, error) {
		seconds, err := strconv.ParseInt(text, 10, 64)
		return time.Unix(seconds, 0), err
	},
	"decimal": func(text string) (any, error) {
		var d amqp.Decimal
		_, err := fmt.Sscanf(text+"\n", "%de-%d\n", &d.Value, &d.Scale)
		return d, err
	},
}

func scan[N any](text string) (any, error) {
	var n N
	_, err := fmt.Sscanln(text, &n)
	return n, err
}

func fromBase64[T ~string | ~[]byte](text string) (any, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	return T(data), err
}

func encodeValue(value any) any {
	switch v := value.(type) {
	case nil, bool:
		return v
	case string:
		return encodeText(v)
	case []byte:
		return "bytes:" + base64.StdEncoding.EncodeToString(v)
	case codec.Value:
		return "raw:" + base64.StdEncoding.EncodeToString(v)
	case time.Time:
		return fmt.Sprint("time:", v.Unix())
	case amqp.Decimal:
		return fmt.Sprintf("decimal:%de-%d", v.Value, v.Scale)
	case amqp.Table:
		return encodeTable(v)
	case []any:
		values := make([]any, len(v))
		for i, element := range v {
			values[i] = encodeValue(element)
		}
		return values
	}
	return fmt.Sprintf("%T:%[1]v", value)
}

// encodeText leaves text as it is, unless it is not UTF-8 or would be read as another type.
func encodeText(text string) string {
	if kind, _, typed := strings.Cut(text, ":"); utf8.ValidString(text) && (!typed || valueReaders[kind] == nil) {
		return text
	}
	return "base64:" + base64.StdEncoding.EncodeToString([]byte(text))
}

func encodeTable(table amqp.Table) map[string]any {
	encoded := make(map[string]any, len(table))
	for name, value := range table {
		encoded[encodeText(name)] = encodeValue(value)
	}
	return encoded
}

func decodeValue(value any) (decoded any, err error) {
	switch v := value.(type) {
	case string:
		if kind, text, typed := strings.Cut(v, ":"); typed && valueReaders[kind] != nil {
			return valueReaders[kind](text)
		}
	case float64:
		return nil, fmt.Errorf(`a number needs its type, as in "int32:%v"`, v)
	case map[string]any:
		return decodeTable(v)
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = decodeValue(v[i])
		}
	}
	return value, err
}

func decodeTable(encoded map[string]any) (amqp.Table, error) {
	table := make(amqp.Table, len(encoded))
	for key, value := range encoded {
		var name savedText
		err := name.UnmarshalText([]byte(key))
		if err == nil {
			table[string(name)], err = decodeValue(value)
		}
		if err != nil {
			return nil, fmt.Errorf("header %q: %w", key, err)
		}
	}
	return table, nil
}

// A savedText is a property that may hold any bytes.
type savedText string

func (t savedText) MarshalText() ([]byte, error) { return []byte(encodeText(string(t))), nil }

func (t *savedText) UnmarshalText(encoded []byte) error {
	value, err := decodeValue(string(encoded))
	text, isText := value.(string)
	if *t = savedText(text); err == nil && !isText {
		return fmt.Errorf("%q is not text", encoded)
	}
	return err
}

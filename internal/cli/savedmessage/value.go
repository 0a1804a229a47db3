package savedmessage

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

// JSON has fewer types than AMQP. So a value of any other type than null, boolean, string, table or
// list is saved as a string that starts with the type's name, such as "int32:5". parsers has a function
// for each name.
var parsers = map[string]func(string) (any, error){
	"int8":    parseNumber[int8],
	"uint8":   parseNumber[uint8],
	"int16":   parseNumber[int16],
	"uint16":  parseNumber[uint16],
	"int32":   parseNumber[int32],
	"uint32":  parseNumber[uint32],
	"int64":   parseNumber[int64],
	"float32": parseNumber[float32],
	"float64": parseNumber[float64],
	"decimal": parseDecimal,
	"time":    parseTime,
	"base64":  parseBase64[string],
	"bytes":   parseBase64[[]byte],
	"raw":     parseBase64[codec.Value],
}

func parseNumber[N any](s string) (any, error) {
	var n N
	_, err := fmt.Sscanln(s, &n)
	return n, err
}

func parseDecimal(s string) (any, error) {
	var d amqp.Decimal
	// The newline makes anything after the number an error.
	_, err := fmt.Sscanf(s+"\n", "%de-%d\n", &d.Value, &d.Scale)
	return d, err
}

func parseTime(s string) (any, error) {
	seconds, err := strconv.ParseInt(s, 10, 64)
	return time.Unix(seconds, 0), err
}

func parseBase64[T ~string | ~[]byte](s string) (any, error) {
	data, err := base64.StdEncoding.DecodeString(s)
	return T(data), err
}

// cutType returns the parser for the type's name that s starts with, and the rest of s. The parser is
// nil for an ordinary string.
func cutType(s string) (parse func(string) (any, error), rest string) {
	name, rest, found := strings.Cut(s, ":")
	if !found {
		return nil, ""
	}
	return parsers[name], rest
}

func encodeValue(value any) any {
	switch v := value.(type) {
	case nil, bool:
		return v
	case string:
		return encodeString(v)
	case []byte:
		return "bytes:" + base64.StdEncoding.EncodeToString(v)
	case codec.Value:
		return "raw:" + base64.StdEncoding.EncodeToString(v)
	case time.Time:
		return fmt.Sprintf("time:%d", v.Unix())
	case amqp.Decimal:
		return fmt.Sprintf("decimal:%de-%d", v.Value, v.Scale)
	case amqp.Table:
		return encodeTable(v)
	case []any:
		elements := make([]any, len(v))
		for i, element := range v {
			elements[i] = encodeValue(element)
		}
		return elements
	default: // Only the numbers are left, and they go by their names in Go.
		return fmt.Sprintf("%T:%v", v, v)
	}
}

// encodeString leaves a string as it is, unless it is not UTF-8 or would be read as another type.
func encodeString(s string) string {
	parse, _ := cutType(s)
	if parse == nil && utf8.ValidString(s) {
		return s
	}
	return "base64:" + base64.StdEncoding.EncodeToString([]byte(s))
}

func encodeTable(table amqp.Table) map[string]any {
	encoded := make(map[string]any, len(table))
	for name, value := range table {
		encoded[encodeString(name)] = encodeValue(value)
	}
	return encoded
}

func decodeValue(encoded any) (any, error) {
	switch v := encoded.(type) {
	case string:
		if parse, rest := cutType(v); parse != nil {
			return parse(rest)
		}
		return v, nil
	case float64:
		return nil, fmt.Errorf(`a number needs its type, as in "int32:%v"`, v)
	case map[string]any:
		return decodeTable(v)
	case []any:
		elements := make([]any, len(v))
		for i, element := range v {
			decoded, err := decodeValue(element)
			if err != nil {
				return nil, err
			}
			elements[i] = decoded
		}
		return elements, nil
	default: // This is null or a boolean.
		return v, nil
	}
}

func decodeString(encoded string) (string, error) {
	value, err := decodeValue(encoded)
	if err != nil {
		return "", err
	}
	s, ok := value.(string)
	if !ok {
		return "", fmt.Errorf("%q is not text", encoded)
	}
	return s, nil
}

func decodeTable(encoded map[string]any) (amqp.Table, error) {
	table := make(amqp.Table, len(encoded))
	for encodedName, encodedValue := range encoded {
		name, err := decodeString(encodedName)
		if err != nil {
			return nil, fmt.Errorf("header %q: %w", encodedName, err)
		}
		value, err := decodeValue(encodedValue)
		if err != nil {
			return nil, fmt.Errorf("header %q: %w", encodedName, err)
		}
		table[name] = value
	}
	return table, nil
}

// A text is a message property that may hold any bytes. It is saved as a header's string is.
type text string

func (t text) MarshalText() ([]byte, error) { return []byte(encodeString(string(t))), nil }

func (t *text) UnmarshalText(encoded []byte) error {
	s, err := decodeString(string(encoded))
	*t = text(s)
	return err
}

package topology

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"time"
)

// A Value is an argument's or a policy key's value, as compact JSON. The zero value is absent.
type Value string

// Settings are a queue's arguments, or a policy's definition.
type Settings map[string]Value

// Text is a string value.
func Text(s string) Value {
	data, _ := json.Marshal(s) // cannot fail for a string
	return Value(data)
}

// Int is an integer value.
func Int(n int64) Value { return Value(strconv.FormatInt(n, 10)) }

// Text is the string, or "" for a value of another type.
func (v Value) Text() (s string) {
	_ = json.Unmarshal([]byte(v), &s)
	return s
}

// Int is the integer, if it is one.
func (v Value) Int() (int64, bool) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	return n, err == nil
}

// Duration reads a number of milliseconds, if it is one. What is too long for a Duration is cut short.
func (v Value) Duration() (time.Duration, bool) {
	const maxMilliseconds = math.MaxInt64 / int64(time.Millisecond)
	milliseconds, ok := v.Int()
	if !ok {
		return 0, false
	}
	return time.Duration(min(milliseconds, maxMilliseconds)) * time.Millisecond, true
}

// String is for messages.
func (v Value) String() string {
	if v == "" {
		return "unset"
	}
	return string(v)
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v), nil }

// UnmarshalJSON spells equal values alike, so that they compare equal.
func (v *Value) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return err
	}
	if number, ok := decoded.(json.Number); ok {
		// The broker writes 1e30 as 1.0e30.
		if _, isInt := Value(number).Int(); !isInt {
			decoded, _ = number.Float64() // Marshal refuses one that is out of range
		}
	}
	data, err := json.Marshal(decoded)
	*v = Value(data)
	return err
}

// UnmarshalJSON takes the [] that the broker writes for an empty table.
func (s *Settings) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil
	}
	return json.Unmarshal(data, (*map[string]Value)(s))
}

// Table is the form that AMQP takes, in which an integer must not be a float.
func (s Settings) Table() map[string]any {
	table := make(map[string]any, len(s))
	for key, value := range s {
		var decoded any
		if n, ok := value.Int(); ok {
			decoded = n
		} else {
			_ = json.Unmarshal([]byte(value), &decoded) // a Value is valid JSON
		}
		table[key] = decoded
	}
	return table
}

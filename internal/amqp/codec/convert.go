package codec

import (
	"bytes"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// maxDepth is how deeply nested arrays and tables are converted. A publisher chooses the depth, and
// each level takes stack.
const maxDepth = 32

// Decode converts a table to the Go types that amqp091-go uses, in memory of their own. An array or a
// table that is nested too deeply stays a Value, which EncodeTable writes back as it was.
func (t Table) Decode() amqp.Table { return decodeTable(t, 0) }

func decodeTable(t Table, depth int) amqp.Table {
	table := amqp.Table{}
	for name, value := range t.All() {
		table[string(name)] = decodeValue(value, depth+1)
	}
	return table
}

func decodeArray(encoded []byte, depth int) []any {
	values := []any{}
	d := NewDecoder(encoded)
	for len(d.rest) > 0 {
		values = append(values, decodeValue(d.value(), depth+1))
	}
	return values
}

func decodeValue(v Value, depth int) any {
	d := NewDecoder(v)
	kind := d.Octet()
	isNested := kind == typeArray || kind == typeTable
	if isNested && depth > maxDepth {
		return Value(bytes.Clone(v))
	}
	switch kind {
	case typeBool:
		return d.Octet() != 0
	case typeInt8:
		return int8(d.Octet())
	case typeUint8:
		return d.Octet()
	case typeInt16:
		return int16(d.Short())
	case typeUint16:
		return d.Short()
	case typeInt32:
		return int32(d.Long())
	case typeUint32:
		return d.Long()
	case typeInt64, typeInt64Spec:
		return int64(d.LongLong())
	case typeFloat32:
		return math.Float32frombits(d.Long())
	case typeFloat64:
		return math.Float64frombits(d.LongLong())
	case typeDecimal:
		scale := d.Octet()
		return amqp.Decimal{Scale: scale, Value: int32(d.Long())}
	case typeTimestamp:
		return time.Unix(int64(d.LongLong()), 0)
	case typeString:
		return string(d.LongString())
	case typeBytes:
		return bytes.Clone(d.LongString())
	case typeArray:
		return decodeArray(d.LongString(), depth)
	case typeTable:
		return decodeTable(d.LongString(), depth)
	}
	return nil
}

// EncodeTable is the reverse of Table.Decode. It fails for a table that AMQP cannot hold.
func EncodeTable(table amqp.Table) (Table, error) {
	var e Encoder
	for name, value := range table {
		if err := CheckShortString(name); err != nil {
			return nil, err
		}
		var err error
		e, err = encodeValue(e.ShortString(name), value)
		if err != nil {
			return nil, err
		}
	}
	return e.Bytes(), nil
}

// CheckShortString returns an error for text that Encoder.ShortString would cut off.
func CheckShortString(text string) error {
	if len(text) > MaxShortString {
		return fmt.Errorf("%.40q... has %d bytes, but a property or a header's name can have %d", text, len(text), MaxShortString)
	}
	return nil
}

func encodeArray(values []any) ([]byte, error) {
	var e Encoder
	for _, value := range values {
		var err error
		e, err = encodeValue(e, value)
		if err != nil {
			return nil, err
		}
	}
	return e.Bytes(), nil
}

func encodeValue(e Encoder, value any) (Encoder, error) {
	switch v := value.(type) {
	case Value:
		return e.Raw(v), nil
	case nil:
		return e.Octet(typeVoid), nil
	case bool:
		return e.Octet(typeBool).Flags(v), nil
	case int8:
		return e.Octet(typeInt8).Octet(byte(v)), nil
	case uint8:
		return e.Octet(typeUint8).Octet(v), nil
	case int16:
		return e.Octet(typeInt16).Short(uint16(v)), nil
	case uint16:
		return e.Octet(typeUint16).Short(v), nil
	case int32:
		return e.Octet(typeInt32).Long(uint32(v)), nil
	case uint32:
		return e.Octet(typeUint32).Long(v), nil
	case int64:
		return e.Octet(typeInt64).LongLong(uint64(v)), nil
	case float32:
		return e.Octet(typeFloat32).Long(math.Float32bits(v)), nil
	case float64:
		return e.Octet(typeFloat64).LongLong(math.Float64bits(v)), nil
	case amqp.Decimal:
		return e.Octet(typeDecimal).Octet(v.Scale).Long(uint32(v.Value)), nil
	case time.Time:
		return e.Octet(typeTimestamp).LongLong(uint64(v.Unix())), nil
	case string:
		return e.Octet(typeString).LongString([]byte(v)), nil
	case []byte:
		return e.Octet(typeBytes).LongString(v), nil
	case []any:
		encoded, err := encodeArray(v)
		return e.Octet(typeArray).LongString(encoded), err
	case amqp.Table:
		encoded, err := EncodeTable(v)
		return e.Octet(typeTable).LongString(encoded), err
	}
	return e, fmt.Errorf("a header cannot hold a %T", value)
}

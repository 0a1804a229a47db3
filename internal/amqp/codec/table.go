package codec

import (
	"iter"
	"slices"
)

// A Table is the entries of a field table in their wire format, without the size that comes before them.
type Table []byte

// A Value is one of a table's or an array's values in its wire format, from the byte that gives its type.
type Value []byte

// An Entry is a name and its value in a table.
type Entry struct {
	Name  string
	Value Value
}

// The types of values. These are RabbitMQ's, which differ from those in the specification.
const (
	typeVoid      = 'V'
	typeBool      = 't'
	typeInt8      = 'b'
	typeUint8     = 'B'
	typeInt16     = 's'
	typeUint16    = 'u'
	typeInt32     = 'I'
	typeUint32    = 'i'
	typeInt64     = 'l'
	typeInt64Spec = 'L'
	typeFloat32   = 'f'
	typeFloat64   = 'd'
	typeDecimal   = 'D'
	typeTimestamp = 'T'
	typeString    = 'S'
	typeBytes     = 'x'
	typeArray     = 'A'
	typeTable     = 'F'
)

// Table reads a field table, and fails unless each of its entries can be told from the next.
func (d *Decoder) Table() Table {
	table := d.LongString()
	entries := NewDecoder(table)
	for len(entries.rest) > 0 {
		entries.ShortString()
		entries.value()
	}
	if entries.failed {
		d.fail()
	}
	return table
}

func (d *Decoder) value() Value {
	start := d.rest
	switch d.Octet() {
	case typeVoid:
	case typeBool, typeInt8, typeUint8:
		d.take(1)
	case typeInt16, typeUint16:
		d.take(2)
	case typeInt32, typeUint32, typeFloat32:
		d.take(4)
	case typeDecimal:
		d.take(5)
	case typeInt64, typeInt64Spec, typeFloat64, typeTimestamp:
		d.take(8)
	case typeString, typeBytes, typeArray, typeTable:
		d.LongString()
	default:
		d.fail()
	}
	if d.failed {
		return nil
	}
	return start[:len(start)-len(d.rest)]
}

// All yields each name and value, up to the first that cannot be read. They share the table's memory.
func (t Table) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		d := NewDecoder(t)
		for len(d.rest) > 0 {
			name := d.ShortString()
			value := d.value()
			if d.failed || !yield(name, value) {
				return
			}
		}
	}
}

// With returns a copy that has the given entries in the place of any with the same names.
func (t Table) With(entries ...Entry) Table {
	var e Encoder
	for name, value := range t.All() {
		replaced := slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Name == string(name) })
		if !replaced {
			e = e.ShortBytes(name).Raw(value)
		}
	}
	for _, entry := range entries {
		e = e.ShortString(entry.Name).Raw(entry.Value)
	}
	return e.Bytes()
}

// StringValue encodes text.
func StringValue(text string) Value {
	return Encoder{}.Octet(typeString).LongString([]byte(text)).Bytes()
}

// Int32Value encodes a number.
func Int32Value(n int32) Value {
	return Encoder{}.Octet(typeInt32).Long(uint32(n)).Bytes()
}

// Text reads a string without copying it.
func (v Value) Text() (text []byte, ok bool) {
	d := NewDecoder(v)
	if d.Octet() != typeString {
		return nil, false
	}
	return d.LongString(), true
}

// Bytes reads a byte array without copying it.
func (v Value) Bytes() (data []byte, ok bool) {
	d := NewDecoder(v)
	if d.Octet() != typeBytes {
		return nil, false
	}
	return d.LongString(), true
}

// Int64 reads a number of any integer type.
func (v Value) Int64() (n int64, ok bool) {
	d := NewDecoder(v)
	switch d.Octet() {
	case typeInt8:
		return int64(int8(d.Octet())), true
	case typeUint8:
		return int64(d.Octet()), true
	case typeInt16:
		return int64(int16(d.Short())), true
	case typeUint16:
		return int64(d.Short()), true
	case typeInt32:
		return int64(int32(d.Long())), true
	case typeUint32:
		return int64(d.Long()), true
	case typeInt64, typeInt64Spec:
		return int64(d.LongLong()), true
	}
	return 0, false
}

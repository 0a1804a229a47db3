package sidecar

import "slices"

// An entry of a field table. Its value is encoded, and begins with its type.
type entry struct {
	name  string
	value []byte
}

func textEntry(name, text string) entry {
	return entry{name, encoder{}.octet('S').longString([]byte(text)).buffer}
}

func numberEntry(name string, n uint16) entry {
	return entry{name, encoder{}.octet('I').long(uint32(n)).buffer}
}

// table reads a field table, and visits the name and the bytes of each entry.
func (d *decoder) table(visit func(name string, whole []byte)) {
	table := decoder{rest: d.longString()}
	for len(table.rest) > 0 {
		from := table.rest
		name := string(table.shortString())
		table.skipValue()
		visit(name, from[:len(from)-len(table.rest)])
	}
	d.broken = d.broken || table.broken
}

// tableWith reads a field table and returns it with the given entries in the place of any of
// the same name. The other entries keep their bytes.
func (d *decoder) tableWith(entries ...entry) []byte {
	var out encoder
	d.table(func(name string, whole []byte) {
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.name == name }) {
			out = out.raw(whole)
		}
	})
	for _, e := range entries {
		out = out.shortString(e.name).raw(e.value)
	}
	return out.buffer
}

// skipValue knows RabbitMQ's types, which differ from the specification's.
func (d *decoder) skipValue() {
	switch d.octet() {
	case 'V':
	case 't', 'b', 'B':
		d.take(1)
	case 's', 'u':
		d.take(2)
	case 'I', 'i', 'f':
		d.take(4)
	case 'D':
		d.take(5)
	case 'l', 'L', 'd', 'T':
		d.take(8)
	case 'S', 'x', 'A', 'F':
		d.longString()
	default:
		d.rest, d.broken = nil, true
	}
}

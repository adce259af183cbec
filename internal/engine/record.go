package engine

import (
	"strings"

	"github.com/scrub/scrub/internal/schema"
)

// This file is for callers that keep single rows themselves, in the encoding that Buffers use.

// Read returns the input's value for the event in f. It may run the host's own code.
func (in *Input) Read(f *Frame) Value { return in.node.eval(f.Event, f) }

// RowSize bounds the bytes that AppendRow adds.
func RowSize(row []Value) int {
	size := len(row) * maxValueOverhead
	for i := range row {
		size += len(row[i].str)
	}
	return size
}

// AppendRow encodes values that are not failures.
func AppendRow(data []byte, row []Value) []byte {
	for i := range row {
		data = appendValue(data, row[i])
	}
	return data
}

// ReadRow fills row from what AppendRow wrote, and reports whether that held enough. The values are
// valid until data changes.
func ReadRow(data []byte, row []Value) bool {
	d := newDecoder(data)
	return d.values(row)
}

// cutMark ends what Clip has shortened.
const cutMark = "…"

// Clip returns v with about size bytes of content at most. A failure becomes its message, in brackets.
func Clip(v Value, size int) Value {
	if v.kind != failure && len(v.str) <= size {
		return v
	}
	return clip(v, size)
}

func clip(v Value, size int) Value {
	switch v.kind {
	case failure:
		return String("(" + v.str + ")")
	case schema.List:
		var list ListBuilder
		for element := range v.Elements() {
			if len(list.data) >= size {
				list.Add(String(cutMark))
				break
			}
			list.Add(Clip(element, size/4))
		}
		return list.Value()
	case schema.Map:
		var entries []Entry
		room := size
		for key, value := range v.Entries() {
			value = Clip(value, size/4)
			if room -= len(key) + len(value.str) + maxValueOverhead; room < 0 {
				entries = append(entries, Entry{cutMark, String(cutMark)})
				break
			}
			entries = append(entries, Entry{key, value})
		}
		return Map(entries)
	}
	return String(strings.ToValidUTF8(v.str[:size], "") + cutMark)
}

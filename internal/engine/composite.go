package engine

import (
	"iter"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// TooLarge is the failure of a value past MaxValueBytes.
var TooLarge = Fail("a value is over the limit of 1 MiB")

// ListBuilder makes a list. Its zero value is empty.
type ListBuilder struct {
	data   []byte
	failed Value
}

// Add appends v, and reports whether there is any point in adding more.
func (l *ListBuilder) Add(v Value) bool {
	switch {
	case l.failed.Failed():
	case v.Failed():
		l.failed = v
	case len(l.data)+len(v.str) > MaxValueBytes:
		l.failed = TooLarge
	default:
		l.data = appendValue(l.data, v)
		return true
	}
	return false
}

// Value returns the list, or the failure of an element or of the size limit.
func (l *ListBuilder) Value() Value { return l.as(schema.List) }

func (l *ListBuilder) as(kind schema.Kind) Value {
	if l.failed.Failed() {
		return l.failed
	}
	return Value{kind: kind, str: raw.String(l.data)}
}

// Entry is one key of a map or one field of a struct.
type Entry struct {
	Key   string
	Value Value
}

// Map returns a map of entries, which it sorts by key, or the failure of an entry or of the size limit.
func Map(entries []Entry) Value {
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	size := 0
	for _, e := range entries {
		size += len(e.Key) + len(e.Value.str) + maxValueOverhead
	}
	l := ListBuilder{data: make([]byte, 0, min(size, MaxValueBytes))}
	for _, e := range entries {
		l.Add(String(e.Key))
		l.Add(e.Value)
	}
	return l.as(schema.Map)
}

// Elements yields the elements of a list.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for d := (decoder{data: v.str}); d.more() && yield(d.value()); {
		}
	}
}

// Entries yields the entries of a map, in the order of their keys.
func (v Value) Entries() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for d := (decoder{data: v.str}); d.more() && yield(d.value().str, d.value()); {
		}
	}
}

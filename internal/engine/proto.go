package engine

import (
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// maxDepth bounds the nesting of values and expressions that came over the network.
const maxDepth = 1000

// Proto returns a copy of v in the form that the control API uses. A failure becomes NULL.
func (v Value) Proto() *scrubv1.Value { return new(arena).value(v.Clone(), maxDepth) }

// An arena makes the messages of rows in bulk, and can make them again in the same memory. A message for
// each value, each on its own, would cost more than all the rest of a query that prints many rows.
type arena struct {
	values slab[scrubv1.Value]
	ints   slab[scrubv1.Value_Int]
	floats slab[scrubv1.Value_Float]
	texts  slab[scrubv1.Value_String_]
	rows   slab[scrubv1.Row]
	maps   slab[scrubv1.ValueMap]
}

func (a *arena) reset() {
	a.values.used, a.ints.used, a.floats.used, a.texts.used, a.rows.used, a.maps.used = 0, 0, 0, 0, 0, 0
}

type slab[T any] struct {
	items []T
	used  int
}

// next returns an item that is zero, or else as its last user left it.
func (s *slab[T]) next() *T {
	if s.used == len(s.items) {
		s.items, s.used = make([]T, min(2*s.used+1, 1<<14)), 0
	}
	s.used++
	return &s.items[s.used-1]
}

// emptied returns m with nothing in it, or a new map in place of nil.
func emptied(m map[string]*scrubv1.Value) map[string]*scrubv1.Value {
	if clear(m); m == nil {
		return map[string]*scrubv1.Value{}
	}
	return m
}

// value converts v, and shares its text.
func (a *arena) value(v Value, depth int) *scrubv1.Value {
	out := a.values.next()
	switch kind := v.kind; {
	case kind == schema.Bool:
		out.Kind = &scrubv1.Value_Bool{Bool: v.IsTrue()}
	case v.big:
		out.Kind = &scrubv1.Value_Uint{Uint: v.num}
	case kind == schema.Int:
		n := a.ints.next()
		out.Kind, n.Int = n, v.Int()
	case kind == schema.Float:
		f := a.floats.next()
		out.Kind, f.Float = f, v.Float()
	case kind == schema.String:
		s := a.texts.next()
		out.Kind, s.String_ = s, validText(v.str)
	case kind == schema.Bytes:
		out.Kind = &scrubv1.Value_Bytes{Bytes: []byte(v.str)}
	case kind == schema.Time:
		t := timestamppb.New(v.Time())
		if !t.IsValid() { // A Timestamp holds only the years 1 to 9999.
			return a.value(String(v.Time().Format(time.RFC3339Nano)), depth)
		}
		out.Kind = &scrubv1.Value_Time{Time: t}
	case kind == schema.Duration:
		out.Kind = &scrubv1.Value_Duration{Duration: durationpb.New(v.Duration())}
	case kind == schema.List && depth > 0:
		list := &scrubv1.ValueList{}
		for element := range v.Elements() {
			list.Values = append(list.Values, a.value(element, depth-1))
		}
		out.Kind = &scrubv1.Value_List{List: list}
	case kind == schema.Map && depth > 0:
		m := a.maps.next()
		out.Kind, m.Values = &scrubv1.Value_Map{Map: m}, emptied(m.GetValues())
		for key, value := range v.Entries() {
			m.Values[validText(key)] = a.value(value, depth-1)
		}
	default:
		out.Kind = &scrubv1.Value_Null{}
	}
	return out
}

func validText(s string) string {
	if utf8.ValidString(s) { // which is quicker at saying so
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// FromProto is the inverse of Value.Proto.
func FromProto(v *scrubv1.Value) Value {
	switch v := v.GetKind().(type) {
	case *scrubv1.Value_Bool:
		return Bool(v.Bool)
	case *scrubv1.Value_Int:
		return Int(v.Int)
	case *scrubv1.Value_Uint:
		return Uint(v.Uint)
	case *scrubv1.Value_Float:
		return Float(v.Float)
	case *scrubv1.Value_String_:
		return String(v.String_)
	case *scrubv1.Value_Bytes:
		return Bytes(string(v.Bytes))
	case *scrubv1.Value_Time:
		return Time(v.Time.AsTime())
	case *scrubv1.Value_Duration:
		return Duration(v.Duration.AsDuration())
	case *scrubv1.Value_List:
		var list ListBuilder
		for _, element := range v.List.GetValues() {
			list.Add(FromProto(element))
		}
		return list.Value()
	case *scrubv1.Value_Map:
		var entries []Entry
		for key, value := range v.Map.GetValues() {
			entries = append(entries, Entry{key, FromProto(value)})
		}
		return Map(entries)
	}
	return Value{}
}

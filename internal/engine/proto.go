package engine

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// maxDepth bounds the nesting of values and expressions that came over the network.
const maxDepth = 1000

// Proto returns a copy of v in the form that the control API uses. A failure becomes NULL.
func (v Value) Proto() *scrubv1.Value { return v.proto(maxDepth) }

func (v Value) proto(depth int) *scrubv1.Value {
	out := &scrubv1.Value{}
	switch kind := v.kind; {
	case kind == schema.Bool:
		out.Kind = &scrubv1.Value_Bool{Bool: v.IsTrue()}
	case v.big:
		out.Kind = &scrubv1.Value_Uint{Uint: v.num}
	case kind == schema.Int:
		out.Kind = &scrubv1.Value_Int{Int: v.Int()}
	case kind == schema.Float:
		out.Kind = &scrubv1.Value_Float{Float: v.Float()}
	case kind == schema.String:
		out.Kind = &scrubv1.Value_String_{String_: validText(v.str)}
	case kind == schema.Bytes:
		out.Kind = &scrubv1.Value_Bytes{Bytes: []byte(v.str)}
	case kind == schema.Time:
		t := timestamppb.New(v.Time())
		if !t.IsValid() { // A Timestamp holds only the years 1 to 9999.
			return String(v.Time().Format(time.RFC3339Nano)).Proto()
		}
		out.Kind = &scrubv1.Value_Time{Time: t}
	case kind == schema.Duration:
		out.Kind = &scrubv1.Value_Duration{Duration: durationpb.New(v.Duration())}
	case kind == schema.List && depth > 0:
		list := &scrubv1.ValueList{}
		for element := range v.Elements() {
			list.Values = append(list.Values, element.proto(depth-1))
		}
		out.Kind = &scrubv1.Value_List{List: list}
	case kind == schema.Map && depth > 0:
		values := map[string]*scrubv1.Value{}
		for key, value := range v.Entries() {
			values[validText(key)] = value.proto(depth - 1)
		}
		out.Kind = &scrubv1.Value_Map{Map: &scrubv1.ValueMap{Values: values}}
	default:
		out.Kind = &scrubv1.Value_Null{}
	}
	return out
}

func validText(s string) string { return strings.Clone(strings.ToValidUTF8(s, "\uFFFD")) }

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

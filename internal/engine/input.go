package engine

import (
	"context"
	"reflect"
	"time"

	"github.com/scrub/scrub/internal/bind/raw"
)

// Layout is how a scalar lies in memory.
type Layout uint8

// The layouts that the engine reads in place.
const (
	notInPlace Layout = iota
	layoutString
	layoutInt64
	layoutFloat64
	layoutDuration
	layoutBool
	layoutInt32
	layoutInt16
	layoutInt8
	layoutUint64
	layoutUint32
	layoutUint16
	layoutUint8
	layoutTime
)

// LayoutOf returns the layout of a Go type, if the engine can read it in place.
func LayoutOf(t reflect.Type) (Layout, bool) {
	bySize := func(l8, l16, l32, l64 Layout) Layout {
		return [...]Layout{1: l8, 2: l16, 4: l32, 8: l64}[t.Size()]
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return layoutTime, true
	case t == reflect.TypeFor[time.Duration]():
		return layoutDuration, true
	case t.Kind() == reflect.String:
		return layoutString, true
	case t.Kind() == reflect.Bool:
		return layoutBool, true
	case t.Kind() == reflect.Float64:
		return layoutFloat64, true
	case zero.CanInt():
		return bySize(layoutInt8, layoutInt16, layoutInt32, layoutInt64), true
	case zero.CanUint():
		return bySize(layoutUint8, layoutUint16, layoutUint32, layoutUint64), true
	}
	return notInPlace, false
}

// Read returns the value with this layout that lies offset bytes into p.
func (l Layout) Read(p raw.Ptr, offset uintptr) Value {
	switch l {
	case layoutString:
		return String(p.String(offset))
	case layoutInt64:
		return Int(p.Int64(offset))
	case layoutFloat64:
		return Float(p.Float64(offset))
	case layoutDuration:
		return Duration(time.Duration(p.Int64(offset)))
	case layoutBool:
		return Bool(*raw.At[bool](p, offset))
	case layoutInt32:
		return Int(int64(*raw.At[int32](p, offset)))
	case layoutInt16:
		return Int(int64(*raw.At[int16](p, offset)))
	case layoutInt8:
		return Int(int64(*raw.At[int8](p, offset)))
	case layoutUint64:
		return Uint(*raw.At[uint64](p, offset))
	case layoutUint32:
		return Uint(uint64(*raw.At[uint32](p, offset)))
	case layoutUint16:
		return Uint(uint64(*raw.At[uint16](p, offset)))
	case layoutUint8:
		return Uint(uint64(*raw.At[uint8](p, offset)))
	case layoutTime:
		return Time(*raw.At[time.Time](p, offset))
	}
	return Value{}
}

// Input says where one of a plan's inputs is found. The zero Input is always NULL.
type Input struct {
	node node
}

// Constant is an input that is v for every event.
func Constant(v Value) Input { return Input{node{op: opConstant, value: v}} }

// InPlace is an input read straight from the event's memory. Each of hops is the offset of a pointer
// to follow, where nil gives NULL, and offset leads on from the last.
func InPlace(layout Layout, hops []uintptr, offset uintptr) Input {
	n := node{op: opInPlace, layout: layout, hops: hops, offset: offset}
	if len(hops) == 0 {
		n.field = layout
	}
	return Input{n}
}

// MapText is an input that is the value under key of a map[string]string, which is found as for InPlace.
func MapText(hops []uintptr, offset uintptr, key string) Input {
	return Input{node{op: opMapText, hops: hops, offset: offset, value: String(key)}}
}

// Loaded is an input that load computes from the frame's Context and Event.
func Loaded(load func(ctx context.Context, event raw.Ptr) Value) Input {
	return Input{node{op: opLoad, load: load, needs: HeapFrame}}
}

// FromContext is an input that load computes from the frame's Context alone.
func FromContext(load func(context.Context) Value) Input {
	return Input{node{op: opLoad, load: func(ctx context.Context, _ raw.Ptr) Value { return load(ctx) }, needs: AnyFrame}}
}

// Now is an input that is the frame's Now.
func Now() Input { return Input{node{op: opNow, needs: AnyFrame}} }

// RowInputs are n inputs read from Frame.Row, in order.
func RowInputs(n int) []Input {
	inputs := make([]Input, n)
	for i := range inputs {
		inputs[i].node = node{op: opRow, index: i, needs: AnyFrame}
	}
	return inputs
}

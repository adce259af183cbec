// Package raw reads Go values in place, by offset. It is the only package on the query path that
// uses unsafe.
//
// Offsets and types come from reflect, in package bind. Nothing here hides a pointer from escape
// analysis, so the compiler still proves that an event on a caller's stack is never kept.
package raw

import (
	"reflect"
	"unsafe"
)

// Ptr is the address of a value whose layout the holder knows.
type Ptr struct{ p unsafe.Pointer }

// To returns the address v.
func To[T any](v *T) Ptr { return Ptr{unsafe.Pointer(v)} }

// Of returns the address of the addressable value v.
func Of(v reflect.Value) Ptr { return Ptr{v.Addr().UnsafePointer()} }

// At returns the address of the T that lies offset bytes into p.
func At[T any](p Ptr, offset uintptr) *T { return (*T)(unsafe.Add(p.p, offset)) }

// IsNil reports whether p is the nil address.
func (p Ptr) IsNil() bool { return p.p == nil }

// Value returns the value of type t that lies offset bytes into p.
func (p Ptr) Value(t reflect.Type, offset uintptr) reflect.Value {
	return reflect.NewAt(t, unsafe.Add(p.p, offset)).Elem()
}

// String returns the string at offset.
func (p Ptr) String(offset uintptr) string { return *(*string)(unsafe.Add(p.p, offset)) }

// Int64 returns the int64 at offset.
func (p Ptr) Int64(offset uintptr) int64 { return *(*int64)(unsafe.Add(p.p, offset)) }

// Float64 returns the float64 at offset.
func (p Ptr) Float64(offset uintptr) float64 { return *(*float64)(unsafe.Add(p.p, offset)) }

// String returns b as a string without copying it. The string is valid until b changes.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Goroutine returns a number that is likely to differ between goroutines and to stay the same
// within one for a while. It spreads writers over shards; nothing may depend on it for correctness.
func Goroutine() uint32 {
	var onStack byte
	// Stacks are at least 2 KiB apart. The product moves those bits to the top.
	return uint32(uintptr(unsafe.Pointer(&onStack))>>11) * 0x9E3779B1 //nolint:gosec // truncation is the intent
}

// Package raw is what the query path cannot say in safe Go: reading values in place by offset, and
// counting and locking with the fewest fences. It is the only package there that uses unsafe.
//
// Offsets and types come from reflect, in package bind. Nothing here hides a pointer from escape
// analysis, so the compiler still proves that an event on a caller's stack is never kept.
package raw

import (
	"encoding/binary"
	"reflect"
	"unsafe"
)

// Ptr is the address of a value whose layout the holder knows.
type Ptr struct{ p unsafe.Pointer }

// To returns the address v.
func To[T any](v *T) Ptr { return Ptr{unsafe.Pointer(v)} }

// Of returns the address of the addressable value v.
func Of(v reflect.Value) Ptr { return Ptr{v.Addr().UnsafePointer()} }

// Target returns the address that the pointer v holds.
func Target(v reflect.Value) Ptr { return Ptr{v.UnsafePointer()} }

// At returns the address of the T that lies offset bytes into p.
func At[T any](p Ptr, offset uintptr) *T { return (*T)(unsafe.Add(p.p, offset)) }

// IsNil reports whether p is the nil address.
func (p Ptr) IsNil() bool { return p.p == nil }

// Follow goes through the pointer at each offset in turn, and stops at one that is nil.
func (p Ptr) Follow(offsets []uintptr) Ptr {
	for i := 0; i < len(offsets) && p.p != nil; i++ {
		p.p = *(*unsafe.Pointer)(unsafe.Add(p.p, offsets[i]))
	}
	return p
}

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

// Words returns s, which has at most 16 bytes, as two little-endian words padded with zeros.
func Words(s string) (low, high uint64) {
	switch p, n := unsafe.Pointer(unsafe.StringData(s)), uint(len(s)); {
	case n >= 8:
		return binary.LittleEndian.Uint64((*[8]byte)(p)[:]), binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(p, n-8))[:]) >> (128 - 8*n)
	case n >= 4:
		low = uint64(binary.LittleEndian.Uint32((*[4]byte)(p)[:])) | uint64(binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(p, n-4))[:]))<<(8*n-32)
	default:
		for i := range n {
			low |= uint64(s[i]) << (8 * i)
		}
	}
	return
}

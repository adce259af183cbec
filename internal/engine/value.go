package engine

import (
	"math"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/schema"
)

// Value is one SQL value, or the failure of the expression that should have given one. The zero
// Value is NULL. Text may point into the event being read: whoever keeps a Value clones it.
type Value struct {
	kind schema.Kind
	// big marks an integer above the range of int64.
	big bool
	num uint64
	// str is text, bytes, a failure's message, or the encoded elements of a list or a map.
	str string
}

const failure schema.Kind = -1

// MaxValueBytes bounds a value that a function reads or makes, a row and a group's key.
const MaxValueBytes = 1 << 20

// Bool returns b as a Value.
func Bool(b bool) Value {
	if b {
		return Value{kind: schema.Bool, num: 1}
	}
	return Value{kind: schema.Bool}
}

// Int returns i as a Value.
func Int(i int64) Value { return Value{kind: schema.Int, num: uint64(i)} }

// Uint returns u as a Value of kind Int.
func Uint(u uint64) Value { return Value{kind: schema.Int, big: u > math.MaxInt64, num: u} }

// Float returns f as a Value.
func Float(f float64) Value { return Value{kind: schema.Float, num: math.Float64bits(f)} }

// String returns s as a Value. It need not be valid UTF-8.
func String(s string) Value { return Value{kind: schema.String, str: s} }

// Bytes returns the bytes of s as a Value.
func Bytes(s string) Value { return Value{kind: schema.Bytes, str: s} }

// Time returns t as a Value, to the microsecond. The zero time is NULL.
func Time(t time.Time) Value {
	if t.IsZero() {
		return Value{}
	}
	return Value{kind: schema.Time, num: uint64(t.UnixMicro())}
}

// UnixNano returns the time that is n nanoseconds after the Unix epoch, to the microsecond.
func UnixNano(n int64) Value { return Value{kind: schema.Time, num: uint64(n / 1000)} }

// Duration returns d as a Value.
func Duration(d time.Duration) Value { return Value{kind: schema.Duration, num: uint64(d)} }

// Fail returns the failure of an expression. It passes up through every operator that needs its
// value, and the event is then counted as failed. The message leaves the host, so it must not quote the event.
func Fail(message string) Value { return Value{kind: failure, str: message} }

// Kind returns the kind of v. Structs are of kind Map, and nothing is Dynamic.
func (v Value) Kind() schema.Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == schema.Null }

// Failed reports whether v is a failure, whose message is then its Text.
func (v Value) Failed() bool { return v.kind == failure }

// IsTrue reports whether v is TRUE.
func (v Value) IsTrue() bool { return v.kind == schema.Bool && v.num != 0 }

// IsNumber reports whether v is an integer or a float.
func (v Value) IsNumber() bool { return v.kind == schema.Int || v.kind == schema.Float }

// IsBig reports whether v is an integer above the range of int64, to be read with Uint.
func (v Value) IsBig() bool { return v.big }

// Int returns an integer that is not big.
func (v Value) Int() int64 { return int64(v.num) }

// Uint returns an integer that is not negative.
func (v Value) Uint() uint64 { return v.num }

// Float returns a number, or a duration's nanoseconds, as the nearest float.
func (v Value) Float() float64 {
	switch {
	case v.kind == schema.Float:
		return math.Float64frombits(v.num)
	case v.big:
		return float64(v.num)
	}
	return float64(int64(v.num))
}

// Text returns the content of text or bytes.
func (v Value) Text() string { return v.str }

// Time returns a time, in UTC.
func (v Value) Time() time.Time { return time.UnixMicro(int64(v.num)).UTC() }

// Duration returns a duration.
func (v Value) Duration() time.Duration { return time.Duration(v.num) }

// Clone returns v with its own copy of its text.
func (v Value) Clone() Value {
	v.str = strings.Clone(v.str)
	return v
}

// textBytes bounds what the allocator takes for a copy of s.
func textBytes(s string) int {
	if s == "" {
		return 0
	}
	return len(s) + len(s)/4 + 16
}

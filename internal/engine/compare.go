package engine

import (
	"cmp"
	"math"
	"strings"

	"github.com/scrub/scrub/internal/schema"
)

// Comparable reports whether SQL's comparisons of a and b are TRUE or FALSE rather than NULL: both
// are numbers, or both have one kind and are not NULL.
func Comparable(a, b Value) bool {
	return a.kind == b.kind && a.kind > schema.Null || a.IsNumber() && b.IsNumber()
}

// Compare orders any two values. Integers and floats compare exactly, NaN equals itself and is above
// every other number, and text compares by its bytes. Values that are not Comparable are ordered by kind.
func Compare(a, b Value) int {
	if a.kind != b.kind {
		switch {
		case a.kind == schema.Int && b.kind == schema.Float:
			return compareIntFloat(a, b.Float())
		case a.kind == schema.Float && b.kind == schema.Int:
			return -compareIntFloat(b, a.Float())
		}
		return cmp.Compare(a.kind, b.kind)
	}
	switch a.kind {
	case schema.Float:
		// Negated, since cmp.Compare puts NaN first.
		return cmp.Compare(-b.Float(), -a.Float())
	case schema.String, schema.Bytes:
		return strings.Compare(a.str, b.str)
	case schema.List, schema.Map:
		return compareElements(a.str, b.str)
	}
	switch {
	case a.big == b.big:
		return cmp.Compare(a.Int(), b.Int())
	case a.big:
		return 1
	}
	return -1
}

func compareIntFloat(i Value, f float64) int {
	switch {
	case f >= 1<<64 || math.IsNaN(f):
		return -1
	case f < math.MinInt64:
		return 1
	}
	whole, fraction := math.Modf(f)
	return cmp.Or(Compare(i, wholeFloat(whole)), cmp.Compare(0, fraction))
}

// wholeFloat converts a whole float within the range of integers.
func wholeFloat(f float64) Value {
	if f < 0 {
		return Int(int64(f))
	}
	return Uint(uint64(f))
}

func compareElements(a, b string) int {
	x, y := decoder{data: a}, decoder{data: b}
	for x.more() && y.more() {
		if c := Compare(x.value(), y.value()); c != 0 {
			return c
		}
	}
	return cmp.Compare(len(x.data), len(y.data))
}

// canonical maps all scalars that are equal to the same bits, for hashing.
func canonical(v Value) Value {
	if v.kind != schema.Float {
		return v
	}
	switch f := v.Float(); {
	case math.IsNaN(f):
		return Float(math.NaN())
	case f == math.Trunc(f) && f >= math.MinInt64 && f < 1<<64:
		return wholeFloat(f)
	}
	return v
}

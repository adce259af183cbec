package engine

import (
	"math"
	"math/bits"

	"github.com/scrub/scrub/internal/schema"
)

var (
	intOverflow      = Fail("integer out of range; CAST an operand to float")
	floatOverflow    = Fail("float out of range")
	durationOverflow = Fail("duration out of range: the most is about 292 years")
	timeOverflow     = Fail("time out of range")
)

var (
	twoInts      = Signature{tInt, tInt, tInt}
	twoFloats    = Signature{tFloat, tFloat, tFloat}
	twoDurations = Signature{tDuration, tDuration, tDuration}
	oneQuantity  = []Signature{{tInt, tInt}, {tFloat, tFloat}, {tDuration, tDuration}}
)

var arithmeticFunctions = map[string]function{
	"+": define(plus, twoInts, twoFloats, twoDurations, Signature{tTime, tDuration, tTime}, Signature{tDuration, tTime, tTime}),
	"-": define(minus, twoInts, twoFloats, twoDurations, Signature{tTime, tTime, tDuration}, Signature{tTime, tDuration, tTime}),
	"*": define(times, twoInts, twoFloats,
		Signature{tDuration, tInt, tDuration}, Signature{tInt, tDuration, tDuration},
		Signature{tDuration, tFloat, tDuration}, Signature{tFloat, tDuration, tDuration}),
	"/": define(divide, twoFloats,
		Signature{tDuration, tInt, tDuration}, Signature{tDuration, tFloat, tDuration}, Signature{tDuration, tDuration, tFloat}),
	"%":   define(remainder, twoInts, twoFloats, twoDurations),
	"mod": define(remainder, twoInts, twoFloats, twoDurations),
	"div": define(quotient, twoInts),

	"NEGATE": unary(negate, oneQuantity...),
	"IDENTITY": unary(func(v Value) Value {
		if !v.isQuantity() {
			return wrongKind("+", v)
		}
		return v
	}, oneQuantity...),
	"abs": unary(func(v Value) Value {
		switch {
		case !v.isQuantity():
			return wrongKind("abs", v)
		case math.Signbit(v.Float()):
			return negate(v)
		}
		return v
	}, oneQuantity...),
}

// signed is an integer as a sign and a magnitude, which covers both int64 and uint64.
type signed struct {
	negative  bool
	magnitude uint64
}

// signedOf takes an integer, a duration's nanoseconds or a time's microseconds.
func signedOf(v Value) signed {
	if !v.big && v.Int() < 0 {
		return signed{true, -v.num}
	}
	return signed{false, v.num}
}

func (s signed) negated() signed { return signed{!s.negative, s.magnitude} }

// as returns s as an integer, a duration or a time. fits says whether s itself is right.
func (s signed) as(kind schema.Kind, fits bool) Value {
	switch {
	case fits && s.negative && s.magnitude <= 1<<63:
		return Value{kind: kind, num: -s.magnitude}
	case fits && !s.negative && kind == tInt:
		return Uint(s.magnitude)
	case fits && s.magnitude < 1<<63:
		return Value{kind: kind, num: s.magnitude}
	case kind == tDuration:
		return durationOverflow
	case kind == tTime:
		return timeOverflow
	}
	return intOverflow
}

func (s signed) plus(t signed, kind schema.Kind) Value {
	switch {
	case s.negative == t.negative:
		sum, carry := bits.Add64(s.magnitude, t.magnitude, 0)
		return signed{s.negative, sum}.as(kind, carry == 0)
	case s.magnitude < t.magnitude:
		s, t = t, s
	}
	return signed{s.negative, s.magnitude - t.magnitude}.as(kind, true)
}

func (s signed) times(t signed, kind schema.Kind) Value {
	high, low := bits.Mul64(s.magnitude, t.magnitude)
	return signed{s.negative != t.negative, low}.as(kind, high == 0)
}

// finite returns f, or a failure if finite operands overflowed to give it.
func finite(f float64, a, b Value) Value {
	if math.IsInf(f, 0) && !math.IsInf(a.Float(), 0) && !math.IsInf(b.Float(), 0) {
		return floatOverflow
	}
	return Float(f)
}

// nearestWhole rounds f and returns it as an integer, a duration or a time. Halves go to even.
func nearestWhole(f float64, kind schema.Kind) Value {
	f = math.RoundToEven(f)
	return signed{f < 0, uint64(math.Abs(f))}.as(kind, math.Abs(f) < 1<<64)
}

// micros is a duration in a time's unit.
func micros(d Value) signed {
	s := signedOf(d)
	return signed{s.negative, (s.magnitude + 500) / 1000}
}

func wrongKinds(a Value, operator string, b Value) Value {
	return Fail("there is no " + schema.KindName(a.kind) + " " + operator + " " + schema.KindName(b.kind) + "; CAST the values first")
}

func bothWhole(a, b Value) bool { return a.kind == b.kind && (a.kind == tInt || a.kind == tDuration) }

func plus(a, b, _ Value) Value {
	switch {
	case bothWhole(a, b):
		return signedOf(a).plus(signedOf(b), a.kind)
	case a.IsNumber() && b.IsNumber():
		return finite(a.Float()+b.Float(), a, b)
	case a.kind == tTime && b.kind == tDuration:
		return signedOf(a).plus(micros(b), tTime)
	case a.kind == tDuration && b.kind == tTime:
		return signedOf(b).plus(micros(a), tTime)
	}
	return wrongKinds(a, "+", b)
}

func minus(a, b, _ Value) Value {
	switch {
	case bothWhole(a, b):
		return signedOf(a).plus(signedOf(b).negated(), a.kind)
	case a.IsNumber() && b.IsNumber():
		return finite(a.Float()-b.Float(), a, b)
	case a.kind == tTime && b.kind == tDuration:
		return signedOf(a).plus(micros(b).negated(), tTime)
	case a.kind == tTime && b.kind == tTime:
		gap := signedOf(a).plus(signedOf(b).negated(), tInt)
		if gap.Failed() {
			return durationOverflow
		}
		return signedOf(gap).times(signed{magnitude: 1000}, tDuration)
	}
	return wrongKinds(a, "-", b)
}

func times(a, b, _ Value) Value {
	if b.kind == tDuration {
		a, b = b, a
	}
	switch {
	case (a.kind == tInt || a.kind == tDuration) && b.kind == tInt:
		return signedOf(a).times(signedOf(b), a.kind)
	case a.IsNumber() && b.IsNumber():
		return finite(a.Float()*b.Float(), a, b)
	case a.kind == tDuration && b.kind == tFloat:
		return nearestWhole(a.Float()*b.Float(), tDuration)
	}
	return wrongKinds(a, "*", b)
}

func divide(a, b, _ Value) Value {
	switch {
	case !a.isQuantity() || !b.isQuantity() || a.kind != tDuration && b.kind == tDuration:
		return wrongKinds(a, "/", b)
	case b.Float() == 0:
		return Value{}
	case a.kind == tDuration && b.kind == tInt:
		return quotient(a, b, Value{})
	case a.kind == tDuration && b.kind == tFloat:
		return nearestWhole(a.Float()/b.Float(), tDuration)
	}
	return finite(a.Float()/b.Float(), a, b)
}

// quotient divides by an integer, towards zero.
func quotient(a, b, _ Value) Value {
	x, y := signedOf(a), signedOf(b)
	if y.magnitude == 0 {
		return Value{}
	}
	return signed{x.negative != y.negative, x.magnitude / y.magnitude}.as(a.kind, true)
}

// remainder has the sign of a.
func remainder(a, b, _ Value) Value {
	switch {
	case !bothWhole(a, b) && (!a.IsNumber() || !b.IsNumber()):
		return wrongKinds(a, "%", b)
	case b.Float() == 0:
		return Value{}
	case bothWhole(a, b):
		x := signedOf(a)
		return signed{x.negative, x.magnitude % signedOf(b).magnitude}.as(a.kind, true)
	}
	return Float(math.Mod(a.Float(), b.Float()))
}

func negate(v Value) Value {
	switch v.kind {
	case tInt, tDuration:
		return signedOf(v).negated().as(v.kind, true)
	case tFloat:
		return Float(-v.Float())
	}
	return wrongKind("-", v)
}

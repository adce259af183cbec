package engine

import (
	"math"
	"strconv"
	"strings"
)

var (
	oneFloat  = Signature{tFloat, tFloat}
	oneNumber = []Signature{{tInt, tInt}, oneFloat}
	toPlaces  = []Signature{{tInt, tInt}, oneFloat, twoInts, {tFloat, tInt, tFloat}}
)

var numberFunctions = map[string]function{
	"round":   define(rounding("round", math.RoundToEven, true), toPlaces...),
	"trunc":   define(rounding("trunc", math.Trunc, false), toPlaces...),
	"floor":   define(rounding("floor", math.Floor, false), oneNumber...),
	"ceil":    define(rounding("ceil", math.Ceil, false), oneNumber...),
	"ceiling": define(rounding("ceiling", math.Ceil, false), oneNumber...),
	"sign":    unary(sign, oneNumber...),

	"^":     define(power, twoFloats),
	"power": define(power, twoFloats),
	"pow":   define(power, twoFloats),
	"exp":   unary(func(v Value) Value { return finite(math.Exp(v.Float()), v, v) }, oneFloat),
	"cbrt":  unary(func(v Value) Value { return Float(math.Cbrt(v.Float())) }, oneFloat),
	"sqrt": unary(func(v Value) Value {
		if v.Float() < 0 {
			return Fail("cannot take the square root of a negative number")
		}
		return Float(math.Sqrt(v.Float()))
	}, oneFloat),
	"ln":    unary(func(v Value) Value { return logarithm(math.Log, v) }, oneFloat),
	"log2":  unary(func(v Value) Value { return logarithm(math.Log2, v) }, oneFloat),
	"log10": unary(func(v Value) Value { return logarithm(log10, v) }, oneFloat),
	"log":   define(logInBase, oneFloat, twoFloats),
	"pi":    define(func(_, _, _ Value) Value { return Float(math.Pi) }, Signature{tFloat}),
}

// rounding makes a function that applies whole to floats or, given a second argument, keeps that
// many decimal places.
func rounding(name string, whole func(float64) float64, nearest bool) scalar {
	return func(v, places, _ Value) Value {
		switch {
		case !v.IsNumber():
			return wrongKind(name, v)
		case !places.IsNull():
			return keepPlaces(v, clamped(places, 400), nearest)
		case v.kind == tFloat:
			return Float(whole(v.Float()))
		}
		return v
	}
}

// clamped returns an integer, or the nearest one from -limit to limit.
func clamped(v Value, limit int) int {
	return int(max(-float64(limit), min(v.Float(), float64(limit))))
}

// keepPlaces works on decimal digits, as PostgreSQL's numeric does: 1.005 rounds to 1.01, although
// the float is a little less. Halves go away from zero.
func keepPlaces(v Value, places int, nearest bool) Value {
	if v.kind == tInt {
		s := signedOf(v)
		kept, up := cutDigits(s.magnitude, -places)
		if up && nearest {
			kept++
		}
		result := signed{s.negative, kept}.as(tInt, true)
		for i := places; i < 0 && kept != 0 && !result.Failed(); i++ {
			result = signedOf(result).times(signed{magnitude: 10}, tInt)
		}
		return result
	}
	f := v.Float()
	mantissa, exponent, ok := strings.Cut(strconv.FormatFloat(math.Abs(f), 'e', -1, 64), "e")
	if !ok { // NaN or infinite.
		return v
	}
	mantissa = strings.Replace(mantissa, ".", "", 1)
	digits, _ := strconv.ParseUint(mantissa, 10, 64)
	scale, _ := strconv.Atoi(exponent)
	extra := len(mantissa) - 1 - scale - places
	if extra <= 0 {
		return v
	}
	kept, up := cutDigits(digits, extra)
	if up && nearest {
		kept++
	}
	if kept == 0 {
		return Float(0)
	}
	result, _ := strconv.ParseFloat(strconv.FormatUint(kept, 10)+"e"+strconv.Itoa(-places), 64)
	return finite(math.Copysign(result, f), v, v)
}

// cutDigits drops the last n decimal digits of u, and reports whether they came to half or more.
func cutDigits(u uint64, n int) (kept uint64, up bool) {
	for range n {
		u, up = u/10, u%10 >= 5
	}
	return u, up
}

func sign(v Value) Value {
	if !v.IsNumber() {
		return wrongKind("sign", v)
	}
	var s int64
	if f := v.Float(); f > 0 {
		s = 1
	} else if f < 0 {
		s = -1
	}
	if v.kind == tFloat {
		return Float(float64(s))
	}
	return Int(s)
}

func power(a, b, _ Value) Value {
	x, y := a.Float(), b.Float()
	switch {
	case x == 0 && y < 0:
		return Fail("zero cannot be raised to a negative power")
	case x < 0 && y != math.Floor(y) && !math.IsNaN(y):
		return Fail("a negative number cannot be raised to a fractional power")
	}
	return finite(math.Pow(x, y), a, b)
}

func logarithm(log func(float64) float64, v Value) Value {
	if v.Float() <= 0 {
		return Fail("cannot take the logarithm of zero or a negative number")
	}
	return Float(log(v.Float()))
}

// log10 is exact at powers of ten, which math.Log10 is not, so that floor(log(1000)) is 3.
func log10(f float64) float64 {
	log := math.Log10(f)
	if whole := math.Round(log); math.Abs(whole) < 400 && math.Pow10(int(whole)) == f {
		return whole
	}
	return log
}

// logInBase is log(x), in base 10, or log(base, x).
func logInBase(a, b, _ Value) Value {
	if b.IsNull() {
		return logarithm(log10, a)
	}
	base, x := logarithm(math.Log, a), logarithm(math.Log, b)
	if base.Failed() || x.Failed() {
		return unknown(base, x)
	}
	log := divide(x, base, Value{})
	if whole := math.Round(log.Float()); !log.IsNull() && math.Pow(a.Float(), whole) == b.Float() {
		return Float(whole)
	}
	return log
}

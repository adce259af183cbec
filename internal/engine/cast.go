package engine

import (
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/schema"
)

var castFunctions = map[string]function{
	CastFunction(tBool):     castFrom(tBool, tText, tInt),
	CastFunction(tInt):      castFrom(tInt, tText, tFloat, tBool),
	CastFunction(tFloat):    castFrom(tFloat, tText, tInt),
	CastFunction(tText):     castFrom(tText, tAny).cheap(),
	CastFunction(tBytes):    castFrom(tBytes, tText),
	CastFunction(tTime):     castFrom(tTime, tText),
	CastFunction(tDuration): castFrom(tDuration, tText),
}

// CastFunction is the name in a plan of the function that casts to kind.
func CastFunction(kind schema.Kind) string { return "::" + schema.KindName(kind) }

func castFrom(to schema.Kind, from ...schema.Kind) function {
	f := define(func(v, _, _ Value) Value { return castTo(v, to) })
	for _, kind := range from {
		f.signatures = append(f.signatures, Signature{kind, to})
	}
	return f
}

// Cast converts v as SQL's CAST does. The message of a failure says what form text must have.
func Cast(v Value, kind schema.Kind) Value {
	if v.IsNull() || v.Failed() {
		return v
	}
	return castTo(v, kind)
}

func castTo(v Value, kind schema.Kind) Value {
	switch {
	case v.kind == kind:
		return v
	case kind == tText:
		return castToText(v)
	case v.kind == tText:
		return parseAs(v.str, kind)
	case v.kind == tInt && kind == tFloat:
		return Float(v.Float())
	case v.kind == tFloat && kind == tInt:
		if i := nearestWhole(v.Float(), tInt); !i.Failed() {
			return i
		}
		return Fail("the float is out of the range of integers")
	case v.kind == tInt && kind == tBool:
		return Bool(v.num != 0)
	case v.kind == tBool && kind == tInt:
		return Int(v.Int())
	}
	return Fail("cannot cast " + schema.KindName(v.kind) + " to " + schema.KindName(kind))
}

func castToTime(v Value) Value { return castTo(v, tTime) }

func parseAs(s string, kind schema.Kind) Value {
	switch trimmed := strings.TrimSpace(s); kind {
	case tBool:
		return parseBool(trimmed)
	case tInt:
		return parseInt(trimmed)
	case tFloat:
		if f, err := strconv.ParseFloat(trimmed, 64); err == nil {
			return Float(f)
		} else if errors.Is(err, strconv.ErrRange) {
			return floatOverflow
		}
		return Fail("text for a float must be like 1.5 or 2e-3")
	case tTime:
		return parseTime(trimmed)
	case tDuration:
		return parseDuration(trimmed)
	case tBytes:
		return parseBytes(s)
	}
	return Fail("cannot cast text to " + schema.KindName(kind))
}

func parseBool(s string) Value {
	switch strings.ToLower(s) {
	case "true", "t", "yes", "y", "on", "1":
		return Bool(true)
	case "false", "f", "no", "n", "off", "0":
		return Bool(false)
	}
	return Fail("text for a bool must be true or false")
}

func parseInt(s string) Value {
	digits, negative := cutSign(s)
	u, err := strconv.ParseUint(digits, 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return Fail("text for an int must be a whole number, like 42")
	}
	if v := (signed{negative, u}).as(tInt, err == nil); !v.Failed() {
		return v
	}
	return Fail("the integer does not fit in 64 bits")
}

func cutSign(s string) (rest string, negative bool) {
	if rest, negative = strings.CutPrefix(s, "-"); negative {
		return rest, true
	}
	return strings.TrimPrefix(s, "+"), false
}

func parseBytes(s string) Value {
	digits, isHex := strings.CutPrefix(s, `\x`)
	if !isHex {
		return Bytes(s)
	}
	data, err := hex.DecodeString(digits)
	if err != nil {
		return Fail(`bytes that begin with \x must go on in pairs of hexadecimal digits`)
	}
	return Bytes(string(data))
}

// castToText writes a value as results show it. Lists and maps become JSON.
func castToText(v Value) Value {
	switch {
	case v.kind == tText:
		return v
	case len(v.str) > MaxValueBytes:
		return TooLarge
	case v.kind == tList || v.kind == tMap:
		return sized(string(appendJSON(nil, v, maxDepth)))
	}
	return sized(scalarText(v))
}

func scalarText(v Value) string {
	switch v.kind {
	case tBool:
		return strconv.FormatBool(v.IsTrue())
	case tInt:
		if v.big {
			return strconv.FormatUint(v.num, 10)
		}
		return strconv.FormatInt(v.Int(), 10)
	case tFloat:
		return floatText(v.Float())
	case tTime:
		return v.Time().Format(time.RFC3339Nano)
	case tDuration:
		return v.Duration().String()
	case tBytes:
		return `\x` + hex.EncodeToString([]byte(v.str))
	}
	return v.str
}

// floatText gives the shortest digits that read back as f, with an exponent where PostgreSQL has one.
func floatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size >= 1e15 || size < 1e-4 && size != 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

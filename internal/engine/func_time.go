package engine

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

var timeFunctions = map[string]function{
	"date_trunc":   withUnit("date_trunc", truncations, Signature{tText, tTime, tTime}),
	"date_part":    withUnit("extract", parts, Signature{tText, tTime, tFloat}, Signature{tText, tDuration, tFloat}),
	"date_bin":     define(dateBin, Signature{tDuration, tTime, tTime}, Signature{tDuration, tTime, tTime, tTime}),
	"to_timestamp": unary(func(v Value) Value { return nearestWhole(v.Float()*1e6, tTime) }, Signature{tFloat, tTime}),
}

// withUnit makes a function whose first argument, a constant, chooses what to do with the second.
func withUnit(name string, units map[string]func(Value) Value, signatures ...Signature) function {
	build := func(constants []*Value) (scalar, error) {
		unit, _ := constantAt(constants, 0)
		apply := units[strings.TrimSuffix(strings.ToLower(unit.str), "s")]
		if apply == nil {
			return nil, errors.New(name + " takes one of these, as a constant: " + strings.Join(slices.Sorted(maps.Keys(units)), ", "))
		}
		return func(_, v, _ Value) Value { return apply(v) }, nil
	}
	return function{build: build, signatures: signatures}
}

const dayLength = 24 * time.Hour

var truncations = map[string]func(Value) Value{
	"microsecond": truncateTo(time.Microsecond),
	"millisecond": truncateTo(time.Millisecond),
	"second":      truncateTo(time.Second),
	"minute":      truncateTo(time.Minute),
	"hour":        truncateTo(time.Hour),
	"day":         truncateTo(dayLength),
	"week":        truncateTo(7 * dayLength), // Go's zero time is a Monday.
	"month":       truncateToMonths(1),
	"quarter":     truncateToMonths(3),
	"year":        truncateToMonths(12),
}

func truncateTo(unit time.Duration) func(Value) Value {
	return func(v Value) Value { return exactTime(v.Time().Truncate(unit)) }
}

func truncateToMonths(n time.Month) func(Value) Value {
	return func(v Value) Value {
		year, month, _ := v.Time().Date()
		return exactTime(time.Date(year, month-(month-1)%n, 1, 0, 0, 0, 0, time.UTC))
	}
}

// exactTime is Time for a result, where the zero time is a time like any other.
func exactTime(t time.Time) Value { return Value{kind: tTime, num: uint64(t.UnixMicro())} }

var parts = map[string]func(Value) Value{
	"epoch":       datePart(func(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }, time.Duration.Seconds),
	"microsecond": secondsIn(time.Microsecond),
	"millisecond": secondsIn(time.Millisecond),
	"second":      secondsIn(time.Second),
	"minute":      datePart(wholePart(time.Time.Minute), func(d time.Duration) float64 { return float64(d % time.Hour / time.Minute) }),
	"hour":        datePart(wholePart(time.Time.Hour), func(d time.Duration) float64 { return float64(d % dayLength / time.Hour) }),
	"day":         datePart(wholePart(time.Time.Day), func(d time.Duration) float64 { return float64(d / dayLength) }),
	"dow":         calendarPart(func(t time.Time) int { return int(t.Weekday()) }),
	"isodow":      calendarPart(func(t time.Time) int { return int(t.Weekday()+6)%7 + 1 }),
	"doy":         calendarPart(time.Time.YearDay),
	"week":        calendarPart(func(t time.Time) int { _, week := t.ISOWeek(); return week }),
	"month":       calendarPart(func(t time.Time) int { return int(t.Month()) }),
	"quarter":     calendarPart(func(t time.Time) int { return int(t.Month()+2) / 3 }),
	"year":        calendarPart(time.Time.Year),
}

// datePart makes a field of times and, unless ofDuration is nil, of durations.
func datePart(ofTime func(time.Time) float64, ofDuration func(time.Duration) float64) func(Value) Value {
	return func(v Value) Value {
		switch {
		case v.kind == tDuration && ofDuration == nil:
			return Fail("a duration has no such field; extract(epoch FROM d) gives its seconds")
		case v.kind == tDuration:
			return Float(ofDuration(v.Duration()))
		}
		if v = castToTime(v); v.Failed() { // JSON holds times as text.
			return v
		}
		return Float(ofTime(v.Time()))
	}
}

func wholePart(part func(time.Time) int) func(time.Time) float64 {
	return func(t time.Time) float64 { return float64(part(t)) }
}

func calendarPart(part func(time.Time) int) func(Value) Value { return datePart(wholePart(part), nil) }

// secondsIn makes the field that holds the seconds with their fraction, in some unit.
func secondsIn(unit time.Duration) func(Value) Value {
	ofDuration := func(d time.Duration) float64 { return float64(d%time.Minute) / float64(unit) }
	return datePart(func(t time.Time) float64 { return ofDuration(t.Sub(t.Truncate(time.Minute))) }, ofDuration)
}

// dateBin rounds t down to a whole number of strides from origin, or else from the Unix epoch.
func dateBin(stride, t, origin Value) Value {
	step := stride.Duration().Microseconds()
	if step <= 0 {
		return Fail("date_bin needs a stride of a microsecond or more")
	}
	past := ((t.Int()%step-origin.Int()%step)%step + step) % step
	return signedOf(t).plus(signed{true, uint64(past)}, tTime)
}

package engine

import (
	"strconv"
	"strings"
	"time"
	"unicode"
)

var (
	badTime     = Fail("text for a time must be like 2026-11-26, 2026-11-26 10:30 or 2026-11-26T10:30:00.5+01:00")
	badDuration = Fail("text for a duration must be like 250ms, 1h30m, 2 days or 01:30:00; the units run from ns to weeks")
)

// maxTimeText is longer than any time or duration that anyone writes.
const maxTimeText = 128

// parseTime reads a date, then perhaps a time of day, then perhaps a zone, without which it is in UTC.
func parseTime(s string) Value {
	if t, err := time.Parse(time.RFC3339, s); err == nil {
		return exactTime(t)
	}
	if len(s) < len(time.DateOnly) || len(s) > maxTimeText {
		return badTime
	}
	date, rest := s[:len(time.DateOnly)], strings.ToUpper(s[len(time.DateOnly):])
	rest = strings.TrimSuffix(strings.TrimSuffix(rest, "UTC"), "GMT")
	text := strings.TrimSpace(date + " " + strings.ReplaceAll(strings.TrimPrefix(rest, "T"), " ", ""))
	for _, clock := range []string{" 15:04:05", " 15:04", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(time.DateOnly+clock+zone, text); err == nil {
				return exactTime(t)
			}
		}
	}
	return badTime
}

// durationUnits is in the singular. Months and years are absent, since their length varies.
var durationUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "nanosecond": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "usec": time.Microsecond, "microsecond": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
	"": time.Second, "s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": dayLength, "day": dayLength, "w": 7 * dayLength, "week": 7 * dayLength,
}

// parseDuration reads Go's form and PostgreSQL's. A sign covers the terms up to the next space, so
// that both -1h30m and '-1 hour 30 minutes' mean what they do at home.
func parseDuration(s string) Value {
	if s == "" || len(s) > maxTimeText {
		return badDuration
	}
	s, ago := strings.CutSuffix(strings.ToLower(s), " ago")
	total, negative := Duration(0), false
	for first := true; s != ""; first = false {
		if trimmed := strings.TrimLeft(s, " "); first || trimmed != s {
			s, negative = cutSign(trimmed)
		}
		var term Value
		if term, s = durationTerm(s); term.Failed() {
			return term
		}
		if total = signedOf(total).plus(signed{negative != ago, term.num}, tDuration); total.Failed() {
			break
		}
	}
	return total
}

// durationTerm reads an amount with its unit, or hours:minutes with perhaps :seconds.
func durationTerm(s string) (term Value, rest string) {
	rest = strings.TrimLeft(s, "0123456789.:")
	amount := s[:len(s)-len(rest)]
	if strings.Contains(amount, ":") {
		return clockDuration(strings.Split(amount, ":")), rest
	}
	s = strings.TrimLeft(rest, " ")
	rest = strings.TrimLeftFunc(s, unicode.IsLetter)
	name := s[:len(s)-len(rest)]
	unit, ok := durationUnits[name]
	if !ok && len(name) > 2 {
		unit, ok = durationUnits[strings.TrimSuffix(name, "s")]
	}
	if !ok || name == "" && rest != "" {
		return badDuration, ""
	}
	return durationOf(amount, unit), rest
}

func clockDuration(amounts []string) Value {
	if len(amounts) > 3 || strings.Contains(amounts[0]+amounts[1], ".") {
		return badDuration
	}
	total, unit := Duration(0), time.Hour
	for _, amount := range amounts {
		term := durationOf(amount, unit)
		if term.Failed() {
			return term
		}
		if total, unit = plus(total, term, Value{}), unit/60; total.Failed() {
			break
		}
	}
	return total
}

// durationOf multiplies a decimal amount by unit, with the whole part exact.
func durationOf(amount string, unit time.Duration) Value {
	whole, fraction, _ := strings.Cut(amount, ".")
	part, err := strconv.ParseFloat("0."+fraction, 64)
	if err != nil || whole+fraction == "" {
		return badDuration
	}
	n, err := strconv.ParseUint("0"+whole, 10, 64)
	d := times(Duration(unit), Uint(n), Value{})
	if err != nil || d.Failed() {
		return durationOverflow
	}
	return plus(d, nearestWhole(part*float64(unit), tDuration), Value{})
}

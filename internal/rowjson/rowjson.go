// Package rowjson is the JSON form of a result's rows, which the CLI prints and INTO makes events of.
package rowjson

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// The columns that are added to a query's own.
const (
	CompleteColumn    = "_complete"
	WindowStartColumn = "_window_start"
	WindowEndColumn   = "_window_end"
	IntervalSuffix    = "_ci95"
	BoundSuffix       = "_bound"
)

// AppendColumn appends a column of row to an open object, with how good it is if it is an estimate.
func AppendColumn(b []byte, row *scrubv1.Row, name string) []byte {
	b = AppendValue(AppendKey(b, name), row.GetValues()[name])
	if e, ok := row.GetEstimates()[name]; ok {
		b = appendEstimate(b, name, e)
	}
	return b
}

// AppendWindow appends the members that follow the columns of a window's rows.
func AppendWindow(b []byte, start, end time.Time) []byte {
	b = AppendString(append(b, `,"`+WindowStartColumn+`":`...), start.UTC().Format(time.RFC3339Nano))
	return AppendString(append(b, `,"`+WindowEndColumn+`":`...), end.UTC().Format(time.RFC3339Nano))
}

// AppendComplete appends the last member of a row of aggregates.
func AppendComplete(b []byte, complete bool) []byte {
	return strconv.AppendBool(append(b, `,"`+CompleteColumn+`":`...), complete)
}

// HasInterval reports whether an estimate comes with a confidence interval.
func HasInterval(e *scrubv1.Estimate) bool { return e != nil && e.Low != nil && e.High != nil }

// BoundName says which kind of bound an estimate is, or is empty if it is none.
func BoundName(e *scrubv1.Estimate) string { return boundNames[e.GetBound()] }

var boundNames = map[scrubv1.Bound]string{
	scrubv1.Bound_BOUND_AT_LEAST: "at_least",
	scrubv1.Bound_BOUND_AT_MOST:  "at_most",
}

// AppendValue appends v as JSON. What JSON has no type for is the string that [Text] gives.
func AppendValue(b []byte, v *scrubv1.Value) []byte {
	switch k := v.GetKind().(type) {
	case nil, *scrubv1.Value_Null:
		return append(b, "null"...)
	case *scrubv1.Value_Bool:
		return strconv.AppendBool(b, k.Bool)
	case *scrubv1.Value_Int:
		return strconv.AppendInt(b, k.Int, 10)
	case *scrubv1.Value_Uint:
		return strconv.AppendUint(b, k.Uint, 10)
	case *scrubv1.Value_Float:
		return AppendFloat(b, k.Float)
	case *scrubv1.Value_List:
		b = append(b, '[')
		for i, element := range k.List.GetValues() {
			if i > 0 {
				b = append(b, ',')
			}
			b = AppendValue(b, element)
		}
		return append(b, ']')
	case *scrubv1.Value_Map:
		b = append(b, '{')
		keys := make([]string, 0, 32)
		for key := range k.Map.GetValues() {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for _, key := range keys {
			b = AppendValue(AppendKey(b, key), k.Map.GetValues()[key])
		}
		return append(b, '}')
	default:
		return AppendString(b, Text(v))
	}
}

// AppendKey appends the key of the next member of an open object.
func AppendKey(b []byte, key string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(AppendString(b, key), ':')
}

// AppendString appends s as a JSON string that is also safe on a terminal.
func AppendString(b []byte, s string) []byte {
	plain := 0
	for plain < len(s) && s[plain]-' ' < 0x7f-' ' && s[plain] != '"' && s[plain] != '\\' {
		plain++
	}
	b = append(append(b, '"'), s[:plain]...)
	for _, r := range s[plain:] {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r == '\n':
			b = append(b, `\n`...)
		case textout.NeedsEscape(r):
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}

// AppendFloat appends f as a JSON number, or as a string if it is not finite.
func AppendFloat(b []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return AppendString(b, FloatText(f))
	}
	return append(b, FloatText(f)...)
}

// FloatText returns the shortest text that reads back as f.
func FloatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && size < 1e-6 || size >= 1e21:
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// Text returns v as text that loses nothing. NULL is empty.
func Text(v *scrubv1.Value) string {
	switch k := v.GetKind().(type) {
	case nil, *scrubv1.Value_Null:
		return ""
	case *scrubv1.Value_String_:
		return k.String_
	case *scrubv1.Value_Int:
		return strconv.FormatInt(k.Int, 10)
	case *scrubv1.Value_Float:
		return FloatText(k.Float)
	case *scrubv1.Value_Bytes:
		return base64.StdEncoding.EncodeToString(k.Bytes)
	case *scrubv1.Value_Time:
		return k.Time.AsTime().Format(time.RFC3339Nano)
	case *scrubv1.Value_Duration:
		return seconds(k.Duration.GetSeconds(), k.Duration.GetNanos())
	default:
		return string(AppendValue(nil, v))
	}
}

// seconds spells a duration as protobuf's JSON does, in one unit: "90.5s".
func seconds(whole int64, nanos int32) string {
	sign := ""
	if whole < 0 || nanos < 0 {
		sign, whole, nanos = "-", -whole, -nanos
	}
	return sign + strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", whole, nanos), "0"), ".") + "s"
}

func appendEstimate(b []byte, column string, e *scrubv1.Estimate) []byte {
	b = AppendKey(b, column+IntervalSuffix)
	if HasInterval(e) {
		b = AppendFloat(append(b, '['), e.GetLow())
		b = append(AppendFloat(append(b, ','), e.GetHigh()), ']')
	} else {
		b = append(b, "null"...)
	}
	if bound := BoundName(e); bound != "" {
		b = AppendString(AppendKey(b, column+BoundSuffix), bound)
	}
	return b
}

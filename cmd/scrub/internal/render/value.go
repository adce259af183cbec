package render

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// appendJSON appends v as JSON. What JSON has no type for is the string that [exact] gives.
func appendJSON(b []byte, v *scrubv1.Value) []byte {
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
		return appendFloat(b, k.Float)
	case *scrubv1.Value_List:
		b = append(b, '[')
		for i, element := range k.List.GetValues() {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendJSON(b, element)
		}
		return append(b, ']')
	case *scrubv1.Value_Map:
		b = append(b, '{')
		for _, key := range slices.Sorted(maps.Keys(k.Map.GetValues())) {
			b = appendJSON(appendKey(b, key), k.Map.GetValues()[key])
		}
		return append(b, '}')
	default:
		return appendString(b, exact(v))
	}
}

// appendKey appends the key of the next member of an open object.
func appendKey(b []byte, key string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(appendString(b, key), ':')
}

// appendString appends s as a JSON string that is also safe on a terminal.
func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for _, r := range s {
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

func appendFloat(b []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return appendString(b, exactFloat(f))
	}
	return append(b, exactFloat(f)...)
}

func exactFloat(f float64) string {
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

// exact returns v as text that loses nothing. NULL is empty.
func exact(v *scrubv1.Value) string {
	switch k := v.GetKind().(type) {
	case nil, *scrubv1.Value_Null:
		return ""
	case *scrubv1.Value_String_:
		return k.String_
	case *scrubv1.Value_Float:
		return exactFloat(k.Float)
	case *scrubv1.Value_Bytes:
		return base64.StdEncoding.EncodeToString(k.Bytes)
	case *scrubv1.Value_Time:
		return k.Time.AsTime().Format(time.RFC3339Nano)
	case *scrubv1.Value_Duration:
		return seconds(k.Duration.GetSeconds(), k.Duration.GetNanos())
	default:
		return string(appendJSON(nil, v))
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

// Significant digits that tables keep of a float, unless its whole part has more.
const (
	floatDigits       = 6
	approximateDigits = 3
)

// readable returns v as a table shows it.
func readable(v *scrubv1.Value, digits int) string {
	switch k := v.GetKind().(type) {
	case nil, *scrubv1.Value_Null:
		return "NULL"
	case *scrubv1.Value_Float:
		return rounded(k.Float, digits)
	case *scrubv1.Value_Time:
		return readableTime(k.Time.AsTime())
	case *scrubv1.Value_Duration:
		return k.Duration.AsDuration().String()
	default:
		return exact(v)
	}
}

func readableTime(t time.Time) string {
	if t.Nanosecond() == 0 {
		return t.UTC().Format(time.DateTime)
	}
	return t.UTC().Format(time.DateTime + ".000")
}

func rounded(f float64, digits int) string {
	if math.Abs(f) >= math.Pow10(digits) {
		return exactFloat(math.Round(f))
	}
	f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'g', digits, 64), 64) // reads all that FormatFloat writes
	return exactFloat(f)
}

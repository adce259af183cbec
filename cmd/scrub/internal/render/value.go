package render

import (
	"math"
	"strconv"
	"time"

	"github.com/scrub/scrub/internal/rowjson"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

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
		return rowjson.Text(v)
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
		return rowjson.FloatText(math.Round(f))
	}
	f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'g', digits, 64), 64) // reads all that FormatFloat writes
	return rowjson.FloatText(f)
}

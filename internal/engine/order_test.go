package engine

import (
	"math"
	"testing"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestRanksNeverContradictTheOrder(t *testing.T) {
	values := []Value{{}, Bool(false), Bool(true), Int(math.MinInt64), Int(-1), Int(0), Int(1), Int(1<<53 + 1), Uint(math.MaxUint64),
		String(""), String("\x00"), String("abcdefg"), String("abcdefgh"), String("abcdefghi"), String("\xff"), Bytes("a"),
		UnixNano(-1e9), UnixNano(1e18), Duration(-time.Hour), Duration(0), Map(nil), new(ListBuilder).Value()}
	for _, f := range []float64{math.Inf(-1), -1.5, -1, math.Copysign(0, -1), 0, 1, 1 << 53, 1e300, math.Inf(1), math.NaN(), -math.NaN()} {
		values = append(values, Float(f))
	}
	for _, order := range [][]*scrubv1.Order{nil, {{}}, {{Descending: true}}, {{NullsFirst: true}}, {{Descending: true, NullsFirst: true}}} {
		f := finisher{order: order}
		for i := range values {
			for j := range values {
				if a, b := values[i:i+1], values[j:j+1]; f.rank(a) < f.rank(b) && f.compare(a, b) >= 0 {
					t.Errorf("by %v, %v ranks before %v", order, a, b)
				}
			}
		}
	}
}

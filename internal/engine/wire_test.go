package engine

import (
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestWireRowsDecodeToRows(t *testing.T) {
	plan := &scrubv1.Plan{Outputs: []*scrubv1.Output{{Name: "sort", Hidden: true}, {Name: "x"}, {Name: "estimated"}}}
	var data []byte
	for _, v := range []Value{
		{}, Bool(false), Bool(true), Int(0), Int(math.MinInt64), Uint(math.MaxUint64), Float(0), Float(math.NaN()), String(""), String("a\xff"),
		String(strings.Repeat("é", 200)), Bytes("\x00"), Time(time.Unix(5, 6)), Duration(-1), Map([]Entry{{"k", Int(1)}}),
	} {
		data = append(appendValue(appendValue(data, Int(7)), v), tagEstimate, byte(scrubv1.Bound_BOUND_AT_LEAST))
		data = appendValue(appendValue(appendValue(data, Float(1)), Value{}), v)
	}
	var want []*scrubv1.Row
	for row := range Rows(plan, data) { //nolint:errcheck // A nil row matches nothing.
		want = append(want, row)
	}
	n := 0
	for encoded, err := range WireRows(plan, data) {
		got := &scrubv1.Row{}
		if err != nil || proto.Unmarshal(encoded, got) != nil || !proto.Equal(got, want[n]) {
			t.Errorf("got %v and %v, want %v", got, err, want[n])
		}
		n++
	}
	if n != 15 {
		t.Errorf("%d rows came, want 15", n)
	}
	var last error
	for _, last = range WireRows(plan, data[:len(data)-1]) {
	}
	if last == nil {
		t.Error("a row that is cut short gave no error")
	}
}

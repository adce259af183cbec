package archive

import (
	"slices"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/timerange"
)

// The files in testdata/v1 are as the first release wrote them. Never write them again: add a folder for a new format.
func TestFirstFormatStillOpens(t *testing.T) {
	a := New("testdata/v1")
	got, sum := scanData(t, a, Query{Workers: 1})
	if want := []string{`{"total":19.50}`, `"é"`, `[1,2]`, `null`}; !slices.Equal(got, want) || sum.Repeats != 1 || sum.Damaged != nil {
		t.Errorf("got %q, want %q; %+v", got, want, sum)
	}
	from := time.Date(2026, 11, 26, 10, 30, 0, 123e6, time.UTC)
	if got, _ := scanData(t, a, Query{Times: timerange.Set{{From: from, To: from.Add(1)}}, Workers: 1}); !slices.Equal(got, []string{`"é"`}) {
		t.Errorf("at %v: got %q", from, got)
	}
}

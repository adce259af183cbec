package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/scrub/scrub/internal/engine"
)

func TestClipBoundsAValueAndKeepsItsSmallParts(t *testing.T) {
	const size = 101
	long := engine.String(strings.Repeat("é", 5000))
	var list engine.ListBuilder
	entries := []engine.Entry{{Key: "a", Value: long}, {Key: "b", Value: engine.String("kept")}}
	for i := range 50 {
		list.Add(long)
		entries = append(entries, engine.Entry{Key: fmt.Sprint("c", i), Value: list.Value()})
	}
	for _, v := range []engine.Value{long, list.Value(), engine.Map(entries[:10])} {
		if clipped := engine.Clip(v, size); clipped.Kind() != v.Kind() || len(clipped.Text()) > 2*size || !strings.Contains(clipped.Text(), "…") {
			t.Errorf("got %q", clipped.Text())
		}
	}
	if !utf8.ValidString(engine.Clip(long, size).Text()) || !strings.Contains(engine.Clip(engine.Map(entries[:10]), size).Text(), "kept") {
		t.Error("a character was cut in two, or a small entry was lost")
	}
	if got := engine.Clip(engine.Fail("why"), size); got.Failed() || got.Text() != "(why)" {
		t.Errorf("a failure became %q", got.Text())
	}
}

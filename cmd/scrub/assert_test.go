package main

import (
	"errors"
	"io"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestAssertJudgesTheLatestAnswers(t *testing.T) {
	answer := func(kind, window, n string) string {
		return `result {kind: RESULT_KIND_` + kind + ` window_start {seconds: ` + window + `} rows {values {key: "n" value {` + n + `}}}}`
	}
	const good, bad, whole, partial = "int: 0", "int: 1", "end {completeness {complete: true}}", "end {}"
	for name, c := range map[string]struct {
		updates []string
		status  int
	}{
		"a running total does not count": {[]string{answer("RUNNING", "1", bad), answer("FINAL", "1", good), whole}, exitOK},
		"one bad window":                 {[]string{answer("FINAL", "1", bad), answer("FINAL", "2", good), whole}, exitFailed},
		"a revision mends":               {[]string{answer("FINAL", "1", bad), answer("REVISED", "1", good), whole}, exitOK},
		"a revision breaks":              {[]string{answer("FINAL", "1", good), answer("REVISED", "1", bad), whole}, exitFailed},
		"an early bad row":               {[]string{answer("ROWS", "0", bad), answer("ROWS", "0", good), whole}, exitFailed},
		"NULL":                           {[]string{answer("FINAL", "1", "null: NULL_VALUE"), whole}, exitFailed},
		"no rows":                        {[]string{whole}, exitFailed},
		"true but incomplete":            {[]string{answer("FINAL", "1", good), partial}, exitIncomplete},
		"false and incomplete":           {[]string{answer("FINAL", "1", bad), partial}, exitFailed},
	} {
		err := newApp(nil, io.Discard, io.Discard).showResults(t.Context(), nil, formatJSON, &gate{condition: "n = 0"}, func(view *render.View) (err error) {
			for _, text := range append([]string{`query {columns {name: "n" kind: KIND_INT}}`}, c.updates...) {
				update := &scrubv1.Update{}
				err = errors.Join(err, prototext.Unmarshal([]byte(text), update), view.Update(update))
			}
			return err
		})
		if status := report(io.Discard, err); status != c.status {
			t.Errorf("%s: exit status %d (%v), want %d", name, status, err, c.status)
		}
	}
}

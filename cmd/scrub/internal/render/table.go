package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A tableWriter prints results as parts of one table, for people. It repeats
// the heading when the columns have had to move.
type tableWriter struct {
	layout
	out     Output
	table   textout.Table
	heading string // as last printed
}

func newTableWriter(out Output, l layout) *tableWriter {
	w := &tableWriter{layout: l, out: out}
	if l.windowed {
		w.table.Columns = append(w.table.Columns, textout.Column{Name: "window", Number: true})
	}
	for _, c := range l.columns {
		number := c.GetKind() == schema.Int || c.GetKind() == schema.Float || c.GetKind() == schema.Duration
		w.table.Columns = append(w.table.Columns, textout.Column{Name: c.GetName(), Number: number})
	}
	if l.aggregated || l.windowed {
		w.table.Columns = append(w.table.Columns, textout.Column{}) // for remarks
	}
	return w
}

func (w *tableWriter) write(r *scrubv1.Result) error {
	if len(r.GetRows()) == 0 {
		return nil
	}
	width, _ := w.out.Size()
	lines := w.lines(r, r.GetRows(), width)
	if lines[0] == w.heading {
		lines = lines[1:]
	} else if w.heading = lines[0]; width > 0 {
		lines[0] = styled(bold, lines[0])
	}
	_, err := io.WriteString(w.out, strings.Join(lines, "\n")+"\n")
	return err
}

// lines lays out some of a result's rows under the heading.
func (w *tableWriter) lines(r *scrubv1.Result, rows []*scrubv1.Row, width int) []string {
	defer w.table.Clear()
	var cells []string
	for _, row := range rows {
		cells = cells[:0]
		if w.windowed {
			cells = append(cells, windowName(r))
		}
		for _, c := range w.columns {
			cells = append(cells, tableCell(c, row))
		}
		if w.aggregated || w.windowed {
			cells = append(cells, remark(r))
		}
		w.table.Add(cells...)
	}
	w.table.MaxWidth = width
	return w.table.Lines()
}

// windowName is a window's start in UTC. No query lives longer than a day.
func windowName(r *scrubv1.Result) string {
	return r.GetWindowStart().AsTime().Format(time.TimeOnly + ".999")
}

func remark(r *scrubv1.Result) string {
	var words []string
	if r.GetKind() == scrubv1.ResultKind_RESULT_KIND_REVISED {
		words = append(words, "revised")
	}
	if r.GetKind() != scrubv1.ResultKind_RESULT_KIND_RUNNING && !isComplete(r) {
		words = append(words, "incomplete")
	}
	return strings.Join(words, ", ")
}

func tableCell(c *scrubv1.ResultColumn, row *scrubv1.Row) string {
	digits := floatDigits
	if c.GetRelativeError() > 0 {
		digits = approximateDigits
	}
	text := readable(row.GetValues()[c.GetName()], digits)
	e, estimated := row.GetEstimates()[c.GetName()]
	switch {
	case !estimated:
		return text
	case e.GetBound() == scrubv1.Bound_BOUND_AT_LEAST:
		return "≥" + text
	case e.GetBound() == scrubv1.Bound_BOUND_AT_MOST:
		return "≤" + text
	case hasInterval(e):
		return fmt.Sprintf("~%s [%s, %s]", text, rounded(e.GetLow(), approximateDigits), rounded(e.GetHigh(), approximateDigits))
	}
	return "~" + text
}

package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/rowjson"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// roomForNumbers is the least width of a column of numbers in a table that is
// printed in parts, so that its columns seldom have to move.
const roomForNumbers = 7

// A tableWriter prints results as parts of one table, for people. On a terminal
// it repeats the heading when the columns have had to move.
type tableWriter struct {
	layout
	out     Output
	table   textout.Table
	heading string // as last printed
	// fractions holds, for each column, the longest fraction so far, with its point.
	fractions []int
}

func newTableWriter(out Output, l layout) *tableWriter {
	w := &tableWriter{layout: l, out: out, fractions: make([]int, len(l.columns))}
	if l.windowed {
		w.table.Columns = append(w.table.Columns, textout.Column{Name: "window", Whole: true})
	}
	for i, c := range l.columns {
		number := c.GetKind() == schema.Int || c.GetKind() == schema.Float || c.GetKind() == schema.Duration
		column := textout.Column{Name: c.GetName(), Number: number, Whole: c.GetKind() == schema.Time || l.named && i == 0}
		if number && l.inParts {
			column.MinWidth = roomForNumbers
		}
		w.table.Columns = append(w.table.Columns, column)
	}
	if l.aggregated || l.windowed {
		w.table.Columns = append(w.table.Columns, textout.Column{Whole: true}) // for remarks
	}
	return w
}

func (w *tableWriter) write(r *scrubv1.Result) error {
	if len(r.GetRows()) == 0 {
		return nil
	}
	width, _ := w.out.Size()
	lines := w.lines(r, r.GetRows(), width)
	if lines[0] == w.heading || w.heading != "" && width == 0 {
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
	columns := make([][]string, len(w.columns))
	for i := range columns {
		columns[i] = w.column(i, rows)
	}
	window, remark := windowName(r, w.dated), w.remark(r)
	var cells []string
	for row := range rows {
		cells = cells[:0]
		if w.windowed {
			cells = append(cells, window)
		}
		for _, column := range columns {
			cells = append(cells, column[row])
		}
		if w.aggregated || w.windowed {
			cells = append(cells, remark)
		}
		w.table.Add(cells...)
	}
	w.table.MaxWidth = width
	return w.table.Lines()
}

// column returns one column's cells. Floats are padded so that their points line up.
func (w *tableWriter) column(i int, rows []*scrubv1.Row) []string {
	cells := make([]string, len(rows))
	for j, row := range rows {
		cells[j] = tableCell(w.columns[i], row)
	}
	if w.columns[i].GetKind() != schema.Float {
		return cells
	}
	for _, cell := range cells {
		w.fractions[i] = max(w.fractions[i], fractionWidth(cell))
	}
	for j, cell := range cells {
		cells[j] += strings.Repeat(" ", w.fractions[i]-fractionWidth(cell))
	}
	return cells
}

func fractionWidth(number string) int {
	if whole := strings.TrimRight(number, "0123456789"); strings.HasSuffix(whole, ".") {
		return len(number) - len(whole) + 1
	}
	return 0
}

// windowName is a window's start in UTC. It needs no date in a live query, which lasts a day at most.
func windowName(r *scrubv1.Result, dated bool) string {
	if dated {
		return readableTime(r.GetWindowStart().AsTime())
	}
	return r.GetWindowStart().AsTime().Format(time.TimeOnly)
}

// remark warns of what makes a result's rows unlike their neighbours.
func (w *tableWriter) remark(r *scrubv1.Result) string {
	var words []string
	if r.GetKind() == scrubv1.ResultKind_RESULT_KIND_REVISED {
		words = append(words, "revised")
	}
	if r.GetKind() != scrubv1.ResultKind_RESULT_KIND_RUNNING && !isComplete(r) {
		words = append(words, "incomplete")
	}
	// A query's start or end cuts its first and last windows short.
	if span := r.GetWindowEnd().AsTime().Sub(r.GetWindowStart().AsTime()); span > 0 && span < w.window {
		words = append(words, "only "+span.Truncate(time.Millisecond).String())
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
	case rowjson.HasInterval(e):
		return fmt.Sprintf("~%s [%s, %s]", text, rounded(e.GetLow(), approximateDigits), rounded(e.GetHigh(), approximateDigits))
	}
	return "~" + text
}

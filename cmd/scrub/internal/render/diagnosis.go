package render

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/scrub/scrub/internal/rowjson"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Diagnosis prints a query's funnel. In JSON and CSV it is one row, with a column for each step.
func Diagnosis(out Output, format Format, d *scrubv1.Diagnosis) error {
	missing := hostLines(d.GetMissing(), uint32(len(d.GetMissing())))
	if format != Table {
		columns, values, cause := []string{"id"}, []*scrubv1.Value{Text(d.GetQuery().GetId())}, (*scrubv1.Value)(nil)
		for _, step := range d.GetSteps() {
			if columns, values = append(columns, step.GetName()), append(values, Int(int64(step.GetCount()))); step.GetCause() {
				cause = Text(step.GetName())
			}
		}
		listing := NewListing(append(columns, "missing", "cause", "conclusion")...)
		listing.Add(append(values, TextList(missing), cause, Text(d.GetConclusion()))...)
		return listing.Write(out, format)
	}
	width := 0
	for _, step := range d.GetSteps() {
		width = max(width, len(humanize.Comma(int64(step.GetCount()))))
	}
	var b strings.Builder
	for _, step := range d.GetSteps() {
		if fmt.Fprintf(&b, "  %*s  %s", width, humanize.Comma(int64(step.GetCount())), textout.Safe(step.GetLabel())); step.GetCause() {
			b.WriteString("  ←")
		}
		b.WriteString("\n")
	}
	for _, line := range missing {
		b.WriteString("  " + textout.Safe(line) + "\n")
	}
	_, err := fmt.Fprintf(out, "%s%s\n", &b, textout.Safe(d.GetConclusion()))
	return err
}

// Explanation prints the rows of EXPLAIN. Unlike a query's table, it cuts nothing to fit a terminal.
func Explanation(out Output, format Format, query *scrubv1.Query, rows []*scrubv1.Row) error {
	if format != Table {
		return newRowWriter(out, format, layout{columns: query.GetColumns()}).write(&scrubv1.Result{Rows: rows})
	}
	table := textout.Table{Columns: textout.Left("step", "detail")}
	for _, row := range rows {
		table.Add(rowjson.Text(row.GetValues()["step"]), rowjson.Text(row.GetValues()["detail"]))
	}
	return table.Write(out)
}

// RowText spells a row on one line, for a message.
func RowText(columns []*scrubv1.ResultColumn, row *scrubv1.Row) string {
	const widest = 200
	var parts []string
	for _, column := range columns {
		parts = append(parts, column.GetName()+"="+readable(row.GetValues()[column.GetName()], floatDigits))
	}
	return textout.Truncate(textout.Safe(strings.Join(parts, ", ")), widest)
}

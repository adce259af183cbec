package render

import (
	"io"
	"strconv"

	"github.com/scrub/scrub/internal/rowjson"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A csvWriter prints a heading and then a record a row. The heading cannot
// change, so only the columns that are estimates in the first result get
// columns for their intervals.
type csvWriter struct {
	layout
	csv       *textout.CSV
	estimated map[string]bool // nil until the heading is written
}

func newCSVWriter(out io.Writer, l layout) *csvWriter {
	return &csvWriter{layout: l, csv: textout.NewCSV(out)}
}

func (w *csvWriter) write(r *scrubv1.Result) error {
	if w.estimated == nil {
		w.estimated = estimatedColumns(r)
		if err := w.csv.Write(w.heading()...); err != nil {
			return err
		}
	}
	var shared, cells []string
	if w.windowed {
		shared = append(shared, rowjson.Text(Time(r.GetWindowStart())), rowjson.Text(Time(r.GetWindowEnd())))
	}
	if w.aggregated {
		shared = append(shared, strconv.FormatBool(isComplete(r)))
	}
	for _, row := range r.GetRows() {
		cells = append(w.appendCells(cells[:0], row), shared...)
		if err := w.csv.Write(cells...); err != nil {
			return err
		}
	}
	return w.csv.Flush()
}

func (w *csvWriter) heading() []string {
	var names []string
	for _, c := range w.columns {
		names = append(names, c.GetName())
		if w.estimated[c.GetName()] {
			names = append(names, c.GetName()+rowjson.IntervalSuffix+"_low", c.GetName()+rowjson.IntervalSuffix+"_high")
		}
	}
	if w.windowed {
		names = append(names, rowjson.WindowStartColumn, rowjson.WindowEndColumn)
	}
	if w.aggregated {
		names = append(names, rowjson.CompleteColumn)
	}
	return names
}

func (w *csvWriter) appendCells(cells []string, row *scrubv1.Row) []string {
	for _, c := range w.columns {
		cells = append(cells, rowjson.Text(row.GetValues()[c.GetName()]))
		if !w.estimated[c.GetName()] {
			continue
		}
		if e := row.GetEstimates()[c.GetName()]; rowjson.HasInterval(e) {
			cells = append(cells, rowjson.FloatText(e.GetLow()), rowjson.FloatText(e.GetHigh()))
		} else {
			cells = append(cells, "", "")
		}
	}
	return cells
}

func estimatedColumns(r *scrubv1.Result) map[string]bool {
	names := map[string]bool{}
	for _, row := range r.GetRows() {
		for name := range row.GetEstimates() {
			names[name] = true
		}
	}
	return names
}

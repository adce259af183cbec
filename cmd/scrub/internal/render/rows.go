// Package render prints what the control plane sends: rows as a table, JSON or
// CSV, and a query's updates as a live view or as a stream of final rows.
package render

import (
	"errors"
	"io"
	"strings"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A Format is a way to print rows. A pointer to one is a flag's value.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	CSV   Format = "csv"
)

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help.
func (f *Format) Type() string { return "format" }

// Set reads a format's name.
func (f *Format) Set(s string) error {
	switch v := Format(strings.ToLower(s)); v {
	case Table, JSON, CSV:
		*f = v
		return nil
	}
	return errors.New("use table, json or csv")
}

// An Output is a stream that may be a terminal.
type Output interface {
	io.Writer
	// Size returns the terminal's present size, or zeros if there is no terminal.
	Size() (width, height int)
}

// A layout says which columns rows have.
type layout struct {
	columns    []*scrubv1.ResultColumn
	aggregated bool
	windowed   bool
	window     time.Duration // the length of a whole one
	dated      bool          // windows are named with their day
	named      bool          // the first column names its row, and is never cut
	inParts    bool          // more rows may follow the first result's
}

func layoutOf(q *scrubv1.Query) layout {
	return layout{
		columns:    q.GetColumns(),
		aggregated: q.GetAggregated(),
		windowed:   q.GetShape() == scrubv1.ResultShape_RESULT_SHAPE_WINDOWS,
		window:     q.GetWindow().AsDuration(),
		inParts:    q.GetShape() != scrubv1.ResultShape_RESULT_SHAPE_TOTAL,
	}
}

// A rowWriter prints results in one format. It buffers nothing between calls.
type rowWriter interface {
	write(*scrubv1.Result) error
}

func newRowWriter(out Output, format Format, l layout) rowWriter {
	switch format {
	case JSON:
		return &jsonWriter{out: out, layout: l}
	case CSV:
		return newCSVWriter(out, l)
	default:
		return newTableWriter(out, l)
	}
}

func isComplete(r *scrubv1.Result) bool { return r.GetCompleteness().GetComplete() }

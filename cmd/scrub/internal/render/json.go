package render

import (
	"io"

	"github.com/scrub/scrub/internal/rowjson"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const jsonBufferBytes = 64 << 10

// A jsonWriter prints an object a line, with its members in the order of SELECT.
type jsonWriter struct {
	layout
	out io.Writer
	buf []byte
}

func (w *jsonWriter) write(r *scrubv1.Result) error {
	end := w.lineEnd(r)
	for i, row := range r.GetRows() {
		w.buf = append(w.appendColumns(append(w.buf, '{'), row), end...)
		if len(w.buf) >= jsonBufferBytes || i == len(r.GetRows())-1 {
			if _, err := w.out.Write(w.buf); err != nil {
				return err
			}
			w.buf = w.buf[:0]
		}
	}
	return nil
}

func (w *jsonWriter) appendColumns(b []byte, row *scrubv1.Row) []byte {
	for _, c := range w.columns {
		b = rowjson.AppendColumn(b, row, c.GetName())
	}
	return b
}

// lineEnd returns the members that all of a result's rows share, and what closes a line.
func (w *jsonWriter) lineEnd(r *scrubv1.Result) []byte {
	var b []byte
	if w.windowed {
		b = rowjson.AppendWindow(b, r.GetWindowStart().AsTime(), r.GetWindowEnd().AsTime())
	}
	if w.aggregated {
		b = rowjson.AppendComplete(b, isComplete(r))
	}
	return append(b, "}\n"...)
}

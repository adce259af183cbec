package render

import (
	"io"
	"strconv"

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
		b = appendJSON(appendKey(b, c.GetName()), row.GetValues()[c.GetName()])
		if e, ok := row.GetEstimates()[c.GetName()]; ok {
			b = appendEstimate(b, c.GetName(), e)
		}
	}
	return b
}

func appendEstimate(b []byte, column string, e *scrubv1.Estimate) []byte {
	b = appendKey(b, column+intervalSuffix)
	if hasInterval(e) {
		b = appendFloat(append(b, '['), e.GetLow())
		b = append(appendFloat(append(b, ','), e.GetHigh()), ']')
	} else {
		b = append(b, "null"...)
	}
	if bound, ok := boundNames[e.GetBound()]; ok {
		b = appendString(appendKey(b, column+boundSuffix), bound)
	}
	return b
}

// lineEnd returns the members that all of a result's rows share, and what closes a line.
func (w *jsonWriter) lineEnd(r *scrubv1.Result) []byte {
	var b []byte
	if w.windowed {
		b = appendJSON(append(b, `,"`+windowStartColumn+`":`...), Time(r.GetWindowStart()))
		b = appendJSON(append(b, `,"`+windowEndColumn+`":`...), Time(r.GetWindowEnd()))
	}
	if w.aggregated {
		b = strconv.AppendBool(append(b, `,"`+completeColumn+`":`...), isComplete(r))
	}
	return append(b, "}\n"...)
}

package engine

import (
	"bytes"
	"iter"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// append encodes the row: each value, after its estimate if it has one.
func (r finishedRow) append(b []byte) []byte {
	for i, v := range r.values {
		if r.estimates != nil && r.estimates[i] != nil {
			e := r.estimates[i]
			b = append(b, tagEstimate, byte(e.GetBound()))
			b = appendValue(appendValue(b, optionalFloat(e.Low)), optionalFloat(e.High))
		}
		if v.Failed() {
			v = Value{}
		}
		b = appendValue(b, v)
	}
	return b
}

func optionalFloat(f *float64) Value {
	if f == nil {
		return Value{}
	}
	return Float(*f)
}

func (d *decoder) optionalFloat() *float64 {
	if v := d.value(); !v.IsNull() {
		return new(v.Float())
	}
	return nil
}

func (d *decoder) estimate() *scrubv1.Estimate {
	if !d.skip(tagEstimate) {
		return nil
	}
	return &scrubv1.Estimate{Bound: scrubv1.Bound(d.byte()), Low: d.optionalFloat(), High: d.optionalFloat()}
}

// Rows yields the rows of an Answer, or of a Chunk of a plan that Streams. An error ends them.
func Rows(plan *scrubv1.Plan, data []byte) iter.Seq2[*scrubv1.Row, error] {
	return func(yield func(*scrubv1.Row, error) bool) {
		var a arena
		for d := newDecoder(bytes.Clone(data)); d.more() && len(plan.GetOutputs()) > 0; {
			row := d.row(plan.GetOutputs(), &a)
			if d.err != nil {
				yield(nil, d.err)
				return
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}

// A RowReader is Rows for a caller that keeps none. Its zero value is ready.
type RowReader struct {
	arena arena
	rows  []*scrubv1.Row
}

// Read returns the rows in data. They are valid until data changes or Read is called again.
func (r *RowReader) Read(plan *scrubv1.Plan, data []byte) ([]*scrubv1.Row, error) {
	r.arena.reset()
	d := newDecoder(data)
	for r.rows = r.rows[:0]; d.more() && len(plan.GetOutputs()) > 0; {
		r.rows = append(r.rows, d.row(plan.GetOutputs(), &r.arena))
	}
	return r.rows, d.err
}

func (d *decoder) row(outputs []*scrubv1.Output, a *arena) *scrubv1.Row {
	row := a.rows.next()
	row.Values, row.Estimates = emptied(row.GetValues()), nil
	for _, out := range outputs {
		estimate, value := d.estimate(), d.value()
		if out.GetHidden() {
			continue
		}
		row.Values[out.GetName()] = a.value(value, maxDepth)
		if estimate != nil {
			if row.Estimates == nil {
				row.Estimates = map[string]*scrubv1.Estimate{}
			}
			row.Estimates[out.GetName()] = estimate
		}
	}
	return row
}

package engine

import (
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
		outputs := plan.GetOutputs()
		for d := newDecoder(data); d.more() && len(outputs) > 0; {
			row := d.row(outputs)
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

func (d *decoder) row(outputs []*scrubv1.Output) *scrubv1.Row {
	row := &scrubv1.Row{Values: make(map[string]*scrubv1.Value, len(outputs))}
	for _, out := range outputs {
		estimate, value := d.estimate(), d.value()
		if out.GetHidden() {
			continue
		}
		row.Values[out.GetName()] = value.Proto()
		if estimate != nil {
			if row.Estimates == nil {
				row.Estimates = map[string]*scrubv1.Estimate{}
			}
			row.Estimates[out.GetName()] = estimate
		}
	}
	return row
}

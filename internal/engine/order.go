package engine

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// compare orders rows by ORDER BY, and then by all their columns, so that the same data gives the
// same answer in whatever order it came.
func (f *finisher) compare(a, b []Value) int {
	for _, key := range f.order {
		x, y := a[key.GetOutput()], b[key.GetOutput()]
		c := Compare(x, y) // NULL is the least.
		reverse := key.GetDescending()
		if x.IsNull() || y.IsNull() {
			reverse = !key.GetNullsFirst()
		}
		if reverse {
			c = -c
		}
		if c != 0 {
			return c
		}
	}
	return slices.CompareFunc(a, b, Compare)
}

// finishedRow is a row of outputs. estimates is nil if all are exact.
type finishedRow struct {
	values    []Value
	estimates []*scrubv1.Estimate
	rank      uint64
}

// rank returns a number that orders rows as compare does, unless two are equal. Sorting by it first
// spares most comparisons a visit to the rows themselves.
func (f *finisher) rank(row []Value) uint64 {
	switch {
	case len(f.order) == 0 && len(row) == 0:
		return 0
	case len(f.order) == 0:
		return rank(row[0])
	}
	switch key, v := f.order[0], row[f.order[0].GetOutput()]; {
	case v.IsNull() && key.GetNullsFirst():
		return 0
	case v.IsNull():
		return math.MaxUint64
	case key.GetDescending():
		return ^rank(v)
	default:
		return rank(v)
	}
}

// rank is never less for a value that Compare puts later: it is the kind, and then the value's leading bits.
func rank(v Value) uint64 {
	kind, bits := v.kind, uint64(0)
	switch kind {
	case schema.Int, schema.Float:
		f := v.Float()
		if kind, bits = schema.Int, math.Float64bits(math.Abs(f))|1<<63; f < 0 {
			bits = ^bits
		} else if math.IsNaN(f) {
			bits = math.MaxUint64
		}
	case schema.String, schema.Bytes:
		var lead [8]byte
		copy(lead[:], v.str)
		bits = binary.BigEndian.Uint64(lead[:])
	case schema.Time, schema.Duration:
		bits = v.num ^ 1<<63
	}
	return uint64(kind)<<60 | bits>>4
}

// leaders keeps the rows that may be within the LIMIT, so that most of the rest cost one comparison.
type leaders struct {
	*finisher
	rows []finishedRow
	bar  []Value // as in Table
}

// add copies what it keeps of row.values.
func (l *leaders) add(row finishedRow) {
	if l.bar != nil && l.compare(row.values, l.bar) >= 0 {
		return
	}
	row.values = slices.Clone(row.values)
	if l.rows = append(l.rows, row); l.limit > 0 && uint64(len(l.rows))/2 > l.limit+64 {
		l.rows = l.sorted()[:l.limit]
		l.bar = l.rows[l.limit-1].values
	}
}

func (l *leaders) sorted() []finishedRow {
	for i := range l.rows {
		l.rows[i].rank = l.rank(l.rows[i].values)
	}
	slices.SortFunc(l.rows, func(a, b finishedRow) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return l.compare(a.values, b.values)
	})
	return l.rows
}

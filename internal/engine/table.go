package engine

import (
	"cmp"
	"slices"

	"github.com/scrub/scrub/internal/bind/raw"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Limits bound a Table. A zero field has its default.
type Limits struct {
	// Groups is the most groups, or rows to sort. The default is 1,000,000.
	Groups int
	// Bytes is the most memory. The default is 128 MiB.
	Bytes int
}

// Table merges what Buffers encoded for one window of a plan that does not stream. Groups past its
// limits are folded into one overflow row; rows to sort are lost. One goroutine uses it at a time.
type Table struct {
	plan   *scrubv1.Plan
	limits Limits
	meter  meter
	finish finisher

	// With a grouping.
	keys     []node
	groups   groups
	overflow []cell
	// Without.
	rows [][]Value

	overflowed bool
}

// NewTable returns an empty table for plan.
func NewTable(plan *scrubv1.Plan, limits Limits) (*Table, error) {
	program, err := NewProgram(plan, RowInputs(len(plan.GetInputs())))
	if err != nil {
		return nil, err
	}
	t := &Table{
		plan:     plan,
		limits:   Limits{Groups: cmp.Or(limits.Groups, 1_000_000), Bytes: cmp.Or(limits.Bytes, 128<<20)},
		groups:   groups{width: len(program.values), aggregates: program.aggregates},
		overflow: make([]cell, len(program.aggregates)),
	}
	for _, in := range RowInputs(len(program.values)) {
		t.keys = append(t.keys, in.node)
	}
	if program.grouped && len(t.keys) == 0 {
		t.groups.find(nil, raw.Ptr{}, nil, &t.meter) // This one group exists even with no events.
	}
	t.finish, err = newFinisher(plan)
	return t, err
}

// Merge adds the data of a Chunk, or what another Table encoded. It does not keep data. After an
// error, the table may hold a part of it.
func (t *Table) Merge(data []byte) error {
	d := newDecoder(data)
	f := &Frame{Row: make([]Value, len(t.keys))}
	for d.more() {
		switch tag := d.data[0]; {
		case tag == tagOverflow:
			d.byte()
			t.overflowed = true
			mergeCells(&d, t.groups.aggregates, t.overflow, &t.meter)
		case t.plan.GetGrouping() == nil && len(f.Row) > 0:
			if d.values(f.Row) {
				t.addRow(f.Row)
			}
		case tag == tagGroup:
			if d.byte(); d.values(f.Row) {
				mergeCells(&d, t.groups.aggregates, t.cellsFor(f), &t.meter)
			}
		default:
			d.fail()
		}
	}
	return d.err
}

// values fills row, and reports whether the data held that many.
func (d *decoder) values(row []Value) bool {
	for i := range row {
		row[i] = d.value()
	}
	return d.err == nil
}

// cellsFor returns the cells of the group whose keys are in f, or those of the overflow row.
func (t *Table) cellsFor(f *Frame) []cell {
	room, fits := &t.meter, t.meter.used < t.limits.Bytes
	if !fits || t.groups.count >= t.limits.Groups {
		room = nil
	}
	mayGrow := slices.ContainsFunc(t.groups.aggregates, func(a aggregate) bool { return a.newState != nil })
	if fits || !mayGrow || len(t.keys) == 0 {
		if cells, outcome := t.groups.find(t.keys, raw.Ptr{}, f, room); outcome == Added {
			return cells
		}
	}
	t.overflowed = true
	return t.overflow
}

func rowBytes(row []Value) int {
	size := 48 + len(row)*valueBytes
	for _, v := range row {
		size += textBytes(v.str)
	}
	return size
}

func (t *Table) addRow(row []Value) {
	full := func() bool { return len(t.rows) >= t.limits.Groups || t.meter.used >= t.limits.Bytes }
	if limit := t.finish.limit; uint64(len(t.rows)) > limit && (full() || uint64(len(t.rows))/2 > limit+64) {
		t.trim()
	}
	if full() {
		t.overflowed = true
		return
	}
	kept := make([]Value, len(row))
	for i, v := range row {
		kept[i] = v.clone()
	}
	t.meter.take(rowBytes(kept))
	t.rows = append(t.rows, kept)
}

// trim sorts the rows and forgets those past the LIMIT, which no later row can bring back.
func (t *Table) trim() {
	slices.SortFunc(t.rows, t.finish.compare)
	keep := min(uint64(len(t.rows)), t.finish.limit)
	for _, row := range t.rows[keep:] {
		t.meter.give(rowBytes(row))
	}
	t.rows = slices.Delete(t.rows, int(keep), len(t.rows))
}

// Encode returns the table in a form that Merge takes.
func (t *Table) Encode() (data []byte) {
	for i := range t.groups.count {
		data = t.groups.append(data, i)
	}
	t.trim()
	for _, row := range t.rows {
		for _, v := range row {
			data = appendValue(data, v)
		}
	}
	if t.overflowed {
		data = appendCells(append(data, tagOverflow), t.groups.aggregates, t.overflow)
	}
	return data
}

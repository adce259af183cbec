package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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
	spent  meter // refuses every byte
	finish finisher

	program *Program
	// With a grouping, the groups are kept apart by how they were sampled.
	strata map[Stratum]*stratumTable
	groups int
	// Without.
	rows [][]Value
	// bar, once rows have been forgotten, is the last that is within the LIMIT.
	bar []Value

	overflowed bool
}

// stratumTable holds the groups of one stratum.
type stratumTable struct {
	Stratum
	groups   groups
	overflow []cell
}

// NewTable returns an empty table for plan.
func NewTable(plan *scrubv1.Plan, limits Limits) (*Table, error) {
	program, err := NewProgram(plan, RowInputs(len(plan.GetInputs())))
	if err != nil {
		return nil, err
	}
	t := &Table{
		plan:    plan,
		program: program,
		limits:  Limits{Groups: cmp.Or(limits.Groups, 1_000_000), Bytes: cmp.Or(limits.Bytes, 128<<20)},
		spent:   meter{reserve: func(int) bool { return false }},
		strata:  map[Stratum]*stratumTable{},
	}
	t.finish, err = newFinisher(plan)
	return t, err
}

// Bytes returns about how much memory the table holds.
func (t *Table) Bytes() int { return t.meter.used }

func (t *Table) stratum(s Stratum) *stratumTable {
	if t.strata[s] == nil {
		s.Host = strings.Clone(s.Host)
		t.strata[s] = &stratumTable{s, t.program.newGroups(s), make([]cell, len(t.program.aggregates))}
	}
	return t.strata[s]
}

// sortedStrata gives a fixed order, so that sums of floats repeat.
func (t *Table) sortedStrata() []*stratumTable {
	return slices.SortedFunc(maps.Values(t.strata), func(a, b *stratumTable) int { return a.compare(b.Stratum) })
}

// Merge adds the data of a Chunk, or what another Table encoded. It does not keep data. After an
// error, the table may hold a part of it.
func (t *Table) Merge(data []byte) error {
	d := newDecoder(data)
	if t.program.grouped {
		t.mergeGroups(&d)
	} else {
		t.mergeRows(&d)
	}
	return d.err
}

func (t *Table) mergeRows(d *decoder) {
	row := make([]Value, len(t.program.values))
	for d.more() {
		switch {
		case d.skip(tagOverflow):
			t.overflowed = true
		case len(row) == 0:
			d.fail()
		case d.values(row):
			t.addRow(row)
		}
	}
}

// lookAhead is how many groups are decoded before any is looked up, for the sake of groups.warm.
const lookAhead = 32

func (t *Table) mergeGroups(d *decoder) {
	var s *stratumTable
	width := len(t.program.values)
	keys := make([]Value, width*min(lookAhead, len(d.data)))
	for d.more() {
		switch {
		case d.skip(tagStratum):
			s = t.stratum(d.stratum())
		case s != nil && d.skip(tagOverflow):
			t.overflowed = true
			mergeCells(d, s.groups.aggregates, s.overflow, &t.meter)
		case s != nil && d.data[0] == tagGroup:
			t.mergeSome(d, s, keys, width)
		default:
			d.fail()
		}
	}
}

// mergeSome merges up to lookAhead groups. keys has room for theirs.
func (t *Table) mergeSome(d *decoder, s *stratumTable, keys []Value, width int) {
	var hashes [lookAhead]uint32
	var cells [lookAhead]string
	n := 0
	for ; n < lookAhead && d.skip(tagGroup) && d.values(keys[n*width:][:width]); n++ {
		hashes[n], cells[n] = hashRow(keys[n*width:][:width]), d.text()
	}
	s.groups.warm(hashes[:n])
	rest := d.data
	for i := 0; i < n && d.err == nil; i++ {
		d.data = cells[i]
		if mergeCells(d, s.groups.aggregates, t.cellsFor(s, keys[i*width:][:width], hashes[i]), &t.meter); d.more() {
			d.fail()
		}
	}
	if d.err == nil {
		d.data = rest
	}
}

// skip passes a tag, if that is what comes next.
func (d *decoder) skip(tag byte) bool {
	if !d.more() || d.data[0] != tag {
		return false
	}
	d.data = d.data[1:]
	return true
}

// values fills row, and reports whether the data held that many.
func (d *decoder) values(row []Value) bool {
	for i := range row {
		row[i] = d.value()
	}
	return d.err == nil
}

// cellsFor returns the cells of the group with the given keys, or those of the overflow row.
func (t *Table) cellsFor(s *stratumTable, keys []Value, hash uint32) []cell {
	only := len(keys) == 0
	room, fits := &t.meter, only || t.meter.used < t.limits.Bytes
	switch {
	case !only && t.groups >= t.limits.Groups:
		room = nil
	case !fits: // The table's last growth may have left room that is paid for.
		room = &t.spent
	}
	if fits || !slices.ContainsFunc(s.groups.aggregates, func(a aggregate) bool { return a.newState != nil }) {
		before := s.groups.count
		if group, outcome := s.groups.findRow(keys, hash, room); outcome == Added {
			t.groups += s.groups.count - before
			return s.groups.cellsOf(group)
		}
	}
	t.overflowed = true
	return s.overflow
}

func rowBytes(row []Value) int {
	size := 48 + len(row)*valueBytes
	for _, v := range row {
		size += textBytes(v.str)
	}
	return size
}

func (t *Table) addRow(row []Value) {
	if t.bar != nil && t.finish.compare(row, t.bar) >= 0 {
		return
	}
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
		kept[i] = v.Clone()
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
	if keep > 0 && keep < uint64(len(t.rows)) {
		t.bar = t.rows[keep-1]
	}
	t.rows = slices.Delete(t.rows, int(keep), len(t.rows))
}

// Encode returns the table in a form that Merge takes.
func (t *Table) Encode() (data []byte) {
	for _, s := range t.sortedStrata() {
		data = s.append(data)
		for i := range s.groups.count {
			data = s.groups.append(data, i)
		}
		if t.overflowed {
			data = appendCells(append(data, tagOverflow), s.groups.aggregates, s.overflow)
		}
	}
	t.trim()
	for _, row := range t.rows {
		for _, v := range row {
			data = appendValue(data, v)
		}
	}
	if t.overflowed && !t.program.grouped {
		data = append(data, tagOverflow)
	}
	return data
}

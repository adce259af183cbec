package engine

import (
	"encoding/binary"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// Outcome says what became of an event given to Buffer.Add.
type Outcome uint8

// The outcomes. An event that is not Added may still have been counted by some of its group's aggregates.
const (
	Added Outcome = iota
	NoRoom
	OverSize
	NotNumeric
)

// Failure says what was wrong with the event. It is empty if nothing was.
func (o Outcome) Failure() string {
	switch o {
	case OverSize:
		return TooLarge.Text()
	case NotNumeric:
		return "an aggregate that needs numbers or durations was given something else"
	}
	return ""
}

// Chunks of encoded rows grow from the first size to the second, unless one row needs more.
const (
	minChunkBytes = 1 << 10
	maxChunkBytes = 128 << 10
)

// Chunk is a whole number of encoded rows or groups.
type Chunk struct {
	Data []byte
	Rows uint64
}

// Buffer gathers the rows or the partial aggregates of a Program. It copies what it keeps of an
// event. One goroutine uses it at a time.
type Buffer struct {
	program *Program
	stratum Stratum
	meter   meter
	groups  groups
	open    Chunk
	full    []Chunk
}

// NewBuffer returns an empty buffer for events sampled as s says. It asks reserve before it takes
// more memory; a nil reserve sets no limit.
func (p *Program) NewBuffer(s Stratum, reserve func(bytes int) bool) *Buffer {
	return &Buffer{program: p, stratum: s, meter: meter{reserve: reserve}, groups: p.newGroups(s)}
}

// Reserved returns the sum of what the buffer has reserved.
func (b *Buffer) Reserved() int { return b.meter.reserved }

// Groups returns how many groups the buffer has.
func (b *Buffer) Groups() int { return b.groups.count }

// Add takes an event that has passed the program's filter. f may be nil if the program needs no Frame.
func (b *Buffer) Add(ev raw.Ptr, f *Frame) Outcome {
	if !b.program.grouped {
		return b.addRow(ev, f)
	}
	group, outcome := -1, Added
	if b.program.textKeys {
		group = b.groups.findShort(b.program.values, ev)
	}
	if group < 0 {
		if group, outcome = b.groups.find(b.program.values, ev, f, &b.meter); outcome != Added {
			return outcome
		}
	}
	cells := b.groups.cellsOf(group)
	aggregates := b.groups.aggregates[:len(cells)]
	for i := range cells {
		switch a, c := &aggregates[i], &cells[i]; a.shortcut {
		case countAll:
			c.n++
		case sumFloats:
			c.addFloat(ev.Float64(a.argument.offset))
		case sumInts:
			c.addInt(ev.Int64(a.argument.offset))
		default:
			outcome = max(outcome, c.add(a, a.argument.eval(ev, f), &b.meter))
		}
	}
	return outcome
}

func (b *Buffer) addRow(ev raw.Ptr, f *Frame) Outcome {
	values := b.program.values
	size := 0
	for i := range values {
		switch n := &values[i]; n.field {
		case layoutString:
			size += len(ev.String(n.offset))
		case notInPlace:
			size += len(n.eval(ev, f).str)
		}
	}
	if size > MaxValueBytes {
		return OverSize
	}
	if size += len(values) * maxValueOverhead; size > cap(b.open.Data)-len(b.open.Data) && !b.openChunk(size) {
		return NoRoom
	}
	data := b.open.Data
	for i := range values {
		switch n := &values[i]; n.field {
		case layoutString:
			data = appendText(append(data, byte(schema.String)), ev.String(n.offset))
		case layoutInt64:
			data = binary.AppendVarint(append(data, byte(schema.Int)), ev.Int64(n.offset))
		case layoutFloat64:
			data = binary.LittleEndian.AppendUint64(append(data, byte(schema.Float)), uint64(ev.Int64(n.offset)))
		default:
			data = appendValue(data, n.eval(ev, f))
		}
	}
	b.open.Data = b.open.Data[:len(data)]
	b.open.Rows++
	return Added
}

func (b *Buffer) openChunk(rowSize int) bool {
	least := max(rowSize, minChunkBytes)
	size := max(least, min(2*cap(b.open.Data), maxChunkBytes))
	if !b.meter.take(size) {
		if size = least; !b.meter.take(size) {
			return false
		}
	}
	if b.open.Rows > 0 {
		b.full = append(b.full, b.open)
	}
	b.open = Chunk{Data: make([]byte, 0, size)}
	return true
}

// Encode returns what the buffer holds, for Table.Merge or, if the plan Streams, for Rows. Chunks may
// be joined end to end. The buffer must not be used again until Reset.
func (b *Buffer) Encode() []Chunk {
	if b.program.grouped {
		b.open.Data = b.stratum.append(b.open.Data)
	}
	for i := range b.groups.count {
		if len(b.open.Data) >= maxChunkBytes {
			b.full, b.open = append(b.full, b.open), Chunk{Data: b.stratum.append(nil)}
		}
		b.open.Data = b.groups.append(b.open.Data, i)
		b.open.Rows++
	}
	// That events were sampled is news even if none was kept.
	if b.open.Rows > 0 || b.program.grouped && b.stratum.sampled() {
		return append(b.full, b.open)
	}
	return b.full
}

// Reset empties the buffer, and ends the life of the chunks that Encode gave. It keeps the buffer's room,
// and what it has reserved.
func (b *Buffer) Reset() {
	b.meter.used, b.open, b.full = b.groups.clear(), Chunk{Data: b.open.Data[:0]}, nil
	if !b.program.grouped {
		b.meter.used += cap(b.open.Data)
	}
}

// meter counts the memory of a Buffer or a Table.
type meter struct {
	reserve        func(bytes int) bool
	used, reserved int
}

// take reports whether n more bytes may be allocated, and if so counts them.
func (m *meter) take(n int) bool {
	if lack := m.used + n - m.reserved; lack > 0 {
		lack = max(lack, minChunkBytes)
		if m.reserve != nil && !m.reserve(lack) {
			return false
		}
		m.reserved += lack
	}
	m.used += n
	return true
}

// give counts n bytes as free for later takes.
func (m *meter) give(n int) { m.used -= n }

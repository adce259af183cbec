package collapse

import (
	"cmp"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/replay/request"
)

// Config says what a table holds. The zero value is every distinct request.
type Config struct {
	// Timeline lists every record in order of time. Memory then grows with the
	// records, not only with the distinct requests.
	Timeline bool
	// Sample is the share to keep, if between 0 and 1: of distinct requests,
	// each with its whole history, or of a timeline's records. The same input
	// gives the same sample.
	Sample float64
	// Limit, if positive, keeps only the table's first rows.
	Limit int
}

// Reasons for which a builder leaves records out.
var (
	NotSampled = request.Reason{Name: "not_sampled", Text: "not in the sample", Flag: "a larger --sample"}
	OverLimit  = request.Reason{Name: "over_limit", Text: "past the limit", Flag: "a larger --limit"}
)

const shardBits = 4

// Builder collects records into a [Table]. All its writers share one set of
// groups, so memory does not grow with their number.
type Builder struct {
	config  Config
	shards  [1 << shardBits]shard
	writers []*Writer
}

// NewBuilder returns an empty builder.
func NewBuilder(config Config) *Builder { return &Builder{config: config} }

// Finish returns the table, and a tally of the records that were added. It is
// called once, when no writer is in use.
func (b *Builder) Finish() (*Table, request.Tally) {
	var tally request.Tally
	table := new(Table)
	for _, w := range b.writers {
		w.flush()
		tally.Merge(&w.tally)
		table.timeline = append(table.timeline, w.timeline...)
		w.timeline = nil
	}
	table.groups = b.ranked()
	slices.SortFunc(table.timeline, func(a, b event) int { return a.compare(&b.packed) })
	if limit := b.config.Limit; limit > 0 && limit < table.Len() {
		table.cut(limit, &tally)
	}
	for i, e := range table.groups {
		e.rank = int32(i)
	}
	return table, tally
}

// cut drops the rows from limit on, and moves their records to the skipped.
func (t *Table) cut(limit int, tally *request.Tally) {
	var dropped request.Tally
	if t.timeline == nil {
		for _, e := range t.groups[limit:] {
			dropped.Skip(OverLimit, e.first.origin(), e.count)
		}
		t.groups = t.groups[:limit]
	} else {
		for i := limit; i < len(t.timeline); i++ {
			dropped.Skip(OverLimit, t.timeline[i].origin(), 1)
		}
		t.timeline = slices.Clone(t.timeline[:limit])
		kept := make(map[*entry]bool)
		for _, ev := range t.timeline {
			kept[ev.entry] = true
		}
		t.groups = slices.DeleteFunc(t.groups, func(e *entry) bool { return !kept[e] })
	}
	dropped.Used = -dropped.Read()
	tally.Merge(&dropped)
}

// ranked returns the groups, most often seen first, and then earliest first.
func (b *Builder) ranked() []*entry {
	// Sorting copies of the keys spares a cache miss for each comparison.
	type row struct {
		count, nanos, line int64
		entry              *entry
	}
	total := 0
	for i := range b.shards {
		total += b.shards[i].len
	}
	rows := make([]row, 0, total)
	for i := range b.shards {
		s := &b.shards[i]
		for j := range s.len {
			e := s.entry(j)
			rows = append(rows, row{e.count, e.first.nanos, e.first.line, e})
		}
		s.slots = nil
	}
	slices.SortFunc(rows, func(a, b row) int {
		switch {
		case a.count != b.count:
			return cmp.Compare(b.count, a.count)
		case a.nanos != b.nanos:
			return cmp.Compare(a.nanos, b.nanos)
		case a.line != b.line:
			return cmp.Compare(a.line, b.line)
		}
		return cmp.Compare(a.entry.key.Lo, b.entry.key.Lo)
	})
	groups := make([]*entry, len(rows))
	for i := range rows {
		groups[i] = rows[i].entry
	}
	return groups
}

const slabSize = 256

// shard is an open-addressed table of groups. A group is known by the 128-bit
// hash of its key: a collision among a billion groups has odds of 1 in 10^20.
type shard struct {
	mu    sync.Mutex
	slots []uint64 // 32 bits of the hash, over an entry's index plus one
	slabs []*[slabSize]entry
	len   int
}

func (s *shard) entry(i int) *entry { return &s.slabs[uint(i)/slabSize][uint(i)%slabSize] }

// find returns the group with the given key. A new one has a count of zero.
func (s *shard) find(key xxh3.Uint128) *entry {
	if s.len*2 >= len(s.slots) {
		s.grow()
	}
	tag, mask := key.Lo>>32, uint64(len(s.slots)-1)
	i := tag & mask
	for ; s.slots[i] != 0; i = (i + 1) & mask {
		if slot := s.slots[i]; slot>>32 == tag {
			if e := s.entry(int(uint32(slot)) - 1); e.key == key {
				return e
			}
		}
	}
	if s.len%slabSize == 0 {
		s.slabs = append(s.slabs, new([slabSize]entry))
	}
	e := s.entry(s.len)
	e.key = key
	s.len++
	s.slots[i] = tag<<32 | uint64(s.len)
	return e
}

func (s *shard) grow() {
	old := s.slots
	s.slots = make([]uint64, max(2*len(old), 64))
	mask := uint64(len(s.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := slot >> 32 & mask
		for s.slots[i] != 0 {
			i = (i + 1) & mask
		}
		s.slots[i] = slot
	}
}

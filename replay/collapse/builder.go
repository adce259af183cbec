package collapse

import (
	"cmp"
	"encoding/binary"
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

func (c *Config) samples() bool { return c.Sample > 0 && c.Sample < 1 }

// draws reports whether r, whose group has the key k, is in the sample.
func (c *Config) draws(k key, r *request.Record) bool {
	draw := k.Hi
	if c.Timeline {
		var b [16]byte
		binary.LittleEndian.PutUint64(b[:], uint64(nanosOf(r.Time)))
		binary.LittleEndian.PutUint64(b[8:], uint64(r.Origin.Line))
		draw = xxh3.HashSeed(b[:], k.Lo)
	}
	return float64(draw) < c.Sample*(1<<64)
}

// Reasons for which a builder leaves records out.
var (
	NotSampled = request.Reason{Name: "not_sampled", Text: "not in the sample", Flag: "a larger --sample"}
	OverLimit  = request.Reason{Name: "over_limit", Text: "past the limit", Flag: "a larger --limit"}
)

const (
	shardCount = 32
	// localGroups is how many groups the writers hold between them before they spill.
	localGroups    = 1 << 16
	minLocalGroups = 1 << 12
)

// Builder collects records into a [Table]. Beyond a fixed amount for its
// writers, its memory is that of one copy of each group.
type Builder struct {
	config     Config
	writers    []*Writer
	localLimit int
	shards     [shardCount]struct {
		mu sync.Mutex
		index
		targets arena
	}
}

// NewBuilder returns an empty builder.
func NewBuilder(config Config) *Builder { return &Builder{config: config} }

// Finish returns the table, and a tally of the records that were added. It is
// called once, when no writer is in use.
func (b *Builder) Finish() (*Table, request.Tally) {
	var wg sync.WaitGroup
	for _, w := range b.writers {
		wg.Go(func() {
			w.flush()
			w.spill()
		})
	}
	wg.Wait()
	var tally request.Tally
	table := new(Table)
	for _, w := range b.writers {
		tally.Merge(&w.tally)
		table.timeline = append(table.timeline, w.timeline...)
		*w = Writer{}
	}
	table.groups = b.ranked()
	slices.SortFunc(table.timeline, func(a, b event) int { return a.compare(&b.packed) })
	if limit := b.config.Limit; limit > 0 && limit < table.Len() {
		table.cut(limit, &tally)
	}
	if table.timeline != nil {
		table.ranks = make(map[key]int, len(table.groups))
		for i, e := range table.groups {
			table.ranks[e.key] = i
		}
	}
	return table, tally
}

// cut drops the rows from limit on, and moves their records to the skipped.
func (t *Table) cut(limit int, tally *request.Tally) {
	var dropped request.Tally
	if t.timeline == nil {
		for _, e := range t.groups[limit:] {
			dropped.Skip(OverLimit, e.first.origin(), e.count())
		}
		t.groups = t.groups[:limit]
	} else {
		for i := limit; i < len(t.timeline); i++ {
			dropped.Skip(OverLimit, t.timeline[i].origin(), 1)
		}
		t.timeline = slices.Clone(t.timeline[:limit])
		kept := make(map[key]bool)
		for _, ev := range t.timeline {
			kept[ev.key] = true
		}
		t.groups = slices.DeleteFunc(t.groups, func(e *entry) bool { return !kept[e.key] })
	}
	tally.Withdraw(&dropped)
}

// rank is what groups are ordered by. Sorting these copies spares a cache miss
// for each comparison.
type rank struct {
	count, nanos, line int64
	entry              *entry
}

// compare puts the most often seen first, and then the earliest.
func (a rank) compare(b rank) int {
	switch {
	case a.count != b.count:
		return cmp.Compare(b.count, a.count)
	case a.nanos != b.nanos:
		return cmp.Compare(a.nanos, b.nanos)
	case a.line != b.line:
		return cmp.Compare(a.line, b.line)
	}
	return cmp.Compare(a.entry.key.Lo, b.entry.key.Lo)
}

// ranked returns the groups in order. It sorts two halves at once, and merges them.
func (b *Builder) ranked() []*entry {
	var left, right []rank
	var wg sync.WaitGroup
	wg.Go(func() { left = b.sorted(0, shardCount/2) })
	right = b.sorted(shardCount/2, shardCount)
	wg.Wait()
	groups := make([]*entry, len(left)+len(right))
	for i := range groups {
		next := &left
		if len(left) == 0 || len(right) > 0 && right[0].compare(left[0]) < 0 {
			next = &right
		}
		groups[i], *next = (*next)[0].entry, (*next)[1:]
	}
	return groups
}

func (b *Builder) sorted(fromShard, toShard int) []rank {
	total := 0
	for i := fromShard; i < toShard; i++ {
		total += b.shards[i].len
	}
	ranks := make([]rank, 0, total)
	for i := fromShard; i < toShard; i++ {
		s := &b.shards[i]
		for j := range s.len {
			e := s.entry(j)
			ranks = append(ranks, rank{e.count(), e.first.nanos, e.first.line, e})
		}
		s.slots = nil
	}
	slices.SortFunc(ranks, rank.compare)
	return ranks
}

package agent

import (
	"encoding/binary"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/scrub/scrub/internal/engine"
)

const (
	// ringShards is how many callers can write to a ring at once.
	ringShards = 8
	// ringAge is how long events are kept when memory allows.
	ringAge = int64(30 * time.Second)
	// The size of a segment follows the trace's share of memory, between these bounds.
	minSegmentBytes, maxSegmentBytes = 512, 32 << 10
)

// ring holds a host's latest events, in at most half of a trace's share of memory.
type ring struct {
	account *account
	shards  [ringShards]ringShard

	mu sync.Mutex // taken after a shard's
	// segments are oldest first.
	segments []*segment
	bytes    int
	// forgot is the time of the latest event that has been let go.
	forgot int64
	closed bool
}

type ringShard struct {
	mu   sync.Mutex
	open *segment
	_    [112]byte // keeps neighbours off this shard's cache lines
}

// segment is records end to end. It only grows, and is never reused, so it is read with no lock held.
type segment struct {
	shard *ringShard
	// The shard's lock guards these until the segment is sealed.
	data []byte
	last int64
	// sealed is guarded by the ring's lock.
	sealed bool
}

// header describes a record.
type header struct {
	key   uint64
	at    int64
	feed  uint16
	flags byte
}

// The flags of a record.
const (
	callBegan = 1 << iota // the record has no row
	callEnded
	matched
	shipped
)

// record is a header, the size of the row, and the row.
type record []byte

const (
	atOffset, feedOffset, flagsOffset, sizeOffset = 8, 16, 18, 19
	headerBytes                                   = 23
)

func (r record) key() uint64  { return binary.LittleEndian.Uint64(r) }
func (r record) at() int64    { return int64(binary.LittleEndian.Uint64(r[atOffset:])) }
func (r record) feed() uint16 { return binary.LittleEndian.Uint16(r[feedOffset:]) }
func (r record) row() []byte  { return r[headerBytes:] }

func (r record) has(flag byte) bool { return r[flagsOffset]&flag != 0 }

// mark sets a flag. Only the goroutine that reads the ring may call it.
func (r record) mark(flag byte) { r[flagsOffset] |= flag }

// add keeps an event, and lets the oldest go if it needs their room.
func (r *ring) add(shard uint, h header, row []engine.Value) {
	size := headerBytes + engine.RowSize(row)
	s := &r.shards[shard%ringShards]
	s.mu.Lock()
	if s.open == nil || cap(s.open.data)-len(s.open.data) < size {
		r.turn(s, size, h.at)
	}
	if open := s.open; open != nil {
		rec := record(open.data[len(open.data):][:headerBytes])
		binary.LittleEndian.PutUint64(rec, h.key)
		binary.LittleEndian.PutUint64(rec[atOffset:], uint64(h.at))
		binary.LittleEndian.PutUint16(rec[feedOffset:], h.feed)
		rec[flagsOffset] = h.flags
		rec = engine.AppendRow(rec, row)
		binary.LittleEndian.PutUint32(rec[sizeOffset:], uint32(len(rec)))
		open.data, open.last = open.data[:len(open.data)+len(rec)], max(open.last, h.at)
	}
	s.mu.Unlock()
}

// turn gives a locked shard a new segment for an event, or none if there is no room.
func (r *ring) turn(s *ringShard, size int, at int64) {
	size = max(size, min(max(r.budget()/(4*ringShards), minSegmentBytes), maxSegmentBytes))
	if s.open = r.replace(s, size, at); s.open != nil {
		s.open.data = make([]byte, 0, size)
	}
}

func (r *ring) replace(s *ringShard, size int, at int64) *segment {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.open != nil {
		s.open.sealed = true
	}
	for r.closed || r.bytes+size > r.budget() || !r.account.reserve(size) {
		if !r.evictLocked(func(*segment) bool { return true }) {
			r.forgot = max(r.forgot, at)
			return nil
		}
	}
	r.segments, r.bytes = append(r.segments, &segment{shard: s}), r.bytes+size
	return r.segments[len(r.segments)-1]
}

func (r *ring) budget() int { return int(r.account.share() / 2) }

// evictLocked lets the oldest sealed segment go, if there is one and it is due.
func (r *ring) evictLocked(due func(*segment) bool) bool {
	i := slices.IndexFunc(r.segments, func(s *segment) bool { return s.sealed })
	if i < 0 || !due(r.segments[i]) {
		return false
	}
	s := r.segments[i]
	r.segments = slices.Delete(r.segments, i, i+1)
	r.bytes, r.forgot = r.bytes-cap(s.data), max(r.forgot, s.last)
	r.account.release(cap(s.data))
	return true
}

// trim lets go of what is too old, or no longer fits now that more queries share the memory.
func (r *ring) trim(now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.evictLocked(func(s *segment) bool { return s.last < now-ringAge || r.bytes > r.budget() }) {
	}
}

// close gives back all the memory. Later events are not kept.
func (r *ring) close() {
	r.mu.Lock()
	r.account.release(r.bytes)
	r.closed, r.segments, r.bytes = true, nil, 0
	r.mu.Unlock()
	for i := range r.shards {
		s := &r.shards[i]
		s.mu.Lock()
		s.open = nil
		s.mu.Unlock()
	}
}

// find yields the records whose keys are in keys, and gives the time up to which there may have been others.
func (r *ring) find(keys []uint64) (records iter.Seq[record], forgot int64) {
	// Nearly every record is of another request, and one bit says so.
	var maybe [1 << 10]uint64
	bit := func(key uint64) (*uint64, uint64) { return &maybe[key>>54], 1 << (key >> 48 % 64) }
	wanted := make(map[uint64]bool, len(keys))
	for _, key := range keys {
		word, mask := bit(key)
		*word, wanted[key] = *word|mask, true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	segments := slices.Clone(r.segments)
	return func(yield func(record) bool) {
		for _, s := range segments {
			s.shard.mu.Lock()
			data := s.data
			s.shard.mu.Unlock()
			for len(data) > 0 {
				rec := record(data[:binary.LittleEndian.Uint32(data[sizeOffset:])])
				data = data[len(rec):]
				if word, mask := bit(rec.key()); *word&mask != 0 && wanted[rec.key()] && !yield(rec) {
					return
				}
			}
		}
	}, r.forgot
}

package engine

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// groups is an open-addressed hash table from keys to the cells of their aggregates. It hashes and
// compares keys where they lie in the event, and copies them only for a new group.
type groups struct {
	width      int
	aggregates []aggregate
	count      int
	// slots has a length that is a power of two, and is at most a quarter full, since each extra probe
	// is a mispredicted branch.
	slots []slot
	keys  []Value // width for each group
	cells []cell  // len(aggregates) for each group
}

type slot struct {
	hash  uint32
	group uint32 // one more than the group's index; 0 if the slot is empty
}

// The seeds keep whoever chooses the keys from choosing their hashes.
var (
	textSeed            = maphash.MakeSeed()
	firstSeed, wordSeed = rand.Uint64(), rand.Uint64()
)

var (
	valueBytes = int(reflect.TypeFor[Value]().Size())
	cellBytes  = int(reflect.TypeFor[cell]().Size())
	slotBytes  = int(reflect.TypeFor[slot]().Size())
)

func mix(h, word uint64) uint64 {
	hi, lo := bits.Mul64(h^word, 0x9E3779B97F4A7C15)
	return hi ^ lo
}

// mixShort hashes text of at most shortText bytes, given its raw.Ends.
func mixShort(h, first, last uint64, length int) uint64 {
	hi, lo := bits.Mul64(first^h, last^wordSeed)
	return hi ^ lo + uint64(length)
}

func hashValue(h uint64, v Value) uint64 {
	switch v.kind {
	case schema.String, schema.Bytes:
		if first, last := raw.Ends(v.str); len(v.str) <= shortText {
			return mixShort(h, first, last, len(v.str))
		}
		return mix(h, maphash.String(textSeed, v.str))
	case schema.List, schema.Map:
		for element := range v.Elements() {
			h = hashValue(h, element)
		}
		return h
	}
	return mix(h, canonical(v).num)
}

// Hash is the hash of an event's group.
type Hash struct {
	bits uint32
	// overSize is set if a key is too large to hash.
	overSize bool
	// short is set if the keys are all short text.
	short bool
}

func hashKeys(keys []node, ev raw.Ptr, f *Frame) Hash {
	h := firstSeed
	for i := range keys {
		if v := keys[i].eval(ev, f); len(v.str) <= MaxValueBytes {
			h = hashValue(h, v)
		} else {
			return Hash{overSize: true}
		}
	}
	return Hash{bits: uint32(h)}
}

// findRow is find for keys that are read from f alone.
func (g *groups) findRow(keys []node, f *Frame, m *meter) (int, Outcome) {
	return g.find(keys, raw.Ptr{}, f, hashKeys(keys, raw.Ptr{}, f), m)
}

// find returns the index of the event's group, adding the group if it is new and m, if not nil, has room.
func (g *groups) find(keys []node, ev raw.Ptr, f *Frame, h Hash, m *meter) (int, Outcome) {
	if h.overSize {
		return 0, OverSize
	}
	hash, mask := h.bits, uint32(len(g.slots)-1)
probe:
	for at := hash & mask; g.count > 0 && g.slots[at].group != 0; at = (at + 1) & mask {
		if g.slots[at].hash != hash {
			continue
		}
		group := int(g.slots[at].group - 1)
		stored := g.keys[group*len(keys):][:len(keys)]
		for i := range keys {
			if v := keys[i].eval(ev, f); v != stored[i] && Compare(v, stored[i]) != 0 {
				continue probe
			}
		}
		return group, Added
	}
	return g.insert(hash, keys, ev, f, m)
}

func (g *groups) cellsOf(group int) []cell {
	return g.cells[group*len(g.aggregates):][:len(g.aggregates)]
}

func (g *groups) keysOf(group int) []Value { return g.keys[group*g.width:][:g.width] }

func (g *groups) insert(hash uint32, keys []node, ev raw.Ptr, f *Frame, m *meter) (int, Outcome) {
	size := 0
	for i := range keys {
		size += textBytes(keys[i].eval(ev, f).str)
	}
	switch {
	case size > 2*MaxValueBytes:
		return 0, OverSize
	case m == nil, 4*g.count == len(g.slots) && !g.grow(m), !m.take(size):
		return 0, NoRoom
	}
	stored := g.keysOf(g.count)
	for i := range keys {
		stored[i] = keys[i].eval(ev, f).Clone()
	}
	g.count++
	g.place(slot{hash, uint32(g.count)})
	return g.count - 1, Added
}

func (g *groups) place(s slot) {
	mask := uint32(len(g.slots) - 1)
	at := s.hash & mask
	for g.slots[at].group != 0 {
		at = (at + 1) & mask
	}
	g.slots[at] = s
}

// grow doubles the room for groups.
func (g *groups) grow(m *meter) bool {
	room := max(2*g.count, 2)
	groupBytes := g.width*valueBytes + len(g.aggregates)*cellBytes + 4*slotBytes
	if !m.take(room * groupBytes) {
		return false
	}
	old := *g
	g.slots = make([]slot, 4*room)
	g.keys = make([]Value, room*g.width)
	g.cells = make([]cell, room*len(g.aggregates))
	copy(g.keys, old.keys)
	copy(g.cells, old.cells)
	for _, s := range old.slots {
		if s.group != 0 {
			g.place(s)
		}
	}
	m.give(g.count * groupBytes)
	return true
}

// append encodes a group: tagGroup, its keys and its cells.
func (g *groups) append(b []byte, group int) []byte {
	b = append(b, tagGroup)
	for _, key := range g.keysOf(group) {
		b = appendValue(b, key)
	}
	return appendCells(b, g.aggregates, g.cellsOf(group))
}

// Clone returns v with its own copy of its text.
func (v Value) Clone() Value {
	v.str = strings.Clone(v.str)
	return v
}

// textBytes bounds what the allocator takes for a copy of s.
func textBytes(s string) int {
	if s == "" {
		return 0
	}
	return len(s) + len(s)/4 + 16
}

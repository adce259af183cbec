package engine

import (
	"reflect"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// groups is an open-addressed hash table from keys to the cells of their aggregates. It reads an event's
// keys where they lie, and copies them only for a new group.
type groups struct {
	aggregates []aggregate
	count      int
	// slots has a length that is a power of two, and is at most a quarter full, since each extra probe
	// is a mispredicted branch.
	slots []slot
	keys  []key  // len(sought) for each group
	cells []cell // len(aggregates) for each group
	// texts are the keys' long texts.
	texts []string
	// sought is the key that is being looked up.
	sought []soughtKey
}

type soughtKey struct {
	key
	// long is the text, if it is not short. It is let go after each search, as it may be the event's own.
	long string
}

type slot struct {
	hash  uint32
	group uint32 // one more than the group's index; 0 if the slot is empty
}

var (
	valueBytes = int(reflect.TypeFor[Value]().Size())
	keyBytes   = int(reflect.TypeFor[key]().Size())
	cellBytes  = int(reflect.TypeFor[cell]().Size())
	slotBytes  = int(reflect.TypeFor[slot]().Size())
)

func newGroups(width int, aggregates []aggregate) groups {
	return groups{aggregates: aggregates, sought: make([]soughtKey, width)}
}

// find returns the index of the event's group, adding the group if it is new and m, if not nil, has room.
func (g *groups) find(keys []node, ev raw.Ptr, f *Frame, m *meter) (int, Outcome) {
	h, sought := firstSeed, g.sought[:len(keys)]
	for i := range keys {
		// Most keys are short text in the event, and this way they cost no call.
		if n := &keys[i]; n.layout == layoutString {
			if at := ev.Follow(n.hops); !at.IsNil() && len(at.String(n.offset)) <= shortText {
				text := at.String(n.offset)
				low, high := raw.Words(text)
				sought[i].set(low, high, shapeOf(schema.String, len(text)))
				h = mixShort(h, low, high, len(text))
				continue
			}
		}
		h = sought[i].seek(h, keys[i].eval(ev, f))
	}
	// Nor does finding a group whose keys are identical, in the first slot that has their hash.
	for at, mask := uint32(h), uint32(len(g.slots)-1); g.count > 0 && g.slots[at&mask].group != 0; at++ {
		if s := g.slots[at&mask]; s.hash == uint32(h) {
			for i, stored := 0, g.storedKeys(int(s.group-1)); i < len(stored); i++ {
				if !stored[i].identical(&sought[i].key) {
					return g.search(s.hash, m)
				}
			}
			return int(s.group - 1), Added
		}
	}
	return g.search(uint32(h), m)
}

// findRow is find for keys that have been read already.
func (g *groups) findRow(row []Value, m *meter) (int, Outcome) {
	h := firstSeed
	for i := range g.sought {
		h = g.sought[i].seek(h, row[i])
	}
	return g.search(uint32(h), m)
}

// seek sets k to v, and adds v to the hash h unless it is too large to be a key.
func (k *soughtKey) seek(h uint64, v Value) uint64 {
	if k.pack(v); len(v.str) > shortText {
		k.long = v.str
		k.set(0, 1, k.shape) // No stored key is identical to this.
	}
	if len(v.str) > MaxValueBytes {
		return h
	}
	return hashValue(h, v)
}

func (k *soughtKey) value() Value {
	if k.length() == longText {
		return Value{kind: k.kind(), str: k.long}
	}
	return k.key.value(nil)
}

func (g *groups) storedKeys(group int) []key { return g.keys[group*len(g.sought):][:len(g.sought)] }

func (g *groups) equal(group int) bool {
	stored := g.storedKeys(group)
	for i := range stored {
		switch a, b := &stored[i], &g.sought[i]; {
		case a.identical(&b.key):
		case a.shape == b.shape && a.length() == longText && g.texts[a.low()] == b.long:
		case Compare(a.value(g.texts), b.value()) != 0:
			return false
		}
	}
	return true
}

// search finds or adds the group of the sought key.
func (g *groups) search(hash uint32, m *meter) (group int, outcome Outcome) {
	group = -1
	for at, mask := hash, uint32(len(g.slots)-1); group < 0 && g.count > 0 && g.slots[at&mask].group != 0; at++ {
		if s := g.slots[at&mask]; s.hash == hash && g.equal(int(s.group-1)) {
			group = int(s.group - 1)
		}
	}
	if group < 0 {
		group, outcome = g.insert(hash, m)
	}
	for i := range g.sought {
		g.sought[i].long = ""
	}
	return group, outcome
}

func (g *groups) cellsOf(group int) []cell {
	return g.cells[group*len(g.aggregates):][:len(g.aggregates)]
}

// keysOf appends a group's keys to row. Their text stays valid for good.
func (g *groups) keysOf(group int, row []Value) []Value {
	stored := g.storedKeys(group)
	for i := range stored {
		row = append(row, stored[i].value(g.texts))
	}
	return row
}

func (g *groups) insert(hash uint32, m *meter) (int, Outcome) {
	const headerBytes = 2 * 16 // of a text in texts, which may be half empty
	size := 0
	for i := range g.sought {
		if long := g.sought[i].long; len(long) > MaxValueBytes {
			return 0, OverSize
		} else if long != "" {
			size += headerBytes + textBytes(long)
		}
	}
	switch {
	case size > 2*MaxValueBytes:
		return 0, OverSize
	case m == nil, 4*g.count == len(g.slots) && !g.grow(m), !m.take(size):
		return 0, NoRoom
	}
	stored := g.storedKeys(g.count)
	for i, k := range g.sought {
		if stored[i] = k.key; k.long != "" {
			stored[i].set(uint64(len(g.texts)), 0, k.shape)
			g.texts = append(g.texts, strings.Clone(k.long))
		}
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
	groupBytes := len(g.sought)*keyBytes + len(g.aggregates)*cellBytes + 4*slotBytes
	if !m.take(room * groupBytes) {
		return false
	}
	old := *g
	g.slots = make([]slot, 4*room)
	g.keys = make([]key, room*len(g.sought))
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
	stored := g.storedKeys(group)
	for i := range stored {
		b = appendValue(b, stored[i].value(g.texts))
	}
	return appendCells(b, g.aggregates, g.cellsOf(group))
}

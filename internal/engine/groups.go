package engine

import (
	"encoding/binary"
	"reflect"
	"slices"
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
	// warmed is never read. It keeps the compiler from leaving out the loads of warm.
	warmed uint32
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
		h = sought[i].seek(h, keys[i].eval(ev, f))
	}
	if group := g.lookUp(uint32(h)); group >= 0 {
		return group, Added
	}
	return g.search(uint32(h), m)
}

// findShort is the start of find for the commonest keys, short text in the event. It makes no calls, and
// so keeps everything in registers. It returns -1 if it does not settle the matter.
func (g *groups) findShort(keys []node, ev raw.Ptr) int {
	h, sought := firstSeed, g.sought[:len(keys)]
	for i := range keys {
		n := &keys[i]
		at := ev.Follow(n.hops)
		if at.IsNil() || len(at.String(n.offset)) > shortText {
			return -1
		}
		text := at.String(n.offset)
		low, high := raw.Words(text)
		sought[i].set(low, high, shapeOf(schema.String, len(text)))
		h = mixShort(h, low, high, len(text))
	}
	return g.lookUp(uint32(h))
}

// lookUp returns the first group with this hash if its keys are identical to those sought, or else -1.
func (g *groups) lookUp(hash uint32) int {
	slots, sought := g.slots, g.sought
	for at := int(hash); len(slots) > 0; at++ {
		if s := slots[at&(len(slots)-1)]; s.hash == hash || s.group == 0 {
			group := int(s.group) - 1
			if group < 0 {
				break
			}
			stored := g.keys[group*len(sought):]
			for i := range sought {
				if !stored[i].identical(&sought[i].key) {
					return -1
				}
			}
			return group
		}
	}
	return -1
}

// hashRow is the hash that find gives the same keys.
func hashRow(row []Value) uint32 {
	h := firstSeed
	for _, v := range row {
		h = hashValue(h, v)
	}
	return uint32(h)
}

// findRow is find for keys that have been read already, given their hashRow.
func (g *groups) findRow(row []Value, hash uint32, m *meter) (int, Outcome) {
	for i := range g.sought {
		g.sought[i].take(row[i])
	}
	return g.search(hash, m)
}

func (k *soughtKey) take(v Value) {
	if k.pack(v); len(v.str) > shortText {
		k.long = v.str
		k.set(0, 1, k.shape) // No stored key is identical to this.
	}
}

// seek sets k to v, and adds v to the hash h unless it is too large to be a key.
func (k *soughtKey) seek(h uint64, v Value) uint64 {
	if k.take(v); len(v.str) > MaxValueBytes {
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

func (g *groups) groupBytes() int {
	return len(g.sought)*keyBytes + len(g.aggregates)*cellBytes + 4*slotBytes
}

// grow doubles the room for groups.
func (g *groups) grow(m *meter) bool {
	room := max(2*g.count, 2)
	groupBytes := g.groupBytes()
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

// warm starts to fetch the memory that finding these hashes will read. In a table that is far larger
// than the caches, waiting for it is most of the time, and the waits overlap only in a loop this tight.
func (g *groups) warm(hashes []uint32) {
	if g.count == 0 {
		return
	}
	mask, sum := uint32(len(g.slots)-1), uint32(0)
	for _, hash := range hashes {
		sum += g.slots[hash&mask].group
	}
	for _, hash := range hashes {
		group := int(max(g.slots[hash&mask].group, 1) - 1)
		for _, k := range g.storedKeys(group) {
			sum += k.shape
		}
		cells := g.cellsOf(group)
		for i := range cells {
			sum += uint32(cells[i].n) + uint32(cells[i].kind)
		}
	}
	g.warmed = sum
}

// clear forgets the groups, and keeps their room. It returns how many bytes that takes.
func (g *groups) clear() int {
	clear(g.slots)
	clear(g.cells)
	g.count, g.texts = 0, nil
	return len(g.slots) / 4 * g.groupBytes()
}

// append encodes a group: tagGroup, its keys, and its cells after their length.
func (g *groups) append(b []byte, group int) []byte {
	b = append(b, tagGroup)
	stored := g.storedKeys(group)
	for i := range stored {
		b = appendValue(b, stored[i].value(g.texts))
	}
	start := len(b) + 1
	b = appendCells(append(b, 0), g.aggregates, g.cellsOf(group))
	if size := len(b) - start; size >= 0x80 {
		return slices.Replace(b, start-1, start, binary.AppendUvarint(nil, uint64(size))...)
	}
	b[start-1] = byte(len(b) - start)
	return b
}

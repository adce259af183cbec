package engine

import "github.com/scrub/scrub/internal/bind/raw"

// Most queries group by a few text fields that hold short values. For those, these two functions do
// what hashKeys and groups.find do, but make no calls and so keep everything in registers.

// shortText is the longest text that raw.Ends holds whole.
const shortText = 16

// textOffsets returns where each key lies, or nil unless all are text in the event itself.
func textOffsets(keys []node) (offsets []uintptr) {
	for _, key := range keys {
		if key.field != layoutString {
			return nil
		}
		offsets = append(offsets, key.offset)
	}
	return offsets
}

// Hash does the part of Buffer.Add that needs no buffer, so that a caller can do it before it takes a lock.
func (p *Program) Hash(ev raw.Ptr, f *Frame) Hash {
	h := firstSeed
	for _, offset := range p.textKeys {
		text := ev.String(offset)
		if len(text) > shortText {
			return hashKeys(p.keys, ev, f)
		}
		first, last := raw.Ends(text)
		h = mixShort(h, first, last, len(text))
	}
	if len(p.textKeys) < len(p.keys) {
		return hashKeys(p.keys, ev, f)
	}
	return Hash{bits: uint32(h), short: true}
}

// findShort returns the index of the event's group, or -1 to leave the search to find.
func (g *groups) findShort(offsets []uintptr, ev raw.Ptr, hash uint32) int {
	if g.count == 0 {
		return -1
	}
	mask := uint32(len(g.slots) - 1)
	at := hash & mask
	for g.slots[at].hash != hash && g.slots[at].group != 0 {
		at = (at + 1) & mask
	}
	group := int(g.slots[at].group) - 1
	if group < 0 {
		return -1
	}
	stored := g.keys[group*len(offsets):][:len(offsets)]
	for i, offset := range offsets {
		a, b := ev.String(offset), stored[i].str
		if len(a) != len(b) {
			return -1
		}
		firstA, lastA := raw.Ends(a)
		if firstB, lastB := raw.Ends(b); firstA != firstB || lastA != lastB {
			return -1
		}
	}
	return group
}

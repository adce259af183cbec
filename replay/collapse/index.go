package collapse

import "github.com/zeebo/xxh3"

// key is the 128-bit hash by which a group is known. The odds of a collision
// among a billion groups are under 1 in 10^20.
type key xxh3.Uint128

func (k key) with(part xxh3.Uint128) key { return key{Hi: k.Hi ^ part.Hi, Lo: k.Lo ^ part.Lo} }

const (
	slabSize = 256
	// batchSize is how many keys are looked up together.
	batchSize = 64
)

// index is an open-addressed table of groups. They lie in slabs, so growing
// moves none of them. The zero value is empty.
type index struct {
	slots []uint64 // 32 bits of a key, over the entry's number plus one
	slabs []*[slabSize]entry
	len   int
	// warmed keeps the compiler from dropping warm's loads.
	warmed int64
}

func (x *index) entry(i int) *entry { return &x.slabs[uint(i)/slabSize][uint(i)%slabSize] }

// find returns the group with the given key. If it is new, the caller must fill it.
func (x *index) find(k key) (e *entry, isNew bool) {
	if x.len*2 >= len(x.slots) {
		x.grow()
	}
	tag, mask := k.Lo>>32, uint64(len(x.slots)-1)
	i := tag & mask
	for ; x.slots[i] != 0; i = (i + 1) & mask {
		if slot := x.slots[i]; slot>>32 == tag {
			if e := x.entry(int(uint32(slot)) - 1); e.key == k {
				return e, false
			}
		}
	}
	if x.len == len(x.slabs)*slabSize {
		x.slabs = append(x.slabs, newSlab())
	}
	e = x.entry(x.len)
	x.len++
	x.slots[i] = tag<<32 | uint64(x.len)
	return e, true
}

// warm loads the memory that finding keys will need. Since no load here waits
// for another, the cache misses of a whole batch overlap.
func (x *index) warm(keys []key) {
	if x.len == 0 {
		return
	}
	var slots [batchSize]uint32
	mask := uint64(len(x.slots) - 1)
	for i, k := range keys {
		slots[i] = uint32(x.slots[k.Lo>>32&mask])
	}
	var sum int64
	for _, slot := range slots[:len(keys)] {
		sum += x.entry(max(int(slot)-1, 0)).timed
	}
	x.warmed = sum
}

// take merges in a batch of another index's groups, given by number. It copies
// the targets of new groups to targets.
func (x *index) take(from *index, numbers []int32, targets *arena) {
	var keys [batchSize]key
	for i, n := range numbers {
		e := from.entry(int(n))
		keys[i] = e.key
		x.warmed += e.first.line
	}
	x.warm(keys[:len(numbers)])
	for _, n := range numbers {
		e := from.entry(int(n))
		if into, isNew := x.find(e.key); isNew {
			*into = *e
			into.first.target = targets.keep(e.first.target)
		} else {
			into.merge(e)
		}
	}
}

// newSlab writes to each page before anything reads it. A fresh page that is
// read first faults twice, and the second fault interrupts every other core.
func newSlab() *[slabSize]entry {
	slab := new([slabSize]entry)
	for i := 0; i < slabSize; i += 32 {
		slab[i].timed = 1
	}
	return slab
}

func (x *index) grow() {
	old := x.slots
	x.slots = make([]uint64, max(2*len(old), 64))
	clear(x.slots) // see newSlab
	mask := uint64(len(x.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := slot >> 32 & mask
		for x.slots[i] != 0 {
			i = (i + 1) & mask
		}
		x.slots[i] = slot
	}
}

// reset empties the index and keeps its memory.
func (x *index) reset() {
	clear(x.slots)
	x.len = 0
}

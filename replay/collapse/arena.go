package collapse

import "github.com/scrub/scrub/internal/bind/raw"

const arenaBlock = 64 << 10

// arena holds strings until it is reset. Most of a writer's groups turn out to
// be in the builder already, and as garbage their targets would double the heap.
type arena struct {
	full, spare [][]byte
	block       []byte
	size        int
}

// keep returns a copy of s.
func (a *arena) keep(s string) string {
	if len(s) > cap(a.block)-len(a.block) {
		a.full = append(a.full, a.block)
		if last := len(a.spare) - 1; last >= 0 && len(s) <= arenaBlock {
			a.block, a.spare = a.spare[last][:0], a.spare[:last]
		} else {
			a.block = make([]byte, 0, max(len(s), arenaBlock))
		}
	}
	a.size += len(s)
	a.block = append(a.block, s...)
	return raw.String(a.block[len(a.block)-len(s):])
}

// reset empties the arena. If reuse is set, its strings must no longer be in use.
func (a *arena) reset(reuse bool) {
	for _, block := range append(a.full, a.block) {
		if reuse && cap(block) == arenaBlock {
			a.spare = append(a.spare, block)
		}
	}
	*a = arena{spare: a.spare}
}

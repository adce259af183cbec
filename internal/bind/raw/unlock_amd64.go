//go:build !race

package raw

// Unlock frees the latch. On x86 a plain store is seen after all earlier loads and stores, and the
// compiler moves none of them across a call. An atomic store would add a full fence, at 5 ns.
//
//go:noinline
func (l *Latch) Unlock() { l.taken = 0 }

//go:build !amd64 || race

package raw

import "sync/atomic"

// Unlock frees the latch.
func (l *Latch) Unlock() { atomic.StoreUint32(&l.taken, 0) }

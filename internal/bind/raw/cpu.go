package raw

import (
	"runtime"
	"sync/atomic"
	_ "unsafe" // for go:linkname
)

// Pin keeps the goroutine on its processor, where no other will run, until Unpin. It returns the
// processor's number. Nothing between the two may block. The runtime keeps both for packages outside
// it (go.dev/issue/67401).
//
//go:linkname Pin runtime.procPin
func Pin() int

// Unpin ends a Pin.
//
//go:linkname Unpin runtime.procUnpin
func Unpin()

// Counter counts exactly on many cores at once. Each processor has a cell that only it writes, since
// a locked instruction would cost as much as all the rest of rejecting an event.
type Counter struct {
	cells []counterCell
	// spare serves processors that were added after the counter was made.
	spare atomic.Uintptr
}

type counterCell struct {
	n uintptr
	_ [120]byte
}

// NewCounter returns a counter at zero.
func NewCounter() *Counter { return &Counter{cells: make([]counterCell, runtime.GOMAXPROCS(0))} }

// Add counts one, and returns the number of the processor that the caller was on.
func (c *Counter) Add() (processor uint) {
	processor = uint(Pin())
	c.AddPinned(processor)
	Unpin()
	return processor
}

// AddPinned counts one for a caller that Pin holds on the given processor. Unlike Add, it is inlined.
//
//go:norace
func (c *Counter) AddPinned(processor uint) {
	if processor < uint(len(c.cells)) {
		c.cells[processor].n++
	} else {
		c.spare.Add(1)
	}
}

// Total returns the count. It wraps at the size of a word, so take differences.
func (c *Counter) Total() uintptr {
	n := c.spare.Load()
	for i := range c.cells {
		n += atomic.LoadUintptr(&c.cells[i].n)
	}
	return n
}

// Latch is a lock that nobody waits for: whoever finds it taken goes elsewhere. Its zero value is free.
type Latch struct{ taken uint32 }

// TryLock takes the latch if it is free.
func (l *Latch) TryLock() bool { return atomic.CompareAndSwapUint32(&l.taken, 0, 1) }

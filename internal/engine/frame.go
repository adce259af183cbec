package engine

import (
	"context"

	"github.com/scrub/scrub/internal/bind/raw"
)

// Need is what an expression or a program takes besides the address of its event.
type Need uint8

// The needs, cheapest first.
const (
	// NoFrame is for what is quick, cannot panic and does not fail.
	NoFrame Need = iota
	// AnyFrame is met by a Frame on the caller's stack, with no Event.
	AnyFrame
	// HeapFrame is met by a Frame that is reused, and has an Event.
	HeapFrame
)

// Frame carries what cannot be read in place from an event. One goroutine uses it at a time, and may reuse it.
type Frame struct {
	// Event is the event or a copy, on the heap. Unlike the address that the engine's methods take beside a
	// frame, which may be on a caller's stack, it can be handed to closures.
	Event   raw.Ptr
	Context context.Context
	// Now is when the event was logged, in nanoseconds since the Unix epoch.
	Now int64
	Row []Value

	// What Stage works out goes in few, and then in more, which would cost a new frame an allocation.
	few  [fewStages]Value
	more []Value
}

const fewStages = 4

func (f *Frame) staged(i int) *Value {
	if i < fewStages {
		return &f.few[i]
	}
	return &f.more[i-fewStages]
}

// Release lets go of everything that the frame holds of the last event.
func (f *Frame) Release() {
	f.Context, f.few = nil, [fewStages]Value{}
	clear(f.more)
}

package bind

import (
	"sync"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
)

// Frames is a pool of frames for events of type T. Its zero value is ready.
//
// A frame holds a copy of its event. Handing on the caller's own pointer would move every event to
// the heap, whether or not a query reads it.
type Frames[T any] struct {
	pool sync.Pool
}

// Frame is an engine.Frame with the event that it points to.
type Frame[T any] struct {
	engine.Frame
	event T
}

// Get returns a frame that holds a shallow copy of event.
//
// The race detector is off because a protobuf message caches its size in itself, atomically, when
// another goroutine marshals it. Nothing reads that part of the copy.
//
//go:norace
func (p *Frames[T]) Get(event *T) *Frame[T] {
	f, ok := p.pool.Get().(*Frame[T])
	if !ok {
		f = &Frame[T]{}
		f.Event = raw.To(&f.event)
	}
	f.event = *event
	return f
}

// Put takes back a frame, which then holds nothing of its event.
func (p *Frames[T]) Put(f *Frame[T]) {
	var zero T
	f.event = zero
	f.Release()
	p.pool.Put(f)
}

package source

import "container/list"

// Past either bound, the oldest unfinished call is given up on. A recording
// with no answers in it would otherwise be held in memory whole.
const (
	maxInFlight      = 1 << 15
	maxInFlightBytes = 64 << 20
)

// inFlight holds the calls whose entries are still arriving, in a recording
// where calls interleave.
type inFlight[K comparable, V any] struct {
	// finish is called once for each call, as it leaves.
	finish func(*V)

	byKey map[K]*list.Element
	order list.List // of *flight[K, V], oldest first
	bytes int
}

type flight[K comparable, V any] struct {
	key   K
	call  V
	bytes int
}

// find returns the call with the given key, or nil.
func (f *inFlight[K, V]) find(key K) *V {
	if e := f.byKey[key]; e != nil {
		return &e.Value.(*flight[K, V]).call
	}
	return nil
}

// start adds a call, and ends any other that has its key.
func (f *inFlight[K, V]) start(key K) *V {
	f.end(key)
	if f.byKey == nil {
		f.byKey = make(map[K]*list.Element)
	}
	entry := &flight[K, V]{key: key}
	f.byKey[key] = f.order.PushBack(entry)
	return &entry.call
}

// grew notes that a call holds n more bytes, and applies the bounds.
func (f *inFlight[K, V]) grew(key K, n int) {
	if e := f.byKey[key]; e != nil {
		e.Value.(*flight[K, V]).bytes += n
		f.bytes += n
	}
	for f.order.Len() > maxInFlight || f.bytes > maxInFlightBytes {
		f.endOldest()
	}
}

func (f *inFlight[K, V]) end(key K) {
	if e := f.byKey[key]; e != nil {
		entry := f.order.Remove(e).(*flight[K, V])
		delete(f.byKey, key)
		f.bytes -= entry.bytes
		f.finish(&entry.call)
	}
}

func (f *inFlight[K, V]) endOldest() { f.end(f.order.Front().Value.(*flight[K, V]).key) }

func (f *inFlight[K, V]) endAll() {
	for f.order.Len() > 0 {
		f.endOldest()
	}
}

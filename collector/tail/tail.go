// Package tail is a collector's end of `scrub tail`. It hears from Redis who is following which keys,
// and sends each of them the events that match.
//
// With no tail, an event costs one atomic load. If Redis is slow, events past a small buffer are
// counted and left out, and their senders are never held up.
package tail

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/envelope"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// bufferBytes is shared equally by the tails, down to leastBytes each.
	bufferBytes, leastBytes = 32 << 20, 2 << 20
	batchBytes              = 256 << 10
	// lifetime is how long a tail is fed after its last order. Through an outage of Redis that is no
	// longer, it is told exactly how many events it missed.
	lifetime = time.Minute
	sendTime = 5 * time.Second
)

// Feeder feeds every tail from one collector.
type Feeder struct {
	store     *store.Store
	collector string
	wake      chan struct{}

	mu    sync.Mutex // is held to replace feeds
	feeds atomic.Pointer[[]*feed]
}

// A feed is the events that wait for one tail.
type feed struct {
	id       string
	number   uint64
	patterns event.Patterns

	mu      sync.Mutex
	ordered time.Time
	owed    bool // an order has had no batch
	matched uint64
	waiting []string // the latest that matched
	bytes   int
}

// New returns the feeder of the collector with this id.
func New(s *store.Store, collector string) *Feeder {
	return &Feeder{store: s, collector: collector, wake: make(chan struct{}, 1)}
}

// Observe takes lines that event.Event.AppendLine made. It is safe for concurrent use, and does not keep them.
func (f *Feeder) Observe(lines []byte) {
	feeds := f.current()
	if len(feeds) == 0 {
		return
	}
	room := max(bufferBytes/len(feeds), leastBytes)
	var v envelope.View
	for line := range bytes.Lines(lines) {
		if line = line[:len(line)-1]; v.ParseTrusted(line) != nil {
			continue
		}
		text := ""
		for _, to := range feeds {
			if to.patterns.MatchBytes(v.Key) {
				if text == "" {
					text = string(line)
				}
				to.add(text, room)
			}
		}
	}
	f.notify()
}

func (f *Feeder) current() []*feed {
	if feeds := f.feeds.Load(); feeds != nil {
		return *feeds
	}
	return nil
}

func (f *Feeder) notify() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *feed) add(line string, room int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting, f.bytes, f.matched = append(f.waiting, line), f.bytes+len(line), f.matched+1
	for f.bytes > room {
		f.bytes -= len(f.waiting[0])
		f.waiting[0], f.waiting = "", f.waiting[1:]
	}
}

// next takes the batch that is due, if one is.
func (f *feed) next() *scrubv1.TailBatch {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) == 0 && !f.owed {
		return nil
	}
	n, size := 0, 0
	for ; n < len(f.waiting) && size < batchBytes; n++ {
		size += len(f.waiting[n])
	}
	batch := &scrubv1.TailBatch{Feed: f.number, Events: slices.Clone(f.waiting[:n]), Matched: f.matched - uint64(len(f.waiting)-n)}
	clear(f.waiting[:n])
	f.waiting, f.bytes, f.owed = f.waiting[n:], f.bytes-size, false
	return batch
}

// Run follows orders and sends batches until ctx ends.
func (f *Feeder) Run(ctx context.Context) {
	var orders sync.WaitGroup
	defer orders.Wait()
	orders.Go(func() { f.store.TailOrders(ctx, f.obey) })
	for {
		select {
		case <-f.wake:
		case <-ctx.Done():
			return
		}
		for _, to := range f.current() {
			f.send(ctx, to)
		}
	}
}

// send sends one batch. If it is lost, the count in the next tells the tail so.
func (f *Feeder) send(ctx context.Context, to *feed) {
	to.mu.Lock()
	abandoned := time.Since(to.ordered) > lifetime
	to.mu.Unlock()
	if abandoned {
		f.obey(&scrubv1.TailOrder{Id: to.id, Stop: true})
	} else if batch := to.next(); batch != nil {
		ctx, cancel := context.WithTimeout(ctx, sendTime)
		defer cancel()
		batch.Collector = f.collector
		_ = f.store.FeedTail(ctx, to.id, batch)
		f.notify() // There may be more.
	}
}

func (f *Feeder) obey(order *scrubv1.TailOrder) {
	f.mu.Lock()
	defer f.mu.Unlock()
	feeds := slices.Clone(f.current())
	i := slices.IndexFunc(feeds, func(to *feed) bool { return to.id == order.GetId() })
	if order.GetStop() {
		if i >= 0 {
			f.feeds.Store(new(slices.Delete(feeds, i, i+1)))
		}
		return
	}
	if i < 0 {
		patterns, err := event.ParsePatterns(order.GetPatterns()...)
		if err != nil {
			return // The tail is told that this collector does not answer.
		}
		i, feeds = len(feeds), append(feeds, &feed{id: order.GetId(), number: rand.Uint64(), patterns: patterns, ordered: time.Now()})
		f.feeds.Store(&feeds)
	}
	to := feeds[i]
	to.mu.Lock()
	to.ordered, to.owed = time.Now(), true
	to.mu.Unlock()
	f.notify()
}

package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Tap is where a stream's events meet its queries. The zero Tap has none.
type Tap struct {
	// Queries is how many queries read the stream. It is the first field, and is loaded with the
	// function atomic.LoadInt32, because anything costlier keeps the SDK's Log from being inlined.
	Queries int32
	// Set is nil while the stream is idle. Only the agent stores to these two.
	Set atomic.Pointer[Set]

	mu      sync.Mutex
	queries []*query
	ids     bool
	// relay is set if the stream carries request ids between services.
	relay bool
	seen  *raw.Counter
	// opening is nil unless the stream's calls can be captured.
	opening []string
}

// RelayRequestIDs keeps the tap active, even with no query of its own, while any query in the fleet
// needs request ids. It must be called before Register.
func (t *Tap) RelayRequestIDs() { t.relay = true }

// Set is the queries on a stream at one moment. It never changes, and a query that has stopped since
// ignores events, so a call may hold the Set that it began with.
type Set struct {
	// RequestIDs is set if the stream must find or make a request id, and pass it on.
	RequestIDs bool

	seen *raw.Counter
	// queries has a screen each, and is in order of need. The first plain of them need no frame, and the
	// first inPlace no copy of the event.
	queries        []*query
	screens        engine.Screens
	plain, inPlace int
	// columns holds the first step of each path that a query reads.
	columns []string
	// captures take no events, and are not among queries.
	captures []*query
}

// Empty reports whether the set has no queries.
func (s *Set) Empty() bool { return len(s.queries)+len(s.captures) == 0 }

// Reads reports whether a query reads column or anything in it.
func (s *Set) Reads(column string) bool { return slices.Contains(s.columns, column) }

// Cursor is how far an event has got through a Set.
type Cursor struct {
	next int
	// processor is where the caller last ran, which chooses its shard.
	processor uint
}

// Begin counts an event, and starts its way through the set. raw.Pin must hold the caller on the given processor.
func (s *Set) Begin(processor int) Cursor {
	s.seen.AddPinned(uint(processor))
	return Cursor{processor: uint(processor)}
}

// Next moves past a query. The event must then be screened again.
func (at Cursor) Next() Cursor { return Cursor{at.next + 1, at.processor} }

// Done reports whether no query is left that could want the event.
func (s *Set) Done(at Cursor) bool { return at.next >= len(s.queries) }

// Screens reports whether the query has a screen. If not, Screen has nothing to do.
func (s *Set) Screens(at Cursor) bool { return len(s.screens[at.next]) > 0 }

// Screen moves on to the first query whose screen the event at ev passes.
func (s *Set) Screen(ev raw.Ptr, at Cursor) Cursor {
	return Cursor{s.screens.Next(ev, at.next), at.processor}
}

// Plain reports whether the query needs no frame. After one that does, all do.
func (s *Set) Plain(at Cursor) bool { return at.next < s.plain }

// LogPlain gives a screened event to one plain query.
func (s *Set) LogPlain(ev raw.Ptr, at Cursor) { s.queries[at.next].add(ev, nil, at.processor, 0) }

// Log gives all the queries an event that is on the heap already.
func (s *Set) Log(f *engine.Frame) {
	s.LogFramed(f, s.Screen(f.Event, Cursor{processor: s.seen.Add()}))
}

// LogInPlace gives a screened event to the queries that need no copy of it. Unless the set is then Done, the caller
// must go on to LogFramed.
func (s *Set) LogInPlace(ctx context.Context, ev raw.Ptr, at Cursor) Cursor {
	if at.next < s.inPlace {
		f := engine.Frame{Context: ctx}
		for ; at.next < s.inPlace; at.next = s.screens.Next(ev, at.next+1) {
			s.queries[at.next].offer(ev, &f, at.processor)
		}
	}
	return at
}

// LogFramed gives an event to the rest of the queries.
func (s *Set) LogFramed(f *engine.Frame, at Cursor) {
	for ; at.next < len(s.queries); at.next = s.screens.Next(f.Event, at.next+1) {
		if q := s.queries[at.next]; q.feed != nil {
			q.feed.offer(f, at.processor)
		} else {
			q.offer(f.Event, f, at.processor)
		}
	}
}

func (t *Tap) add(q *query) { t.update(func() { t.queries = append(t.queries, q) }) }

func (t *Tap) remove(q *query) {
	t.update(func() { t.queries = slices.DeleteFunc(t.queries, func(other *query) bool { return other == q }) })
}

func (t *Tap) forwardIDs(on bool) { t.update(func() { t.ids = on && t.relay }) }

func (t *Tap) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	defer atomic.StoreInt32(&t.Queries, int32(len(t.queries)))
	if len(t.queries) == 0 && !t.ids {
		t.Set.Store(nil)
		return
	}
	s := &Set{RequestIDs: t.ids, seen: t.counterLocked()}
	for _, q := range t.queries {
		if q.capture != nil {
			s.captures = append(s.captures, q)
		} else {
			s.queries = append(s.queries, q)
		}
		s.columns = append(s.columns, columnsOf(q.plan)...)
	}
	slices.SortStableFunc(s.queries, func(a, b *query) int { return cmp.Compare(a.needs(), b.needs()) })
	for i, q := range s.queries {
		if s.screens.Add(q.program); q.needs() == engine.NoFrame {
			s.plain = i + 1
		}
		if q.needs() != engine.HeapFrame {
			s.inPlace = i + 1
		}
	}
	s.RequestIDs = s.RequestIDs || t.relay && s.Reads(schema.RequestIDColumn)
	slices.Sort(s.columns)
	s.columns = slices.Compact(s.columns)
	t.Set.Store(s)
}

func columnsOf(plan *scrubv1.Plan) (columns []string) {
	for _, in := range plan.GetInputs() {
		columns = append(columns, strings.ToLower(in.GetPath()[0]))
	}
	return columns
}

// events returns how many events the tap has been given while it was active.
func (t *Tap) events() uintptr {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counterLocked().Total()
}

func (t *Tap) counterLocked() *raw.Counter {
	if t.seen == nil {
		t.seen = raw.NewCounter()
	}
	return t.seen
}

package agent

import (
	"cmp"
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
)

// This file is the part of a query that runs on its callers' goroutines.

// A query's window is normally kept up to date by its flusher, so that events need not read the
// clock. Near an edge, where a late timer would misplace them, it is readClock.
const (
	readClock = math.MinInt64 + iota
	closed
)

// shard holds the events of the processors that currently use it. Its latch is held only to copy a few
// values, never while a function or the host's own code runs.
type shard struct {
	latch raw.Latch
	// open takes events. sealed were open for another window or rate.
	open   *part
	sealed []*part
	_      [88]byte // keeps neighbours off this shard's cache lines
}

// part is what one shard gathered in one window at one sampling rate.
type part struct {
	window int64
	level  uint32
	buffer engine.Buffer
	tally
}

// tally counts events that passed the filter, or failed in it.
type tally struct {
	passed, dropped, failed uint64
	failure                 string
}

func (t *tally) add(o tally) {
	*t = tally{t.passed + o.passed, t.dropped + o.dropped, t.failed + o.failed, cmp.Or(t.failure, o.failure)}
}

// refuse counts an event that a buffer did not take.
func (t *tally) refuse(why engine.Outcome) {
	if why == engine.NoRoom {
		t.dropped++
	} else {
		t.add(tally{failed: 1, failure: why.Failure()})
	}
}

// sample decides at random whether to keep an event, at the query's rate halved level times.
func (q *query) sample(level uint32) bool { return q.keeps(rand.Float64(), level) }

// keeps is sample for an event that has its draw already.
func (q *query) keeps(draw float64, level uint32) bool {
	if draw < q.rateAt(level) {
		return true
	}
	q.sampledOut.Add()
	return false
}

func (q *query) rateAt(level uint32) float64 { return q.rate / float64(uint64(1)<<level) }

// needs says what frame the query must be offered.
func (q *query) needs() engine.Need {
	if q.feed != nil {
		return engine.HeapFrame
	}
	return q.program.Needs()
}

// offer takes an event that has passed the screen of the query's program.
func (q *query) offer(ev raw.Ptr, f *engine.Frame, processor uint) {
	level := q.spend.level.Load()
	switch sampled := level > 0 || q.rate < 1; {
	case q.window.Load() == closed:
		return
	case sampled && q.requestID != nil:
		if f.Now = q.now(); !q.keeps(engine.RequestDraw(q.requestID, f), level) {
			return
		}
	case sampled && !q.sample(level):
		return
	case q.readsTime:
		f.Now = q.now()
	}
	var verdict engine.Value
	if weight := q.spend.timing(); weight == 0 {
		verdict = stageSafely(q.program, ev, f)
	} else {
		began := q.agent.now()
		verdict = stageSafely(q.program, ev, f)
		q.spend.chargeTimed(time.Duration(q.agent.now()-began), weight)
	}
	if verdict.IsTrue() {
		q.add(ev, f, processor, level)
	} else if verdict.Failed() {
		q.fail(level, verdict.Text())
	}
}

// panicked does not quote the panic, whose value may hold a secret.
var panicked = engine.Fail("reading an event panicked, perhaps in its Error, MarshalText or MarshalJSON method")

func stageSafely(p *engine.Program, ev raw.Ptr, f *engine.Frame) (verdict engine.Value) {
	defer func() {
		if recover() != nil {
			verdict = panicked
		}
	}()
	return p.Stage(ev, f)
}

// add puts an event in a buffer. One with a frame has been sampled, at the given level; any other is sampled here.
func (q *query) add(ev raw.Ptr, f *engine.Frame, processor uint, level uint32) {
	if f == nil {
		if level = q.spend.level.Load(); (level > 0 || q.rate < 1) && !q.sample(level) {
			return
		}
	}
	hint := &q.hints[processor%maxShards]
	s := &q.shards[hint.Load()]
	if !s.latch.TryLock() {
		s = q.lockAnother(hint)
	}
	p := s.open
	if p == nil || p.window != q.window.Load() || p.level != level {
		if p = q.turn(s, level); p == nil {
			s.latch.Unlock()
			return
		}
	}
	if outcome := p.buffer.Add(ev, f); outcome != engine.Added {
		p.refuse(outcome)
	}
	p.passed++
	bill := p.passed%billEvery == 0
	s.latch.Unlock()
	if bill {
		q.spend.charge(billEvery * q.addCost)
	}
}

// fail counts an event that could not be evaluated. The reason leaves the host.
func (q *query) fail(level uint32, reason string) {
	q.inPart(level, func(p *part) { p.add(tally{failed: 1, failure: reason}) })
}

// inPart counts an event as having passed the filter, and gives take the part that it belongs to. It is for
// events that are rare or costly, for which finding the processor's own shard gains nothing.
func (q *query) inPart(level uint32, take func(*part)) {
	s := &q.shards[q.hints[0].Load()]
	if !s.latch.TryLock() {
		s = q.lockAnother(&q.hints[0])
	}
	defer s.latch.Unlock()
	if p := q.turn(s, level); p != nil {
		p.passed++
		take(p)
	}
}

// lockAnother moves a processor whose shard is busy to a free one. A quiet query thus keeps one
// table however many cores the host has.
func (q *query) lockAnother(hint *atomic.Uint32) *shard {
	for i, tries := hint.Load(), 1; ; tries++ {
		if i = (i + 1) % uint32(len(q.shards)); q.shards[i].latch.TryLock() {
			hint.Store(i)
			return &q.shards[i]
		}
		// There are more shards than processors, so some holder has lost its turn. Give it one.
		if tries%len(q.shards) == 0 {
			runtime.Gosched()
		}
	}
}

// turn returns the part of the locked shard that takes events now, or nil if the query has stopped.
func (q *query) turn(s *shard, level uint32) *part {
	window := q.window.Load()
	if window == readClock {
		now := q.now()
		if window = q.windowOf(now); now >= q.until.Load() {
			return nil
		}
	}
	switch {
	case window == closed:
		return nil
	case s.open != nil && s.open.window == window && s.open.level == level:
		return s.open
	case s.open != nil:
		s.sealed = append(s.sealed, s.open)
	case q.streams:
		q.wake.send() // Rows are sent soon after they come.
	}
	s.open = &part{window: window, level: level, buffer: *q.newBuffer(level)}
	return s.open
}

func (q *query) newBuffer(level uint32) *engine.Buffer {
	return q.program.NewBuffer(engine.Stratum{Rate: q.rateAt(level), Host: q.sampledHost}, q.reserve)
}

// reserve is how buffers ask for memory. It wakes the flusher when they are large enough to send.
func (q *query) reserve(n int) bool {
	ok := q.account.reserve(n)
	if ok {
		q.buffered.Add(int64(n))
	}
	if q.isFull() || !ok && q.buffered.Load() > q.account.share()/8 {
		q.full.Store(true)
		q.wake.send()
	}
	return ok
}

// isFull reports whether to flush early. Aggregates get the more room, as they shrink by staying.
func (q *query) isFull() bool {
	if q.plan.GetGrouping() != nil {
		return q.buffered.Load() >= q.account.share()/2
	}
	return q.buffered.Load() >= min(q.account.share()/4, 4*batchBytes)
}

// collect takes the parts of every window up to last out of the shards.
func (q *query) collect(last int64) (parts []*part) {
	for i := range q.shards {
		s := &q.shards[i]
		for tries := 0; !s.latch.TryLock(); tries++ {
			if tries > 1000 {
				time.Sleep(time.Microsecond)
			}
		}
		all := s.sealed
		if s.open != nil {
			all = append(all, s.open)
		}
		s.open, s.sealed = nil, nil
		for _, p := range all {
			if p.window <= last {
				parts = append(parts, p)
			} else {
				s.sealed = append(s.sealed, p)
			}
		}
		s.latch.Unlock()
	}
	return parts
}

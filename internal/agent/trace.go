package agent

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// maxMatches is the most requests a second that a host offers to a trace.
const maxMatches = 10_000

// trace is what a query that traces has besides. The query itself reads no stream: feeds put the events
// of all of them in a ring, and the query's rows are notes to the control plane, which asks in rounds
// for the requests that it follows. A nil trace does nothing.
type trace struct {
	q    *query
	host *scrubv1.HostInfo
	// seed makes this trace's keys its own, so that nobody can choose ids that collide.
	seed       uint64
	maxMatches int64

	// Callers write these.
	announced       [256]atomic.Uint64 // the keys of recent matches
	second, matches atomic.Int64       // how many matches there have been in which second
	thinned         atomic.Uint32      // the highest level at which a request was left out, since the flusher looked
	// round is the latest that has not been answered.
	round atomic.Pointer[scrubv1.TraceRound]

	// The flusher alone uses these. ring is nil unless the query is running.
	ring   *ring
	feeds  []*feed
	fed    map[*stream]bool
	answer *scrubv1.TraceAnswer // the parts that carry over from round to round
}

// notesPlan makes rows of one value that is given.
var notesPlan = &scrubv1.Plan{
	Version: scrubv1.PlanVersion, Outputs: []*scrubv1.Output{{Expr: &scrubv1.Expr{Op: scrubv1.Op_OP_INPUT}}},
}

// compileTraceLocked makes q a trace, or says why its condition cannot run here.
func (q *query) compileTraceLocked() (err error) {
	q.tap.seen = raw.NewCounter()
	q.trace = &trace{
		q: q, host: q.agent.cfg.Host.Brief(), seed: xxh3.HashString(q.id), answer: &scrubv1.TraceAnswer{},
		// Some matches are of requests that began before the trace, and do not count.
		maxMatches: min(2*int64(q.plan.GetTrace().GetLimit())+16, maxMatches),
	}
	if q.program, err = engine.NewProgram(notesPlan, engine.RowInputs(1)); err != nil {
		return err
	}
	if s := q.agent.streams[q.plan.GetStream()]; s != nil && s.schema.GetError() == "" {
		_, err = q.trace.newFeed(s)
	}
	return err
}

// askTraces passes rounds on to their traces.
func (a *Agent) askTraces(rounds []*scrubv1.TraceRound) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, round := range rounds {
		if q := a.queries[round.GetQueryId()]; q != nil && q.trace != nil {
			q.trace.round.Store(round)
			q.wake.send()
		}
	}
}

// wakeTracesLocked has traces look for new streams.
func (a *Agent) wakeTracesLocked() {
	for _, q := range a.queries {
		if q.trace != nil {
			q.wake.send()
		}
	}
}

func (t *trace) start() {
	if t != nil {
		t.ring, t.fed = &ring{account: &t.q.account}, map[*stream]bool{}
		t.feedStreams()
		t.answer.Began = t.q.now()
	}
}

func (t *trace) stop() {
	if t == nil {
		return
	}
	for _, f := range t.feeds {
		f.stream.tap.remove(f.reader)
	}
	t.ring.close()
	t.ring, t.feeds = nil, nil
}

// feedStreams gives a feed to each stream that lacks one.
func (t *trace) feedStreams() {
	for _, s := range t.q.agent.snapshotStreams() {
		if t.fed[s] || s.schema.GetError() != "" {
			continue
		}
		f, err := t.newFeed(s)
		if err != nil {
			t.fail(err.Error())
		}
		t.feeds, t.fed[s] = append(t.feeds, f), true
		t.answer.Serves = t.answer.GetServes() || f.ends != 0
		s.tap.add(f.reader)
	}
}

// fail counts an event on which the condition could not be run.
func (t *trace) fail(why string) { t.q.fail(0, why) }

// serve does a running trace's chores, and answers a round if there is one.
func (t *trace) serve() {
	if t == nil || t.ring == nil {
		return
	}
	now := t.q.now()
	t.feedStreams()
	t.ring.trim(now)
	if now-t.answer.GetThinned() > ringAge {
		t.answer.Thinning = 0
	}
	if level := t.thinned.Swap(0); level > 0 {
		t.answer.Thinning, t.answer.Thinned = max(t.answer.GetThinning(), level), now
	}
	if round := t.round.Swap(nil); round != nil {
		buffer := t.q.newBuffer(0)
		t.ship(round, now, buffer)
		t.queue(buffer)
		t.q.spend.chargeTimed(time.Duration(t.q.now()-now), 1)
	}
}

// ship writes the events that a round asks for, and then the answer. If they do not fit it gives no
// answer, and the next round goes on from there.
func (t *trace) ship(round *scrubv1.TraceRound, now int64, buffer *engine.Buffer) {
	frame := &engine.Frame{}
	write := func(note *scrubv1.TraceNote) bool {
		t.frame(frame, note)
		return int64(buffer.Reserved()) <= t.q.account.share()/4 && buffer.Add(frame.Event, frame) == engine.Added
	}
	records, forgot := t.ring.find(round.GetKeys())
	calls := map[uint64]int{}
	for r := range records {
		if r.has(callBegan) {
			calls[r.key()]++
			continue
		}
		if r.has(callEnded) {
			calls[r.key()]--
		}
		if !r.has(shipped) {
			if !write(&scrubv1.TraceNote{News: &scrubv1.TraceNote_Event{Event: t.feeds[r.feed()].event(r)}}) {
				return
			}
			r.mark(shipped)
			t.answer.Events++
		}
	}
	t.answer.Round, t.answer.At, t.answer.Forgot, t.answer.Open = round.GetNumber(), now, forgot, nil
	for key, open := range calls {
		if open > 0 {
			t.answer.Open = append(t.answer.Open, key)
		}
	}
	write(&scrubv1.TraceNote{News: &scrubv1.TraceNote_Answer{Answer: t.answer}})
}

// event expands one of the feed's records.
func (f *feed) event(r record) *scrubv1.TraceEvent {
	e := &scrubv1.TraceEvent{
		Key: r.key(), At: r.at(), Stream: f.stream.schema.GetName(), Matched: r.has(matched),
		Columns: make(map[string]*scrubv1.Value, len(f.names)),
	}
	row := make([]engine.Value, len(f.names))
	engine.ReadRow(r.row(), row)
	for i, v := range row {
		if !v.IsNull() {
			e.Columns[f.names[i]] = v.Proto()
		}
	}
	return e
}

// frame makes f the row of a note, ready for a buffer.
func (t *trace) frame(f *engine.Frame, note *scrubv1.TraceNote) {
	note.Host = t.host
	data, _ := proto.Marshal(note) // Only text that is not UTF-8 could fail, and it has none.
	f.Row = append(f.Row[:0], engine.Bytes(raw.String(data)))
	t.q.program.Stage(f.Event, f)
}

// queue has a buffer sent at once. Its rows count as no events.
func (t *trace) queue(buffer *engine.Buffer) {
	s := &t.q.shards[0]
	for !s.latch.TryLock() {
		runtime.Gosched()
	}
	s.sealed = append(s.sealed, &part{buffer: *buffer})
	s.latch.Unlock()
	t.q.full.Store(true)
}

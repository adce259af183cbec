package agent

import (
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// flushEvery is the longest that a running query goes without sending a batch.
	flushEvery = int64(time.Second)
	// rowsEvery is how often batches of rows are sent, unless they fill sooner.
	rowsEvery = int64(250 * time.Millisecond)
	// edgeLead is how long before the edge of a window or a lease events start to read the clock. A
	// flusher that is later than this may have let events fall on the wrong side, and says so.
	edgeLead = int64(400 * time.Millisecond)
	// linger is how long past a query's end its batches wait for a collector.
	linger = int64(time.Minute)
)

// maxShards bounds the buffers that one query fills at once.
const maxShards = 128

// query is one leased query on this host. Its times are nanoseconds on the control plane's clock.
type query struct {
	// These never change.
	agent   *Agent
	id      string
	plan    *scrubv1.Plan
	program *engine.Program
	tap     *Tap
	history *history
	start   int64
	width   int64 // of a window; 0 if there is only one
	// rate is the share of events that the query asks for.
	rate float64
	// sampledHost names this host if it is one of a sample.
	sampledHost        string
	streams, readsTime bool
	addCost            time.Duration
	shards             []shard
	// trace is set if the query is one. feed is set, and little else, if it only stands for a trace on a tap.
	trace *trace
	feed  *feed
	// requestID is set if events are sampled by it.
	requestID *engine.Input
	capture   *capture // nil unless the query is one

	// Callers read these for each event.
	window atomic.Int64 // the start of the window that takes events, readClock or closed
	until  atomic.Int64 // when the lease ends
	spend  spender
	hints  [maxShards]atomic.Uint32 // each processor's shard

	sampledOut *raw.Counter
	account    account
	buffered   atomic.Int64 // the part of the account that is in shards
	full       atomic.Bool
	tapped     atomic.Bool // set while events reach the query
	terms      atomic.Pointer[terms]
	wake       signal
	queue      queue

	flusher
}

// terms are what the last lease set said of a query.
type terms struct {
	deadline int64
	// expiry is when the host must stop if it hears nothing more.
	expiry int64
	// revoked is set for good when the query is no longer in the set.
	revoked bool
	// overtaken is set if that is because the deadline has passed on a control plane whose clock may be
	// ahead of the query's. The host then still owes whatever time is left.
	overtaken bool
}

// history is what outlives a query's revocation, in case it is leased again.
type history struct {
	// offset is the control plane's clock less the agent's. It is fixed once, so spans never overlap.
	offset   int64
	sequence atomic.Uint64
	// deadline is guarded by Agent.mu.
	deadline int64
}

// flusher is the state of the goroutine that cuts a query's time into batches.
type flusher struct {
	running bool
	// from is where the next span starts.
	from int64
	// edge is the next moment at which events must change window, or stop.
	edge                  int64
	flushedAt, rowsAt     int64
	seenBefore, outBefore uintptr
	rowsSent              uint64
	// quietUntil puts off the first batch in a large fleet.
	quietUntil int64
	// In the last stall, events from the edge lateFor until blurredTo may have gone to the window before.
	lateFor, blurredTo int64
}

func (q *query) now() int64 { return q.agent.now() + q.history.offset }

// windowOf returns the start of the window that holds t.
func (q *query) windowOf(t int64) int64 {
	if q.width == 0 {
		return 0
	}
	return t - t%q.width
}

// edgeAfter returns the end of the window that holds t, or limit if that is sooner.
func (q *query) edgeAfter(t, limit int64) int64 {
	if q.width == 0 {
		return limit
	}
	return min(q.windowOf(t)+q.width, limit)
}

func (q *query) setTerms(t terms) {
	q.terms.Store(&t)
	q.wake.send()
}

// run owns the query until it is revoked and its batches are delivered or too old.
func (q *query) run() {
	a := q.agent
	a.memory.accounts.Add(1)
	a.outbox.open(&q.queue)
	defer func() {
		q.halt()
		a.outbox.close(&q.queue)
		a.memory.accounts.Add(-1)
	}()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		q.trace.serve()
		next, done := q.step(*q.terms.Load())
		if done {
			return
		}
		timer.Reset(time.Duration(next - q.now()))
		select {
		case <-timer.C:
		case <-q.wake:
		case <-a.ctx.Done():
			return
		}
	}
}

// step does what is due, and returns when to come back.
func (q *query) step(t terms) (next int64, done bool) {
	until := min(t.deadline, t.expiry)
	if !q.running && !t.revoked && !q.reachedLimit() {
		if now := q.now(); now < q.start {
			return q.start, false
		} else if now < until {
			q.begin(until)
		}
	}
	if q.running {
		if next = q.advance(until, t); q.running {
			return next, false
		}
	} else if t.revoked && q.from == 0 && q.now() < until {
		// It was accepted, but stopped before it began. The collector must not wait for it.
		q.from, q.seenBefore = q.now(), q.tap.events()
		q.flush(q.from+1, true)
	}
	end := t.deadline
	if t.revoked {
		end = min(end, q.from)
	}
	if q.now() >= end+linger {
		q.agent.outbox.discard(&q.queue)
		return q.now() + int64(24*time.Hour), t.revoked
	}
	return end + linger, t.revoked && q.agent.outbox.drained(&q.queue, q.wake)
}

// begin starts a span of time in which the query runs.
func (q *query) begin(until int64) {
	q.until.Store(until)
	q.window.Store(readClock)
	q.seenBefore = q.tap.events()
	q.agent.governor.add(&q.spend)
	q.capture.setRunning(true)
	q.tap.add(q)
	q.trace.start()
	// A span claims only time in which events were being taken.
	q.from = max(q.from, q.now())
	q.running, q.edge = true, q.from
	if wait := q.agent.stagger.get(); wait == 0 {
		q.flush(q.from+1, false) // The collector learns at once that this host reports.
	} else {
		q.edge, q.quietUntil = q.edgeAfter(q.from, until), q.from+int64(wait+q.agent.stagger.draw())
	}
	q.tapped.Store(true)
}

// halt stops the query from taking events.
func (q *query) halt() {
	if q.running {
		q.running = false
		q.window.Store(closed)
		q.tap.remove(q)
		q.capture.setRunning(false)
		q.trace.stop()
		q.tapped.Store(false)
		q.agent.governor.remove(&q.spend)
	}
}

// advance moves a running query up to the present.
func (q *query) advance(until int64, t terms) (next int64) {
	wasExact, before := q.window.Load() == readClock, q.until.Swap(until)
	now := q.now()
	edge := q.edgeAfter(now, until)
	if t.revoked || now >= until || q.reachedLimit() {
		q.halt()
	} else if edge-now <= edgeLead {
		q.window.Store(readClock)
	} else {
		q.window.Store(q.windowOf(now))
	}
	// Until the store above, events went by the old window and the old end of the lease.
	stored := q.now()
	if !wasExact && stored >= q.edge {
		q.lateFor, q.blurredTo = q.edge, stored+1
	}
	if stored >= before && until > before {
		q.skip(before, stored)
	}
	crossed := now >= q.edge
	q.edge = edge

	if !q.running {
		q.flush(max(min(now, until), q.from+1), now < until && !t.overtaken)
		return 0
	}
	due := max(q.tickAfter(q.flushedAt, flushEvery), q.quietUntil)
	if q.streams && q.buffered.Load() > 0 {
		due = min(due, q.tickAfter(q.rowsAt, rowsEvery))
	}
	switch full := q.full.Swap(false); {
	case full, crossed:
		q.flush(now, false)
	case now < due:
	case q.agent.outbox.backlog(&q.queue):
		// Nothing is gained by queueing more. Aggregates take less room where they are.
		q.flushedAt, q.rowsAt = now, now
	default:
		q.flush(now, false)
	}
	if q.flushedAt == now || q.reachedLimit() {
		q.agent.governor.review()
		return now
	}
	if q.window.Load() != readClock {
		edge -= edgeLead
	}
	return min(due, edge)
}

// tickAfter returns the next multiple of every on the agent's own clock. All of a host's queries thus
// flush together, at the cost of one waking and one message, while hosts stay out of step.
func (q *query) tickAfter(t, every int64) int64 { return t - (t-q.history.offset)%every + every }

// skip leaves a gap for the time in which events were turned away, because the lease was renewed
// only after it had run out.
func (q *query) skip(from, to int64) {
	q.flush(max(from, q.from+1), false)
	q.from = max(q.from, to)
}

// reachedLimit reports whether this host alone has sent all the rows that the query wants.
func (q *query) reachedLimit() bool {
	return q.streams && q.plan.Limit != nil && q.rowsSent > 0 && q.rowsSent >= q.plan.GetLimit()
}

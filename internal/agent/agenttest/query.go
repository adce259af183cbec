package agenttest

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/engine/enginetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Query is a leased query. Its fields are guarded by the fleet's lock.
type Query struct {
	fleet     *Fleet
	lease     *scrubv1.Lease
	verdict   *scrubv1.Verdict
	cancelled bool
	batches   map[uint64]*scrubv1.Batch
	received  int
}

// Plan returns the query's plan.
func (q *Query) Plan() *scrubv1.Plan { return q.lease.GetPlan() }

// Deadline returns when the query ends.
func (q *Query) Deadline() time.Time {
	q.fleet.mu.Lock()
	defer q.fleet.mu.Unlock()
	return time.Unix(0, q.lease.GetDeadline())
}

// Extend moves the deadline later.
func (q *Query) Extend(by time.Duration) { q.fleet.change(func() { q.lease.Deadline += int64(by) }) }

// Repeats returns how many batches have come more than once.
func (q *Query) Repeats() int {
	q.fleet.mu.Lock()
	defer q.fleet.mu.Unlock()
	return q.received - len(q.batches)
}

// Batches returns the batches so far, in order.
func (q *Query) Batches() []*scrubv1.Batch {
	q.fleet.mu.Lock()
	defer q.fleet.mu.Unlock()
	return slices.SortedFunc(maps.Values(q.batches), func(a, b *scrubv1.Batch) int { return cmp.Compare(a.GetSequence(), b.GetSequence()) })
}

// Wait waits for the query's last batch, and returns them all.
func (q *Query) Wait() (batches []*scrubv1.Batch) {
	q.fleet.t.Helper()
	Eventually(q.fleet.t, "the last batch comes", func() bool {
		batches = q.Batches()
		last := batches[len(batches)-1]
		return last.GetLast() || last.GetTo() >= q.Deadline().UnixNano()
	})
	return batches
}

// Answer is all that a host sent for a query.
type Answer struct {
	Rows []*scrubv1.Row
	// Text has a line for each row, as enginetest.Text writes it.
	Text     []string
	Counters *scrubv1.Counters
}

// Finish cancels the query and returns its answer, taking its whole life as one window.
func (q *Query) Finish() Answer {
	q.fleet.t.Helper()
	return q.Answer(q.Cancel())
}

// Cancel ends the query and returns its batches.
func (q *Query) Cancel() []*scrubv1.Batch {
	q.fleet.t.Helper()
	q.fleet.change(func() { q.cancelled = true })
	return q.Wait()
}

// Answer merges some of the query's batches.
func (q *Query) Answer(batches []*scrubv1.Batch) Answer {
	q.fleet.t.Helper()
	sum := &scrubv1.Counters{}
	var chunks []engine.Chunk
	for _, b := range batches {
		c := b.GetCounters()
		sum.Seen, sum.Passed, sum.SampledOut = sum.GetSeen()+c.GetSeen(), sum.GetPassed()+c.GetPassed(), sum.GetSampledOut()+c.GetSampledOut()
		sum.Dropped, sum.Failed = sum.GetDropped()+c.GetDropped(), sum.GetFailed()+c.GetFailed()
		sum.Failure, sum.Blurred = cmp.Or(sum.GetFailure(), c.GetFailure()), sum.GetBlurred() || c.GetBlurred()
		sum.ThrottledRate = cmp.Or(c.GetThrottledRate(), sum.GetThrottledRate())
		chunks = append(chunks, engine.Chunk{Data: b.GetData()})
	}
	rows := enginetest.Finish(q.fleet.t, q.Plan(), engine.Limits{}, chunks)
	return Answer{Rows: rows, Text: enginetest.Text(q.Plan(), rows), Counters: sum}
}

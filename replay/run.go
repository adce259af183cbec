package replay

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/scrub/scrub/internal/shm"
	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/report"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/score"
)

// maxHeld bounds the results, and their differences, that wait for a later
// request to explain them.
const maxHeld = 50_000

// run is the sending half of a replay: workers that take rows from the table in
// order, and the sum of what they find.
type run struct {
	*plan
	table            *collapse.Table
	endpoints        *score.Endpoints
	target, baseline *server
	pace             pacer
	next             atomic.Int64 // the row to take
	// abort ends the run with an error.
	abort context.CancelCauseFunc

	mu         sync.Mutex
	builder    *report.Builder
	held       []score.Result // oldest first
	heldSize   int
	uncompared int64
	lag        time.Duration
	failure    error
}

func newRun(p *plan, table *collapse.Table, target, baseline *server, rate *shm.Rate, abort context.CancelCauseFunc) *run {
	r := &run{plan: p, table: table, endpoints: score.NewEndpoints(table, p.ignore), target: target, baseline: baseline, abort: abort}
	r.builder = report.NewBuilder(r.endpoints.All, p.target)
	r.pace = pacer{rate: rate, speed: p.Speed}
	for i := 0; i < table.Len() && p.Speed > 0 && r.pace.first.IsZero(); i++ {
		r.pace.first = table.Group(i).Request.Time
	}
	return r
}

// run sends the table's requests, and adds what came of them to summary.
func (r *run) run(ctx context.Context, summary *report.Report) error {
	r.Progress.Planned.Store(int64(r.table.Len()))
	r.pace.start = time.Now()
	var workers sync.WaitGroup
	for range min(r.Concurrency, r.table.Len()) {
		workers.Go(func() { newWorker(r).work(ctx) })
	}
	workers.Wait()
	if r.failure != nil {
		return r.failure
	}
	for i := range r.held {
		r.settle(&r.held[i])
	}
	r.describe(summary)
	switch {
	case r.failure != nil:
		return r.failure
	case summary.Score != nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: no request has a recorded answer from the application; --baseline would supply them", ErrNothingScored)
}

func (r *run) describe(summary *report.Report) {
	summary.Target, summary.Started = r.plan.target.Target.String(), r.pace.start.UTC()
	summary.Seconds = time.Since(r.pace.start).Round(time.Millisecond).Seconds()
	if r.baseline != nil {
		summary.Baseline = r.plan.baseline.Target.String()
	}
	if r.Speed > 0 {
		summary.LagMillis = new(float64(r.lag.Microseconds()) / 1000)
	}
	r.builder.Finish(summary, r.MinScore)
	if services := r.endpoints.Services; summary.Failure != "" && len(services) > 1 && len(r.Choose.Services) == 0 {
		summary.Failure += fmt.Sprintf("; if the target is just one of the %d services captured, name it, as in --service %s", len(services), services[0])
	}
	if summary.Sent < int64(summary.Planned) {
		summary.Incomplete = append(summary.Incomplete, fmt.Sprintf("interrupted after %s of %s requests",
			humanize.Comma(summary.Sent), humanize.Comma(int64(summary.Planned))))
	}
	if r.uncompared > 0 {
		summary.Incomplete = append(summary.Incomplete, fmt.Sprintf(
			"the baseline gave no answer, another status or a body too large to keep for %s of the requests, whose bodies were not compared", humanize.Comma(r.uncompared)))
	}
}

// add takes a worker's result. It holds back two kinds: a body that differs,
// since the baseline may yet show that field to be noise, and a refusal by a
// target that may turn out to be the wrong one altogether.
func (r *run) add(result *score.Result, lag time.Duration) {
	r.Progress.Sent.Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lag = max(r.lag, lag)
	doubtful := r.baseline != nil && (len(result.Diffs) > 0 || !r.baseline.reached.Load())
	if !doubtful && r.target.reached.Load() {
		r.settle(result)
		return
	}
	r.held, r.heldSize = append(r.held, *result), r.heldSize+1+len(result.Diffs)
	for r.heldSize > maxHeld {
		r.heldSize -= 1 + len(r.held[0].Diffs)
		r.settle(&r.held[0])
		r.held[0] = score.Result{}
		r.held = r.held[1:]
	}
}

// settle passes a result on. It needs the lock, if any worker is running.
func (r *run) settle(result *score.Result) {
	result.Settle()
	r.builder.Add(result)
	if result.Verdict.Fails() {
		r.Progress.Failed.Add(1)
	}
	if result.Uncompared {
		r.uncompared++
	}
	if r.Each != nil && r.failure == nil {
		if r.failure = r.Each(report.Row{Result: result, Sending: r.plan.target}); r.failure != nil {
			r.abort(r.failure)
		}
	}
}

// note takes in how a request to s went, and ends the run if s is of no use.
func (r *run) note(s *server, protocol request.Protocol, err error) {
	if s.note(protocol, err); err == nil || !s.useless(r.endpoints.Rows) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.failure = fmt.Errorf("%s %w", s.flag, err)
		r.abort(r.failure)
	}
}

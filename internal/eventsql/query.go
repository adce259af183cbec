package eventsql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/timerange"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A Query is a question for the archive. Only Plan is required.
type Query struct {
	// Plan was compiled against [Fleet]. Its lifetime is ignored, as is a sample of hosts.
	Plan  *scrubv1.Plan
	Times timerange.Range
	// Limits bound each window.
	Limits engine.Limits
	// WindowBytes bounds the windows that are open at once. Those that do not fit are left for a later
	// pass over their part of the archive. The default is 256 MiB.
	WindowBytes int
	// Workers is the number of goroutines. The default is GOMAXPROCS.
	Workers int
	// Progress, if not nil, is kept up to date.
	Progress *archive.Progress
}

// Fleet is what a query of the archive is checked against.
func Fleet() []schema.Host {
	return []schema.Host{{Info: &scrubv1.HostInfo{}, Streams: map[string]*scrubv1.StreamSchema{schema.EventsStream: schema.Events()}}}
}

// errLimit ends a scan that has all the rows that are wanted.
var errLimit = errors.New("the LIMIT is reached")

// A run is one execution of a Query.
type run struct {
	Query
	program *engine.Program
	streams bool
	rate    float64
	limit   uint64
	taken   atomic.Uint64 // rows of a plan that streams
	windows windows

	mu      sync.Mutex // guards emit
	emit    func(*scrubv1.Update) error
	tally   tally
	reasons []string
}

// Run gives emit the updates that a control plane would send for a live query, one at a time, from the
// Query to the End. Windows go by event time, and only those that have events are given. If ctx ends,
// emit gets the answer so far, marked incomplete. An error from emit is returned as it is. A result of
// the kind ROWS is valid only during the call.
func (q Query) Run(ctx context.Context, from *archive.Archive, emit func(*scrubv1.Update) error) error {
	r, err := newRun(q, emit)
	if err != nil {
		return err
	}
	if err := emit(&scrubv1.Update{Event: &scrubv1.Update_Query{Query: engine.Describe(r.Plan)}}); err != nil {
		return err
	}
	state := scrubv1.QueryState_QUERY_STATE_EXPIRED
	switch err := r.passes(ctx, from); {
	case errors.Is(err, errLimit):
		state = scrubv1.QueryState_QUERY_STATE_LIMIT_REACHED
	case err != nil:
		return err
	case ctx.Err() != nil:
		state = scrubv1.QueryState_QUERY_STATE_CANCELLED
	}
	return emit(&scrubv1.Update{Event: &scrubv1.Update_End{End: &scrubv1.End{State: state, Completeness: r.verdict(r.reasons)}}})
}

func newRun(q Query, emit func(*scrubv1.Update) error) (*run, error) {
	plan := q.Plan
	switch {
	case plan.IsJoin():
		return nil, errors.New("archived events have no request ids, so they cannot be joined")
	case plan.GetInto() != "":
		return nil, errors.New(`INTO needs a running query; pipe this one's --format json to "scrub publish" instead`)
	case plan.GetStartIn() != nil || plan.GetExplain():
		return nil, errors.New("START IN and EXPLAIN are for live queries")
	}
	if plan.GetSampling().GetHosts() != nil {
		plan = withoutHostSample(plan)
	}
	inputs := make([]engine.Input, len(plan.GetInputs()))
	for i, in := range plan.GetInputs() {
		inputs[i], _ = Bind(in)
	}
	program, err := engine.NewProgram(plan, inputs)
	q.Plan, q.Workers, q.WindowBytes = plan, cmp.Or(q.Workers, runtime.GOMAXPROCS(0)), cmp.Or(q.WindowBytes, 256<<20)
	r := &run{
		Query: q, program: program, streams: engine.Streams(plan), emit: emit,
		rate: cmp.Or(plan.GetSampling().GetEvents(), 1), limit: math.MaxUint64,
	}
	if r.streams && plan.Limit != nil {
		r.limit = plan.GetLimit()
	}
	r.windows = windows{query: &r.Query, width: plan.GetWindow().AsDuration().Microseconds(), panes: max(int64(plan.GetPanes()), 1)}
	return r, err
}

// passes reads the whole range once, and then, a part at a time, whatever did not fit in memory.
func (r *run) passes(ctx context.Context, from *archive.Archive) error {
	w := &r.windows
	w.open(math.MinInt64/2, math.MaxInt64/2)
	total, err := r.pass(ctx, from, r.Times, true)
	if r.tally = total; err != nil || r.streams {
		return err
	}
	answered, err := r.answer()
	for span := int64(0); err == nil && ctx.Err() == nil && w.horizon.Load() < total.last+w.panes; {
		start := w.horizon.Load()
		if span *= 2; w.crowded {
			span = max(w.kept, 1)
		}
		w.open(start, start+span)
		times := timerange.Range{From: w.period(start).From, To: w.period(start + span - 1).To}
		if _, err = r.pass(ctx, from, times, false); err == nil {
			var n uint64
			n, err = r.answer()
			answered += n
		}
	}
	if err == nil && ctx.Err() == nil && answered < total.added {
		r.note(fmt.Sprintf("%d events are left out: they are filed under the wrong day, or went while the query ran", total.added-answered))
	}
	return err
}

// pass scans a range. It is no error for ctx to end.
func (r *run) pass(ctx context.Context, from *archive.Archive, times timerange.Range, first bool) (total tally, err error) {
	workers := make([]*worker, r.Workers)
	for i := range workers {
		workers[i] = newWorker(r)
	}
	scan := archive.Query{Times: timerange.Set{times}, Workers: r.Workers, Progress: r.Progress}
	sum, err := from.Scan(ctx, scan, func(i int, record *archive.Record) error { return workers[i].take(record) })
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = nil
		r.note("the query was interrupted before it had read everything")
	}
	if err != nil && !errors.Is(err, errLimit) {
		return total, err
	}
	total.last = math.MinInt64
	for _, w := range workers {
		if err := w.flush(); err != nil {
			return total, err
		}
		total.add(w.tally)
	}
	const mostNamed = 10
	for _, damage := range sum.Damaged[:min(len(sum.Damaged), mostNamed)] {
		r.note(damage.Error())
	}
	if len(sum.Damaged) > mostNamed && first {
		r.note(fmt.Sprintf("%d more files are damaged", len(sum.Damaged)-mostNamed))
	}
	if total.failed > 0 && first {
		r.note(fmt.Sprintf("%d events failed: %s", total.failed, total.failure))
	}
	return total, err
}

func (r *run) note(reason string) {
	if !slices.Contains(r.reasons, reason) {
		r.reasons = append(r.reasons, reason)
	}
}

// answer emits the windows of a pass, and returns how many events they hold.
func (r *run) answer() (events uint64, err error) {
	// Nothing says in which window a lost event belongs, so it tells against them all.
	shared := slices.DeleteFunc(slices.Clone(r.reasons), func(reason string) bool { return reason == overflowed || reason == failedGroups })
	for _, last := range r.windows.due() {
		table, n, err := r.windows.table(last)
		if err != nil {
			return events, err
		}
		events += n
		period, reasons := r.windows.period(last), slices.Clip(shared)
		answer := table.Finish(period.From, period.To)
		if answer.Overflowed {
			reasons = append(reasons, overflowed)
		}
		if answer.Failed > 0 {
			reasons = append(reasons, failedGroups, answer.Failure)
		}
		for _, reason := range reasons {
			r.note(reason)
		}
		if err := r.send(&scrubv1.Result{
			Kind: scrubv1.ResultKind_RESULT_KIND_FINAL, Completeness: r.verdict(reasons),
			WindowStart: timestamp(period.From), WindowEnd: timestamp(period.To),
		}, answer.Data, new(engine.RowReader)); err != nil {
			return events, err
		}
	}
	return events, nil
}

const (
	overflowed   = "an answer is over --max-groups or --max-window-bytes: the rest of the groups are in its overflow row, or the rest of the rows are left out"
	failedGroups = "some groups are left out because an expression failed on them"
)

// send emits a result with the rows that are encoded in data. It is safe for concurrent use.
func (r *run) send(result *scrubv1.Result, data []byte, rows *engine.RowReader) (err error) {
	if result.Rows, err = rows.Read(r.Plan, data); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.emit(&scrubv1.Update{Event: &scrubv1.Update_Result{Result: result}})
}

func (r *run) verdict(reasons []string) *scrubv1.Completeness {
	t := r.tally
	return &scrubv1.Completeness{Complete: new(len(reasons) == 0), Reasons: reasons,
		Events: &scrubv1.EventCounts{Seen: t.seen, Passed: t.passed, Failed: t.failed, SampledOut: t.sampledOut}}
}

func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func withoutHostSample(plan *scrubv1.Plan) *scrubv1.Plan {
	plan = proto.CloneOf(plan)
	plan.Sampling.Hosts = nil
	return plan
}

package sql

import (
	"slices"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// TraceColumn is the one column of a trace's rows. It holds a TraceNote.
const TraceColumn = "note"

// CompileTrace plans a trace of up to limit requests that have an event of stream on which condition
// holds. The caller sets its lifetime. Any error is an *Error, placed in condition unless it is about the stream.
func CompileTrace(stream, condition string, limit uint32, fleet []schema.Host, limits Limits) (*scrubv1.Plan, error) {
	r, limits := &report{text: stream}, limits.WithDefaults()
	from := name{span: span{0, len(stream)}, text: stream}
	if findStream(r, from, fleet) == schema.EventsStream {
		r.fail(from.span, "published events have no request id, so they cannot be traced", "log them to a stream instead")
	}
	if r.failed() {
		return nil, r.err
	}
	r, from.span = &report{text: condition}, span{}
	q := &query{from: source{stream: from}, where: newParser(r, limits).condition()}
	if r.failed() {
		return nil, r.err
	}
	columns := narrow(r, q, fleet)
	if r.failed() {
		return nil, r.err
	}
	p := newPlanner(newChecker(r, columns), limits)
	if p.filter(q.where, "a condition"); r.failed() {
		return nil, r.err
	}
	plan := p.plan
	plan.Trace = &scrubv1.Trace{Limit: limit}
	plan.Outputs = []*scrubv1.Output{{Name: TraceColumn, Expr: &scrubv1.Expr{Op: opLiteral, Kind: schema.Bytes}}}
	if !slices.ContainsFunc(plan.GetInputs(), func(in *scrubv1.Input) bool { return in.GetPath()[0] == schema.RequestIDColumn }) {
		plan.Inputs = append(plan.Inputs, &scrubv1.Input{Path: []string{schema.RequestIDColumn}, Kind: schema.String})
	}
	return plan, nil
}

// Package sql turns the text of a query into a typed plan, which the engine runs.
//
// The lexer and the parser make a syntax tree. The conditions in WHERE then narrow the fleet to the
// schemas that matter, the checker types each expression against those, and the planner lays out the
// result. The scripts in testdata specify the language, and docs/sql.md describes it.
package sql

import (
	"cmp"
	"time"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Limits bounds what a query may ask for. A field that is zero takes its default.
type Limits struct {
	// TextBytes is the longest query: 64 KiB.
	TextBytes int
	// Depth is how far expressions may nest: 100.
	Depth int
	// MinLifetime and MaxLifetime bound FOR: 1 s and 24 h.
	MinLifetime, MaxLifetime time.Duration
	// DefaultLifetime stands in for a missing FOR: 2 min.
	DefaultLifetime time.Duration
	// MinWindow is the shortest WINDOW: 100 ms.
	MinWindow time.Duration
	// MaxWithin is the longest WITHIN: 5 min.
	MaxWithin time.Duration
}

// WithDefaults returns l with each zero field set to its default.
func (l Limits) WithDefaults() Limits {
	l.TextBytes = cmp.Or(l.TextBytes, 64<<10)
	l.Depth = cmp.Or(l.Depth, 100)
	l.MinLifetime = cmp.Or(l.MinLifetime, time.Second)
	l.MaxLifetime = cmp.Or(l.MaxLifetime, 24*time.Hour)
	l.DefaultLifetime = cmp.Or(l.DefaultLifetime, min(max(2*time.Minute, l.MinLifetime), l.MaxLifetime))
	l.MinWindow = cmp.Or(l.MinWindow, 100*time.Millisecond)
	l.MaxWithin = cmp.Or(l.MaxWithin, 5*time.Minute)
	return l
}

// CheckSyntax parses a query, which needs no fleet. Any error is an *Error.
func CheckSyntax(text string, limits Limits) error {
	r := &report{text: text}
	newParser(r, limits.WithDefaults()).query()
	return r.result()
}

// Compile checks a query against the hosts' schemas and plans it. It does least work when hosts of
// one build share their schemas. Any error is an *Error.
func Compile(text string, fleet []schema.Host, limits Limits) (*scrubv1.Plan, error) {
	return CompileWith(text, nil, fleet, limits)
}

// planQuery checks and plans a query that has been parsed.
func planQuery(r *report, q *query, fleet []schema.Host, limits Limits) (*scrubv1.Plan, error) {
	if r.failed() {
		return nil, r.err
	}
	columns := narrow(r, q, fleet)
	if r.failed() {
		return nil, r.err
	}
	p := newPlanner(newChecker(r, columns), limits)
	plan := p.query(q)
	if r.failed() {
		return nil, r.err
	}
	plan.Whole = p.whole
	return plan, nil
}

// CompileFilter plans a bare condition over the columns of stream, which do not include those that
// hosts add to every stream. The plan has inputs and a filter, and no outputs. Any error is an *Error.
func CompileFilter(condition string, stream *scrubv1.StreamSchema) (*scrubv1.Plan, error) {
	r, limits := &report{text: condition}, Limits{}.WithDefaults()
	where := newParser(r, limits).condition()
	if r.failed() {
		return nil, r.err
	}
	columns := &scope{stream: stream.GetName()}
	columns.add(stream, stream.GetVariants(), nil)
	p := newPlanner(newChecker(r, columns), limits)
	p.filter(where, "a condition")
	if r.failed() {
		return nil, r.err
	}
	return p.plan, nil
}

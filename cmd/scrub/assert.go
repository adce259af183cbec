package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A gate checks --assert on each final row of a query. One that is nil or has no condition checks nothing.
type gate struct {
	condition string

	columns   []*scrubv1.ResultColumn
	assertion *sql.Assertion
	// answers are by their windows' starts, so that a revision replaces what it revises.
	answers map[int64]gateTally
}

// A gateTally is the outcome for one answer, or for all the rows that stream.
type gateTally struct {
	rows, failed int
	first        string // describes the first failure
}

func (g *gate) active() bool { return g != nil && g.condition != "" }

// rehearse finds any error in the condition before a query is started.
func (g *gate) rehearse(ctx context.Context, client *control.Client, text string) error {
	if !g.active() {
		return nil
	}
	query, _, err := client.Explain(ctx, text)
	if err != nil {
		return err
	}
	return g.compile(query.GetExplained())
}

func (g *gate) compile(query *scrubv1.Query) (err error) {
	if query.GetInto() != "" && query.GetShape() == scrubv1.ResultShape_RESULT_SHAPE_ROWS {
		return fmt.Errorf("--assert cannot see rows that go only INTO %s", query.GetInto())
	}
	g.columns = query.GetColumns()
	if g.assertion, err = sql.CompileAssertion(g.condition, g.columns); err != nil {
		return fmt.Errorf("--assert: %w", err)
	}
	return nil
}

// inspect takes an update, whose result must be whole.
func (g *gate) inspect(u *scrubv1.Update) error {
	switch {
	case !g.active():
	case u.GetQuery() != nil:
		return g.compile(u.GetQuery())
	case u.GetResult() != nil && u.GetResult().GetKind() != scrubv1.ResultKind_RESULT_KIND_RUNNING:
		g.check(u.GetResult())
	}
	return nil
}

func (g *gate) check(r *scrubv1.Result) {
	var tally gateTally
	window := r.GetWindowStart().AsTime().UnixMicro()
	if r.GetKind() != scrubv1.ResultKind_RESULT_KIND_REVISED {
		tally = g.answers[window]
	}
	for _, row := range r.GetRows() {
		tally.rows++
		if instead := g.assertion.Check(row); instead != "" {
			if tally.failed++; tally.failed == 1 {
				tally.first = instead + " where " + render.RowText(g.columns, row)
			}
		}
	}
	if g.answers == nil {
		g.answers = map[int64]gateTally{}
	}
	g.answers[window] = tally
}

// failure is empty if there were rows and the condition held on them all.
func (g *gate) failure() string {
	if !g.active() {
		return ""
	}
	var all gateTally
	for _, window := range slices.Sorted(maps.Keys(g.answers)) {
		tally := g.answers[window]
		if all.failed == 0 {
			all.first = tally.first
		}
		all.rows, all.failed = all.rows+tally.rows, all.failed+tally.failed
	}
	switch {
	case all.rows == 0:
		return "assertion failed: there are no rows on which to check " + g.condition
	case all.failed > 0:
		return fmt.Sprintf("assertion failed on %d of %d rows: %s is %s", all.failed, all.rows, g.condition, all.first)
	}
	return ""
}

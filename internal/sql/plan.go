package sql

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// planner checks the clauses of a query and writes its plan.
type planner struct {
	*checker
	limits Limits
	plan   *scrubv1.Plan
	// inputs, keys and reduced give the place in the plan of each expression, by its id.
	inputs, keys, reduced map[int]int
	// edges are the references to a window's edges, which count from the last aggregate.
	edges []*scrubv1.Expr
	// read holds the expression that each of the plan's inputs is.
	read []*expr
	size int
}

func newPlanner(c *checker, limits Limits) *planner {
	plan := &scrubv1.Plan{Version: scrubv1.PlanVersion, Stream: c.scope.stream, Lifetime: durationpb.New(limits.DefaultLifetime)}
	return &planner{checker: c, limits: limits, plan: plan, inputs: map[int]int{}, keys: map[int]int{}, reduced: map[int]int{}}
}

func (p *planner) query(q *query) *scrubv1.Plan {
	if q.into == scrubv1.CaptureKey {
		return p.capture(q)
	}
	p.into(q)
	outputs := p.selectList(q.items)
	var sides []*side
	if q.joins == nil {
		p.filter(q.where, "WHERE")
		p.skipOwnKey(q.clauses["INTO"])
	} else {
		sides = p.join(q)
	}
	p.aliases = outputs
	if p.failed() {
		return nil
	}
	p.group(q, outputs)
	for _, o := range outputs {
		p.plan.Outputs = append(p.plan.Outputs, &scrubv1.Output{Name: o.name, Expr: p.overResult(o.expr)})
	}
	if q.having != nil {
		p.plan.Grouping.Having = p.overResult(p.condition(p.afterGrouping(q.having), "HAVING"))
	}
	p.order(q.orderBy, outputs)
	for _, edge := range p.edges {
		edge.Input += uint32(len(p.keys) + len(p.reduced))
	}
	p.plan.Limit = q.limit
	_, p.plan.Explain = q.clauses["EXPLAIN"]
	p.times(q)
	p.every(q)
	p.startIn(q.startIn)
	p.sampling(q.samples)
	if sides != nil {
		p.planSides(q, sides)
	}
	return p.plan
}

func (p *planner) filter(where *node, place string) {
	if where != nil {
		p.plan.Filter = p.overEvent(p.condition(p.perEvent(where, place), place))
	}
}

// callsAggregate reports whether n holds a call of an aggregate.
func callsAggregate(n *node) bool {
	_, ok := aggregates[n.name.text]
	return ok && n.kind == callNode || slices.ContainsFunc(n.args, callsAggregate)
}

// group decides whether the query aggregates, and by which keys.
func (p *planner) group(q *query, outputs []output) {
	grouped := q.groupBy != nil || q.having != nil ||
		slices.ContainsFunc(q.items, func(it item) bool { return callsAggregate(it.expr) }) ||
		slices.ContainsFunc(q.orderBy, func(k sortKey) bool { return callsAggregate(k.expr) })
	if !grouped && !q.distinct {
		return
	}
	p.plan.Grouping = &scrubv1.Grouping{}
	for _, n := range q.groupBy {
		key := p.groupKey(n, outputs)
		p.addKey(key)
		selected := slices.ContainsFunc(outputs, func(o output) bool { return o.expr.id == key.id })
		if q.distinct && !selected {
			p.fail(q.clauses["DISTINCT"], "with DISTINCT, every key of GROUP BY must be selected", "select "+p.source(n.span)+", or leave DISTINCT out")
		}
	}
	if !grouped {
		for _, o := range outputs {
			p.addKey(o.expr)
		}
	}
}

func (p *planner) groupKey(n *node, outputs []output) *expr {
	if strings.EqualFold(dotted(n), windowStartColumn) || strings.EqualFold(dotted(n), windowEndColumn) {
		return p.check(n)
	}
	i, ok := p.position(n, outputs, "GROUP BY")
	if !ok {
		return p.perEvent(n, "GROUP BY")
	}
	if e := outputs[i].expr; e.grouped && e.op != opWindowEdge {
		return p.reject(n.span, fmt.Sprintf("column %d is an aggregate, so it cannot be in GROUP BY", i+1), "")
	}
	return outputs[i].expr
}

// addKey adds a key once. A window's edge is none, since groups never span windows.
func (p *planner) addKey(e *expr) {
	if _, repeated := p.keys[e.id]; !repeated && !e.grouped {
		p.keys[e.id] = len(p.keys)
		p.plan.Grouping.Keys = append(p.plan.Grouping.Keys, p.overEvent(e))
	}
	if len(p.keys) > maxOutputs {
		p.fail(e.span, fmt.Sprintf("GROUP BY has at most %d keys", maxOutputs), "")
	}
}

// position returns the index of the output that n gives the position of, if n is a constant.
func (p *planner) position(n *node, outputs []output, clause string) (int, bool) {
	switch {
	case n.kind != literalNode:
		return 0, false
	case n.value.Kind() != schema.Int:
		p.fail(n.span, clause+" takes no constant but a column's position", `a name goes in double quotes, or in none`)
	case n.value.Int() < 1 || n.value.Int() > int64(len(outputs)):
		p.fail(n.span, fmt.Sprintf("there is no column %s", p.source(n.span)), fmt.Sprintf("positions run from 1 to %d", len(outputs)))
	default:
		return int(n.value.Int()) - 1, true
	}
	return 0, false
}

// afterGrouping checks an expression of HAVING or ORDER BY. A name that is both a column and an alias
// means the column, as in PostgreSQL, unless only the alias makes sense after grouping.
func (p *planner) afterGrouping(n *node) *expr {
	var e *expr
	if p.succeeds(func() { e = p.check(n) }) && (p.plan.Grouping == nil || p.isGrouped(e)) {
		return e
	}
	p.aliasesFirst = true
	defer func() { p.aliasesFirst = false }()
	return p.check(n)
}

// isGrouped reports whether e reads events only through keys and aggregates.
func (p *planner) isGrouped(e *expr) bool {
	_, isKey := p.keys[e.id]
	return isKey || e.op != opInput && !slices.ContainsFunc(e.args, func(arg *expr) bool { return !p.isGrouped(arg) })
}

func (p *planner) order(keys []sortKey, outputs []output) {
	columns := map[int]int{}
	for i, o := range slices.Backward(outputs) {
		columns[o.expr.id] = i
	}
	for _, key := range keys {
		e := p.sortExpr(key.expr, outputs)
		if _, ok := columns[e.id]; !ok {
			columns[e.id] = len(p.plan.Outputs)
			p.plan.Outputs = append(p.plan.Outputs, &scrubv1.Output{Expr: p.overResult(e), Hidden: true})
		}
		p.plan.Order = append(p.plan.Order, &scrubv1.Order{Output: uint32(columns[e.id]), Descending: key.descending, NullsFirst: key.nullsFirst})
		if len(p.plan.Order) > maxOutputs {
			p.fail(key.expr.span, fmt.Sprintf("ORDER BY has at most %d keys", maxOutputs), "")
		}
	}
}

func (p *planner) sortExpr(n *node, outputs []output) *expr {
	if i, ok := p.position(n, outputs, "ORDER BY"); ok {
		return outputs[i].expr
	}
	if o := findOutput(outputs, n.name); o != nil && n.kind == columnNode {
		return o.expr
	}
	return p.afterGrouping(n)
}

package sql

import (
	"slices"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// CompileTransform plans SELECT items [WHERE condition] over records that have no schema, so that any
// name is a dynamic column. A bare * gives no outputs, and is reported in star. Any error is an *Error.
func CompileTransform(text string) (plan *scrubv1.Plan, star bool, err error) {
	r, limits := &report{text: text}, Limits{}.WithDefaults()
	q := newParser(r, limits).transform()
	if r.failed() {
		return nil, false, r.err
	}
	records := &scrubv1.StreamSchema{}
	addColumns(records, q.where)
	q.items = slices.DeleteFunc(q.items, func(it item) bool {
		if callsAggregate(it.expr) {
			r.fail(it.expr.span, "a transform takes one record at a time, so it has no aggregates", "")
		}
		addColumns(records, it.expr)
		bare := it.expr.kind == starNode && len(it.expr.args) == 0
		star = star || bare
		return bare
	})
	columns := &scope{}
	columns.add(records, nil, nil)
	plan = newPlanner(newChecker(r, columns), limits).query(q)
	return plan, star, r.result()
}

func (p *parser) transform() *query {
	q := &query{clauses: map[string]span{}}
	p.expect("SELECT")
	p.commas(func() { q.items = append(q.items, p.item()) })
	if p.accept("FROM") { // There is only one thing that it can name.
		p.name("a name")
	}
	if p.clause(q, "WHERE") {
		q.where = p.expr()
	}
	if p.accept(";"); p.peek(0).kind != endToken {
		p.unexpected("the end of the transform, which has only SELECT and WHERE", "AND", "WHERE")
	}
	return q
}

// addColumns gives records a column for each name in n.
func addColumns(records *scrubv1.StreamSchema, n *node) {
	if n == nil {
		return
	}
	if n.kind == columnNode && !slices.ContainsFunc(records.Columns, func(f *scrubv1.Field) bool { return f.GetName() == n.name.text }) {
		column := schema.Column(n.name.text, schema.Dynamic, "")
		column.Secret = schema.Secrets{}.Has(n.name.text)
		records.Columns = append(records.Columns, column)
	}
	for _, arg := range n.args {
		addColumns(records, arg)
	}
}

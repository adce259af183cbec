package sql

import (
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/event"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// into checks the key that a query's rows are sent to.
func (p *planner) into(q *query) {
	at, ok := q.clauses["INTO"]
	if !ok {
		return
	}
	if p.plan.Into = q.into; event.IsCapture(q.into) {
		p.fail(at, `keys under "capture." hold only captured calls`, "choose another key, or record calls with SELECT * ... INTO '"+scrubv1.CaptureKey+"'")
	} else if err := event.CheckKey(q.into); err != nil {
		p.fail(at, err.Error(), "")
	}
}

// capture plans a query that records whole calls. It has no columns, so it can only choose among them.
func (p *planner) capture(q *query) *scrubv1.Plan {
	if !slices.Contains(scrubv1.CaptureStreams(), p.plan.GetStream()) {
		p.fail(q.from.stream.span, "only calls can be captured", "use one of "+strings.Join(scrubv1.CaptureStreams(), ", "))
	}
	for i, it := range q.items {
		if i > 0 || it.expr.kind != starNode || len(it.expr.args) > 0 || it.alias != nil {
			p.fail(it.expr.span, "a capture records whole calls", "select only *, or send these columns INTO a key of your own")
		}
	}
	for _, clause := range []string{"DISTINCT", "JOIN", "GROUP BY", "HAVING", "ORDER BY", "WINDOW"} {
		if at, ok := q.clauses[strings.Fields(clause)[0]]; ok {
			p.fail(at, "a capture takes no "+clause, "")
		}
	}
	if p.failed() {
		return nil
	}
	p.filter(q.where, "WHERE")
	p.plan.Into, p.plan.Capture, p.plan.Limit = q.into, true, q.limit
	p.times(q)
	p.sampling(q.samples)
	return p.plan
}

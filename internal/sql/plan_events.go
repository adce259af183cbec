package sql

import (
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// skipOwnKey keeps a query of events from reading the rows that it sends INTO a key.
func (p *planner) skipOwnKey(at span) {
	if p.plan.GetStream() != schema.EventsStream || p.plan.GetInto() == "" || p.failed() {
		return
	}
	key := p.input(at, at, nil, p.scope.column("key"))
	other := p.overEvent(p.compare(at, scrubv1.Op_OP_NE, key, p.literal(at, engine.String(p.plan.GetInto()))))
	switch filter := p.plan.GetFilter(); {
	case filter == nil:
		p.plan.Filter = other
	case filter.GetOp() == opAnd:
		filter.Args = append(filter.Args, other)
	default:
		p.plan.Filter = &scrubv1.Expr{Op: opAnd, Kind: schema.Bool, Args: []*scrubv1.Expr{filter, other}}
	}
}

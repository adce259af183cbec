package sql

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const defaultWithin = 10 * time.Second

// side is one stream of a join while it is being planned.
type side struct {
	*scope
	optional bool
	within   time.Duration
	// onHosts are the conditions that its hosts apply, and on those that are left for the join.
	onHosts, on []*expr
}

// join checks ON and WHERE, and gives each of their terms to the hosts of a side where that does not
// change the answer. The rest become the plan's filter and the sides' conditions.
func (p *planner) join(q *query) []*side {
	sides := []*side{{scope: p.scope.sides[0]}}
	for i, j := range q.joins {
		sides = append(sides, &side{scope: p.scope.sides[i+1], optional: j.left, within: p.within(j.within)})
		sides[i+1].on = p.joinCondition(j, sides)
	}
	var where []*expr
	if q.where != nil {
		where = terms(p.condition(p.perEvent(q.where, "WHERE"), "WHERE"))
	}
	if p.failed() {
		return nil
	}
	// required holds for every row of the answer. A side that cannot be absent from such rows is an
	// inner join, and then its own ON holds for them too.
	required := slices.Clone(where)
	for i, s := range slices.Backward(sides) {
		s.optional = s.optional && !slices.ContainsFunc(required, func(e *expr) bool { return p.needsSide(e, i) })
		if !s.optional {
			required = append(required, s.on...)
		}
	}
	for i, s := range sides {
		s.on = pushDown(s.on, sides, func(to int) bool { return to == i || !s.optional && !sides[to].optional })
	}
	p.plan.Filter = p.overEvent(p.all(pushDown(where, sides, func(to int) bool { return !sides[to].optional })))
	for _, s := range sides {
		planned := &scrubv1.JoinSide{Name: s.qualifier, Optional: s.optional, Within: durationpb.New(s.within), On: p.overEvent(p.all(s.on))}
		p.plan.Sides = append(p.plan.Sides, planned)
	}
	return sides
}

func (p *planner) within(given *period) time.Duration {
	if given == nil {
		return min(defaultWithin, p.limits.MaxWithin)
	}
	if given.length < time.Millisecond || given.length > p.limits.MaxWithin {
		p.fail(given.span, "WITHIN is from 1ms to "+brief(p.limits.MaxWithin), "each stream's rows are held for that long")
	}
	return given.length
}

// joinCondition checks that the last of sides is joined on the request id, and returns the rest of its ON.
func (p *planner) joinCondition(j join, sides []*side) []*expr {
	all, last := p.scope, len(sides)-1
	const reason = "streams join only on _request_id, since that is how their rows are brought together"
	if j.using != nil {
		if j.using.folded() != schema.RequestIDColumn {
			p.fail(j.using.span, reason, fmt.Sprintf("write ON %s._request_id = %s._request_id AND %[1]s.%[3]s = %[2]s.%[3]s",
				sides[0].qualifier, sides[last].qualifier, p.source(j.using.span)))
		}
		return nil
	}
	p.scope = unite(all.sides[:len(sides)])
	defer func() { p.scope = all }()
	p.refuseLater(j.on, all)
	rest := terms(p.condition(p.perEvent(j.on, "ON"), "ON"))
	for i, e := range rest {
		if e.op != opEqual || !isRequestID(e.args[0]) || !isRequestID(e.args[1]) {
			continue
		}
		other, own := e.args[0], e.args[1]
		if other.side == last {
			other, own = own, other
		}
		if own.side != last || other.side == last {
			continue
		}
		if sides[other.side].optional { // Where that side has no row, there is no id to be equal to.
			rest[i] = p.apply(e.span, opNot, schema.Bool, p.apply(e.span, opIsNull, schema.Bool, other))
			return rest
		}
		return slices.Delete(rest, i, i+1)
	}
	p.fail(j.on.span, reason, fmt.Sprintf("write ON %s._request_id = %s._request_id, and add other conditions with AND", sides[0].qualifier, sides[last].qualifier))
	return nil
}

// refuseLater fails if n names a stream that is in all but has not been joined yet.
func (p *planner) refuseLater(n *node, all *scope) {
	if n.kind == fieldNode && all.qualified(n.args[0]) != nil && !p.isQualifier(n.args[0]) && len(p.scope.column(dotted(n.args[0])).shapes) == 0 {
		p.fail(n.args[0].span, p.source(n.args[0].span)+" is joined later, so this ON cannot read it", "move the condition to the later JOIN")
	}
	for _, arg := range n.args {
		p.refuseLater(arg, all)
	}
}

func isRequestID(e *expr) bool { return e.op == opInput && e.path[0] == schema.RequestIDColumn }

// terms returns a new list of what AND joins in e.
func terms(e *expr) []*expr {
	if e.op == opAnd {
		return slices.Clone(e.args)
	}
	return []*expr{e}
}

// all joins terms with AND. It returns nil for none.
func (p *planner) all(terms []*expr) *expr {
	if len(terms) == 0 {
		return nil
	}
	return p.logic(terms[0].span, "AND", terms)
}

// needsSide reports whether e is certain not to hold where a side has no row.
func (p *planner) needsSide(e *expr, side int) bool {
	if e.sides&(1<<side) == 0 {
		return false
	}
	scratch := newPlanner(p.checker, p.limits)
	return !engine.MayPass(scratch.overEvent(e), func(i int) (engine.Value, bool) { return engine.Value{}, scratch.read[i].side == side })
}

// pushDown moves to its hosts each term that reads only one side, if allowed says that it may. It
// returns the others.
func pushDown(terms []*expr, sides []*side, allowed func(side int) bool) (rest []*expr) {
	for _, e := range terms {
		if to := bits.TrailingZeros8(e.sides); bits.OnesCount8(e.sides) == 1 && allowed(to) {
			sides[to].onHosts = append(sides[to].onHosts, e)
		} else {
			rest = append(rest, e)
		}
	}
	return rest
}

// planSides writes what the hosts of each side run, once all that the join reads is known.
func (p *planner) planSides(q *query, sides []*side) {
	if i := slices.IndexFunc(q.samples, func(s sample) bool { return s.hosts }); i >= 0 {
		p.fail(q.samples[i].span, "a join cannot sample hosts, since the rest of a request may be on a host that was left out",
			"SAMPLE 10% EVENTS keeps a share of the requests, whole")
	}
	for i, s := range sides {
		host := newPlanner(p.checker, p.limits)
		host.size, host.plan.Stream, host.plan.Lifetime = p.size, s.stream, p.plan.GetLifetime()
		host.plan.Sampling, host.plan.ByRequest = p.plan.GetSampling(), true
		host.plan.Filter = host.overEvent(p.all(s.onHosts))
		var sent []int
		send := func(e *expr) uint32 {
			if !slices.Contains(sent, e.id) {
				sent = append(sent, e.id)
				host.plan.Outputs = append(host.plan.Outputs, &scrubv1.Output{Name: strings.Join(e.path, "."), Expr: host.overEvent(e)})
			}
			return uint32(slices.Index(sent, e.id))
		}
		for _, key := range [engine.JoinKeyOutputs]string{schema.RequestIDColumn, schema.TimeColumn} {
			send(p.input(span{}, span{}, nil, s.column(key)))
		}
		for n, e := range p.read {
			if e.side == i {
				p.plan.Inputs[n].Side, p.plan.Inputs[n].Output = uint32(i), send(e)
			}
		}
		p.plan.Sides[i].Plan, p.size = host.plan, host.size
	}
	p.plan.Stream = sides[0].stream
}

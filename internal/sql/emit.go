package sql

import (
	"fmt"
	"strings"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// emit writes e for the plan, with each argument written by emitArg.
func (p *planner) emit(e *expr, emitArg func(*expr) *scrubv1.Expr) *scrubv1.Expr {
	out := &scrubv1.Expr{Op: e.op, Kind: e.kind, Function: e.function}
	if p.size += e.weight; p.size > maxPlanBytes {
		p.tooLarge(e.span)
	}
	if p.failed() {
		return out
	}
	if e.op == opLiteral {
		out.Literal = e.value.Proto()
	}
	for _, arg := range e.args {
		out.Args = append(out.Args, emitArg(arg))
	}
	return out
}

func inputOf(e *expr, index int) *scrubv1.Expr {
	return &scrubv1.Expr{Op: opInput, Kind: e.kind, Input: uint32(index)}
}

// overEvent writes an expression of one event, and adds the inputs that it reads to the plan.
func (p *planner) overEvent(e *expr) *scrubv1.Expr {
	p.whole = p.whole || e != nil && exposesMessage(e)
	return p.withInputs(e)
}

func (p *planner) withInputs(e *expr) *scrubv1.Expr {
	switch {
	case e == nil:
		return nil
	case e.op == opWindowEdge:
		p.fail(e.span, e.function+" is known only after grouping", "add an aggregate, or use _time")
	case e.op == opInput:
		p.size += e.weight
		if _, ok := p.inputs[e.id]; !ok {
			p.inputs[e.id], p.read = len(p.inputs), append(p.read, e)
			p.plan.Inputs = append(p.plan.Inputs, &scrubv1.Input{Path: e.path, Kind: e.kind})
		}
		return inputOf(e, p.inputs[e.id])
	}
	return p.emit(e, p.withInputs)
}

// overResult writes an expression of a group's row or, if there is no grouping, of an event.
func (p *planner) overResult(e *expr) *scrubv1.Expr {
	if p.plan.Grouping == nil {
		return p.overEvent(e)
	}
	if i, ok := p.keys[e.id]; ok {
		return inputOf(e, i)
	}
	switch e.op {
	case opAggregate:
		return inputOf(e, len(p.keys)+p.addAggregate(e))
	case opWindowEdge:
		edge := inputOf(e, 0)
		if e.function == windowEndColumn {
			edge.Input = 1
		}
		p.edges = append(p.edges, edge)
		return edge
	case opInput:
		path := shorten(e.shapes[0].table.prefix + strings.Join(e.path, "."))
		p.fail(e.span, path+" differs between the events of a group",
			fmt.Sprintf("add it to GROUP BY, or use an aggregate such as max(%s)", path))
	}
	return p.emit(e, p.overResult)
}

func (p *planner) addAggregate(e *expr) int {
	if _, ok := p.reduced[e.id]; !ok {
		p.reduced[e.id] = len(p.reduced)
		a := e.reduce
		p.plan.Grouping.Aggregates = append(p.plan.Grouping.Aggregates, &scrubv1.Aggregate{
			Function: a.function, Argument: p.overEvent(a.argument), Filter: p.overEvent(a.filter), Parameter: a.parameter,
		})
	}
	return p.reduced[e.id]
}

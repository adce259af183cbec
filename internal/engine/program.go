package engine

import (
	"errors"
	"fmt"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Program is the part of a plan that runs on each event, compiled for one layout of event. It is safe
// for concurrent use.
//
// An event goes through Screen, then Stage if the program is Framed, then Buffer.Add. Only Stage calls
// functions or the host's own code, so only Stage can be slow, and it needs no lock.
type Program struct {
	tests []test
	// terms are the rest of the filter.
	terms []node
	// stages are the expressions that Stage works out for Add.
	stages []node
	// values are the columns of a row, or the keys of a group. In that case, so are keys.
	values, keys []node
	textKeys     []uintptr
	aggregates   []aggregate
	// sampled are the aggregates for sampled events, which keep what an interval needs.
	sampled []aggregate
	grouped bool
}

// Streams reports whether the plan's rows are final as they leave a host. Otherwise they go through a Table.
func Streams(plan *scrubv1.Plan) bool {
	return plan.GetGrouping() == nil && len(plan.GetOrder()) == 0
}

// NewProgram compiles plan. inputs has an entry for each of the plan's inputs.
func NewProgram(plan *scrubv1.Plan, inputs []Input) (*Program, error) {
	if err := checkPlan(plan); err != nil {
		return nil, err
	}
	c := newCompiler(inputs)
	p := &Program{grouped: plan.GetGrouping() != nil}
	p.setFilter(c.condition(plan.GetFilter()))
	if !p.grouped {
		for _, out := range plan.GetOutputs() {
			p.values = append(p.values, p.stage(c.compile(out.GetExpr())))
		}
	}
	for _, key := range plan.GetGrouping().GetKeys() {
		p.values = append(p.values, p.stage(c.compile(key)))
		p.keys = p.values
	}
	p.textKeys = textOffsets(p.keys)
	for _, a := range plan.GetGrouping().GetAggregates() {
		agg := c.aggregate(a)
		agg.argument = p.stage(agg.argument)
		agg.shortcut = shortcutFor(agg)
		p.aggregates, p.sampled = append(p.aggregates, agg), append(p.sampled, agg.forSample())
	}
	return p, c.err
}

func checkPlan(plan *scrubv1.Plan) error {
	if plan.GetVersion() != scrubv1.PlanVersion {
		return fmt.Errorf("this build of Scrub runs plans of version %d, not %d", scrubv1.PlanVersion, plan.GetVersion())
	}
	for _, order := range plan.GetOrder() {
		if int(order.GetOutput()) >= len(plan.GetOutputs()) {
			return errors.New("the plan sorts by an output that it lacks")
		}
	}
	return nil
}

// stage returns n if Add can evaluate it, and otherwise a node that reads what Stage made of it.
func (p *Program) stage(n node) node {
	if !n.framed && !n.value.Failed() {
		return n
	}
	p.stages = append(p.stages, n)
	return node{op: opStaged, index: len(p.stages) - 1, framed: true}
}

// Framed reports whether events must go through Stage.
func (p *Program) Framed() bool { return len(p.terms)+len(p.stages) > 0 }

// Stage runs the rest of the filter on an event that passed Screen, and leaves in f what Add needs.
// It returns TRUE if the event is to be added, FALSE if not, or a failure.
func (p *Program) Stage(f *Frame) Value {
	verdict := Bool(true)
	for i := range p.terms {
		if v := p.terms[i].eval(f.Event, f); v.Failed() {
			verdict = v
		} else if !v.IsTrue() {
			return Bool(false)
		}
	}
	f.staged = f.staged[:0]
	for i := 0; i < len(p.stages) && !verdict.Failed(); i++ {
		v := p.stages[i].eval(f.Event, f)
		if v.Failed() {
			return v
		}
		f.staged = append(f.staged, v)
	}
	return verdict
}

// Passes runs the whole filter, for callers that keep events themselves.
func (p *Program) Passes(f *Frame) (bool, error) {
	if !p.Screen(f.Event) {
		return false, nil
	}
	verdict := p.Stage(f)
	if verdict.Failed() {
		return false, errors.New(verdict.Text())
	}
	return verdict.IsTrue(), nil
}

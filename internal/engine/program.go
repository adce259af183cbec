package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scrub/scrub/internal/bind/raw"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Program is the part of a plan that runs on each event, compiled for one layout of event. It is safe
// for concurrent use.
//
// An event goes through Screen, then Stage if the program needs a Frame, then Buffer.Add. Only Stage calls
// functions or the host's own code, so only Stage can be slow, and it needs no lock.
type Program struct {
	tests []test
	// terms are the rest of the filter.
	terms []node
	// stages are the expressions that Stage works out for Add.
	stages []node
	// values are the columns of a row, or the keys of a group.
	values     []node
	aggregates []aggregate
	// sampled are the aggregates for sampled events, which keep what an interval needs.
	sampled []aggregate
	grouped bool
	// textKeys is set if every key is text that is read in place.
	textKeys bool
	needs    Need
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
	}
	p.textKeys = !slices.ContainsFunc(p.values, func(n node) bool { return n.layout != layoutString })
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
	if n.needs == NoFrame && !n.value.Failed() {
		return n
	}
	if p.stages, p.needs = append(p.stages, n), max(p.needs, n.needs, AnyFrame); len(p.stages) > fewStages {
		p.needs = HeapFrame
	}
	return node{op: opStaged, index: len(p.stages) - 1, needs: AnyFrame}
}

// Needs says what frame Stage must be given. With NoFrame, Stage has nothing to do.
func (p *Program) Needs() Need { return p.needs }

// Stage runs the rest of the filter on an event that passed Screen, and leaves in f what Add needs.
// It returns TRUE if the event is to be added, FALSE if not, or a failure.
func (p *Program) Stage(ev raw.Ptr, f *Frame) Value {
	verdict := Bool(true)
	for i := range p.terms {
		if v := p.terms[i].eval(ev, f); v.Failed() {
			verdict = v
		} else if !v.IsTrue() {
			return Bool(false)
		}
	}
	if len(p.stages) > fewStages+len(f.more) {
		f.more = make([]Value, len(p.stages)-fewStages)
	}
	for i := 0; i < len(p.stages) && !verdict.Failed(); i++ {
		v := p.stages[i].eval(ev, f)
		if v.Failed() {
			return v
		}
		*f.staged(i) = v
	}
	return verdict
}

// Passes runs the whole filter, for callers that keep events themselves.
func (p *Program) Passes(f *Frame) (bool, error) {
	if !p.Screen(f.Event) {
		return false, nil
	}
	verdict := p.Stage(f.Event, f)
	if verdict.Failed() {
		return false, errors.New(verdict.Text())
	}
	return verdict.IsTrue(), nil
}

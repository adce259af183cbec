package engine

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/scrub/scrub/internal/bind/raw"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// OverflowKey stands for every key in the row that holds the groups past a Table's limits.
const OverflowKey = "(overflow)"

// Answer is the result of one window.
type Answer struct {
	// Data holds the rows, for Rows to read.
	Data []byte
	Rows uint64
	// Removed counts the groups that HAVING left out.
	Removed uint64
	// Overflowed is set if the table went past its limits. The answer is then not complete.
	Overflowed bool
	// Failed counts the groups left out because an expression failed on them, and Failure is the first reason.
	Failed  uint64
	Failure string
}

// finisher is the part of a plan that runs after grouping.
type finisher struct {
	having  node
	outputs []node
	// uses lists, for each output, the places in the group's row that it reads.
	uses  [][]int
	order []*scrubv1.Order
	limit uint64
}

func newFinisher(plan *scrubv1.Plan) (finisher, error) {
	f := finisher{order: plan.GetOrder(), limit: math.MaxInt64}
	if plan.Limit != nil {
		f.limit = min(plan.GetLimit(), f.limit)
	}
	grouping := plan.GetGrouping()
	if grouping == nil {
		return f, nil
	}
	c := newCompiler(RowInputs(len(grouping.GetKeys()) + len(grouping.GetAggregates()) + 2))
	f.having = c.condition(grouping.GetHaving())
	for _, out := range plan.GetOutputs() {
		f.outputs = append(f.outputs, c.compile(out.GetExpr()))
		f.uses = append(f.uses, inputsOf(nil, out.GetExpr()))
	}
	return f, c.err
}

// inputsOf adds to found the inputs that e reads.
func inputsOf(found []int, e *scrubv1.Expr) []int {
	if i := int(e.GetInput()); e.GetOp() == scrubv1.Op_OP_INPUT && !slices.Contains(found, i) {
		found = append(found, i)
	}
	for _, arg := range e.GetArgs() {
		found = inputsOf(found, arg)
	}
	return found
}

// Finish applies HAVING, ORDER BY and LIMIT to the window [start, end). More may be merged afterwards.
func (t *Table) Finish(start, end time.Time) Answer {
	answer := Answer{Overflowed: t.overflowed}
	best := leaders{finisher: &t.finish}
	for _, row := range t.rows {
		best.rows = append(best.rows, finishedRow{values: row})
	}
	strata := t.sortedStrata()
	g := newGroupRow(t.program, newDesign(t.plan.GetSampling(), strata), start, end)
	values := make([]Value, len(t.finish.outputs))
	for keys, samples := range t.allGroups(strata) {
		g.set(keys, samples)
		verdict := t.finish.having.eval(raw.Ptr{}, &g.frame)
		if verdict.IsTrue() {
			row := t.finish.row(g, values)
			if at := slices.IndexFunc(row.values, Value.Failed); at >= 0 {
				verdict = row.values[at]
			} else {
				best.add(row)
			}
		}
		if verdict.Failed() {
			answer.Failed++
			answer.Failure = cmp.Or(answer.Failure, verdict.Text())
		} else if !verdict.IsTrue() {
			answer.Removed++
		}
	}
	rows := best.sorted()
	if t.overflowed && t.plan.GetGrouping() != nil {
		var samples []sample
		for _, s := range strata {
			samples = append(samples, sample{s.Stratum, s.overflow})
		}
		g.set(slices.Repeat([]Value{String(OverflowKey)}, len(t.program.values)), samples)
		rows = append(rows, t.finish.row(g, values))
	}
	answer.Rows = min(uint64(len(rows)), t.finish.limit)
	for _, row := range rows[:answer.Rows] {
		answer.Data = row.append(answer.Data)
	}
	return answer
}

// allGroups yields the keys of each group, and its cells in each stratum that has it.
func (t *Table) allGroups(strata []*stratumTable) iter.Seq2[[]Value, []sample] {
	return func(yield func([]Value, []sample) bool) {
		keys := make([]Value, 0, len(t.program.values))
		if t.groups == 0 && t.program.grouped && cap(keys) == 0 {
			yield(nil, nil) // This one group exists even with no events.
			return
		}
		if len(strata) == 1 {
			s, only := strata[0], make([]sample, 1)
			for i := range s.groups.count {
				if only[0] = (sample{s.Stratum, s.groups.cellsOf(i)}); !yield(s.groups.keysOf(i, keys), only) {
					return
				}
			}
			return
		}
		union, unlimited := newGroups(cap(keys), nil), &meter{}
		var samples [][]sample
		for _, s := range strata {
			for i := range s.groups.count {
				row := s.groups.keysOf(i, keys)
				at, _ := union.findRow(row, hashRow(row), unlimited)
				if at == len(samples) {
					samples = append(samples, nil)
				}
				samples[at] = append(samples[at], sample{s.Stratum, s.groups.cellsOf(i)})
			}
		}
		for i := range samples {
			if !yield(union.keysOf(i, keys), samples[i]) {
				return
			}
		}
	}
}

// groupRow is the row that HAVING and the outputs read: keys, aggregates and the window's bounds.
type groupRow struct {
	aggregates []aggregate
	design     design
	frame      Frame
	// estimates has an entry for each value of the row, which is nil if that is exact.
	estimates []*scrubv1.Estimate
}

func newGroupRow(p *Program, d design, start, end time.Time) *groupRow {
	row := append(make([]Value, len(p.values)+len(p.aggregates)), Time(start), Time(end))
	return &groupRow{p.aggregates, d, Frame{Row: row}, make([]*scrubv1.Estimate, len(row))}
}

func (g *groupRow) set(keys []Value, samples []sample) {
	copy(g.frame.Row, keys)
	for i := range g.aggregates {
		m := g.design.measure(&g.aggregates[i], i, samples)
		g.frame.Row[len(keys)+i], g.estimates[len(keys)+i] = m.value, m.estimate
	}
}

// row evaluates the outputs into values.
func (f *finisher) row(g *groupRow, values []Value) finishedRow {
	row := finishedRow{values: values}
	for i := range f.outputs {
		row.values[i] = f.outputs[i].eval(raw.Ptr{}, &g.frame)
		if estimate := g.estimate(&f.outputs[i], f.uses[i], row.values[i]); estimate != nil {
			if row.estimates == nil {
				row.estimates = make([]*scrubv1.Estimate, len(f.outputs))
			}
			row.estimates[i] = estimate
		}
	}
	return row
}

// estimate says how good value, the value of output, is. An expression of one estimate gets the
// values that it takes at the two ends of that estimate's interval, provided that they lie either side of value.
func (g *groupRow) estimate(output *node, uses []int, value Value) *scrubv1.Estimate {
	at := -1
	for _, i := range uses {
		if g.estimates[i] == nil {
			continue
		}
		if at >= 0 {
			return &scrubv1.Estimate{}
		}
		at = i
	}
	switch {
	case at < 0:
		return nil
	case output.op == opRow:
		return g.estimates[at]
	case g.estimates[at].Low == nil || g.estimates[at].High == nil:
		return &scrubv1.Estimate{}
	}
	original := g.frame.Row[at]
	valueAt := func(bound float64) Value {
		g.frame.Row[at] = (&cell{kind: original.kind}).quantity(bound)
		return output.eval(raw.Ptr{}, &g.frame)
	}
	a, b := valueAt(g.estimates[at].GetLow()), valueAt(g.estimates[at].GetHigh())
	g.frame.Row[at] = original
	low, high := min(a.Float(), b.Float()), max(a.Float(), b.Float())
	if a.isQuantity() && b.isQuantity() && value.isQuantity() && low <= value.Float() && value.Float() <= high {
		return within(value, low, high).estimate
	}
	return &scrubv1.Estimate{}
}

// RelativeError bounds the error, as a share of the value, of each percentile that the plan's output
// is computed from. It is 0 if there is none.
func RelativeError(plan *scrubv1.Plan, output int) float64 {
	keys, aggregates := len(plan.GetGrouping().GetKeys()), plan.GetGrouping().GetAggregates()
	for _, i := range inputsOf(nil, plan.GetOutputs()[output].GetExpr()) {
		if i -= keys; i >= 0 && i < len(aggregates) && aggregates[i].GetFunction() == fnPercentile {
			return percentileError
		}
	}
	return 0
}

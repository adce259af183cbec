package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Step is one row of EXPLAIN.
type Step struct{ Name, Detail string }

// The names of the steps.
const (
	stepHosts   = "hosts"
	stepOnHost  = "on the host"
	stepLeaves  = "leaves the host"
	stepCentral = "centrally"
	stepRuns    = "runs"
)

// IsExplain reports whether a query begins with EXPLAIN.
func IsExplain(text string, limits Limits) bool {
	return newParser(&report{text: text}, limits.WithDefaults()).accept("EXPLAIN")
}

// Explain describes a plan that Compile made. hosts describes those that a plan, or a side's, chooses.
func Explain(plan *scrubv1.Plan, hosts func(*scrubv1.Plan) string) []Step {
	var x explanation
	if !plan.IsJoin() {
		x.onHosts(plan, "", hosts(plan))
	}
	for _, side := range plan.GetSides() {
		x.onHosts(side.GetPlan(), side.GetName()+": ", hosts(side.GetPlan()))
	}
	x.join(plan)
	x.centrally(plan)
	if wait := plan.GetStartIn().AsDuration(); wait > 0 {
		x.add(stepRuns, "for %s, starting in %s", brief(plan.GetLifetime().AsDuration()), brief(wait))
	} else {
		x.add(stepRuns, "for %s", brief(plan.GetLifetime().AsDuration()))
	}
	return x
}

type explanation []Step

func (x *explanation) add(name, format string, args ...any) {
	*x = append(*x, Step{name, fmt.Sprintf(format, args...)})
}

// onHosts describes the hosts' part of a plan, with prefix before each detail.
func (x *explanation) onHosts(plan *scrubv1.Plan, prefix, hosts string) {
	n := inputNames(plan)
	x.add(stepHosts, "%s%s", prefix, hosts)
	x.add(stepOnHost, "%sread %s", prefix, cmp.Or(strings.Join(n, ", "), "no fields"))
	if rate := plan.GetSampling().GetEvents(); rate > 0 && plan.GetByRequest() {
		x.add(stepOnHost, "%skeep %.4g%% of requests", prefix, 100*rate)
	} else if rate > 0 {
		x.add(stepOnHost, "%skeep %.4g%% of events, at random", prefix, 100*rate)
	}
	if plan.GetFilter() != nil {
		x.add(stepOnHost, "%skeep events where %s", prefix, n.text(plan.GetFilter()))
	}
	switch g := plan.GetGrouping(); {
	case plan.GetCapture():
		x.add(stepLeaves, "%s%s", prefix, "each call whole, with its headers and messages, less its secrets")
	case g == nil:
		x.add(stepLeaves, "%sfor each event: %s", prefix, strings.Join(n.each(outputExprs(plan)), ", "))
	default:
		x.add(stepOnHost, "%s", n.grouping(g))
		x.groupsLeave(n, g)
	}
}

// groupsLeave tells apart the aggregates that carry events' own values from those that only sum them up.
func (x *explanation) groupsLeave(n names, g *scrubv1.Grouping) {
	values, summaries := n.each(g.GetKeys()), []string{}
	for _, a := range g.GetAggregates() {
		switch a.GetFunction() {
		case reduceMin, reduceMax, reduceTopK, scrubv1.AggregateFunction_AGGREGATE_FUNCTION_COUNT_DISTINCT:
			if argument := n.text(a.GetArgument()); !slices.Contains(values, argument) {
				values = append(values, argument)
			}
		default:
			summaries = append(summaries, n.aggregate(a))
		}
	}
	if len(values) > 0 {
		x.add(stepLeaves, "values of %s", strings.Join(values, ", "))
	}
	if len(summaries) > 0 {
		x.add(stepLeaves, "partial results of %s", strings.Join(summaries, ", "))
	}
}

func outputExprs(plan *scrubv1.Plan) (exprs []*scrubv1.Expr) {
	for _, out := range plan.GetOutputs() {
		exprs = append(exprs, out.GetExpr())
	}
	return exprs
}

func (n names) grouping(g *scrubv1.Grouping) string {
	row := n.grouped(g)
	keys, aggregates := row[:len(g.GetKeys())], row[len(g.GetKeys()):len(row)-2]
	var parts []string
	if len(keys) > 0 {
		parts = append(parts, "group by "+strings.Join(keys, ", "))
	}
	if len(aggregates) > 0 {
		parts = append(parts, "work out "+strings.Join(aggregates, ", "))
	}
	return cmp.Or(strings.Join(parts, " and "), "make one group")
}

// join describes what a collector does for a join in place of the hosts.
func (x *explanation) join(plan *scrubv1.Plan) {
	if !plan.IsJoin() {
		return
	}
	n := inputNames(plan)
	for _, side := range plan.GetSides()[1:] {
		kind, condition := "join", ""
		if side.GetOptional() {
			kind = "left join"
		}
		if side.GetOn() != nil {
			condition = ", where " + n.text(side.GetOn())
		}
		x.add(stepCentral, "%s %s on the request id, within %s%s", kind, side.GetName(), brief(side.GetWithin().AsDuration()), condition)
	}
	if plan.GetFilter() != nil {
		x.add(stepCentral, "keep joined rows where %s", n.text(plan.GetFilter()))
	}
	if plan.GetGrouping() != nil {
		x.add(stepCentral, "%s", n.grouping(plan.GetGrouping()))
	}
}

func (x *explanation) centrally(plan *scrubv1.Plan) {
	n, step := inputNames(plan), plan.GetWindow().AsDuration()
	switch {
	case engine.Streams(plan):
		x.add(stepCentral, "pass rows on as they come")
	case plan.GetPanes() > 0:
		x.add(stepCentral, "merge into an answer for the last %s, every %s", brief(step*time.Duration(plan.GetPanes())), brief(step))
	case step > 0:
		x.add(stepCentral, "merge into an answer for each window of %s", brief(step))
	default:
		x.add(stepCentral, "merge into one answer")
	}
	if g := plan.GetGrouping(); g != nil {
		if n = n.grouped(g); g.GetHaving() != nil {
			x.add(stepCentral, "keep groups where %s", n.text(g.GetHaving()))
		}
	}
	var order []string
	for _, key := range plan.GetOrder() {
		text := n.text(plan.GetOutputs()[key.GetOutput()].GetExpr())
		if key.GetDescending() {
			text += " DESC"
		}
		order = append(order, text)
	}
	if order != nil {
		x.add(stepCentral, "sort by %s", strings.Join(order, ", "))
	}
	if plan.Limit != nil {
		x.add(stepCentral, "keep the first %d", plan.GetLimit())
	}
	if plan.GetInto() != "" {
		x.add(stepCentral, "publish and archive each row as an event with the key %s", quote(plan.GetInto()))
	}
}

package sql

import (
	"fmt"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	reduceCount         = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_COUNT
	reduceCountDistinct = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_COUNT_DISTINCT
	reduceSum           = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_SUM
	reduceAvg           = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_AVG
	reduceStddev        = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_STDDEV
	reducePercentile    = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_PERCENTILE
	reduceMin           = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_MIN
	reduceMax           = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_MAX
	reduceTopK          = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_TOPK
)

var aggregates = map[string]scrubv1.AggregateFunction{
	"count": reduceCount, "sum": reduceSum, "avg": reduceAvg, "stddev": reduceStddev, "stddev_samp": reduceStddev,
	"percentile": reducePercentile, "median": reducePercentile, "topk": reduceTopK,
	"min": reduceMin, "max": reduceMax, "bool_and": reduceMin, "bool_or": reduceMax,
}

func (c *checker) aggregate(n *node) *expr {
	function := n.name.text
	a := &aggregate{function: aggregates[function]}
	switch {
	case function == "percentile" && len(n.args) != 2:
		return c.reject(n.span, "percentile takes a value and a rank", percentileHint)
	case function == "percentile":
		a.parameter = c.rank(c.constant(n.args[1], schema.Float))
	case function == "topk" && len(n.args) != 2:
		return c.reject(n.span, "topk takes a value and how many to keep", "write topk(x, 10)")
	case function == "topk":
		a.parameter = c.topCount(c.constant(n.args[1], schema.Int))
	case function == "count" && len(n.args) != 1:
		return c.reject(n.span, "count takes one argument", "count(*) counts events")
	case len(n.args) != 1:
		return c.reject(n.span, function+" takes one argument", "")
	case function == "median":
		a.parameter = 50
	}
	if arg := n.args[0]; function != "count" || n.distinct || arg.kind != starNode || len(arg.args) > 0 {
		a.argument = c.perEvent(arg, "another aggregate")
	}
	if function == "bool_and" || function == "bool_or" {
		a.argument = c.condition(a.argument, "the argument of "+function)
	}
	if n.filter != nil {
		a.filter = c.condition(c.perEvent(n.filter, "FILTER"), "FILTER")
	}
	if n.distinct && a.function == reduceCount {
		a.function = reduceCountDistinct
	} else if n.distinct && a.function != reduceMin && a.function != reduceMax {
		return c.reject(n.span, function+" does not take DISTINCT", "only count does")
	}
	return c.allowed(n.span, c.intern(&expr{span: n.span, op: opAggregate, kind: c.resultKind(function, a), reduce: a}))
}

func (c *checker) rank(e *expr) float64 {
	if rank := e.value.Float(); e.op == opLiteral && e.value.IsNumber() && 0 <= rank && rank <= 100 {
		return rank
	}
	c.fail(e.span, "a percentile's rank is a constant from 0 to 100", percentileHint)
	return 0
}

func (c *checker) topCount(e *expr) float64 {
	if k := e.value.Float(); e.op == opLiteral && e.value.Kind() == schema.Int && 1 <= k && k <= 100 {
		return k
	}
	c.fail(e.span, "topk keeps a constant number of values, from 1 to 100", "")
	return 0
}

func (c *checker) resultKind(function string, a *aggregate) schema.Kind {
	if a.function == reduceCount || a.function == reduceCountDistinct {
		return schema.Int
	}
	kind := a.argument.kind
	switch {
	case a.function == reduceTopK:
		return schema.List
	case kind == schema.Dynamic || kind == schema.Duration || kind == schema.Null:
		return kind
	case isScalar(kind) && (a.function == reduceMin || a.function == reduceMax), isNumber(kind) && a.function == reduceSum:
		return kind
	case isNumber(kind):
		return schema.Float
	}
	hint := map[schema.Kind]string{
		schema.Bool:   "to count where it is true, write count(*) FILTER (WHERE x)",
		schema.String: "if it holds numbers, write CAST(x AS float)",
		schema.List:   "an aggregate takes one value from each event, such as cardinality(x) or x[1]",
	}[kind]
	c.fail(a.argument.span, fmt.Sprintf("%s, which %s does not take", c.describe(a.argument), function), hint)
	return schema.Null
}

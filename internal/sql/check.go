package sql

import (
	"fmt"
	"slices"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// checker turns syntax into typed expressions.
type checker struct {
	*report
	scope *scope
	ids   map[string]int
	// whole is set once the query is known to read a gRPC message whole.
	whole bool
	// spent counts the bytes of the constants and patterns worked on so far.
	spent int
	// functions caches functionNames.
	functions []string

	// noAggregates names the place being checked, if aggregates are not allowed there.
	noAggregates string
	// aliases are the outputs that a name may refer to. They hide columns if aliasesFirst is set.
	aliases      []output
	aliasesFirst bool
}

func newChecker(r *report, s *scope) *checker {
	return &checker{report: r, scope: s, ids: map[string]int{}}
}

var comparisons = map[string]scrubv1.Op{
	"=": opEqual, "<>": scrubv1.Op_OP_NE,
	"<": scrubv1.Op_OP_LT, "<=": scrubv1.Op_OP_LE, ">": scrubv1.Op_OP_GT, ">=": scrubv1.Op_OP_GE,
}

var signFunctions = map[string]string{"+": "IDENTITY", "-": "NEGATE"}

func (c *checker) check(n *node) *expr {
	if c.failed() {
		return c.null(n.span)
	}
	switch n.kind {
	case literalNode:
		e := c.literal(n.span, n.value)
		e.untyped = e.kind == schema.String
		return e
	case columnNode, fieldNode, subscriptNode:
		return c.reference(n)
	case operatorNode:
		return c.operator(n)
	case quantifiedNode:
		return c.quantified(n)
	case callNode:
		return c.call(n)
	case castNode:
		return c.explicitCast(n)
	case caseNode, simpleCaseNode:
		return c.caseExpr(n)
	case arrayNode:
		return c.array(n, schema.Null)
	case parameterNode:
		return c.parameterValue(n)
	}
	return c.reject(n.span, "* stands only in the SELECT list and in count(*)", "")
}

func (c *checker) checkAll(nodes []*node) []*expr {
	out := make([]*expr, len(nodes))
	for i, n := range nodes {
		out[i] = c.check(n)
	}
	return out
}

// perEvent checks an expression in a place that allows no aggregates.
func (c *checker) perEvent(n *node, place string) *expr {
	outer, first := c.noAggregates, c.aliasesFirst
	c.noAggregates, c.aliasesFirst = place, false
	defer func() { c.noAggregates, c.aliasesFirst = outer, first }()
	return c.check(n)
}

// allowed returns e, unless it needs a group in a place that has none.
func (c *checker) allowed(at span, e *expr) *expr {
	if !e.grouped || c.noAggregates == "" {
		return e
	}
	hint := ""
	if c.noAggregates == "WHERE" {
		hint = "to filter groups, use HAVING"
	}
	return c.reject(at, fmt.Sprintf("%s is known only after grouping, so it cannot be in %s", c.source(at), c.noAggregates), hint)
}

// condition makes e a bool, for the clause or the operator named by user.
func (c *checker) condition(e *expr, user string) *expr {
	if !converts(e, schema.Bool) {
		hint := "compare it with something"
		if e.op == opLiteral || user == "OR" {
			hint = "each side of AND and OR is a whole comparison; for several values, use IN"
		}
		return c.reject(e.span, fmt.Sprintf("%s must be true or false, but %s", user, c.describe(e)), hint)
	}
	return c.coerce(e, schema.Bool)
}

// describe says what kind e is of, as in "price is float".
func (c *checker) describe(e *expr) string {
	return c.source(e.span) + " is " + schema.KindName(e.kind)
}

func (c *checker) operator(n *node) *expr {
	op, args := n.name.text, c.checkAll(n.args)
	if comparison, ok := comparisons[op]; ok {
		return c.compare(n.span, comparison, args[0], args[1])
	}
	switch op {
	case "AND", "OR", "NOT":
		return c.logic(n.span, op, args)
	case "IS NULL":
		return c.apply(n.span, opIsNull, schema.Bool, args...)
	case "IS TRUE", "IS FALSE":
		test := c.condition(args[0], "the operand of "+op)
		if op == "IS FALSE" {
			test = c.apply(n.span, opNot, schema.Bool, test)
		}
		return c.apply(n.span, opCoalesce, schema.Bool, test, c.literal(n.span, engine.Bool(false)))
	case "IS DISTINCT FROM":
		return c.invoke(n.span, op, schema.Bool, c.comparable(args...)...)
	case "IN":
		return c.apply(n.span, opIn, schema.Bool, c.comparable(args...)...)
	case "BETWEEN":
		return c.apply(n.span, opAnd, schema.Bool,
			c.compare(n.span, scrubv1.Op_OP_GE, args[0], args[1]), c.compare(n.span, scrubv1.Op_OP_LE, args[0], args[2]))
	case "+", "-":
		if len(args) == 1 {
			op = signFunctions[op]
		}
	}
	return c.resolve(n.span, op, args)
}

func (c *checker) logic(at span, op string, args []*expr) *expr {
	code := map[string]scrubv1.Op{"AND": opAnd, "OR": opOr, "NOT": opNot}[op]
	var terms []*expr
	for _, arg := range args {
		if arg = c.condition(arg, "an operand of "+op); arg.op == code && code != opNot {
			terms = append(terms, arg.args...)
		} else {
			terms = append(terms, arg)
		}
	}
	return c.apply(at, code, schema.Bool, terms...)
}

func (c *checker) compare(at span, op scrubv1.Op, a, b *expr) *expr {
	return c.apply(at, op, schema.Bool, c.comparable(a, b)...)
}

// quantified checks x = ANY(list) and its like. Lists inside the list count as their elements.
func (c *checker) quantified(n *node) *expr {
	quantifier := "ANY"
	if n.all {
		quantifier = "ALL"
	}
	value := c.check(n.args[0])
	var elements *expr
	if n.args[1].kind == arrayNode {
		elements = c.array(n.args[1], value.kind)
	} else {
		elements = c.check(n.args[1])
	}
	if !slices.Contains([]schema.Kind{schema.List, schema.Dynamic, schema.Null}, elements.kind) {
		return c.reject(elements.span, fmt.Sprintf("%s needs a list, but %s", quantifier, c.describe(elements)),
			"for values that you write out, use IN (1, 2)")
	}
	element := &expr{span: elements.span, op: opInput, kind: schema.Dynamic}
	if len(elements.shapes) > 0 {
		element.kind = elements.shapes[0].innermost().GetKind()
	}
	value = c.comparable(value, element)[0]
	return c.invoke(n.span, quantifier, schema.Bool, value, elements, c.literal(n.span, engine.String(n.name.text)))
}

// array checks ARRAY[...]. Text in quotes takes the kind wanted, if that is a scalar kind.
func (c *checker) array(n *node, wanted schema.Kind) *expr {
	args := c.checkAll(n.args)
	kind := c.commonKind(args, "ARRAY")
	if isScalar(wanted) && !slices.ContainsFunc(args, func(e *expr) bool { return !e.untyped && e.kind != schema.Null }) {
		kind = wanted
	}
	var elements engine.ListBuilder
	for _, e := range args {
		if e.op != opLiteral {
			return c.reject(e.span, "ARRAY holds only constants", "")
		}
		elements.Add(c.coerce(e, kind).value)
	}
	if elements.Value().Failed() {
		return c.reject(n.span, elements.Value().Text(), "")
	}
	list := c.literal(n.span, elements.Value())
	if kind == schema.List || kind == schema.Null {
		kind = schema.Dynamic
	}
	list.shapes = []shape{{Type: &scrubv1.Type{Kind: schema.List, Element: &scrubv1.Type{Kind: kind}}, table: &table{}}}
	return list
}

func (c *checker) caseExpr(n *node) *expr {
	args := c.checkAll(n.args)
	var subject *expr
	if n.kind == simpleCaseNode {
		subject, args = args[0], args[1:]
	}
	isResult := func(i int) bool { return i%2 == 1 || i == len(args)-1 }
	var results []*expr
	for i, arg := range args {
		if isResult(i) {
			results = append(results, arg)
		}
	}
	kind := c.commonKind(results, "CASE")
	for i, arg := range args {
		switch {
		case isResult(i):
			args[i] = c.coerce(arg, kind)
		case subject != nil:
			args[i] = c.compare(arg.span, opEqual, subject, arg)
		default:
			args[i] = c.condition(arg, "WHEN")
		}
	}
	return c.apply(n.span, opCase, kind, args...)
}

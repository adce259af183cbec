package sql

import (
	"fmt"
	"slices"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	opLiteral  = scrubv1.Op_OP_LITERAL
	opInput    = scrubv1.Op_OP_INPUT
	opCall     = scrubv1.Op_OP_CALL
	opAnd      = scrubv1.Op_OP_AND
	opOr       = scrubv1.Op_OP_OR
	opNot      = scrubv1.Op_OP_NOT
	opEqual    = scrubv1.Op_OP_EQ
	opIsNull   = scrubv1.Op_OP_IS_NULL
	opIn       = scrubv1.Op_OP_IN
	opCase     = scrubv1.Op_OP_CASE
	opCoalesce = scrubv1.Op_OP_COALESCE

	// These two are the checker's own. The planner turns them into inputs of a group's row.
	opAggregate  scrubv1.Op = -1
	opWindowEdge scrubv1.Op = -2
)

// BETWEEN, NULLIF and aliases repeat their operands, and constants fold to larger ones, so a short
// query can have a huge plan. These bound it.
const (
	maxPlanBytes = 1 << 20
	maxPlanDepth = 500
	nodeBytes    = 12
)

// expr is a typed expression. It does not change once made, and may be shared.
type expr struct {
	span
	op       scrubv1.Op
	kind     schema.Kind
	args     []*expr
	value    engine.Value // of a literal
	path     []string     // of an input
	function string       // of a call; of a window's edge, its name
	reduce   *aggregate   // of an aggregate

	// shapes says what a list, a map or a struct holds, in each schema that has it.
	shapes []shape
	// untyped marks text in quotes, which takes the kind that its context needs.
	untyped bool
	// parameter is set if that text is a parameter's value.
	parameter *parameter

	// id is the same for expressions that compute the same thing in the same way.
	id int
	// size estimates the bytes that a host needs for the expression, and weight is the root's part.
	size, weight, depth int
	// grouped is set if the expression holds an aggregate or a window's edge.
	grouped bool
	// side is the stream of a join that an input is from. sides has a bit for each that the expression reads.
	side  int
	sides uint8
}

type aggregate struct {
	function         scrubv1.AggregateFunction
	argument, filter *expr
	parameter        float64
}

// intern finishes a new expression.
func (c *checker) intern(e *expr) *expr {
	c.spend(e.span, len(e.value.Text()))
	e.weight += nodeBytes + len(e.value.Text())
	e.size, e.depth = e.weight, 1
	e.grouped = e.op == opAggregate || e.op == opWindowEdge
	key := fmt.Appendf(nil, "%d %d %q %d %q %#v", e.op, e.kind, e.function, e.side, e.path, e.value)
	if e.op == opInput {
		e.sides = 1 << e.side
	}
	for _, arg := range e.args {
		e.sides |= arg.sides
		key = fmt.Append(key, " ", arg.id)
		e.size, e.depth, e.grouped = e.size+arg.size, max(e.depth, arg.depth+1), e.grouped || arg.grouped
	}
	if a := e.reduce; a != nil {
		key = fmt.Append(key, a.function, a.parameter, " ", a.argument.identity(), a.filter.identity())
	}
	if e.size > maxPlanBytes || e.depth > maxPlanDepth {
		c.tooLarge(e.span)
		return c.null(e.span)
	}
	if e.id = c.ids[string(key)]; e.id == 0 {
		e.id = len(c.ids) + 1
		c.ids[string(key)] = e.id
	}
	return e
}

func (e *expr) identity() int {
	if e == nil {
		return 0
	}
	return e.id
}

// spend bounds the work of checking.
func (c *checker) spend(at span, bytes int) {
	if c.spent += bytes; c.spent > 8*maxPlanBytes {
		c.tooLarge(at)
	}
}

func (c *checker) tooLarge(at span) {
	c.fail(at, "the query is too complex: its plan would be over 1 MiB or 500 levels deep", "")
}

func (c *checker) literal(at span, v engine.Value) *expr {
	return c.intern(&expr{span: at, op: opLiteral, kind: v.Kind(), value: v})
}

// null is also what stands in for an expression that has an error.
func (c *checker) null(at span) *expr { return c.literal(at, engine.Value{}) }

func (c *checker) reject(at span, message, hint string) *expr {
	c.fail(at, message, hint)
	return c.null(at)
}

func (c *checker) apply(at span, op scrubv1.Op, kind schema.Kind, args ...*expr) *expr {
	return c.fold(c.intern(&expr{span: at, op: op, kind: kind, args: args}))
}

func (c *checker) invoke(at span, function string, kind schema.Kind, args ...*expr) *expr {
	constants := make([]*engine.Value, len(args))
	for i, arg := range args {
		if arg.op == opLiteral {
			constants[i] = &arg.value
		}
	}
	if c.failed() {
		return c.null(at)
	}
	weight, err := engine.CheckCall(function, constants)
	if err != nil {
		return c.reject(at, err.Error(), "")
	}
	c.spend(at, weight)
	return c.fold(c.intern(&expr{span: at, op: opCall, function: function, kind: kind, args: args, weight: weight}))
}

// fold computes an expression whose arguments are all literals.
func (c *checker) fold(e *expr) *expr {
	if e.op == opLiteral || slices.ContainsFunc(e.args, func(arg *expr) bool { return arg.op != opLiteral }) {
		return e
	}
	if c.spend(e.span, e.size); c.failed() {
		return c.null(e.span)
	}
	args := make([]*scrubv1.Expr, len(e.args))
	for i, arg := range e.args {
		args[i] = &scrubv1.Expr{Op: opLiteral, Kind: arg.kind, Literal: arg.value.Proto()}
	}
	compiled, err := engine.NewExpr(&scrubv1.Expr{Op: e.op, Kind: e.kind, Function: e.function, Args: args})
	if err != nil {
		return c.reject(e.span, err.Error(), "")
	}
	v := compiled.Eval(nil)
	if v.Failed() {
		return c.reject(e.span, v.Text(), "")
	}
	return c.intern(&expr{span: e.span, op: opLiteral, kind: e.kind, value: v})
}

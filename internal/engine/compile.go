package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scrub/scrub/internal/bind/raw"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type op uint8

const (
	opConstant op = iota
	opInPlace
	opMapText
	opLoad
	opNow
	opRow
	opStaged
	opCall
	opAnd
	opOr
	opNot
	opCompare
	opIsNull
	opIn
	opCase
	opCoalesce
)

// outcomes is the set of orderings for which a comparison is TRUE.
type outcomes uint8

const (
	less outcomes = 1 << iota
	equal
	greater
)

// node is a compiled expression.
type node struct {
	op op
	// needs is at least AnyFrame if the node calls a function. A failed constant needs none, but its parents do.
	needs  Need
	layout Layout
	// field is the layout again, if the value lies in the event itself with no pointer between.
	field  Layout
	accept outcomes
	offset uintptr
	hops   []uintptr
	index  int
	value  Value
	args   []node
	// set holds the constants of an IN, sorted.
	set  []Value
	load func(context.Context, raw.Ptr) Value
	fn   function
}

// operators gives each operator's node, and the least and the most arguments that it takes.
var operators = map[scrubv1.Op]struct {
	op          op
	accept      outcomes
	least, most int
}{
	scrubv1.Op_OP_CALL:     {opCall, 0, 0, 3},
	scrubv1.Op_OP_AND:      {opAnd, 0, 0, many},
	scrubv1.Op_OP_OR:       {opOr, 0, 0, many},
	scrubv1.Op_OP_NOT:      {opNot, 0, 1, 1},
	scrubv1.Op_OP_EQ:       {opCompare, equal, 2, 2},
	scrubv1.Op_OP_NE:       {opCompare, less | greater, 2, 2},
	scrubv1.Op_OP_LT:       {opCompare, less, 2, 2},
	scrubv1.Op_OP_LE:       {opCompare, less | equal, 2, 2},
	scrubv1.Op_OP_GT:       {opCompare, greater, 2, 2},
	scrubv1.Op_OP_GE:       {opCompare, greater | equal, 2, 2},
	scrubv1.Op_OP_IS_NULL:  {opIsNull, 0, 1, 1},
	scrubv1.Op_OP_IN:       {opIn, 0, 1, many},
	scrubv1.Op_OP_CASE:     {opCase, 0, 1, many},
	scrubv1.Op_OP_COALESCE: {opCoalesce, 0, 0, many},
}

const many = 1 << 20

// compiler compiles expressions against one list of inputs, and keeps the first error.
type compiler struct {
	input func(i int) (Input, bool)
	depth int
	err   error
}

func newCompiler(inputs []Input) *compiler {
	return &compiler{input: func(i int) (Input, bool) {
		if i < 0 || i >= len(inputs) {
			return Input{}, false
		}
		return inputs[i], true
	}}
}

func (c *compiler) fail(err error) node {
	if c.err == nil {
		c.err = err
	}
	return node{}
}

// condition compiles a filter, which is TRUE if it is absent.
func (c *compiler) condition(e *scrubv1.Expr) node {
	if e == nil {
		return node{value: Bool(true)}
	}
	return c.compile(e)
}

func (c *compiler) compile(e *scrubv1.Expr) node {
	switch e.GetOp() {
	case scrubv1.Op_OP_LITERAL:
		return node{value: FromProto(e.GetLiteral())}
	case scrubv1.Op_OP_INPUT:
		in, ok := c.input(int(e.GetInput()))
		if !ok {
			return c.fail(fmt.Errorf("the plan has no input %d", e.GetInput()))
		}
		return in.node
	}
	operator, ok := operators[e.GetOp()]
	switch n := len(e.GetArgs()); {
	case !ok:
		return c.fail(fmt.Errorf("this build of Scrub does not know the operator %v", e.GetOp()))
	case n < operator.least || n > operator.most || operator.op == opCase && n%2 == 0:
		return c.fail(fmt.Errorf("the plan gives %v %d arguments", e.GetOp(), n))
	case c.depth == maxDepth:
		return c.fail(errors.New("the plan is nested too deeply"))
	}
	n := node{op: operator.op, accept: operator.accept}
	c.depth++
	for _, arg := range e.GetArgs() {
		n.args = append(n.args, c.compile(arg))
	}
	c.depth--
	if n.op == opCall {
		n.fn = c.function(e.GetFunction(), n.args)
	}
	if c.err != nil {
		return node{}
	}
	return simplify(n)
}

func (c *compiler) function(name string, args []node) function {
	fn, ok := functions[name]
	if !ok {
		c.fail(fmt.Errorf("this build of Scrub does not know the function %q", name))
	}
	if fn.build == nil {
		return fn
	}
	var err error
	if fn.call, err = fn.build(constantsOf(args)); err != nil {
		c.fail(err)
	}
	return fn
}

// constantsOf has an entry for each argument, which is nil unless that is the same for every event.
func constantsOf(args []node) []*Value {
	constants := make([]*Value, len(args))
	for i := range args {
		if args[i].op == opConstant && !args[i].value.Failed() {
			constants[i] = &args[i].value
		}
	}
	return constants
}

// simplify works out now whatever does not depend on the event.
func simplify(n node) node {
	if !slices.ContainsFunc(n.args, func(a node) bool { return a.op != opConstant }) {
		return node{value: n.eval(raw.Ptr{}, nil)}
	}
	for _, a := range n.args {
		if n.needs = max(n.needs, a.needs); n.op == opCall || a.value.Failed() {
			n.needs = max(n.needs, AnyFrame)
		}
	}
	switch n.op {
	case opAnd, opOr:
		return simplifyLogic(n)
	case opCompare:
		if n.args[0].op == opConstant { // The constant goes on the right.
			n.args[0], n.args[1] = n.args[1], n.args[0]
			n.accept = n.accept&equal | n.accept&less<<2 | n.accept&greater>>2
		}
		if right := n.args[1]; right.op == opConstant && right.value.IsNull() {
			return node{}
		}
	case opIn:
		rest := n.args[:1]
		for _, a := range n.args[1:] {
			if a.op == opConstant && a.value.kind > 0 {
				n.set = append(n.set, a.value)
			} else {
				rest = append(rest, a)
			}
		}
		n.args = rest
		slices.SortFunc(n.set, Compare)
	}
	return n
}

// simplifyLogic flattens an AND or an OR and drops the terms that cannot change it.
func simplifyLogic(n node) node {
	decisive := Bool(n.op == opOr)
	var terms []node
	for _, a := range n.args {
		switch {
		case a.op == n.op:
			terms = append(terms, a.args...)
		case a.op == opConstant && a.value == decisive:
			return a
		case a.op != opConstant || a.value != Bool(!decisive.IsTrue()):
			terms = append(terms, a)
		}
	}
	n.args = terms
	return n
}

// Expr is an expression over a row of values. It is safe for concurrent use.
type Expr struct {
	root node
}

// NewExpr compiles e, whose inputs index the row given to Eval.
func NewExpr(e *scrubv1.Expr) (*Expr, error) {
	c := &compiler{input: func(i int) (Input, bool) { return Input{node{op: opRow, index: i, needs: AnyFrame}}, true }}
	root := c.compile(e)
	return &Expr{root}, c.err
}

// Eval returns the expression's value, which may be a failure.
func (e *Expr) Eval(row []Value) Value { return e.root.eval(raw.Ptr{}, &Frame{Row: row}) }

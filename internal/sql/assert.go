package sql

import (
	"slices"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Assertion is a condition on the rows of a query's result.
type Assertion struct {
	condition *engine.Expr
	inputs    []*scrubv1.Input
}

// CompileAssertion checks a condition against a result's columns. Any error in it is an *Error.
func CompileAssertion(condition string, columns []*scrubv1.ResultColumn) (*Assertion, error) {
	result := &scrubv1.StreamSchema{Name: "the result"}
	for _, column := range columns {
		kind := column.GetKind()
		if slices.Contains([]schema.Kind{schema.Null, schema.List, schema.Map, schema.Struct}, kind) {
			kind = schema.Dynamic // A result does not say what these hold.
		}
		result.Columns = append(result.Columns, schema.Column(column.GetName(), kind, ""))
	}
	plan, err := CompileFilter(condition, result)
	if err != nil {
		return nil, err
	}
	compiled, err := engine.NewExpr(withSteps(plan.GetFilter(), plan.GetInputs()))
	return &Assertion{compiled, plan.GetInputs()}, err
}

// withSteps changes e to follow its inputs' paths itself, from the columns at their heads.
func withSteps(e *scrubv1.Expr, inputs []*scrubv1.Input) *scrubv1.Expr {
	for i, arg := range e.GetArgs() {
		e.Args[i] = withSteps(arg, inputs)
	}
	if e.GetOp() != opInput {
		return e
	}
	for _, step := range inputs[e.GetInput()].GetPath()[1:] {
		name := &scrubv1.Expr{Op: opLiteral, Kind: schema.String, Literal: engine.String(step).Proto()}
		e = &scrubv1.Expr{Op: opCall, Kind: schema.Dynamic, Function: ".", Args: []*scrubv1.Expr{e, name}}
	}
	return e
}

// Check returns "" if the condition is TRUE on row. Otherwise it says what the condition is instead.
func (a *Assertion) Check(row *scrubv1.Row) string {
	values := make([]engine.Value, len(a.inputs))
	for i, in := range a.inputs {
		values[i] = engine.FromProto(row.GetValues()[in.GetPath()[0]])
	}
	switch verdict := a.condition.Eval(values); {
	case verdict.IsTrue():
		return ""
	case verdict.Failed():
		return "an error (" + verdict.Text() + ")"
	case verdict.IsNull():
		return "NULL"
	}
	return "FALSE"
}

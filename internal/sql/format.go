package sql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// names has the text of each of a plan's inputs, and with those spells its expressions for people.
type names []string

var (
	plainName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)
	infixOps  = map[scrubv1.Op]string{
		opAnd: "AND", opOr: "OR", opEqual: "=", scrubv1.Op_OP_NE: "<>",
		scrubv1.Op_OP_LT: "<", scrubv1.Op_OP_LE: "<=", scrubv1.Op_OP_GT: ">", scrubv1.Op_OP_GE: ">=",
	}
	infixFunctions = []string{"+", "-", "*", "/", "%", "^", "||", "~", "~*", "LIKE", "ILIKE", "MATCHES", "IS DISTINCT FROM"}
)

func inputNames(plan *scrubv1.Plan) (n names) {
	for _, in := range plan.GetInputs() {
		text := in.GetPath()[0]
		if plan.IsJoin() {
			text = plan.GetSides()[in.GetSide()].GetName() + "." + text
		}
		for _, step := range in.GetPath()[1:] {
			if plainName.MatchString(step) {
				text += "." + step
			} else {
				text += "[" + quote(step) + "]"
			}
		}
		n = append(n, text)
	}
	return n
}

// grouped returns the names of the values in a group's row.
func (n names) grouped(g *scrubv1.Grouping) names {
	row := n.each(g.GetKeys())
	for _, a := range g.GetAggregates() {
		row = append(row, n.aggregate(a))
	}
	return append(row, windowStartColumn, windowEndColumn)
}

func (n names) aggregate(a *scrubv1.Aggregate) string {
	function, argument := strings.ToLower(strings.TrimPrefix(a.GetFunction().String(), "AGGREGATE_FUNCTION_")), "*"
	if a.GetArgument() != nil {
		argument = n.text(a.GetArgument())
	}
	switch a.GetFunction() {
	case scrubv1.AggregateFunction_AGGREGATE_FUNCTION_COUNT_DISTINCT:
		function, argument = "count", "DISTINCT "+argument
	case reducePercentile, reduceTopK:
		argument += fmt.Sprintf(", %g", a.GetParameter())
	}
	if a.GetFilter() != nil {
		return fmt.Sprintf("%s(%s) FILTER (WHERE %s)", function, argument, n.text(a.GetFilter()))
	}
	return function + "(" + argument + ")"
}

func (n names) each(exprs []*scrubv1.Expr) (texts []string) {
	for _, e := range exprs {
		texts = append(texts, n.text(e))
	}
	return texts
}

func (n names) text(e *scrubv1.Expr) string {
	text, _ := n.spell(e)
	return text
}

// spell also reports whether the text needs brackets to be an operand.
func (n names) spell(e *scrubv1.Expr) (text string, loose bool) {
	var args, operands []string
	for _, arg := range e.GetArgs() {
		text, loose := n.spell(arg)
		if args = append(args, text); loose && (!isLogic(e) || isLogic(arg)) {
			text = "(" + text + ")"
		}
		operands = append(operands, text)
	}
	switch e.GetOp() {
	case opLiteral:
		return literalText(engine.FromProto(e.GetLiteral())), false
	case opInput:
		return n[e.GetInput()], false
	case opCall:
		return spellCall(e, args, operands)
	case opNot:
		return "NOT " + operands[0], true
	case opIsNull:
		return operands[0] + " IS NULL", true
	case opIn:
		return operands[0] + " IN (" + strings.Join(args[1:], ", ") + ")", true
	case opCoalesce:
		return "coalesce(" + strings.Join(args, ", ") + ")", false
	case opCase:
		for text = "CASE"; len(args) > 1; args = args[2:] {
			text += " WHEN " + args[0] + " THEN " + args[1]
		}
		return text + " ELSE " + args[0] + " END", false
	}
	return strings.Join(operands, " "+infixOps[e.GetOp()]+" "), true
}

func isLogic(e *scrubv1.Expr) bool { return e.GetOp() == opAnd || e.GetOp() == opOr }

func spellCall(e *scrubv1.Expr, args, operands []string) (text string, loose bool) {
	switch function := e.GetFunction(); {
	case slices.Contains(infixFunctions, function):
		return strings.Join(operands[:2], " "+function+" ") + strings.Join(append([]string{""}, operands[2:]...), " ESCAPE "), true
	case function == "ANY", function == "ALL":
		return fmt.Sprintf("%s %s %s(%s)", operands[0], e.GetArgs()[2].GetLiteral().GetString_(), function, args[1]), true
	case function == "[]", function == ".":
		return operands[0] + "[" + args[1] + "]", false
	case function == "NEGATE":
		return "-" + operands[0], true
	case function == "IDENTITY":
		return "+" + operands[0], true
	case strings.HasPrefix(function, "::"):
		return "CAST(" + args[0] + " AS " + function[2:] + ")", false
	}
	return strings.ToLower(e.GetFunction()) + "(" + strings.Join(args, ", ") + ")", false
}

func literalText(v engine.Value) string {
	text := engine.Cast(v, schema.String).Text()
	switch v.Kind() {
	case schema.Null:
		return "NULL"
	case schema.Bool:
		return strings.ToUpper(text)
	case schema.Int, schema.Float:
		return text
	case schema.String:
		return quote(text)
	case schema.List:
		var elements []string
		for element := range v.Elements() {
			elements = append(elements, literalText(element))
		}
		return "ARRAY[" + strings.Join(elements, ", ") + "]"
	}
	return "CAST(" + quote(text) + " AS " + schema.KindName(v.Kind()) + ")"
}

package sql

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Doubts warns of what in a plan is valid, but is seldom what its author meant.
func Doubts(plan *scrubv1.Plan) []string {
	warnings := grpcDoubts(plan, plan.GetFilter())
	for _, a := range plan.GetGrouping().GetAggregates() {
		warnings = append(warnings, grpcDoubts(plan, a.GetFilter())...)
		// PostgreSQL's and Prometheus's ranks run to 1.
		if rank := a.GetParameter(); a.GetFunction() == reducePercentile && 0.5 <= rank && rank < 1 {
			warnings = append(warnings, fmt.Sprintf("percentile(x, %g) is near the least value, since ranks run to 100; did you mean %.6g?", rank, 100*rank))
		}
	}
	for _, side := range plan.GetSides() {
		warnings = append(warnings, Doubts(side.GetPlan())...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// grpcDoubts finds where e compares a call's method or code with text that it cannot be.
func grpcDoubts(plan *scrubv1.Plan, e *scrubv1.Expr) (warnings []string) {
	if plan.IsJoin() || plan.GetStream() != "grpc.server" && plan.GetStream() != "grpc.client" {
		return nil
	}
	compares := e.GetOp() == opEqual || e.GetOp() == opIn || e.GetOp() == scrubv1.Op_OP_NE
	var column string
	var texts []string
	for _, arg := range e.GetArgs() {
		warnings = append(warnings, grpcDoubts(plan, arg)...)
		if i := int(arg.GetInput()); compares && arg.GetOp() == opInput && i < len(plan.GetInputs()) {
			column = strings.Join(plan.GetInputs()[i].GetPath(), ".")
		} else if text := arg.GetLiteral().GetString_(); text != "" {
			texts = append(texts, text)
		}
	}
	for _, text := range texts {
		if column == methodColumn && !strings.HasPrefix(text, "/") {
			warnings = append(warnings, "method is a full name, as in /pkg.Service/Name, so it is never "+quote(shorten(text)))
		} else if column == "code" && !strings.HasPrefix(text, "Code(") && !slices.Contains(codeNames(), text) {
			warnings = append(warnings, "code is never "+quote(shorten(text))+"; "+suggest(text, "codes", codeNames()))
		}
	}
	return warnings
}

func codeNames() (names []string) {
	for code := range codes.Unauthenticated + 1 {
		names = append(names, code.String())
	}
	return names
}

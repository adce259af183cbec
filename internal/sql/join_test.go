package sql_test

import (
	"fmt"
	"strings"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// showSides says, for each side of a join, which hosts run it, which columns they test and send, and
// which columns are tested after that. Package window runs joins, against SQLite.
func showSides(plan *scrubv1.Plan) string {
	var lines []string
	for i, side := range plan.GetSides() {
		line, own := side.GetName()+":", side.GetPlan()
		if side.GetOptional() {
			line += " left,"
		}
		if i > 0 {
			line += fmt.Sprint(" within ", side.GetWithin().AsDuration(), ",")
		}
		line += " from"
		for _, host := range fleet {
			if host.Streams[own.GetStream()] != nil && engine.ChoosesHost(own, host.Info) {
				line += " " + host.Info.GetName()
			}
		}
		line += tested(", tests", own, own.GetFilter())
		if sent := own.GetOutputs()[engine.JoinKeyOutputs:]; len(sent) > 0 {
			line += ", sends"
			for _, out := range sent {
				line += " " + out.GetName()
			}
		}
		lines = append(lines, line+tested(", on", plan, side.GetOn()))
	}
	header, _, _ := strings.Cut(render(plan, nil), "\n")
	return strings.Join(lines, "\n") + tested("\nwhere", plan, plan.GetFilter()) + "\n" + header
}

// tested lists after label the columns that e reads, if there is an e.
func tested(label string, plan *scrubv1.Plan, e *scrubv1.Expr) string {
	if e == nil {
		return ""
	}
	if e.GetOp() == scrubv1.Op_OP_INPUT {
		in := plan.GetInputs()[e.GetInput()]
		if label += " "; plan.IsJoin() {
			label += plan.GetSides()[in.GetSide()].GetName() + "."
		}
		return label + strings.Join(in.GetPath(), ".")
	}
	for _, arg := range e.GetArgs() {
		label = tested(label, plan, arg)
	}
	return label
}

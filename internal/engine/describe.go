package engine

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Describe returns what a plan alone says of its query: the columns and the shape of the result.
func Describe(plan *scrubv1.Plan) *scrubv1.Query {
	query := &scrubv1.Query{
		State: scrubv1.QueryState_QUERY_STATE_RUNNING, Shape: scrubv1.ResultShape_RESULT_SHAPE_TOTAL,
		Window: plan.GetWindow(), Aggregated: plan.GetGrouping() != nil, Sampling: plan.GetSampling(),
	}
	if panes := time.Duration(plan.GetPanes()); panes > 0 {
		query.Window, query.Every = durationpb.New(panes*plan.GetWindow().AsDuration()), plan.GetWindow()
	}
	if Streams(plan) {
		query.Shape = scrubv1.ResultShape_RESULT_SHAPE_ROWS
	} else if plan.GetWindow() != nil {
		query.Shape = scrubv1.ResultShape_RESULT_SHAPE_WINDOWS
	}
	for i, output := range plan.GetOutputs() {
		if !output.GetHidden() {
			query.Columns = append(query.Columns, &scrubv1.ResultColumn{
				Name: output.GetName(), Kind: output.GetExpr().GetKind(), RelativeError: RelativeError(plan, i),
				Key: plan.GetGrouping() != nil && isGroupKey(output.GetExpr(), len(plan.GetGrouping().GetKeys())),
			})
		}
	}
	return query
}

// isGroupKey reports whether an output of a grouped plan is computed from the group's keys alone.
func isGroupKey(e *scrubv1.Expr, keys int) bool {
	if e.GetOp() == scrubv1.Op_OP_INPUT {
		return int(e.GetInput()) < keys
	}
	return !slices.ContainsFunc(e.GetArgs(), func(arg *scrubv1.Expr) bool { return !isGroupKey(arg, keys) })
}

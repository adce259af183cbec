package engine

import scrubv1 "github.com/scrub/scrub/proto/scrub/v1"

// Describe returns what a plan alone says of its query: the columns and the shape of the result.
func Describe(plan *scrubv1.Plan) *scrubv1.Query {
	query := &scrubv1.Query{
		State: scrubv1.QueryState_QUERY_STATE_RUNNING, Shape: scrubv1.ResultShape_RESULT_SHAPE_TOTAL,
		Window: plan.GetWindow(), Aggregated: plan.GetGrouping() != nil, Sampling: plan.GetSampling(),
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
			})
		}
	}
	return query
}

// Bytes returns about how much memory the table holds.
func (t *Table) Bytes() int { return t.meter.used }

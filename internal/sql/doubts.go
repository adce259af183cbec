package sql

import (
	"fmt"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Doubts warns of what in a plan is valid, but is seldom what its author meant.
func Doubts(plan *scrubv1.Plan) (warnings []string) {
	for _, a := range plan.GetGrouping().GetAggregates() {
		// PostgreSQL's and Prometheus's ranks run to 1.
		if rank := a.GetParameter(); a.GetFunction() == reducePercentile && 0.5 <= rank && rank < 1 {
			warnings = append(warnings, fmt.Sprintf("percentile(x, %g) is near the least value, since ranks run to 100; did you mean %.6g?", rank, 100*rank))
		}
	}
	return warnings
}

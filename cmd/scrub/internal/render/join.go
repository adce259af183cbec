package render

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// unmatched returns a line for each stream of a join, with how many of its rows found no match.
// It is empty for any other query.
func unmatched(events *scrubv1.EventCounts) string {
	var lines []string
	for _, side := range events.GetSides() {
		name := side.GetStream()
		if !strings.EqualFold(name, side.GetName()) {
			name += " " + side.GetName()
		}
		line := fmt.Sprintf("%s: %s, %s unmatched", name, count(side.GetPassed(), "row"), humanize.Comma(int64(side.GetUnmatched())))
		if n := side.GetWithoutId(); n > 0 {
			line += fmt.Sprintf(" (%s with no request id)", humanize.Comma(int64(n)))
		}
		lines = append(lines, line)
	}
	if n := events.GetUndecided(); n > 0 {
		lines = append(lines, fmt.Sprintf("%s with no match came within WITHIN of the query's start or end, and may have had one outside it", count(n, "row")))
	}
	return indented(lines)
}

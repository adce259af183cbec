package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Span spells a duration to the second, without units that are zero at its end.
func Span(d time.Duration) string {
	s := max(d, 0).Round(time.Second).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// State returns a query's state in words.
func State(s scrubv1.QueryState) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(s.String(), "QUERY_STATE_")), "_", " ")
}

func count[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func funnel(events *scrubv1.EventCounts) string {
	if events.GetPassed() == events.GetSeen() {
		return count(events.GetSeen(), "event")
	}
	return humanize.Comma(int64(events.GetPassed())) + " of " + count(events.GetSeen(), "event") + " matched"
}

// whyIncomplete returns a line for each reason, and for the first few missing hosts.
func whyIncomplete(c *scrubv1.Completeness) []string {
	return append(slices.Clone(c.GetReasons()), hostLines(c.GetMissing(), c.GetHostsMissing())...)
}

func hostLines(hosts []*scrubv1.MissingHost, total uint32) []string {
	const most = 5
	var lines []string
	for _, h := range hosts[:min(len(hosts), most)] {
		lines = append(lines, fmt.Sprintf("%s/%s: %s", h.GetService(), h.GetName(), h.GetReason()))
	}
	if rest := int(total) - len(lines); rest > 0 {
		lines = append(lines, "and "+count(rest, "other host"))
	}
	return lines
}

func indented(lines []string) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString("\n  " + line)
	}
	return b.String()
}

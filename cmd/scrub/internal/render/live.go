package render

import (
	"fmt"
	"strings"

	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const separator = " · "

func (v *View) eraseFooter() {
	if v.footer != nil {
		v.footer.erase()
	}
}

// redraw shows as much of the running total as fits the terminal, and the status.
func (v *View) redraw() {
	if v.footer == nil || v.query == nil {
		return
	}
	width, height := v.stderr.Size()
	width-- // some terminals wrap as soon as the last cell is written
	var lines []string
	// The cursor, the heading, the count of hidden rows and the status take a line each.
	if room := height - 4; v.format == Table && room > 0 && len(v.running.GetRows()) > 0 {
		rows := v.running.GetRows()
		lines = newTableWriter(v.stderr, layoutOf(v.query)).lines(v.running, rows[:min(room, len(rows))], width)
		if hidden := len(rows) - room; hidden > 0 {
			lines = append(lines, "… and "+count(hidden, "more row"))
		}
	}
	lines = append(lines, textout.Safe(v.status()))
	for i, line := range lines {
		lines[i] = textout.Truncate(line, width)
	}
	last := len(lines) - 1
	if lines[last] = styled(faint, lines[last]); last > 0 {
		lines[0] = styled(bold, lines[0])
	}
	v.footer.draw(lines)
}

// status puts what matters most first, since a narrow terminal cuts the end.
func (v *View) status() string {
	if v.archiveStatus != nil {
		return v.archiveStatus()
	}
	left := v.query.GetTimeLeft()
	if v.progress != nil {
		left = v.progress.GetTimeLeft()
	}
	parts := []string{Span(left.AsDuration()) + " left"}
	if v.lost {
		parts[0] = "reconnecting"
	} else if v.query.GetState() != scrubv1.QueryState_QUERY_STATE_RUNNING {
		parts[0] = "finishing"
	}
	if p := v.progress; p != nil {
		parts = append(parts, fmt.Sprintf("%d/%d hosts reporting", p.GetHostsReporting(), p.GetHosts()), funnel(p.GetEvents()))
	}
	return strings.Join(append(parts, "query "+v.query.GetId()), separator)
}

package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A View prints one query's updates: rows on stdout, and all else on stderr.
//
// Only final rows are printed to last, and each window's only once, so that a
// program can add them up. When both streams are a terminal, a footer also
// shows the running total and the progress, and a table shows revisions.
type View struct {
	stdout, stderr Output
	format         Format
	footer         *footer // nil unless on a terminal
	// archiveStatus is nil unless the query reads the archive.
	archiveStatus func() string

	// Inspect, if set, is shown each update first. An error from it is the view's.
	Inspect func(*scrubv1.Update) error

	query    *scrubv1.Query
	rows     rowWriter
	history  bool              // the query had ended before the view began
	held     []*scrubv1.Result // answers that wait for the End, in case they are revised
	running  *scrubv1.Result
	progress *scrubv1.Progress
	end      *scrubv1.End
	lost     bool

	printed   int
	estimated map[string]bool
	stale     int // windows that were revised after they were printed
	rejected  uint32
	lastWhy   string
}

// NewView returns a view that waits for a query's first update.
func NewView(stdout, stderr Output, format Format) *View {
	v := &View{stdout: stdout, stderr: stderr, format: format, estimated: map[string]bool{}}
	if isTerminal(stdout) && isTerminal(stderr) {
		v.footer = &footer{out: stderr}
	}
	return v
}

// ReadsArchive tells the view that its query has no hosts and no deadline, and how to say how far it is.
func (v *View) ReadsArchive(status func() string) { v.archiveStatus = status }

func isTerminal(out Output) bool {
	width, _ := out.Size()
	return width > 0
}

// Update shows one update, whose result must be whole.
func (v *View) Update(u *scrubv1.Update) error {
	if v.Inspect != nil {
		if err := v.Inspect(u); err != nil {
			return err
		}
	}
	var err error
	switch e := u.GetEvent().(type) {
	case *scrubv1.Update_Query:
		v.setQuery(e.Query)
	case *scrubv1.Update_Result:
		err = v.addResult(e.Result)
	case *scrubv1.Update_Progress:
		v.setProgress(e.Progress)
	case *scrubv1.Update_Trimmed:
		v.notef("%s here went unread, and made way for newer ones", count(e.Trimmed.GetResults(), "stored result"))
	case *scrubv1.Update_End:
		v.end = e.End
		return v.finish()
	}
	v.redraw()
	return err
}

// Lost shows that the connection broke.
func (v *View) Lost(cause error) {
	v.lost = true
	v.notef("lost the control plane (%v); trying again", cause)
	v.redraw()
}

// Close takes the footer down. If the query's End never came, a terminal keeps
// the last running total, marked as incomplete.
func (v *View) Close() {
	v.eraseFooter()
	if v.end == nil && v.running != nil && v.showsRevisions() {
		_ = v.rows.write(&scrubv1.Result{Rows: v.running.GetRows()}) // the caller has a worse error to report
	}
}

// Empty reports whether the query has ended with no rows anywhere, and gives its id.
func (v *View) Empty() (id string, empty bool) {
	return v.query.GetId(), v.end != nil && v.printed == 0 && v.end.GetStored() == 0
}

// Shortfall says why what was printed is not the whole answer, or is empty if it is.
func (v *View) Shortfall() string {
	var reasons []string
	if c := v.end.GetCompleteness(); !c.GetComplete() {
		reasons = whyIncomplete(c)
	} else if v.stale == 0 {
		return ""
	}
	if v.stale > 0 {
		reasons = append(reasons, fmt.Sprintf(`late data revised %s already printed; "scrub results %s" has the new rows`,
			count(v.stale, "window"), v.query.GetId()))
	}
	return "the answer is incomplete" + indented(reasons)
}

func (v *View) setQuery(q *scrubv1.Query) {
	if v.query == nil {
		l := layoutOf(q)
		l.dated = v.archiveStatus != nil
		v.rows = newRowWriter(v.stdout, v.format, l)
		v.history = q.GetState() != scrubv1.QueryState_QUERY_STATE_RUNNING
	}
	v.query = q
}

func (v *View) setProgress(p *scrubv1.Progress) {
	if v.lost {
		v.lost = false
		v.notef("resumed")
	}
	if v.rejected == 0 && p.GetHostsRejected() > 0 {
		v.rejected = p.GetHostsRejected()
		v.notef("%s will not run the query%s", count(v.rejected, "host"), indented(hostLines(p.GetRejected(), v.rejected)))
	}
	for _, warning := range p.GetWarnings() {
		if !slices.Contains(v.progress.GetWarnings(), warning) {
			v.notef("%s", warning)
		}
	}
	v.progress = p
}

func (v *View) addResult(r *scrubv1.Result) error {
	switch r.GetKind() {
	case scrubv1.ResultKind_RESULT_KIND_RUNNING:
		v.running = r
		return nil
	case scrubv1.ResultKind_RESULT_KIND_REVISED:
		return v.revise(r)
	case scrubv1.ResultKind_RESULT_KIND_FINAL:
		// Holding an answer delays nobody if the End is about to follow.
		endIsNear := v.history || v.query.GetShape() == scrubv1.ResultShape_RESULT_SHAPE_TOTAL
		if len(v.held) > 0 || endIsNear && !isComplete(r) {
			v.held = append(v.held, r)
			return nil
		}
	}
	return v.print(r)
}

func (v *View) revise(r *scrubv1.Result) error {
	i := slices.IndexFunc(v.held, func(held *scrubv1.Result) bool {
		return held.GetWindowStart().AsTime().Equal(r.GetWindowStart().AsTime())
	})
	switch {
	case i >= 0:
		r.Kind = scrubv1.ResultKind_RESULT_KIND_FINAL
		v.held[i] = r
	case v.showsRevisions():
		return v.print(r)
	default:
		v.stale++
		v.notef("late data revised the window at %s; its rows are not printed again", windowName(r, false))
	}
	return nil
}

// showsRevisions reports whether rows go to a person, who can tell a revision from new data.
func (v *View) showsRevisions() bool { return v.footer != nil && v.format == Table }

func (v *View) print(r *scrubv1.Result) error {
	v.eraseFooter()
	v.running = nil
	v.printed += len(r.GetRows())
	maps.Copy(v.estimated, estimatedColumns(r))
	if len(r.GetRows()) > 0 {
		if err := v.rows.write(r); err != nil {
			return err
		}
	}
	if v.query.GetShape() == scrubv1.ResultShape_RESULT_SHAPE_WINDOWS && !isComplete(r) {
		why := indented(whyIncomplete(r.GetCompleteness()))
		if why == v.lastWhy {
			why = ", for the same reasons"
		} else {
			v.lastWhy = why
		}
		v.notef("the window at %s is incomplete%s", windowName(r, v.archiveStatus != nil), why)
	}
	return nil
}

func (v *View) finish() error {
	for _, r := range v.held {
		if err := v.print(r); err != nil {
			return err
		}
	}
	v.eraseFooter()
	if v.printed == 0 {
		if err := v.rows.write(&scrubv1.Result{}); err != nil { // CSV still has its heading
			return err
		}
	}
	v.notef("%s", v.summary())
	return nil
}

func (v *View) summary() string {
	c := v.end.GetCompleteness()
	parts := []string{count(v.printed, "row"), count(c.GetHosts(), "host"), funnel(c.GetEvents())}
	if key := v.query.GetInto(); key != "" {
		parts[0] = count(v.printed+int(v.end.GetStored()), "row") + " into " + key
	}
	if v.archiveStatus != nil {
		parts = slices.Delete(parts, 1, 2)
	}
	if v.end.GetState() != scrubv1.QueryState_QUERY_STATE_EXPIRED {
		parts = append(parts, State(v.end.GetState()))
	}
	if v.Shortfall() == "" {
		parts = append(parts, "complete")
	}
	for _, column := range v.query.GetColumns() {
		if v.estimated[column.GetName()] {
			parts = append(parts, column.GetName()+" is an estimate")
		} else if e := column.GetRelativeError(); e > 0 {
			parts = append(parts, fmt.Sprintf("%s within %s%%", column.GetName(), rounded(100*e, approximateDigits)))
		}
	}
	line := strings.Join(parts, separator) + unmatched(c.GetEvents())
	if v.archiveStatus != nil && c.GetEvents().GetSeen() == 0 {
		line += "\nthe archive has no events in this range; the newest reach it within about a minute"
	}
	return line
}

func (v *View) notef(format string, args ...any) {
	v.eraseFooter()
	text := textout.SafeLines(fmt.Sprintf(format, args...))
	if v.footer != nil {
		text = styled(faint, text)
	}
	fmt.Fprintln(v.stderr, text)
}

package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/rowjson"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A TraceView prints a trace's updates: timelines on stdout, and all else on stderr.
type TraceView struct {
	stdout, stderr Output
	format         Format
	lifetime       time.Duration
	csv            rowWriter

	id       string
	warnings []string
	printed  int
	end      *scrubv1.End
}

// eventColumns are the members of an event in JSON. CSV puts its request's before them.
var eventColumns = []string{"offset_ms", "duration_ms", "depth", "service", "host", "stream", "title", "outcome", "failed", "matched", "fields"}

// NewTraceView returns a view of a trace that looks for requests for the given time.
func NewTraceView(stdout, stderr Output, format Format, lifetime time.Duration) *TraceView {
	v := &TraceView{stdout: stdout, stderr: stderr, format: format, lifetime: lifetime}
	if format == CSV {
		var l layout
		for _, name := range append([]string{"request_id", "start", "complete"}, eventColumns...) {
			l.columns = append(l.columns, &scrubv1.ResultColumn{Name: name, Kind: schema.Dynamic})
		}
		v.csv = newRowWriter(stdout, CSV, l)
	}
	return v
}

// Update shows one update.
func (v *TraceView) Update(u *scrubv1.RunTraceResponse) error {
	switch e := u.GetEvent().(type) {
	case *scrubv1.RunTraceResponse_Query:
		if v.id == "" {
			v.id = e.Query.GetId()
			v.note(fmt.Sprintf("trace %s waits for up to %s", v.id, Span(v.lifetime)))
		}
	case *scrubv1.RunTraceResponse_Progress:
		warnings := append(hostLines(e.Progress.GetRejected(), e.Progress.GetHostsRejected()), e.Progress.GetWarnings()...)
		for _, warning := range warnings {
			if !slices.Contains(v.warnings, warning) {
				v.note(warning)
			}
		}
		v.warnings = warnings
	case *scrubv1.RunTraceResponse_Timeline:
		v.printed++
		return v.print(e.Timeline)
	case *scrubv1.RunTraceResponse_End:
		v.end = e.End
		c := e.End.GetCompleteness()
		parts := []string{count(v.printed, "request"), count(c.GetHosts(), "host")}
		if e.End.GetState() != scrubv1.QueryState_QUERY_STATE_EXPIRED {
			parts = append(parts, State(e.End.GetState()))
		}
		if c.GetComplete() {
			parts = append(parts, "complete")
		}
		v.note(strings.Join(parts, separator))
	}
	return nil
}

func (v *TraceView) note(text string) { fmt.Fprintln(v.stderr, textout.Safe(text)) }

// Empty reports whether the trace found nothing, and gives its id.
func (v *TraceView) Empty() (id string, empty bool) { return v.id, v.printed == 0 }

// Shortfall says why what was printed may not be all that there was, or is empty if it is.
func (v *TraceView) Shortfall() string {
	if c := v.end.GetCompleteness(); !c.GetComplete() {
		return "the trace is incomplete" + indented(whyIncomplete(c))
	}
	return ""
}

func (v *TraceView) print(t *scrubv1.Timeline) (err error) {
	switch v.format {
	case JSON:
		_, err = v.stdout.Write(timelineJSON(t))
	case CSV:
		result := &scrubv1.Result{}
		for _, e := range t.GetEvents() {
			row := map[string]*scrubv1.Value{"request_id": Text(t.GetRequestId()), "start": Time(t.GetStart()), "complete": boolean(t.GetCompleteness().GetComplete())}
			for i, value := range eventValues(e) {
				row[eventColumns[i]] = value
			}
			result.Rows = append(result.Rows, &scrubv1.Row{Values: row})
		}
		err = v.csv.write(result)
	default:
		width, _ := v.stdout.Size()
		_, err = io.WriteString(v.stdout, waterfall(t, width))
	}
	return err
}

func timelineJSON(t *scrubv1.Timeline) []byte {
	b := rowjson.AppendString(rowjson.AppendKey([]byte{'{'}, "request_id"), t.GetRequestId())
	b = rowjson.AppendValue(rowjson.AppendKey(b, "start"), Time(t.GetStart()))
	b = rowjson.AppendFloat(rowjson.AppendKey(b, "duration_ms"), milliseconds(t.GetDuration().AsDuration()))
	b = rowjson.AppendValue(rowjson.AppendKey(b, "complete"), boolean(t.GetCompleteness().GetComplete()))
	b = rowjson.AppendValue(rowjson.AppendKey(b, "reasons"), TextList(whyIncomplete(t.GetCompleteness())))
	b = append(rowjson.AppendKey(b, "events"), '[')
	for i, e := range t.GetEvents() {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, '{')
		for i, value := range eventValues(e) {
			b = rowjson.AppendValue(rowjson.AppendKey(b, eventColumns[i]), value)
		}
		b = append(b, '}')
	}
	return append(b, "]}\n"...)
}

// eventValues gives the values of eventColumns.
func eventValues(e *scrubv1.TimelineEvent) []*scrubv1.Value {
	number := func(d time.Duration) *scrubv1.Value {
		return &scrubv1.Value{Kind: &scrubv1.Value_Float{Float: milliseconds(d)}}
	}
	var duration, outcome *scrubv1.Value
	if e.GetDuration() != nil {
		duration = number(e.GetDuration().AsDuration())
	}
	if e.GetOutcome() != "" {
		outcome = Text(e.GetOutcome())
	}
	return []*scrubv1.Value{
		number(e.GetOffset().AsDuration()), duration, Int(int64(e.GetDepth())), Text(e.GetService()), Text(e.GetHost()),
		Text(e.GetStream()), Text(e.GetTitle()), outcome, boolean(e.GetFailed()), boolean(e.GetMatched()),
		{Kind: &scrubv1.Value_Map{Map: &scrubv1.ValueMap{Values: e.GetFields()}}},
	}
}

func boolean(b bool) *scrubv1.Value { return &scrubv1.Value{Kind: &scrubv1.Value_Bool{Bool: b}} }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

package timeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// A call's start is worked out from its end, and comes out late by up to startSlack if the host was
	// interrupted in between. Two hosts' clocks are taken to differ by at most clockSlack.
	startSlack, clockSlack = int64(5 * time.Millisecond), int64(500 * time.Millisecond)
)

type role uint8

const (
	instant role = iota
	server
	client
)

// event is one event of a request, and its place in the waterfall.
type event struct {
	shown      *scrubv1.TimelineEvent
	host       *host
	role       role
	start, end int64
	// callee is the same at both ends of a call.
	callee string

	parent   *event
	children []*event
}

// newEvent reads the columns that the built-in streams have, and leaves the rest as fields.
func newEvent(h *host, e *scrubv1.TraceEvent) event {
	fields := e.GetColumns()
	take := func(name string) *scrubv1.Value {
		defer delete(fields, name)
		return fields[name]
	}
	shown := &scrubv1.TimelineEvent{
		Stream: e.GetStream(), Service: h.info.GetService(), Host: h.info.GetName(), Title: e.GetStream(), Matched: e.GetMatched(), Fields: fields,
	}
	out := event{shown: shown, host: h, start: e.GetAt(), end: e.GetAt()}
	switch e.GetStream() {
	case "grpc.server", "grpc.client":
		shown.Title, shown.Outcome = take("method").GetString_(), take("code").GetString_()
		shown.Failed, out.callee = shown.GetOutcome() != "OK", shown.GetTitle()
	case "http.server", "http.client":
		shown.Title = take("method").GetString_() + " " + take("path").GetString_()
		if fields["route"].GetString_() == "" { // as on every client
			take("route")
		}
		status := take("status").GetInt()
		if shown.Failed, out.callee = status >= 400 || status == 0, shown.GetTitle(); status != 0 {
			shown.Outcome = strconv.FormatInt(status, 10)
		}
	case "log":
		shown.Title, shown.Outcome = take("message").GetString_(), take("level").GetString_()
		shown.Failed, shown.Fields = strings.HasPrefix(shown.GetOutcome(), "ERROR"), fields["attrs"].GetMap().GetValues()
		return out
	default:
		return out
	}
	took := time.Duration(take("duration_ms").GetFloat() * float64(time.Millisecond))
	out.start, out.role, shown.Duration = out.end-int64(took), server, durationpb.New(took)
	if strings.HasSuffix(e.GetStream(), ".client") {
		out.role = client
	}
	return out
}

// waterfall nests a request's events, and returns their timeline and the outermost ones.
func waterfall(match *scrubv1.TraceMatch, events []event) (*scrubv1.Timeline, []*event) {
	all := make([]*event, len(events))
	for i := range events {
		all[i] = &events[i]
	}
	slices.SortStableFunc(all, byStart)
	for _, e := range all {
		if e.role != server {
			e.adopt(enclosing(e, all))
		}
	}
	for _, e := range all {
		if e.role == server {
			e.adopt(caller(e, all))
		}
	}
	roots := slices.DeleteFunc(slices.Clone(all), func(e *event) bool { return e.parent != nil })
	start, end := match.GetAt(), match.GetAt()
	if len(roots) > 0 {
		start, end = roots[0].start, roots[0].end
	}
	timeline := &scrubv1.Timeline{RequestId: match.GetRequestId(), Start: timestamppb.New(time.Unix(0, start))}
	for _, root := range roots {
		root.place(timeline, -start, 0)
	}
	for _, e := range timeline.GetEvents() {
		end = max(end, start+int64(e.GetOffset().AsDuration()+e.GetDuration().AsDuration()))
	}
	timeline.Duration = durationpb.New(time.Duration(end - start))
	return timeline, roots
}

func byStart(a, b *event) int { return cmp.Compare(a.start, b.start) }

func (e *event) adopt(parent *event) {
	if e.parent = parent; parent != nil {
		parent.children = append(parent.children, e)
	}
}

// enclosing returns the innermost call that e's host was serving at the time. all is in order.
func enclosing(e *event, all []*event) (found *event) {
	for _, call := range all {
		if call.start > e.start && (found != nil || call.start > e.start+startSlack) {
			break
		}
		if call.role == server && call.host == e.host && call.end >= e.end {
			found = call
		}
	}
	return found
}

// caller returns the outgoing call that the served call e answered: the likeliest in time of those to
// the same method that have no answer yet.
func caller(e *event, all []*event) (found *event) {
	distance := func(call *event) int64 { return max(call.start-e.start, e.start-call.start) + max(e.end-call.end, 0) }
	for _, call := range all {
		if call.role != client || call.callee != e.callee || len(call.children) > 0 ||
			call.start > e.start+clockSlack || call.end < e.start-clockSlack || call.inside(e) {
			continue
		}
		if found == nil || distance(call) < distance(found) {
			found = call
		}
	}
	return found
}

func (e *event) inside(outer *event) bool {
	return e.parent != nil && (e.parent == outer || e.parent.inside(outer))
}

// place adds e and all that is inside it to the timeline. shift turns e's times into offsets.
func (e *event) place(timeline *scrubv1.Timeline, shift int64, depth uint32) {
	e.shown.Offset, e.shown.Depth = durationpb.New(time.Duration(e.start+shift)), depth
	timeline.Events = append(timeline.Events, e.shown)
	for _, child := range e.children {
		// Nothing begins before its cause, and an answer that fits in its call was not later than that.
		skew := max(e.start-child.start, 0)
		if child.role == server && !e.shown.GetFailed() && child.end > e.end {
			skew = max(e.end-child.end, e.start-child.start)
		}
		child.place(timeline, shift+skew, depth+1)
	}
}

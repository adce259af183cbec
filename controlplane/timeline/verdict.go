package timeline

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// A request's first events may be the very ones that are absent, so it is taken to have begun this
	// much before the first that came: startMargin where a host began late, and lossMargin where it forgot.
	startMargin, lossMargin = int64(20 * time.Millisecond), int64(time.Second)
	// orphanMargin is how soon after the trace's start an outgoing call with no call around it is suspect.
	orphanMargin = int64(time.Second)
	maxNamed     = 100

	overran = "had no room to keep its events for long enough (MaxBytes)"
)

// judge lays out a request's timeline with its verdict, and says whether it began before the trace.
func (t *Tracer) judge(r *request) (timeline *scrubv1.Timeline, early bool) {
	timeline, roots := waterfall(r.TraceMatch, r.events)
	start := timeline.GetStart().AsTime().UnixNano()
	c := &scrubv1.Completeness{}
	for _, h := range t.hosts {
		if !h.present && h.attached < start-lossMargin && h.answer.GetRound() < r.first {
			continue // It had left before the request.
		}
		c.Hosts++
		reason := h.shortfall(r, start)
		if reason == "" && h.beganAfter(start, roots) {
			reason, early = "began to keep events only after the request may have begun", true
		}
		if reason != "" {
			c.Missing = append(c.Missing, &scrubv1.MissingHost{Service: h.info.GetService(), Name: h.info.GetName(), Reason: reason})
		}
	}
	slices.SortFunc(c.Missing, func(a, b *scrubv1.MissingHost) int {
		return cmp.Or(cmp.Compare(a.GetService(), b.GetService()), cmp.Compare(a.GetName(), b.GetName()))
	})
	if c.HostsMissing, c.Missing = uint32(len(c.Missing)), c.Missing[:min(len(c.Missing), maxNamed)]; c.HostsMissing > 0 {
		c.Reasons = append(c.Reasons, fmt.Sprintf("events may be missing from %d of %d hosts", c.GetHostsMissing(), c.GetHosts()))
	}
	if r.last == 0 && r.runningOn != nil {
		c.Reasons = append(c.Reasons, "the request was still running on "+r.runningOn.info.GetName())
	} else if r.last == 0 {
		c.Reasons = append(c.Reasons, "the trace ended before all of the request's events were in")
	}
	if r.cut {
		c.Reasons = append(c.Reasons, fmt.Sprintf("the request has more events than a trace holds (%d events, or %d MiB)", maxEvents, maxTimelineBytes>>20))
	}
	c.Complete, timeline.Completeness = proto.Bool(len(c.GetReasons()) == 0), c
	return timeline, early
}

// shortfall says why the host may not have sent all its events of a request, if that is so.
func (h *host) shortfall(r *request, start int64) string {
	answered := h.answer.GetRound() >= max(r.last, r.first) && r.first != 0
	switch {
	case r.faults[h] != "":
		return r.faults[h]
	case h.rejection != "":
		return "rejected the trace: " + h.rejection
	case !answered && !h.present:
		return "left before it had answered"
	case !answered && r.last != 0:
		return "did not answer"
	case h == r.forgetful && r.forgot > start-lossMargin:
		return overran
	case h.answer.GetThinned() >= start && uint32(bits.TrailingZeros64(r.GetKey())) < h.answer.GetThinning():
		return "left this request out, to stay within its CPU share (CPUShare)"
	}
	return ""
}

// beganAfter reports whether the request may have been under way when the host took up the trace. A
// call that it was already serving had no id, and so the calls that this made each look like a first hop.
func (h *host) beganAfter(start int64, roots []*event) bool {
	began := h.answer.GetBegan()
	orphan := func(e *event) bool { return e.host == h && e.role == client }
	return began > start-startMargin || began > start-orphanMargin && h.answer.GetServes() && slices.ContainsFunc(roots, orphan)
}

// Verdict is on the whole trace, given that on its query, once Rest has been called.
func (t *Tracer) Verdict(query *scrubv1.Completeness) *scrubv1.Completeness {
	c := &scrubv1.Completeness{Hosts: query.GetHosts(), Events: query.GetEvents()}
	// Any requests will do for a limit, so then it does not matter which were passed over.
	if !t.Done() {
		c = proto.CloneOf(query)
		if t.unfollowed > 0 || query.GetEvents().GetSampledOut() > 0 {
			c.Reasons = append(c.Reasons, "some requests were passed over, because more came at once than a trace can follow")
		}
	}
	if t.flawed > 0 {
		c.Reasons = append(c.Reasons, fmt.Sprintf("%d of %d timelines may lack events", t.flawed, t.sent))
	}
	c.Complete = proto.Bool(len(c.GetReasons()) == 0)
	return c
}

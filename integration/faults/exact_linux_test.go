package faults

import (
	"fmt"
	"slices"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// checkExactness judges every answer that was ever given, including those that were later revised.
func (e *evidence) checkExactness(complain complain) {
	for _, r := range e.results {
		j := judge{evidence: e, query: r.query, lane: laneOf(r.query), slack: e.slack(life(r.query))}
		answers := r.answers
		if r.query.GetShape() == scrubv1.ResultShape_RESULT_SHAPE_ROWS {
			answers = []answer{r.rowsAsAnswer()}
		}
		for _, a := range answers {
			if a.verdict != nil && !a.verdict.GetComplete() && len(a.verdict.GetReasons()) == 0 {
				complain("query %s, %v: incomplete, with no reason", r.query.GetId(), a.period)
			}
			for host := range a.tallies {
				if t := a.tallies[host]; t.hi > int64(len(e.ledger[host])) {
					complain("query %s, %v: %s never logged tick %d", r.query.GetId(), a.period, host, t.hi)
				}
			}
			for host := range e.ledger {
				if flaw := j.flaw(a, host); flaw != "" {
					complain("query %s on %s, %v is marked complete, but %s (%+v) %s", r.query.GetId(), j.lane.stream, a.period, host, a.tallies[host], flaw)
				}
			}
		}
		r.checkSeams(complain)
	}
}

func (r *results) rowsAsAnswer() answer {
	a := answer{life(r.query), r.end.GetCompleteness(), map[string]tally{}}
	for _, row := range r.rows {
		host, seq := row.GetValues()["host"].GetString_(), row.GetValues()["seq"].GetInt()
		t, known := a.tallies[host]
		if !known {
			t.lo = seq
		}
		a.tallies[host] = tally{t.n + 1, min(t.lo, seq), max(t.hi, seq), t.worth + row.GetValues()["worth"].GetInt()}
	}
	return a
}

// checkSeams needs no clock. Along a run of complete windows, each host's ticks must carry on exactly
// where they left off. And a query that is complete as a whole must have had all its windows, complete.
func (r *results) checkSeams(complain complain) {
	next, reached, whole := map[string]int64{}, life(r.query).from, true
	for _, a := range r.latest() {
		if a.from != reached || !a.verdict.GetComplete() {
			clear(next)
			whole = false
		}
		if reached = a.to; !a.verdict.GetComplete() {
			continue
		}
		for host, t := range a.tallies {
			if want, known := next[host]; known && t.lo != want {
				complain("query %s, %v: %s goes on from tick %d, and the complete window before stopped short of %d", r.query.GetId(), a.period, host, t.lo, want)
			}
			next[host] = t.hi + 1
		}
	}
	if r.query.GetAggregated() && r.end.GetCompleteness().GetComplete() && (!whole || len(r.answers) == 0) {
		complain("query %s is marked complete, but its reader lacks a complete answer for some of its life", r.query.GetId())
	}
}

// judge compares one query's answers with the ledger.
type judge struct {
	*evidence
	query *scrubv1.Query
	lane  *lane
	slack time.Duration
}

// flaw says what is wrong with one host's part in an answer that is marked complete, if anything is.
func (j judge) flaw(a answer, host string) string {
	t, entries := a.tallies[host], j.ledger[host]
	switch outer := a.widen(j.slack); {
	case !a.verdict.GetComplete():
		return ""
	case t.n == 0:
		return j.flawInAbsence(a, entries)
	case t.n != t.hi-t.lo+1 || t.worth != worthOf(t.lo, t.hi):
		return "does not have each of those ticks once"
	case t.hi >= int64(len(entries)):
		return "" // It was killed before it could write that tick down.
	case entries[t.lo].after < outer.from || entries[t.hi].before > outer.to:
		return fmt.Sprintf("logged those ticks in %v", period{entries[t.lo].before, entries[t.hi].after})
	}
	return j.flawAtEdges(a, t, entries)
}

// flawAtEdges looks at the ticks on either side of those counted, which must lie outside the window.
func (j judge) flawAtEdges(a answer, t tally, entries []entry) string {
	inner := a.widen(-j.slack)
	before := t.lo > 0 && j.took(entries[t.lo-1])
	if before && entries[t.lo-1].before > inner.from {
		return "lacks the tick before"
	}
	if t.hi+1 == int64(len(entries)) {
		return ""
	}
	if entries[t.hi+1].after < inner.to {
		return "lacks the tick after"
	}
	// However wrong the host's clock, those two are a whole window apart, unless a cancellation cut it short.
	if before && j.took(entries[t.hi+1]) && a.to < life(j.query).to {
		if room := entries[t.hi+1].after - entries[t.lo-1].before; room < a.to-a.from-int64(5*time.Millisecond) {
			return fmt.Sprintf("has ticks for at most %v of it", time.Duration(room))
		}
	}
	return ""
}

// flawInAbsence objects if the host ticked into the query all through the window, wherever its edges were.
func (j judge) flawInAbsence(a answer, entries []entry) string {
	near := around(entries, a.widen(j.slack))
	for i, tick := range near {
		if !tick.readBy(j.lane) || i > 0 && tick.after-near[i-1].before >= a.to-a.from {
			return ""
		}
	}
	if len(near) == 0 || j.rivalled(a.period) {
		return ""
	}
	return "ran the query throughout and is absent"
}

// took reports whether this query, and no other, was reading the stream when a tick was logged.
func (j judge) took(tick entry) bool {
	p := period{tick.before, tick.after + 1}
	// Just after a freeze, a stream is still enabled for a query that ended during it.
	for _, freeze := range j.freezes {
		if freeze.widen(j.slack).overlaps(p) {
			p.from = min(p.from, freeze.from)
		}
	}
	return tick.readBy(j.lane) && !j.rivalled(p)
}

// rivalled reports whether another query of the lane may have been running in a period.
func (j judge) rivalled(p period) bool {
	p = p.widen(j.slack)
	return slices.ContainsFunc(j.queries, func(q *scrubv1.Query) bool {
		return life(q).overlaps(p) && q.GetId() != j.query.GetId() && laneOf(q) == j.lane
	})
}

package window

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// This file accounts for a join. What goes wrong with one side at one time touches every joined row
// within reach of that time, so it is kept as spans of time and not with one window.

// maxSpans is the most spans kept for one purpose. Past it the oldest are run together.
const maxSpans = 64

func including(spans *scrubv1.Spans, first, last int64) *scrubv1.Spans {
	edges := addSpan(spans.GetEdges(), first, last+1)
	if len(edges) > 2*maxSpans {
		edges = slices.Delete(edges, 1, 3)
	}
	return &scrubv1.Spans{Edges: edges}
}

func touches(edges []int64, first, last int64) bool {
	return len(edges) > 0 && uncovered(edges, first, last+1) <= last-first
}

func dropBefore(spans *scrubv1.Spans, t int64) {
	for len(spans.GetEdges()) > 0 && spans.Edges[1] <= t {
		spans.Edges = spans.Edges[2:]
	}
}

// flaw spoils the joined rows whose first stream's events are from first to last.
func (m *Merger) flaw(first, last int64, text string) {
	j := m.join
	if j.Flaws == nil {
		j.Flaws = map[string]*scrubv1.Spans{}
	}
	if text = clip(text); j.Flaws[text] == nil && len(j.Flaws) >= maxProblems {
		text = "some rows of the join are missing"
	}
	j.Flaws[text] = including(j.Flaws[text], first, last)
	for start, w := range m.ledger.GetWindows() {
		if w.GetComplete() && start <= last && w.GetEnd() > first {
			m.changed[start] = true
		}
	}
}

// lose records that some side's rows from first to last are gone.
func (m *Merger) lose(first, last int64, text string) {
	m.join.Lost = including(m.join.GetLost(), first, last)
	m.flaw(first-m.join.reach, last+m.join.reach, text)
}

// tooLate records that news of the time from first to last came after rows that needed it were joined.
func (m *Merger) tooLate(first, last int64) {
	m.flaw(first-m.join.reach, min(last+m.join.reach, m.join.GetDone()-1), "some events arrived too late to be joined")
}

// countsAt returns the counts that take in something at a time: the query's, and an open window's.
func (m *Merger) countsAt(t int64) (counts []*scrubv1.EventCounts) {
	windows := []*scrubv1.LedgerWindow{m.ledger.GetLife()}
	if start := m.windowOf(t); !m.rows && start >= m.ledger.GetNext() && !m.Ended() {
		windows = append(windows, m.window(start))
	}
	for _, w := range windows {
		w.Events = cmp.Or(w.GetEvents(), &scrubv1.EventCounts{})
		for _, side := range m.plan.GetSides()[len(w.Events.GetSides()):] {
			w.Events.Sides = append(w.Events.Sides, &scrubv1.SideCounts{Name: side.GetName(), Stream: side.GetPlan().GetStream()})
		}
		counts = append(counts, w.GetEvents())
	}
	return counts
}

// tallySide accounts for a batch's counters, which the query's life already has.
func (m *Merger) tallySide(entry *scrubv1.InboxEntry) {
	j, batch, c := m.join, entry.GetBatch(), entry.GetBatch().GetCounters()
	all := m.countsAt(batch.GetFrom())
	if len(all) > 1 {
		m.tally(m.window(m.windowOf(batch.GetFrom())), entry.GetHost(), c)
	}
	if _, side, _ := scrubv1.CutSide(entry.GetHost().GetIncarnation()); side < len(m.plan.GetSides()) {
		for _, counts := range all {
			counts.Sides[side].Seen += c.GetSeen()
			counts.Sides[side].Passed += c.GetPassed()
		}
	}
	first, last := batch.GetFrom()-straggle, batch.GetTo()
	if fault := m.fault(c); c.GetDropped() > 0 {
		m.lose(first, last, "a host "+fault)
	} else if fault != "" {
		m.flaw(first-j.reach, last+j.reach, "a host "+fault)
	}
	if rate := c.GetThrottledRate(); rate > 0 {
		if j.Throttled == nil {
			j.Throttled = map[uint32]*scrubv1.Spans{}
		}
		level := uint32(math.Round(math.Log2(m.askedRate() / rate)))
		if j.Throttled[level] = including(j.Throttled[level], first, last); first-j.reach < j.GetDone() {
			m.tooLate(first, last)
		}
	}
}

// tallyJoined accounts for a span that has been joined, in the window with the given start.
func (m *Merger) tallyJoined(start int64, joined engine.Joined) {
	for _, counts := range m.countsAt(start) {
		counts.Joined += joined.Rows
		counts.Undecided += joined.Undecided
		for i, side := range counts.GetSides() {
			side.Unmatched += joined.Unmatched[i]
			side.WithoutId += joined.WithoutID[i]
		}
	}
	first, last := max(m.join.GetDone(), start), max(joined.To-1, start)
	if joined.Flooded {
		m.flaw(first, last, fmt.Sprintf(
			"a request is left out, as it went past the limit of %d rows, or combinations of rows, for one request id", m.cfg.Join.RequestRows))
	}
	if joined.Failure != "" {
		m.flaw(first, last, "some joined rows could not be evaluated: "+joined.Failure)
	}
}

func (m *Merger) askedRate() float64 { return cmp.Or(m.plan.GetSampling().GetEvents(), 1) }

// joinRates returns the lowest sampling rate of any host, for a span of time. Hosts keep nested sets of
// requests, so every host has all of its rows of the requests that are kept at that rate.
func (m *Merger) joinRates() func(first, last int64) float64 {
	asked, throttled := m.askedRate(), m.join.GetThrottled()
	levels := slices.Sorted(maps.Keys(throttled))
	return func(first, last int64) float64 {
		for _, level := range slices.Backward(levels) {
			if touches(throttled[level].GetEdges(), first, last) {
				return math.Ldexp(asked, -int(level))
			}
		}
		return asked
	}
}

// blindness returns whether a match for a LEFT JOIN could have gone unseen in a span of time. A host that
// has merely stopped reporting does not count, since the requests that it never finished are real news.
func (m *Merger) blindness() func(first, last int64) engine.Blindness {
	var starting []int64
	sides := m.plan.GetSides()
	for id, member := range m.ledger.GetMembers() {
		if _, side, _ := scrubv1.CutSide(id); side < len(sides) && sides[side].GetOptional() && member.GetJoined() < member.GetFirst() {
			starting = addSpan(starting, member.GetJoined(), member.GetFirst())
		}
	}
	from := max(m.start, m.ledger.GetSealed())
	return func(first, last int64) engine.Blindness {
		switch {
		case touches(m.join.GetLost().GetEdges(), first, last), first < from && m.ledger.GetLoss() != 0:
			return engine.RowsLost
		case first < from, last >= m.join.life.due, touches(starting, first, last):
			return engine.OutsideLife
		}
		return engine.Sighted
	}
}

// needs returns the time that hosts must cover for the answer about a span to be whole.
func (m *Merger) needs(s span) span {
	j := m.join
	if j == nil {
		return s
	}
	return span{from: max(s.from-j.reach, m.start), due: min(s.due+j.reach, j.life.due), to: min(s.to+j.reach, j.life.to)}
}

// joinReasons says why the joined rows of a span are not all there.
func (m *Merger) joinReasons(s span) (reasons []string) {
	if m.join == nil {
		return nil
	}
	for _, text := range slices.Sorted(maps.Keys(m.join.GetFlaws())) {
		if touches(m.join.Flaws[text].GetEdges(), s.from, s.to-1) {
			reasons = append(reasons, text)
		}
	}
	return reasons
}

// judgeLimit gives the verdict on a LEFT JOIN that has reached its LIMIT, or else nil. Any of its rows
// will do, but one that says that there was no match is only true if nothing is missing.
func (m *Merger) judgeLimit() *scrubv1.Completeness {
	if !m.limitReached() || !slices.ContainsFunc(m.plan.GetSides(), (*scrubv1.JoinSide).GetOptional) {
		return nil
	}
	done := max(m.join.GetDone(), m.start)
	return m.judge(span{from: m.start, due: done, to: done}, m.ledger.GetLife())
}

// hostSet counts a host once, though it is a member for each side of a join that it runs.
type hostSet map[string]bool

// add returns how many hosts the member with the given id adds: one or none.
func (s hostSet) add(id string) uint32 {
	host, _, isSide := scrubv1.CutSide(id)
	if s[host] {
		return 0
	}
	if isSide {
		s[host] = true
	}
	return 1
}

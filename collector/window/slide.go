package window

import (
	"maps"
	"slices"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// With EVERY, what the rest of this package calls a window is one pane, and the answer given when it
// closes is for the sliding window that ends with it. Without EVERY, every window has one pane.

// panesOf returns the starts of the panes in the window that ends with the pane at start, oldest first.
func (m *Merger) panesOf(start int64) []int64 {
	panes := []int64{start}
	for len(panes) < int(m.plan.GetPanes()) && start > m.start {
		start = m.windowOf(start - 1)
		panes = append(panes, start)
	}
	slices.Reverse(panes)
	return panes
}

// answered reports whether a window ends with this pane. One that would start before the query's first
// pane is left out, so that no two have the same start, unless the query ends before any other.
func (m *Merger) answered(start int64, last bool) bool {
	return last || len(m.panesOf(start)) >= int(m.plan.GetPanes())
}

// closePane gives the answer of the window that ends with a pane, if there is such a window.
func (m *Merger) closePane(s span, w *scrubv1.LedgerWindow, last bool, step *scrubv1.MergeStep) error {
	if !m.answered(s.from, last) {
		w.Complete = true // No answer waits for it, so it is kept only for the windows that follow.
		return nil
	}
	return m.answer(scrubv1.ResultKind_RESULT_KIND_FINAL, s, w, step)
}

// closeShort answers for a query that turns out to have stopped in a pane that has already closed, if
// that was before any window was whole.
func (m *Merger) closeShort(q *scrubv1.QueryRecord, step *scrubv1.MergeStep) error {
	start := m.windowOf(m.ledger.GetNext() - 1)
	w := m.ledger.Windows[start]
	if w.GetEnd() == 0 || m.answered(start, false) {
		return nil
	}
	s, _ := m.spanAt(q, start)
	return m.closePane(s, w, true, step)
}

// revisable reports whether the window that ends with a pane has had a batch since the last Step, and
// whether all its panes are still there.
func (m *Merger) revisable(start int64) (changed, whole bool) {
	panes := m.panesOf(start)
	return slices.ContainsFunc(panes, func(pane int64) bool { return m.changed[pane] }),
		!slices.ContainsFunc(panes, func(pane int64) bool { return m.ledger.Windows[pane] == nil })
}

// widen turns a pane's span and account into those of the window that ends with it.
func (m *Merger) widen(s span, w *scrubv1.LedgerWindow) (span, *scrubv1.LedgerWindow) {
	panes := m.panesOf(s.from)
	if len(panes) == 1 {
		return s, w
	}
	all := &scrubv1.LedgerWindow{Events: &scrubv1.EventCounts{}, Faults: map[string]string{}}
	for _, start := range panes {
		pane := m.ledger.Windows[start]
		addEvents(all.Events, pane.GetEvents())
		maps.Copy(all.Faults, pane.GetFaults())
		for _, problem := range pane.GetProblems() {
			addProblem(all, problem)
		}
	}
	s.from = panes[0]
	return s, all
}

// wideTable returns the table of the window that ends with the pane at start.
func (m *Merger) wideTable(start int64) (*engine.Table, error) {
	panes := m.panesOf(start)
	if len(panes) == 1 {
		return m.table(start)
	}
	wide, err := engine.NewTable(m.plan, m.cfg.Table)
	if err != nil {
		return nil, err
	}
	for _, pane := range panes {
		if table := m.tables[pane]; table != nil {
			err = wide.Merge(table.Encode())
		} else {
			err = m.loadInto(wide, pane)
		}
		if err != nil {
			return nil, err
		}
	}
	return wide, nil
}

// addEvents adds one set of counts to another.
func addEvents(sum, e *scrubv1.EventCounts) {
	sum.Seen += e.GetSeen()
	sum.Passed += e.GetPassed()
	sum.Dropped += e.GetDropped()
	sum.Failed += e.GetFailed()
	sum.SampledOut += e.GetSampledOut()
	sum.Late += e.GetLate()
	sum.Joined += e.GetJoined()
	sum.Undecided += e.GetUndecided()
	for i, side := range e.GetSides() {
		if i == len(sum.Sides) {
			sum.Sides = append(sum.Sides, &scrubv1.SideCounts{Name: side.GetName(), Stream: side.GetStream()})
		}
		sum.Sides[i].Seen += side.GetSeen()
		sum.Sides[i].Passed += side.GetPassed()
		sum.Sides[i].Unmatched += side.GetUnmatched()
		sum.Sides[i].WithoutId += side.GetWithoutId()
	}
	if rate := e.GetThrottledRate(); rate > 0 && (sum.ThrottledRate == 0 || rate < sum.ThrottledRate) {
		sum.ThrottledRate, sum.ThrottledHost = rate, e.GetThrottledHost()
	}
}

// count notes how many rows and groups a window's latest answer kept and removed.
func (m *Merger) count(w *scrubv1.LedgerWindow, answer engine.Answer) {
	life := m.ledger.GetLife()
	life.Rows, w.Rows = life.GetRows()-w.GetRows()+answer.Rows, answer.Rows
	life.GroupsRemoved, w.GroupsRemoved = life.GetGroupsRemoved()-w.GetGroupsRemoved()+answer.Removed, answer.Removed
}

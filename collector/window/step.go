package window

import (
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// maxClosed is the most windows that one Step closes.
	maxClosed = 256
	// A closed window is kept for revision while it is among the newest keptWindows and keptBytes, and
	// for only keptComplete if nothing is missing from it.
	keptWindows  = 600
	keptBytes    = 128 << 20
	keptComplete = 10 * time.Second
)

// spanAt returns the window with the given start, and whether it is the query's last.
func (m *Merger) spanAt(q *scrubv1.QueryRecord, start int64) (s span, last bool) {
	edge, end := m.edge(start), q.End().UnixNano()
	return span{from: start, due: min(edge, end), to: min(edge, q.GetDeadline())}, edge >= end
}

// closing returns the next window, and whether it can close. The last cannot while the query's state
// is running, because its deadline might yet move.
func (m *Merger) closing(q *scrubv1.QueryRecord, now int64) (s span, last, ok bool) {
	s, last = m.spanAt(q, m.ledger.GetNext())
	if m.join != nil {
		return s, last, !m.Ended() && m.join.GetDone() >= s.to
	}
	settled := !last || q.GetState() != scrubv1.QueryState_QUERY_STATE_RUNNING
	return s, last, !m.Ended() && settled && m.closable(s, now)
}

func (m *Merger) limitReached() bool {
	return m.rows && m.plan.Limit != nil && m.ledger.GetRows() >= m.plan.GetLimit()
}

// Due reports whether a Step would give a final answer. Here and in Step, every entry that was in the
// inbox at the time now must have been applied.
func (m *Merger) Due(q *scrubv1.QueryRecord, now time.Time) bool {
	_, _, ok := m.closing(q, now.UnixNano())
	return ok || m.joinDue(q, now.UnixNano()) || m.limitReached() && !m.Ended()
}

// NextEnd is when the oldest open window could close.
func (m *Merger) NextEnd(q *scrubv1.QueryRecord) time.Time {
	s, _ := m.spanAt(q, m.ledger.GetNext())
	return time.Unix(0, min(s.due+int64(engine.JoinReach(m.plan)), q.End().UnixNano()))
}

// Step revises the windows that have had late batches, and closes those that are due. The
// ledger in what it returns is the Merger's own, and is valid until its next call.
func (m *Merger) Step(q *scrubv1.QueryRecord, now time.Time) (scrubv1.MergeStep, error) {
	step := scrubv1.MergeStep{Ledger: m.ledger, Tables: map[int64][]byte{}}
	if err := m.advanceJoin(q, now.UnixNano(), &step); err != nil {
		return scrubv1.MergeStep{}, err
	}
	if m.limitReached() && !m.Ended() {
		m.ledger.State, m.ledger.End = scrubv1.QueryState_QUERY_STATE_LIMIT_REACHED, now.UnixNano()
	}
	for _, part := range []func(*scrubv1.QueryRecord, int64, *scrubv1.MergeStep) error{m.revise, m.closeDue, m.preview} {
		if err := part(q, now.UnixNano(), &step); err != nil {
			return scrubv1.MergeStep{}, err
		}
	}
	if m.Ended() {
		step.End = &scrubv1.End{State: m.ledger.GetState(), Completeness: m.judgeLife(q)}
		if m.plan.GetInto() != "" && m.join == nil {
			step.End.Stored = m.ledger.GetRows()
		}
	}
	step.Progress = m.progress(now.UnixNano())
	m.save(&step)
	m.forget(now.UnixNano(), &step)
	return step, nil
}

func (m *Merger) revise(q *scrubv1.QueryRecord, _ int64, step *scrubv1.MergeStep) error {
	for _, start := range slices.Sorted(maps.Keys(m.ledger.GetWindows())) {
		w := m.ledger.Windows[start]
		if w.GetEnd() == 0 || !m.recheck && len(m.changed) == 0 {
			continue
		}
		s, last := m.spanAt(q, start)
		changed, whole := m.revisable(start)
		if !m.answered(start, last && m.Ended()) || !changed && (!m.recheck || w.GetComplete() || !m.judge(m.widen(s, w)).GetComplete()) {
			continue
		}
		if !whole {
			addProblem(m.ledger.GetLife(), tooLate)
			continue
		}
		if !w.GetComplete() {
			m.ledger.Incomplete--
		}
		w.End = max(w.GetEnd(), m.endOf(s))
		if err := m.answer(scrubv1.ResultKind_RESULT_KIND_REVISED, s, w, step); err != nil {
			return err
		}
	}
	m.recheck = false
	return nil
}

func (m *Merger) closeDue(q *scrubv1.QueryRecord, now int64, step *scrubv1.MergeStep) error {
	for len(step.Results) < maxClosed {
		s, last, ok := m.closing(q, now)
		if !ok {
			break
		}
		end := m.endOf(s)
		// An empty answer in place of one that Redis lost would mislead more than none.
		lost := s.due <= m.ledger.GetLoss() && m.ledger.Windows[s.from] == nil
		if !m.rows && !lost && s.from < s.due {
			w := m.window(s.from)
			w.End = end
			if err := m.closePane(s, w, last, step); err != nil {
				return err
			}
		} else if last {
			if err := m.closeShort(q, step); err != nil {
				return err
			}
		}
		m.ledger.Next = s.to
		if last {
			m.ledger.State, m.ledger.End = q.GetState(), end
		}
	}
	return nil
}

// endOf is the end that an answer states. After an early stop it takes in the moments for which hosts ran on.
func (m *Merger) endOf(s span) int64 {
	end := s.due
	if s.due < s.to {
		for _, member := range m.ledger.GetMembers() {
			end = max(end, reach(member))
		}
	}
	return min(end, s.to)
}

func (m *Merger) answer(kind scrubv1.ResultKind, s span, w *scrubv1.LedgerWindow, step *scrubv1.MergeStep) error {
	table, err := m.wideTable(s.from)
	if err != nil {
		return err
	}
	s, wide := m.widen(s, w)
	answer := table.Finish(time.Unix(0, s.from), time.Unix(0, w.GetEnd()))
	m.count(w, answer)
	var problems []string
	if answer.Overflowed {
		problems = append(problems, "a window went past the limit on its groups or its memory; the rest are in one overflow row, or left out of the sort")
	}
	if answer.Failed > 0 {
		problems = append(problems, clip("some groups are left out because they could not be evaluated: "+answer.Failure))
	}
	for _, problem := range problems {
		addProblem(m.ledger.GetLife(), problem)
	}
	verdict := m.judge(s, wide, problems...)
	if w.Complete = verdict.GetComplete(); !w.GetComplete() {
		m.ledger.Incomplete++
	}
	step.Results = append(step.Results, &scrubv1.StoredResult{
		Kind: kind, WindowStart: s.from, WindowEnd: w.GetEnd(), Data: answer.Data, Completeness: verdict,
	})
	return nil
}

// preview gives the running total of a query with no windows.
func (m *Merger) preview(q *scrubv1.QueryRecord, now int64, step *scrubv1.MergeStep) error {
	if m.rows || m.width != 0 || m.Ended() || m.previewed && !m.changed[m.start] {
		return nil
	}
	table, err := m.table(m.start)
	if err != nil {
		return err
	}
	end := max(min(now, q.End().UnixNano()), m.start)
	answer := table.Finish(time.Unix(0, m.start), time.Unix(0, end))
	m.count(m.window(m.start), answer)
	step.Running = &scrubv1.StoredResult{Kind: scrubv1.ResultKind_RESULT_KIND_RUNNING, WindowStart: m.start, WindowEnd: end, Data: answer.Data}
	m.previewed = true
	return nil
}

func (m *Merger) judgeLife(q *scrubv1.QueryRecord) *scrubv1.Completeness {
	if verdict := m.judgeLimit(); verdict != nil {
		return verdict
	}
	last, _ := m.spanAt(q, m.windowOf(q.End().UnixNano()-1))
	var problems []string
	if n := m.ledger.GetIncomplete(); n > 0 && m.width != 0 {
		problems = append(problems, counted(n, "window")+" closed incomplete")
	}
	verdict := m.judge(span{from: m.start, due: last.due, to: last.to}, m.ledger.GetLife(), problems...)
	if m.limitReached() && m.ledger.GetLoss() == 0 {
		// Any rows will do for a LIMIT with no order, so it does not matter whose are absent.
		return &scrubv1.Completeness{Complete: proto.Bool(true), Hosts: verdict.GetHosts(), Events: verdict.GetEvents()}
	}
	return verdict
}

// save encodes the tables that have changed, and drops those of closed windows from memory.
func (m *Merger) save(step *scrubv1.MergeStep) {
	for start, table := range m.tables {
		w := m.window(start)
		if m.changed[start] {
			step.Tables[start] = table.Encode()
			w.TableBytes = uint64(len(step.Tables[start]))
		}
		if w.GetEnd() != 0 {
			delete(m.tables, start)
		}
	}
	clear(m.changed)
}

// forget gives up the means of revising old windows.
func (m *Merger) forget(now int64, step *scrubv1.MergeStep) {
	var count, bytes uint64
	needed := int64(math.MaxInt64) // the oldest pane of any later window that may yet be answered
	if !m.Ended() {
		needed = m.panesOf(m.ledger.GetNext())[0]
	}
	for _, start := range slices.Backward(slices.Sorted(maps.Keys(m.ledger.GetWindows()))) {
		w := m.ledger.Windows[start]
		open := w.GetEnd() == 0
		if open && !m.Ended() {
			continue
		}
		stale := w.GetComplete() && (m.Ended() || now > w.GetEnd()+int64(keptComplete))
		if !open && !stale && count < keptWindows && bytes < keptBytes {
			count, bytes, needed = count+1, bytes+w.GetTableBytes(), min(needed, m.panesOf(start)[0])
		}
		if start >= needed && !open {
			continue
		}
		step.Tables[start] = nil
		delete(m.ledger.Windows, start)
		delete(m.tables, start)
	}
}

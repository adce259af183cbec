// Package window turns a query's inbox into answers. It merges batches into their windows, decides
// when a window closes, and says whether it is complete. It has no network and no clock: the
// collector hands it entries and the time, and stores the Steps that come out.
package window

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Bounds on the text that a ledger keeps.
const (
	maxFaults    = 1000
	maxProblems  = 10
	maxTextBytes = 500
)

const tooLate = "some events arrived too long after their window had closed to be counted"

// Config holds the rules of closing. The collector supplies the defaults.
type Config struct {
	// Grace is how long after its end a window waits for hosts that have not reported.
	Grace time.Duration
	// StartSlack is how long after joining the roster a host may take to begin without any time being missed.
	StartSlack time.Duration
	// Table bounds each window's groups.
	Table engine.Limits
	Join  JoinLimits
}

// Loader fetches the stored table of the window with the given start.
type Loader func(start int64) ([]byte, error)

// Merger is one query's merged state. After any error it must be thrown away, and built again from
// what was stored. It is not safe for concurrent use.
type Merger struct {
	cfg    Config
	load   Loader
	plan   *scrubv1.Plan
	start  int64
	width  int64 // of a window, or zero if the query's life is the only one
	rows   bool  // whether the query streams rows, and so has no tables
	ledger *scrubv1.Ledger
	join   *joining // nil unless the query is a join

	tables    map[int64]*engine.Table // those that are in memory
	changed   map[int64]bool          // the windows that have had batches since the last Step
	recheck   bool                    // whether a member's time has changed in a way that may complete old windows
	previewed bool                    // whether there has been a running total
	heldUntil int64
}

// New resumes from a stored ledger, which is nil at first and which the Merger takes over. loss is
// when Redis last lost some of the query's data, or zero.
func New(q *scrubv1.QueryRecord, ledger *scrubv1.Ledger, loss int64, cfg Config, load Loader) *Merger {
	if ledger == nil {
		ledger = &scrubv1.Ledger{Next: q.GetStart(), Life: &scrubv1.LedgerWindow{}}
	}
	if ledger.Members == nil {
		ledger.Members = map[string]*scrubv1.LedgerMember{}
	}
	if ledger.Windows == nil {
		ledger.Windows = map[int64]*scrubv1.LedgerWindow{}
	}
	m := &Merger{
		cfg: cfg, load: load, plan: q.GetPlan(), start: q.GetStart(), rows: engine.Streams(q.GetPlan()), ledger: ledger,
		tables: map[int64]*engine.Table{}, changed: map[int64]bool{}, join: newJoin(q.GetPlan(), ledger, cfg.Join),
	}
	if !m.rows {
		m.width = int64(m.plan.GetWindow().AsDuration())
	}
	// What was stored before the end was stored before the verdict, so a later loss cannot undo it.
	if loss != ledger.GetLoss() && !m.Ended() {
		ledger.Loss, ledger.Sealed = loss, 0
	}
	return m
}

// Ended reports whether the last window has closed. Late batches can still revise the answers.
func (m *Merger) Ended() bool { return m.ledger.GetEnd() != 0 }

// Hold gives hosts a whole grace from now before any window closes without them. It is for when
// their silence may have been the fault of the servers.
func (m *Merger) Hold(now time.Time) { m.heldUntil = now.Add(m.cfg.Grace).UnixNano() }

// windowOf returns the start of the window that holds t.
func (m *Merger) windowOf(t int64) int64 {
	if m.width == 0 {
		return m.start
	}
	return max(t-t%m.width, m.start)
}

// edge returns where the window with the given start would end if the query went on for ever.
func (m *Merger) edge(start int64) int64 {
	if m.width == 0 {
		return math.MaxInt64
	}
	return start - start%m.width + m.width
}

// Apply folds in the next entry of the inbox. The store has already removed repeated batches.
func (m *Merger) Apply(entry *scrubv1.InboxEntry) error {
	if change := entry.GetRoster(); change != nil {
		m.changeRoster(change)
	}
	batch := entry.GetBatch()
	// After an early stop, the last window takes what hosts gathered until they heard of it.
	if batch == nil || m.Ended() && batch.GetFrom() >= max(m.ledger.GetEnd(), m.ledger.GetNext()) {
		return nil
	}
	m.cover(m.member(entry.GetHost()), batch)
	m.tally(m.ledger.GetLife(), entry.GetHost(), batch.GetCounters())
	if m.join != nil {
		m.applyJoin(entry)
		return nil
	}
	if problem := batch.GetCounters().GetProblem(); problem != "" {
		addProblem(m.ledger.GetLife(), problem)
	}
	if m.rows {
		m.ledger.Rows += batch.GetRows()
		return nil
	}
	return m.merge(entry.GetHost(), batch)
}

func (m *Merger) merge(host *scrubv1.HostInfo, batch *scrubv1.Batch) error {
	start := m.windowOf(batch.GetFrom())
	if start < m.ledger.GetNext() {
		m.ledger.Life.Events.Late += batch.GetCounters().GetPassed()
	}
	if start < m.ledger.GetNext() && m.ledger.Windows[start] == nil {
		if len(batch.GetData()) > 0 || m.fault(batch.GetCounters()) != "" {
			addProblem(m.ledger.GetLife(), tooLate)
		}
		return nil
	}
	w := m.window(start)
	m.changed[start] = true
	m.tally(w, host, batch.GetCounters())
	if batch.GetTo() > m.edge(start) {
		m.addProblem(w, "a batch from "+host.GetName()+" crossed the edge of a window")
	}
	if len(batch.GetData()) == 0 {
		return nil
	}
	table, err := m.table(start)
	if err != nil {
		return err
	}
	if err := table.Merge(batch.GetData()); err != nil {
		m.addProblem(w, "a batch from "+host.GetName()+" could not be read: "+err.Error())
	}
	return nil
}

func (m *Merger) window(start int64) *scrubv1.LedgerWindow {
	if m.ledger.Windows[start] == nil {
		m.ledger.Windows[start] = &scrubv1.LedgerWindow{}
	}
	return m.ledger.Windows[start]
}

// table returns a window's table, from the store if it is not in memory.
func (m *Merger) table(start int64) (*engine.Table, error) {
	if table := m.tables[start]; table != nil {
		return table, nil
	}
	table, err := engine.NewTable(m.plan, m.cfg.Table)
	if err != nil {
		return nil, err
	}
	m.window(start)
	m.tables[start] = table
	return table, m.loadInto(table, start)
}

// loadInto merges into table what is stored for a window, if anything is.
func (m *Merger) loadInto(table *engine.Table, start int64) error {
	w := m.ledger.Windows[start]
	if w.GetTableBytes() == 0 {
		return nil
	}
	stored, err := m.load(start)
	if err == nil && (uint64(len(stored)) != w.GetTableBytes() || table.Merge(stored) != nil) {
		m.addProblem(w, "the partial result stored in Redis was damaged")
	}
	return err
}

// tally adds a batch's counters to a window's.
func (m *Merger) tally(w *scrubv1.LedgerWindow, host *scrubv1.HostInfo, c *scrubv1.Counters) {
	if w.Events == nil {
		w.Events = &scrubv1.EventCounts{}
	}
	addEvents(w.Events, &scrubv1.EventCounts{
		Seen: c.GetSeen(), Passed: c.GetPassed(), Dropped: c.GetDropped(), Failed: c.GetFailed(),
		SampledOut: c.GetSampledOut(), ThrottledRate: c.GetThrottledRate(), ThrottledHost: host.GetName(),
	})
	if text := m.fault(c); text != "" && len(w.Faults) < maxFaults {
		if w.Faults == nil {
			w.Faults = map[string]string{}
		}
		w.Faults[host.GetIncarnation()] = text
	}
}

// fault says why a batch with these counters spoils its window, if it does.
func (m *Merger) fault(c *scrubv1.Counters) string {
	switch {
	case c.GetDropped() > 0:
		return "dropped events for lack of memory"
	case c.GetFailed() > 0:
		return clip("could not evaluate some events: " + c.GetFailure())
	case c.GetThrottledRate() > 0 && m.plan.GetGrouping() == nil:
		// Aggregates make up for the sampling, but nothing can stand in for a row.
		return "kept only a sample of its rows, to stay within its CPU share (CPUShare)"
	case c.GetBlurred():
		return "stalled across the edge of a window, so events may be on the wrong side of it"
	}
	return ""
}

func (m *Merger) addProblem(w *scrubv1.LedgerWindow, text string) {
	addProblem(w, text)
	addProblem(m.ledger.GetLife(), text)
}

func addProblem(w *scrubv1.LedgerWindow, text string) {
	if text = clip(text); len(w.Problems) < maxProblems && !slices.Contains(w.Problems, text) {
		w.Problems = append(w.Problems, text)
	}
}

func clip(text string) string {
	if len(text) > maxTextBytes {
		text = text[:maxTextBytes] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

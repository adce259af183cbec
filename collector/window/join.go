package window

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// straggle is how long an event may take from reading the clock to entering a batch.
	straggle = int64(250 * time.Millisecond)
	// stepEffort is about the most rows that one Step looks at, so that a backlog is stored as it is cleared.
	stepEffort = 500_000
	// rowOverhead and parcelOverhead are charged for the memory that it takes to find a row and a parcel.
	rowOverhead, parcelOverhead = 64, 512
)

// JoinLimits bound a join.
type JoinLimits struct {
	// RequestRows is the most rows that one request may have, and the most ways that they may combine.
	RequestRows int
	// Bytes is the most that may be held while it waits for the rest of its request.
	Bytes int64
}

// joining is the part of a Merger that turns the sides' parcels into joined rows. The ledger names every
// parcel that is still needed and says how far the rows have been joined, so all else here can be made again.
type joining struct {
	*scrubv1.LedgerJoin
	joiner *engine.Joiner
	// broken is why there is no joiner.
	broken error
	reach  int64
	held   int64
	// life is the query's, as of the latest call that was given the query.
	life span
	// unloaded parcels are in the ledger and not yet in the joiner. spent ones have left the ledger.
	unloaded, spent []*scrubv1.Parcel
	// behind is set if the last Step left rows that could have been joined.
	behind bool
}

func newJoin(plan *scrubv1.Plan, ledger *scrubv1.Ledger, limits JoinLimits) *joining {
	if !plan.IsJoin() {
		return nil
	}
	if ledger.Join == nil {
		ledger.Join = &scrubv1.LedgerJoin{}
	}
	j := &joining{LedgerJoin: ledger.Join, reach: int64(engine.JoinReach(plan)), unloaded: slices.Clone(ledger.Join.GetParcels())}
	j.joiner, j.broken = engine.NewJoiner(plan, limits.RequestRows)
	for _, p := range j.GetParcels() {
		j.held += weight(p)
	}
	return j
}

func weight(p *scrubv1.Parcel) int64 {
	return int64(p.GetBytes()+p.GetRows()*rowOverhead) + parcelOverhead
}

// applyJoin takes in a batch of one side, whose rows are in the parcel if it has any.
func (m *Merger) applyJoin(entry *scrubv1.InboxEntry) {
	j, batch, p := m.join, entry.GetBatch(), entry.GetParcel()
	m.tallySide(entry)
	m.recheck = m.recheck || batch.GetFrom()-j.reach < j.GetDone()
	if p == nil {
		return
	}
	if int(p.GetSide()) < len(m.plan.GetSides()) && p.GetFirst()-int64(m.plan.GetSides()[p.GetSide()].GetWithin().AsDuration()) < j.GetDone() {
		m.ledger.GetLife().GetEvents().Late += p.GetRows()
		m.tooLate(p.GetFirst(), p.GetLast())
	}
	switch {
	case m.Ended():
		j.spent = append(j.spent, p)
	case j.held+weight(p) > m.cfg.Join.Bytes:
		j.spent = append(j.spent, p)
		m.lose(p.GetFirst(), p.GetLast(), fmt.Sprintf(
			"the join went past its limit of %.4g MiB of waiting rows; shorten WITHIN, filter each stream, or use SAMPLE", float64(m.cfg.Join.Bytes)/(1<<20)))
	default:
		j.Parcels, j.unloaded, j.held = append(j.Parcels, p), append(j.unloaded, p), j.held+weight(p)
	}
}

// Unloaded returns the next parcels that a join needs to be given with Load, up to about so many bytes.
func (m *Merger) Unloaded(bytes int64) []*scrubv1.Parcel {
	if m.join == nil {
		return nil
	}
	n := 0
	for ; n < len(m.join.unloaded) && bytes > 0; n++ {
		bytes -= weight(m.join.unloaded[n])
	}
	return m.join.unloaded[:n]
}

// Load takes the rows of the first parcel that is Unloaded: those of each bucket that still has them.
func (m *Merger) Load(buckets []string) error {
	j := m.join
	if j.broken != nil {
		return j.broken
	}
	p, intact := j.unloaded[0], uint64(0)
	j.unloaded = j.unloaded[1:]
	for _, rows := range buckets {
		if j.joiner.Add(int(p.GetSide()), rows) == nil {
			intact += uint64(len(rows))
		}
	}
	if intact != p.GetBytes() {
		m.lose(p.GetFirst(), p.GetLast(), "Redis lost some of the rows that were waiting to be joined")
	}
	return nil
}

// Behind reports whether a join has work to do that needs nothing more from hosts.
func (m *Merger) Behind() bool { return m.join != nil && (m.join.behind || len(m.join.unloaded) > 0) }

// Spent returns, once, the parcels that may be deleted as soon as the latest Step is stored.
func (m *Merger) Spent() (parcels []*scrubv1.Parcel) {
	if m.join != nil {
		parcels, m.join.spent = m.join.spent, nil
	}
	return parcels
}

// joinable returns the time before which rows of the first stream have nothing more to wait for.
func (m *Merger) joinable(q *scrubv1.QueryRecord, now int64) int64 {
	j := m.join
	j.life = span{from: m.start, due: q.End().UnixNano(), to: q.GetDeadline()}
	rest := span{from: max(j.GetDone(), m.start), due: j.life.due, to: j.life.to}
	target := m.reported(rest, now) - j.reach - straggle
	if q.GetState() != scrubv1.QueryState_QUERY_STATE_RUNNING && m.closable(rest, now) {
		last, _ := m.spanAt(q, m.windowOf(j.life.due-1))
		target = last.to
	}
	for _, p := range j.unloaded {
		target = min(target, p.GetFirst()-j.reach)
	}
	return max(target, j.GetDone())
}

// joinDue reports whether a Step would finish a window of a join, or clear some of its backlog.
func (m *Merger) joinDue(q *scrubv1.QueryRecord, now int64) bool {
	if m.join == nil || m.Ended() {
		return false
	}
	next, _ := m.spanAt(q, m.ledger.GetNext())
	return m.join.behind || m.joinable(q, now) >= next.to
}

// reported returns how far into a span every host has reported, or has been waited for long enough.
func (m *Merger) reported(s span, now int64) (upTo int64) {
	if m.sealed(s) {
		slowest := int64(math.MaxInt64)
		for _, member := range m.ledger.GetMembers() {
			from, to, isMember := m.owed(member, s)
			upTo = max(upTo, reach(member))
			if isMember && reach(member) < to && member.GetRejection() == "" && !m.vanished(member, now) {
				slowest = min(slowest, max(reach(member), from))
			}
		}
		upTo = min(upTo, slowest, now)
	}
	if now >= m.heldUntil {
		upTo = max(upTo, now-int64(m.cfg.Grace))
	}
	return min(upTo, s.due)
}

// advanceJoin joins what it can, a window at a time.
func (m *Merger) advanceJoin(q *scrubv1.QueryRecord, now int64, step *scrubv1.MergeStep) error {
	j := m.join
	if j == nil {
		return nil
	}
	target := m.joinable(q, now)
	next := engine.JoinSpan{Effort: stepEffort, MaxRows: math.MaxUint64, Rate: m.joinRates(), Blind: m.blindness()}
	for j.broken == nil && j.GetDone() < target && next.Effort > 0 && !m.Ended() && !m.limitReached() {
		start := m.windowOf(min(max(j.joiner.Next(), j.GetDone()), target))
		next.From, next.To = j.GetDone(), min(m.edge(start), target)
		if m.rows && m.plan.Limit != nil {
			next.MaxRows = m.plan.GetLimit() - m.ledger.GetRows()
		}
		joined := j.joiner.Join(next)
		if err := m.keepJoined(start, joined, step); err != nil {
			return err
		}
		if j.Done, next.Effort = joined.To, next.Effort-joined.Effort; joined.To < next.To {
			break
		}
	}
	j.behind = j.GetDone() < target && !m.Ended()
	j.retire(m.Ended() || m.limitReached() || j.GetDone() >= j.life.due && !m.Behind())
	return j.broken
}

// keepJoined adds what was joined from j.Done on to the window with the given start, or to the results.
func (m *Merger) keepJoined(start int64, joined engine.Joined, step *scrubv1.MergeStep) error {
	if joined.Effort == 0 {
		return nil
	}
	m.tallyJoined(start, joined)
	for _, chunk := range joined.Chunks {
		if m.rows {
			m.ledger.Rows += chunk.Rows
			step.Results = append(step.Results, &scrubv1.StoredResult{Kind: scrubv1.ResultKind_RESULT_KIND_ROWS, Data: chunk.Data})
			continue
		}
		table, err := m.table(start)
		if err == nil {
			err = table.Merge(chunk.Data)
		}
		if m.changed[start] = true; err != nil {
			return err
		}
	}
	return nil
}

// retire lets go of the parcels that are out of reach of the rows still to be joined, or of all.
func (j *joining) retire(all bool) {
	if all {
		j.unloaded = nil
	}
	needed := j.GetDone() - j.reach
	j.Parcels = slices.DeleteFunc(j.Parcels, func(p *scrubv1.Parcel) bool {
		spent := all || p.GetLast() < needed && len(j.unloaded) == 0
		if spent {
			j.spent, j.held = append(j.spent, p), j.held-weight(p)
		}
		return spent
	})
	dropBefore(j.GetLost(), needed)
	for level, spans := range j.GetThrottled() {
		if dropBefore(spans, needed); len(spans.GetEdges()) == 0 {
			delete(j.Throttled, level)
		}
	}
}

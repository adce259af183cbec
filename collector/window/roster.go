package window

import (
	"slices"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func (m *Merger) member(host *scrubv1.HostInfo) *scrubv1.LedgerMember {
	member := m.ledger.Members[host.GetIncarnation()]
	if member == nil {
		member = &scrubv1.LedgerMember{Service: host.GetService(), Name: host.GetName()}
		m.ledger.Members[host.GetIncarnation()] = member
	}
	return member
}

func (m *Merger) changeRoster(change *scrubv1.RosterChange) {
	for _, entry := range change.GetEntries() {
		member := m.member(entry.GetHost())
		switch entry.GetAction() {
		case scrubv1.RosterAction_ROSTER_ACTION_JOIN:
			member.Joined = earliest(member.GetJoined(), change.GetAt())
			if entry.GetStream() != 0 && entry.GetStream() != member.GetStream() {
				member.Reattached = member.GetStream() != 0
				member.Stream, member.Withdrawn = entry.GetStream(), false
			}
		case scrubv1.RosterAction_ROSTER_ACTION_REJECT:
			member.Rejection, member.Rejected = clip(entry.GetRejection()), change.GetAt()
		case scrubv1.RosterAction_ROSTER_ACTION_WITHDRAW:
			// One stream cannot vouch for what the host did on another.
			if !member.GetReattached() && (member.GetStream() == 0 || member.GetStream() == entry.GetStream()) {
				member.Stream, member.Withdrawn, m.recheck = entry.GetStream(), true, true
			}
		}
	}
	if change.GetSeals() && change.GetLoss() == m.ledger.GetLoss() {
		m.ledger.Sealed = earliest(m.ledger.GetSealed(), max(change.GetAt(), change.GetDoubtUntil()))
	}
}

// earliest is the earlier of a time that may be unset and another.
func earliest(known, t int64) int64 {
	if known == 0 {
		return t
	}
	return min(known, t)
}

// cover records that a member has reported a batch's span.
func (m *Merger) cover(member *scrubv1.LedgerMember, batch *scrubv1.Batch) {
	if batch.GetSequence() == 1 {
		member.First = batch.GetFrom()
	}
	if batch.GetLast() && batch.GetTo() >= reach(member) {
		member.Last = batch.GetTo()
	} else if batch.GetTo() > member.GetLast() {
		member.Last = 0 // It has come back, so the time between is a gap.
	}
	if !batch.GetLast() && batch.GetFrom() > member.GetRejected() {
		member.Rejection = ""
	}
	m.recheck = m.recheck || batch.GetSequence() == 1 || batch.GetLast()
	member.Withdrawn = false
	member.Covered = addSpan(member.GetCovered(), batch.GetFrom(), batch.GetTo())
}

// reach is the latest time that a member has reported, or zero.
func reach(member *scrubv1.LedgerMember) int64 {
	if covered := member.GetCovered(); len(covered) > 0 {
		return covered[len(covered)-1]
	}
	return 0
}

// addSpan adds [from, to) to a list of starts and ends, joining the spans that it touches.
func addSpan(spans []int64, from, to int64) []int64 {
	i := len(spans)
	for i > 0 && spans[i-1] >= from {
		i -= 2
	}
	j := i
	for ; j < len(spans) && spans[j] <= to; j += 2 {
		from, to = min(from, spans[j]), max(to, spans[j+1])
	}
	return slices.Replace(spans, i, j, from, to)
}

// uncovered is how much of [from, to) the spans leave out.
func uncovered(spans []int64, from, to int64) int64 {
	left := max(to-from, 0)
	for i := len(spans); i > 0 && spans[i-1] > from; i -= 2 {
		left -= max(min(spans[i-1], to)-max(spans[i-2], from), 0)
	}
	return left
}

// span is a window, or the query's whole life.
type span struct {
	from int64
	// due is when it ends. That is before to only if the query was stopped early: hosts then run on
	// until they hear of it, so each owes a last batch, and there is no other way to be done before to.
	due, to int64
}

// owed returns the part of a span that a member must cover, which may be empty, and whether it is a
// member in that span at all.
func (m *Merger) owed(member *scrubv1.LedgerMember, s span) (from, to int64, isMember bool) {
	from, to = member.GetJoined(), s.to
	first := member.GetFirst()
	if first != 0 && first <= max(member.GetJoined(), m.start)+int64(m.cfg.StartSlack) {
		from = first
	}
	if member.GetLast() != 0 && member.GetRejection() == "" {
		to = min(to, member.GetLast())
	}
	arrived := member.GetJoined() < s.due || first != 0 && first < s.to
	withdrew := member.GetWithdrawn() && reach(member) == 0
	return max(from, s.from), to, arrived && !withdrew && to > s.from
}

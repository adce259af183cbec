// Package assign decides which queries a host should be running, and what must be said to it. It has
// no network and no clock: the control plane hands it the queries and the time.
//
// A query passes through stages on each Attach stream. It is wanted once it chooses the host;
// enrolled once the host is on its roster; sent; and then answered. Only an enrolled query is leased.
package assign

import (
	"time"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type stage uint8

const (
	unknown stage = iota
	passedOver
	wanted
	enrolled
	sent
	answered
)

// Chooses reports whether a query is for a host.
func Chooses(q *scrubv1.QueryRecord, host *scrubv1.HostRecord) bool {
	_, has := host.GetStreams()[q.GetPlan().GetStream()]
	return has && engine.ChoosesHost(q.GetPlan(), host.GetInfo())
}

// Host is what has passed on one Attach stream. The zero value wants nothing until SetRecord. It is
// not safe for concurrent use.
type Host struct {
	record *scrubv1.HostRecord
	stages map[string]stage
	leased map[string]int64 // the deadlines in the latest set
}

// SetRecord says who the host is and which streams it now has.
func (h *Host) SetRecord(record *scrubv1.HostRecord) {
	if h.record = record; h.stages == nil {
		h.stages = map[string]stage{}
	}
	for id, stage := range h.stages {
		if stage == passedOver {
			delete(h.stages, id)
		}
	}
}

// Wants reports whether the host should now be put on a query's roster.
func (h *Host) Wants(q *scrubv1.QueryRecord, now time.Time) bool {
	if h.record == nil || !q.RunsAt(now) {
		return false
	}
	if h.stages[q.GetId()] == unknown {
		h.stages[q.GetId()] = passedOver
		if Chooses(q, h.record) {
			h.stages[q.GetId()] = wanted
		}
	}
	return h.stages[q.GetId()] == wanted
}

// Enrol records that the host is on the roster of a query that it wanted.
func (h *Host) Enrol(id string) { h.advance(id, wanted, enrolled) }

// Answer records the host's verdict on a query, and reports whether it had been sent that query.
func (h *Host) Answer(id string) bool {
	h.advance(id, sent, answered)
	return h.stages[id] == answered
}

func (h *Host) advance(id string, from, to stage) {
	if h.stages[id] == from {
		h.stages[id] = to
	}
}

// Set is a host's leases.
type Set struct {
	Leases []*scrubv1.Lease
	// Changed is set if they differ from the last set.
	Changed bool
}

// Next returns the host's whole set of leases, which the caller must then send. It reports false if
// the set cannot be given yet: the first on a stream waits for every roster, because the host may be
// running those queries from an earlier stream, and would stop any that was left out.
func (h *Host) Next(queries []*scrubv1.QueryRecord, now time.Time) (Set, bool) {
	for _, q := range queries {
		if h.Wants(q, now) && h.leased == nil {
			return Set{}, false
		}
	}
	set := Set{Changed: h.leased == nil}
	leased := make(map[string]int64, len(h.leased))
	for _, q := range queries {
		id := q.GetId()
		if h.stages[id] < enrolled || !q.RunsAt(now) {
			continue
		}
		lease := &scrubv1.Lease{QueryId: id, Start: q.GetStart(), Deadline: q.GetDeadline()}
		deadline, known := h.leased[id]
		if !known {
			lease.Plan = q.GetPlan()
		}
		h.advance(id, enrolled, sent)
		leased[id] = q.GetDeadline()
		set.Leases, set.Changed = append(set.Leases, lease), set.Changed || deadline != q.GetDeadline()
	}
	set.Changed = set.Changed || len(leased) != len(h.leased)
	h.leased = leased
	return set, true
}

// Unanswered reports whether the host may be on a query's roster without having given a verdict.
func (h *Host) Unanswered(q *scrubv1.QueryRecord) bool {
	return h.stages[q.GetId()] != answered && Chooses(q, h.record)
}

// Unsent reports whether the host may be on a query's roster without having been sent it.
func (h *Host) Unsent(q *scrubv1.QueryRecord) bool {
	return h.stages[q.GetId()] < sent && Chooses(q, h.record)
}

// Forget drops what is known of the queries for which keep is false.
func (h *Host) Forget(keep func(id string) bool) {
	for id := range h.stages {
		if !keep(id) {
			delete(h.stages, id)
		}
	}
}

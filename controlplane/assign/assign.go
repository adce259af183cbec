// Package assign decides which queries a host should be running, and what must be said to it. It has
// no network and no clock: the control plane hands it the queries and the time.
//
// A query passes through stages on each Attach stream. It is wanted once it chooses the host;
// enrolled once the host is on its roster; sent; and then answered. Only an enrolled query is leased.
package assign

import (
	"math"
	"slices"
	"time"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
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
	if q.GetPlan().GetSampling().GetHosts() != nil {
		_, drawn := slices.BinarySearch(q.GetSampledHosts(), host.GetInfo().GetIncarnation())
		return drawn
	}
	return matches(q.GetPlan(), host)
}

func matches(plan *scrubv1.Plan, host *scrubv1.HostRecord) bool {
	if plan.GetTrace() != nil {
		return len(host.GetStreams()) > 0 && !schema.IsCollector(host)
	}
	_, has := host.GetStreams()[plan.GetStream()]
	return has && engine.ChoosesHost(plan, host.GetInfo())
}

// Draw chooses the hosts of a new query that samples them, and notes in its plan how many it had to choose from.
func Draw(q *scrubv1.QueryRecord, fleet []*scrubv1.HostRecord, shuffle func(n int, swap func(i, j int))) {
	sample := q.GetPlan().GetSampling().GetHosts()
	if sample == nil {
		return
	}
	var ids []string
	for _, host := range fleet {
		if matches(q.GetPlan(), host) {
			ids = append(ids, host.GetInfo().GetIncarnation())
		}
	}
	n := int(sample.GetCount())
	if sample.GetShare() > 0 {
		// The allowance keeps 7% of 100 from rounding up to 8.
		n = max(int(math.Ceil(sample.GetShare()*float64(len(ids))-1e-9)), 1)
	}
	shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	q.SampledHosts = ids[:min(n, len(ids))]
	slices.Sort(q.SampledHosts)
	sample.Population, sample.Chosen = uint32(len(ids)), uint32(len(q.SampledHosts))
}

func readsRequestIDs(q *scrubv1.QueryRecord) bool {
	return slices.ContainsFunc(q.GetPlan().GetInputs(), func(in *scrubv1.Input) bool {
		return len(in.GetPath()) > 0 && in.GetPath()[0] == schema.RequestIDColumn
	})
}

// Host is what has passed on one Attach stream. The zero value wants nothing until SetRecord. It is
// not safe for concurrent use.
type Host struct {
	record *scrubv1.HostRecord
	stages map[string]stage
	leased map[string]int64 // the deadlines in the latest set
	ids    bool             // whether that set asked for request ids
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
	// RequestIDs is set if any running query, for this host or not, reads request ids.
	RequestIDs bool
	// Changed is set if either differs from the last set.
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
		set.RequestIDs = set.RequestIDs || q.RunsAt(now) && readsRequestIDs(q)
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
	set.Changed = set.Changed || len(leased) != len(h.leased) || set.RequestIDs != h.ids
	h.leased, h.ids = leased, set.RequestIDs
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

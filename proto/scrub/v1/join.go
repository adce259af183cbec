package scrubv1

import (
	"slices"
	"strconv"
	"strings"
)

// sideMark comes between a name and the number of a join's side. No query id or incarnation has it.
const sideMark = "/"

// WithSide returns the name that a query, or a host on its roster, has for one side of a join.
func WithSide(name string, side int) string { return name + sideMark + strconv.Itoa(side) }

// CutSide undoes WithSide. If the name is not a side's, it returns that name and false.
func CutSide(name string) (whole string, side int, ok bool) {
	at := strings.LastIndex(name, sideMark)
	if at < 0 {
		return name, 0, false
	}
	side, err := strconv.Atoi(name[at+1:])
	if err != nil || side < 0 {
		return name, 0, false
	}
	return name[:at], side, true
}

// IsJoin reports whether the plan joins streams.
func (p *Plan) IsJoin() bool { return len(p.GetSides()) > 0 }

// Parts returns what hosts are leased for some queries: each query itself, or for a join each of its
// sides, as a query of its own. The result may be the slice that was given.
func Parts(queries ...*QueryRecord) []*QueryRecord {
	if !slices.ContainsFunc(queries, func(q *QueryRecord) bool { return q.GetPlan().IsJoin() }) {
		return queries
	}
	var parts []*QueryRecord
	for _, q := range queries {
		if !q.GetPlan().IsJoin() {
			parts = append(parts, q)
		}
		for i, side := range q.GetPlan().GetSides() {
			parts = append(parts, &QueryRecord{
				Id: WithSide(q.GetId(), i), Plan: side.GetPlan(), Start: q.GetStart(), Deadline: q.GetDeadline(),
				State: q.GetState(), Stopped: q.GetStopped(), Retention: q.GetRetention(),
			})
		}
	}
	return parts
}

// Part returns the one of the query's Parts that has the given id, or nil. The query may be nil.
func (q *QueryRecord) Part(id string) *QueryRecord {
	for _, part := range Parts(q) {
		if part != nil && part.GetId() == id {
			return part
		}
	}
	return nil
}

// Member is how the host is named on a roster when it runs the part with the given id.
func (h *HostInfo) Member(part string) *HostInfo {
	member := h.Brief()
	if _, side, ok := CutSide(part); ok {
		member.Incarnation = WithSide(member.GetIncarnation(), side)
	}
	return member
}

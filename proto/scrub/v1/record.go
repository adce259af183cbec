package scrubv1

import "time"

// End is when the query stops or stopped: its deadline, unless something ended it sooner.
func (q *QueryRecord) End() time.Time {
	if q.GetStopped() != 0 {
		return time.Unix(0, q.GetStopped())
	}
	return time.Unix(0, q.GetDeadline())
}

// RunsAt reports whether hosts should be running the query at the given time.
func (q *QueryRecord) RunsAt(now time.Time) bool {
	return q.GetStopped() == 0 && now.UnixNano() < q.GetDeadline()
}

// KeptUntil is when the query and its results are forgotten.
func (q *QueryRecord) KeptUntil() time.Time { return q.End().Add(time.Duration(q.GetRetention())) }

// Brief is the part of a host's introduction that names it in results.
func (h *HostInfo) Brief() *HostInfo {
	return &HostInfo{Service: h.GetService(), Name: h.GetName(), Incarnation: h.GetIncarnation()}
}

// MergeStep is a change to a query's merged state, with the results that follow from it. A collector
// stores it all at once or not at all.
type MergeStep struct {
	Ledger *Ledger
	// Tables are those that changed, by their window's start. An empty one is removed.
	Tables map[int64][]byte
	// Results are the revised and the final answers.
	Results []*StoredResult
	// Running, if set, replaces the running total.
	Running  *StoredResult
	Progress *Progress
	// End is set once the query has ended.
	End *End
}

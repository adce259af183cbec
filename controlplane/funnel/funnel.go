// Package funnel follows a query's events from the fleet to its answer, and says where they went. It
// has no network and no clock: the control plane hands it what is stored about the query.
package funnel

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Facts are what is known about a query.
type Facts struct {
	Query *scrubv1.QueryRecord
	// Ledger is nil until a collector has worked on the query, and End until it has finished.
	Ledger *scrubv1.Ledger
	End    *scrubv1.End
	// Stored is false if Redis has nothing at all for the query.
	Stored bool
	// Collectors is how many are running.
	Collectors int
	Now        time.Time
}

// The names of the steps.
const (
	hostsAttached   = "hosts_attached"
	hostsWithStream = "hosts_with_stream"
	hostsMatched    = "hosts_matched"
	hostsAccepted   = "hosts_accepted"
	hostsReported   = "hosts_reported"
	eventsSeen      = "events_seen"
	eventsSampled   = "events_sampled_out"
	eventsPassed    = "events_passed"
	eventsDropped   = "events_dropped"
	eventsFailed    = "events_failed"
	eventsLate      = "events_late"
	rowsJoined      = "rows_joined"
	groupsRemoved   = "groups_removed"
	rows            = "rows"
)

// maxNamed is the most hosts that a diagnosis names.
const maxNamed = 100

// counts are the funnel's figures.
type counts struct {
	Facts
	plan   *scrubv1.Plan
	events *scrubv1.EventCounts

	matched, accepted, reported, rows uint64
	rejected                          []*scrubv1.MissingHost
}

// Diagnose returns a query's funnel, without its Query.
func Diagnose(facts Facts) *scrubv1.Diagnosis {
	c := &counts{Facts: facts, plan: facts.Query.GetPlan(), events: facts.Ledger.GetLife().GetEvents()}
	c.countHosts()
	if c.rows = c.Ledger.GetLife().GetRows(); engine.Streams(c.plan) {
		if c.rows = c.Ledger.GetRows(); c.plan.Limit != nil {
			c.rows = min(c.rows, c.plan.GetLimit())
		}
	}
	d := &scrubv1.Diagnosis{Steps: c.steps(), Missing: c.rejected[:min(len(c.rejected), maxNamed)]}
	if c.End != nil {
		d.Missing = c.End.GetCompleteness().GetMissing()
	}
	var cause string
	cause, d.Conclusion = c.conclude()
	for _, step := range d.GetSteps() {
		step.Cause = step.GetName() == cause
	}
	return d
}

// countHosts counts each host once, though in a join it may be a member for several streams.
func (c *counts) countHosts() {
	matched, accepted, reported := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(c.Ledger.GetMembers())) {
		member := c.Ledger.GetMembers()[id]
		host, _, _ := scrubv1.CutSide(id)
		switch {
		case member.GetWithdrawn():
			continue
		case member.GetRejection() != "":
			c.rejected = append(c.rejected, &scrubv1.MissingHost{
				Service: member.GetService(), Name: member.GetName(), Reason: "rejected the query: " + member.GetRejection(),
			})
		case len(member.GetCovered()) > 0:
			accepted[host], reported[host] = true, true
		default:
			accepted[host] = true
		}
		matched[host] = true
	}
	slices.SortFunc(c.rejected, func(a, b *scrubv1.MissingHost) int {
		return cmp.Or(cmp.Compare(a.GetService(), b.GetService()), cmp.Compare(a.GetName(), b.GetName()))
	})
	c.matched, c.accepted, c.reported = uint64(len(matched)), uint64(len(accepted)), uint64(len(reported))
}

func (c *counts) steps() (steps []*scrubv1.FunnelStep) {
	add := func(applies bool, name, label string, count uint64, loss bool) {
		if applies {
			steps = append(steps, &scrubv1.FunnelStep{Name: name, Label: label, Count: count, Loss: loss})
		}
	}
	const kept, lost = false, true
	e, trace := c.events, c.plan.GetTrace() != nil
	passed := "events passed WHERE"
	if trace {
		passed = "matches"
	}
	// Hosts may have attached since the query began.
	add(true, hostsAttached, "hosts attached", max(uint64(c.Query.GetHostsAttached()), c.matched), kept)
	add(!trace, hostsWithStream, "hosts have "+c.streams(), max(uint64(c.Query.GetHostsWithStream()), c.matched), kept)
	add(true, hostsMatched, "hosts chosen", c.matched, kept)
	add(true, hostsAccepted, "hosts did not refuse", c.accepted, kept)
	add(true, hostsReported, "hosts reported", c.reported, kept)
	add(true, eventsSeen, "events seen", e.GetSeen(), kept)
	add(e.GetSampledOut() > 0 || c.plan.GetSampling().GetEvents() > 0, eventsSampled, "events left out by sampling", e.GetSampledOut(), lost)
	add(true, eventsPassed, passed, e.GetPassed(), kept)
	add(true, eventsDropped, "events dropped for lack of memory", e.GetDropped(), lost)
	add(true, eventsFailed, "events failed in an expression", e.GetFailed(), lost)
	add(!engine.Streams(c.plan), eventsLate, "events came after their window closed", e.GetLate(), lost)
	add(c.plan.IsJoin(), rowsJoined, "rows joined", e.GetJoined(), kept)
	add(c.plan.GetGrouping().GetHaving() != nil, groupsRemoved, "groups removed by HAVING", c.Ledger.GetLife().GetGroupsRemoved(), lost)
	add(!trace, rows, "rows", c.rows, kept)
	return steps
}

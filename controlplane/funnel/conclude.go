package funnel

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// conclude names the first step that left nothing, if there is one, and gives the sentence.
func (c *counts) conclude() (cause, sentence string) {
	// An aggregate with no GROUP BY has a row even if no event reaches it.
	if c.rows > 0 && c.usable() > 0 && c.plan.GetTrace() == nil {
		if c.End != nil && !c.End.GetCompleteness().GetComplete() {
			return "", fmt.Sprintf("The answer has %s, but is incomplete: %s.", counted(c.rows, "row"), strings.Join(c.End.GetCompleteness().GetReasons(), "; "))
		}
		return "", fmt.Sprintf("The answer has %s%s.", counted(c.rows, "row"), c.soFar())
	}
	for _, stage := range []func() (string, string){c.blameServers, c.blameHosts, c.blameEvents, c.blameJoin} {
		if cause, sentence = stage(); sentence != "" {
			return cause, sentence
		}
	}
	return c.blameRest()
}

// usable is how many events went into the answer.
func (c *counts) usable() uint64 {
	if c.plan.IsJoin() {
		return c.events.GetJoined()
	}
	return c.events.GetPassed() - min(c.events.GetDropped()+c.events.GetFailed(), c.events.GetPassed())
}

func (c *counts) blameServers() (cause, sentence string) {
	switch start := time.Unix(0, c.Query.GetStart()); {
	case c.Query.End().Before(start):
		return "", "The query was cancelled before it started; run it again, with a shorter START IN."
	case c.Now.Before(start):
		return "", fmt.Sprintf("The query starts in %v; wait for that.", start.Sub(c.Now).Round(time.Second))
	case !c.Stored || c.Ledger.GetLoss() != 0:
		return "", "Redis lost this query's data, or was restarted; run the query again."
	case c.Ledger == nil && c.Collectors == 0:
		return "", `No collector is running, so nothing has been gathered; start one with "scrub collector".`
	case c.Ledger == nil:
		return "", "No collector has worked on the query yet; ask again in a moment, and if that changes nothing check the collectors' logs."
	}
	return "", ""
}

func (c *counts) blameHosts() (cause, sentence string) {
	switch {
	case c.matched == 0:
		return hostsMatched, `No host that the query chooses was attached while it ran; check its conditions on _service, _host and _labels against "scrub hosts".`
	case c.accepted == 0:
		h := c.rejected[0]
		return hostsAccepted, fmt.Sprintf("Every host refused the query, as %s did because %s; put that right and run it again.",
			h.GetName(), strings.TrimPrefix(h.GetReason(), "rejected the query: "))
	case c.reported == 0:
		return hostsReported, fmt.Sprintf(`No host has reported%s; check that hosts can reach an address in "scrub collectors".`, c.soFar())
	}
	return "", ""
}

func (c *counts) blameEvents() (cause, sentence string) {
	switch e := c.events; {
	case e.GetSeen() == 0:
		return eventsSeen, fmt.Sprintf("Nothing was logged to %s on %s%s; send it some traffic, or run the query for longer.",
			c.streams(), counted(c.reported, "host"), c.soFar())
	case e.GetPassed() == 0 && e.GetSampledOut() > 0 && e.GetThrottledRate() > 0:
		return eventsSampled, fmt.Sprintf("Hosts looked at only some of the %s, to stay within their CPU share, and none of those passed WHERE; make the condition cheaper, or run the query for longer.",
			counted(e.GetSeen(), "event"))
	case e.GetPassed() == 0 && e.GetSampledOut() > 0:
		return eventsSampled, fmt.Sprintf("Sampling left out %s of %s, and no other passed WHERE; raise the share in SAMPLE, or run the query for longer.",
			humanize.Comma(int64(e.GetSampledOut())), counted(e.GetSeen(), "event"))
	case e.GetPassed() == 0 && c.plan.GetTrace() != nil:
		return eventsPassed, fmt.Sprintf("The condition held on none of the %s of %s%s, or on none with a request id; loosen it, or trace for longer.",
			counted(e.GetSeen(), "event"), c.streams(), c.soFar())
	case e.GetPassed() == 0:
		return eventsPassed, fmt.Sprintf("WHERE let none of the %s through%s; loosen it, or GROUP BY its columns to see which values they have.",
			counted(e.GetSeen(), "event"), c.soFar())
	case e.GetDropped()+e.GetFailed() < e.GetPassed():
		return "", ""
	case e.GetFailed() >= e.GetDropped():
		return eventsFailed, fmt.Sprintf("An expression failed on %s, which left none (%s); guard it with CASE or a CAST.", counted(e.GetFailed(), "event"), c.failure())
	}
	return eventsDropped, "Hosts dropped every event for lack of memory; select less, add SAMPLE, or raise their MaxBytes."
}

func (c *counts) blameJoin() (cause, sentence string) {
	if !c.plan.IsJoin() || c.events.GetJoined() > 0 {
		return "", ""
	}
	for i, side := range c.events.GetSides() {
		switch {
		case i < len(c.plan.GetSides()) && c.plan.GetSides()[i].GetOptional():
		case side.GetPassed() == 0:
			return rowsJoined, fmt.Sprintf("None of the %s of %s met its conditions%s, so there was nothing to join; query that stream alone to see what it has.",
				counted(side.GetSeen(), "event"), side.GetName(), c.soFar())
		case side.GetWithoutId() >= side.GetPassed():
			return rowsJoined, fmt.Sprintf("No event of %s had a request id to join on; log with the request's context, or use hostsdk.WithRequestID.", side.GetName())
		}
	}
	if c.End == nil {
		return rowsJoined, "No rows have been joined yet, and each waits for WITHIN to pass first; wait, or shorten WITHIN."
	}
	return rowsJoined, "No request had rows in the streams that met ON and WHERE together; check that each service passes its context on, or lengthen WITHIN."
}

// blameRest is for a query whose events did reach the collectors.
func (c *counts) blameRest() (cause, sentence string) {
	switch removed := c.Ledger.GetLife().GetGroupsRemoved(); {
	case c.plan.GetTrace() != nil:
		return "", fmt.Sprintf("Hosts found %s%s.", counted(c.events.GetPassed(), "matching request"), c.soFar())
	case c.plan.Limit != nil && c.plan.GetLimit() == 0:
		return rows, "LIMIT 0 keeps no rows; raise it."
	case removed > 0:
		return groupsRemoved, fmt.Sprintf("HAVING removed %s%s, which left none; run the query without it to see their values.", counted(removed, "group"), c.soFar())
	case c.End == nil && !engine.Streams(c.plan):
		return rows, "Events are coming in, but no window has closed yet; wait for one, or shorten WINDOW."
	case c.events.GetLate() >= c.usable():
		return eventsLate, "Every event arrived too long after its window had closed; check the network between hosts and collectors."
	case len(c.Ledger.GetLife().GetProblems()) > 0:
		return rows, "Events passed, but " + c.Ledger.GetLife().GetProblems()[0] + "; change the query to avoid that."
	}
	return "", fmt.Sprintf("%s passed, and none was lost%s.", counted(c.usable(), "event"), c.soFar())
}

// failure gives one host's account of its failures.
func (c *counts) failure() string {
	for _, fault := range slices.Sorted(maps.Values(c.Ledger.GetLife().GetFaults())) {
		if why, ok := strings.CutPrefix(fault, "could not evaluate some events: "); ok {
			return why
		}
	}
	return "the hosts gave no reason"
}

func (c *counts) streams() string {
	var names []string
	for _, part := range scrubv1.Parts(c.Query) {
		if name := part.GetPlan().GetStream(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

func (c *counts) soFar() string {
	if c.End == nil {
		return " so far"
	}
	return ""
}

func counted(n uint64, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

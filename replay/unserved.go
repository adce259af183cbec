package replay

import (
	"fmt"

	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/report"
	"github.com/scrub/scrub/replay/request"
)

// unserved accounts for the rows of a protocol that the target turns out not to
// speak. A service often has one port for gRPC and another for HTTP, while its
// capture holds both, and that says nothing against the build.
type unserved struct {
	protocol request.Protocol
	tally    request.Tally
	rows     int
	groups   map[int]bool
}

// unproven reports whether no server has yet answered a request of this protocol.
// One that the baseline speaks is one that the target should.
func (r *run) unproven(protocol request.Protocol) bool {
	return !r.target.answered[protocol].Load() && (r.baseline == nil || !r.baseline.answered[protocol].Load())
}

// givenUp reports whether a protocol has been tried often enough.
func (r *run) givenUp(protocol request.Protocol) bool {
	return r.unproven(protocol) && r.target.foreign[protocol].Load() >= maxRefusals
}

func (u *unserved) add(g *collapse.Group) {
	if u.groups == nil {
		u.groups = map[int]bool{}
	}
	u.protocol, u.rows, u.groups[g.Index] = g.Request.Protocol, u.rows+1, true
	name := u.protocol.String()
	u.tally.Skip(request.Reason{
		Name: "other_protocol", Text: "in " + name + ", which the target does not serve", Flag: "a --target that serves " + name,
	}, g.Request.Origin, g.Count)
}

// describeUnserved moves the rows from a summary's used to its skipped. The run is
// incomplete if there is a sign that the target should have served them.
func (r *run) describeUnserved(summary *report.Report) {
	u := &r.unserved
	if u.rows == 0 {
		return
	}
	summary.Tally.Withdraw(&u.tally)
	summary.Used, summary.Skipped = summary.Tally.Used, summary.Tally.SkippedByName()
	summary.Distinct, summary.Planned = summary.Distinct-len(u.groups), summary.Planned-u.rows
	if !r.unproven(u.protocol) {
		summary.Incomplete = append(summary.Incomplete, fmt.Sprintf("%s requests were skipped after the target refused the first %d, but it took a later one", u.protocol, maxRefusals))
	} else if host, ok := sharedHost(r.table); ok {
		summary.Incomplete = append(summary.Incomplete, fmt.Sprintf(
			"the target does not serve %s, though %q served both protocols; if that is as it should be, choose requests with --method", u.protocol, host))
	}
}

// sharedHost returns an address at which requests of both protocols were recorded.
func sharedHost(table *collapse.Table) (host string, found bool) {
	first := map[string]request.Protocol{}
	for g := range table.All() {
		q := &g.Request
		if protocol, met := first[q.Host]; met && protocol != q.Protocol && q.Host != "" {
			return q.Host, true
		}
		first[q.Host] = q.Protocol
	}
	return "", false
}

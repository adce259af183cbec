package window

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// maxNamed is the most hosts that a verdict names.
	maxNamed = 100
	// quietAfter is how long a host may send nothing and still count as reporting.
	quietAfter = 3 * time.Second

	lossReason = "Redis lost data, restarted or failed over while the query ran, so some events or hosts may be unaccounted for"
)

// sealed reports whether the roster is known to have every host that belongs in a span.
func (m *Merger) sealed(s span) bool {
	return m.ledger.GetSealed() != 0 && m.ledger.GetSealed() <= s.from
}

// closable reports whether a span has nothing more to wait for, or has waited long enough.
func (m *Merger) closable(s span, now int64) bool {
	if now < s.due {
		return false
	}
	if now >= max(s.due+int64(m.cfg.Grace), m.heldUntil) {
		return true
	}
	// A verdict of complete must not rest on this machine's clock alone: if it ran ahead, a host
	// could still join.
	spoiled, witnessed, members := false, s.due < s.to, 0
	for _, member := range m.ledger.GetMembers() {
		from, to, isMember := m.owed(member, s)
		if !isMember {
			continue
		}
		members++
		rejected := member.GetRejection() != ""
		if from < to && reach(member) < to && !rejected {
			if !m.vanished(member, now) {
				return false
			}
			spoiled = true
		}
		spoiled = spoiled || rejected
		witnessed = witnessed || reach(member) >= s.due
	}
	return m.sealed(s) && (witnessed || spoiled || members == 0)
}

// vanished reports whether a member has been silent for so long that windows should stop waiting for
// it. They still name it as missing, and are revised if it comes back.
func (m *Merger) vanished(member *scrubv1.LedgerMember, now int64) bool {
	heard := max(reach(member), member.GetJoined(), m.start)
	return now >= max(heard+2*int64(m.cfg.Grace), m.heldUntil)
}

// judge gives the verdict on a span, whose counters and faults are in w.
func (m *Merger) judge(s span, w *scrubv1.LedgerWindow, problems ...string) *scrubv1.Completeness {
	c := &scrubv1.Completeness{Events: proto.CloneOf(w.GetEvents())}
	problems, s = append(m.joinReasons(s), problems...), m.needs(s)
	hosts, missing, absent := hostSet{}, hostSet{}, hostSet{}
	var absences uint32
	for id, member := range m.ledger.GetMembers() {
		from, to, isMember := m.owed(member, s)
		if !isMember {
			continue
		}
		c.Hosts += hosts.add(id)
		gap := absence(member, from, to)
		if gap != "" {
			absences += absent.add(id)
		}
		if reason := cmp.Or(gap, w.GetFaults()[id]); reason != "" && missing.add(id) > 0 {
			c.Missing = append(c.Missing, named(member, reason))
		}
	}
	c.HostsMissing, c.Missing = firstNamed(c.Missing)

	switch {
	case !m.sealed(s) && m.ledger.GetLoss() != 0:
		c.Reasons = append(c.Reasons, lossReason)
	case !m.sealed(s):
		c.Reasons = append(c.Reasons, "the control plane did not finish listing the query's hosts in time")
	case c.GetHosts() == 0:
		c.Reasons = append(c.Reasons, "no host was running the query")
	}
	all := counted(uint64(c.GetHosts()), "host")
	if absences > 0 {
		c.Reasons = append(c.Reasons, fmt.Sprintf("%d of %s did not report in full", absences, all))
	}
	if n := w.GetEvents().GetDropped(); n > 0 {
		c.Reasons = append(c.Reasons, fmt.Sprintf("hosts dropped %s to stay within their memory limit (MaxBytes)", counted(n, "event")))
	}
	if n := w.GetEvents().GetFailed(); n > 0 {
		c.Reasons = append(c.Reasons, counted(n, "event")+" could not be evaluated")
	}
	if c.GetHostsMissing() > 0 && len(c.GetReasons()) == 0 {
		c.Reasons = append(c.Reasons, fmt.Sprintf("%d of %s could not account for every event", c.GetHostsMissing(), all))
	}
	c.Reasons = slices.Concat(c.Reasons, w.GetProblems(), problems)
	c.Complete = proto.Bool(len(c.GetReasons()) == 0)
	return c
}

// absence says why a member's batches do not cover [from, to), if they do not.
func absence(member *scrubv1.LedgerMember, from, to int64) string {
	gap := uncovered(member.GetCovered(), from, to)
	switch {
	case gap == 0:
		return ""
	case member.GetRejection() != "":
		return "rejected the query: " + member.GetRejection()
	case reach(member) == 0:
		return "never reported"
	case reach(member) < to:
		return "stopped reporting at " + time.Unix(0, reach(member)).UTC().Format("15:04:05.000") + " UTC"
	}
	return fmt.Sprintf("has a gap of %v in its reports", max(time.Duration(gap).Round(time.Millisecond), time.Millisecond))
}

func (m *Merger) progress(now int64) *scrubv1.Progress {
	p := &scrubv1.Progress{Events: proto.CloneOf(m.ledger.GetLife().GetEvents())}
	hosts, reporting, rejected := hostSet{}, hostSet{}, hostSet{}
	for id, member := range m.ledger.GetMembers() {
		switch {
		case member.GetRejection() != "":
			if rejected.add(id) > 0 {
				p.Rejected = append(p.Rejected, named(member, member.GetRejection()))
			}
		case member.GetWithdrawn() || member.GetLast() != 0 && !m.Ended():
			continue
		case reach(member) >= now-int64(quietAfter):
			p.HostsReporting += reporting.add(id)
		}
		p.Hosts += hosts.add(id)
	}
	p.HostsRejected, p.Rejected = firstNamed(p.Rejected)
	return p
}

func named(member *scrubv1.LedgerMember, reason string) *scrubv1.MissingHost {
	return &scrubv1.MissingHost{Service: member.GetService(), Name: member.GetName(), Reason: reason}
}

func firstNamed(hosts []*scrubv1.MissingHost) (total uint32, first []*scrubv1.MissingHost) {
	slices.SortFunc(hosts, func(a, b *scrubv1.MissingHost) int {
		return cmp.Or(cmp.Compare(a.GetService(), b.GetService()), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetReason(), b.GetReason()))
	})
	return uint32(len(hosts)), hosts[:min(len(hosts), maxNamed)]
}

func counted(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

package controlplane

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/scrub/scrub/controlplane/assign"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// rosterTimeout bounds one write to a roster, so that one slow Redis node holds up no other query for long.
	rosterTimeout = 2 * time.Second
	// repairInterval is how often each running query's roster is checked for loss.
	repairInterval = time.Second
	// shortLife is the longest that a cancelled query can have run and still excuse hosts that never got it.
	shortLife = time.Second
	// memory is how long after a query's end sessions remember what passed about it.
	memory = 2 * callTimeout
)

// sessions are the registered hosts on this replica.
type sessions struct {
	wake chan struct{}

	mu   sync.Mutex
	all  map[*session]struct{}
	news map[*session]struct{} // those added, or with new streams, since the last take
}

func (s *sessions) add(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all[session], s.news[session] = struct{}{}, struct{}{}
	notify(s.wake)
}

func (s *sessions) remove(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, session)
	delete(s.news, session)
}

// take returns the sessions that are news, or all of them.
func (s *sessions) take(all bool) []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.news)
	if all {
		return slices.Collect(maps.Keys(s.all))
	}
	return slices.Collect(maps.Keys(s.news))
}

// enrolHosts puts this replica's hosts on the rosters of the queries that choose them, which lets
// their sessions lease those queries. It makes one write for each query, however many hosts there are.
func (s *Server) enrolHosts(ctx context.Context) {
	var backoff dial.Backoff
	checked := time.Now()
	for work, all := s.mirror.Work(), true; ; {
		sessions := s.sessions.take(all)
		var errs []error
		for _, q := range scrubv1.Parts(work.Queries...) {
			errs = append(errs, s.enrol(ctx, q, sessions))
		}
		if all {
			checked = s.tidy(ctx, sessions, checked)
		}
		var retry <-chan time.Time
		wake := s.sessions.wake
		if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
			s.log.Warn("cannot put hosts on a roster; trying again", "error", err)
			retry, wake = time.After(backoff.Next()), nil
		} else {
			backoff.Reset()
		}
		select {
		case <-wake:
		case <-retry:
		case <-work.Superseded:
		case <-ctx.Done():
			return
		}
		latest := s.mirror.Work()
		work, all = latest, latest != work || retry != nil
	}
}

func (s *Server) enrol(ctx context.Context, q *scrubv1.QueryRecord, sessions []*session) error {
	now := time.Now()
	joining := pick(sessions, func(h *assign.Host) bool { return h.Wants(q, now) })
	if len(joining) == 0 {
		return nil
	}
	if err := s.changeRoster(ctx, q, entries(q, joining, scrubv1.RosterAction_ROSTER_ACTION_JOIN)); err != nil {
		return err
	}
	for _, session := range joining {
		session.mu.Lock()
		session.host.Enrol(q.GetId())
		session.mu.Unlock()
		notify(session.wake)
	}
	return nil
}

// tidy deals with the queries that have ended. If one was cancelled as soon as it began, hosts that it
// never reached are withdrawn, so that the answer does not wait for them. It looks at the queries
// stopped since the given time, and returns the time to give next.
func (s *Server) tidy(ctx context.Context, sessions []*session, since time.Time) time.Time {
	now, live := time.Now(), map[string]bool{}
	for _, q := range scrubv1.Parts(s.mirror.Queries()...) {
		if now.Sub(q.End()) > memory {
			continue
		}
		live[q.GetId()] = true
		brief := q.GetStopped() != 0 && q.GetStopped()-q.GetStart() < int64(shortLife)
		if brief && q.End().After(since.Add(-shortLife)) {
			unreached := pick(sessions, func(h *assign.Host) bool { return h.Unsent(q) })
			s.tryRoster(ctx, q, entries(q, unreached, scrubv1.RosterAction_ROSTER_ACTION_WITHDRAW)...)
		}
	}
	for _, session := range sessions {
		session.mu.Lock()
		session.host.Forget(func(id string) bool { return live[id] })
		session.mu.Unlock()
	}
	return now
}

func pick(sessions []*session, chosen func(*assign.Host) bool) (picked []*session) {
	for _, session := range sessions {
		session.mu.Lock()
		if chosen(&session.host) {
			picked = append(picked, session)
		}
		session.mu.Unlock()
	}
	return picked
}

func entries(q *scrubv1.QueryRecord, sessions []*session, action scrubv1.RosterAction) []*scrubv1.RosterEntry {
	list := make([]*scrubv1.RosterEntry, len(sessions))
	for i, session := range sessions {
		list[i] = session.entry(q, action)
	}
	return list
}

func (s *Server) changeRoster(ctx context.Context, q *scrubv1.QueryRecord, entries []*scrubv1.RosterEntry) error {
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	return s.store.ChangeRoster(ctx, q, &scrubv1.RosterChange{At: time.Now().UnixNano(), Entries: entries})
}

// tryRoster records why hosts will not report. If it fails they are named as missing, without the reason.
func (s *Server) tryRoster(ctx context.Context, q *scrubv1.QueryRecord, entries ...*scrubv1.RosterEntry) {
	if len(entries) == 0 {
		return
	}
	if err := s.changeRoster(ctx, q, entries); err != nil && ctx.Err() == nil {
		s.log.Warn("cannot update a roster", "query", q.GetId(), "error", err)
	}
}

// seal puts every chosen host in the fleet on a roster, whichever replica it is attached to. No window
// is complete without a seal, so a replica that is slow to enrol its own hosts cannot hide them.
//
// A roster that Redis lost may have had a host that has since left the fleet, and that runs the query
// still. So the new one is whole only once any such host's lease has run out.
func (s *Server) seal(ctx context.Context, q *scrubv1.QueryRecord, at, loss int64) error {
	change, hosts := &scrubv1.RosterChange{At: at, Seals: true, Loss: loss}, s.mirror.Hosts()
	made := time.Unix(0, q.GetStart()).Add(-q.GetPlan().GetStartIn().AsDuration())
	if departure := s.mirror.LastDeparture(); loss != 0 && departure.After(made) {
		change.DoubtUntil = departure.Add(s.cfg.LeaseTTL).UnixNano()
	}
	for _, part := range scrubv1.Parts(q) {
		for _, host := range hosts {
			if assign.Chooses(part, host) {
				member := host.GetInfo().Member(part.GetId())
				change.Entries = append(change.Entries, &scrubv1.RosterEntry{Action: scrubv1.RosterAction_ROSTER_ACTION_JOIN, Host: member})
			}
		}
	}
	return s.store.ChangeRoster(ctx, q, change)
}

// repairRosters seals again the rosters that Redis has lost, or whose maker died before sealing them.
func (s *Server) repairRosters(ctx context.Context) {
	for serve.Sleep(ctx, repairInterval) {
		work := s.mirror.Work()
		for _, q := range work.Queries {
			now := time.Now()
			if work.Stale != nil || !q.RunsAt(now) || now.Sub(time.Unix(0, q.GetStart())) < repairInterval {
				continue
			}
			if err := s.repair(ctx, q); err != nil && ctx.Err() == nil {
				s.log.Warn("cannot check a roster", "query", q.GetId(), "error", err)
			}
		}
	}
}

func (s *Server) repair(ctx context.Context, q *scrubv1.QueryRecord) error {
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	sealed, loss, err := s.store.Sealed(ctx, q)
	if sealed || err != nil {
		return err
	}
	if err := s.mirror.Sync(ctx); err != nil {
		return err
	}
	return s.seal(ctx, q, time.Now().UnixNano(), loss)
}

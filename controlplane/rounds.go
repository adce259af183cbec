package controlplane

import (
	"context"
	"maps"
	"slices"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// relayRounds passes each trace's rounds from Redis to this replica's hosts. While no trace runs, it
// only waits for the next query.
func (s *Server) relayRounds(ctx context.Context) {
	var relayed map[string]uint64
	for {
		work, latest := s.mirror.Work(), map[string]uint64{}
		for _, q := range work.Queries {
			if q.GetPlan().GetTrace() != nil && q.RunsAt(time.Now()) {
				latest[q.GetId()] = s.relayRound(ctx, q, relayed[q.GetId()])
			}
		}
		var again <-chan time.Time
		if relayed = latest; len(relayed) > 0 {
			again = time.After(traceTick)
		}
		select {
		case <-again:
		case <-work.Superseded:
		case <-ctx.Done():
			return
		}
	}
}

// relayRound relays a trace's round if it is later than the one given, and returns the latest's number.
func (s *Server) relayRound(ctx context.Context, q *scrubv1.QueryRecord, relayed uint64) uint64 {
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	round, _ := s.store.Round(ctx, q) // If Redis stays away, timelines name this replica's hosts as silent.
	if round.GetNumber() <= relayed {
		return relayed
	}
	s.sessions.mu.Lock()
	all := slices.Collect(maps.Keys(s.sessions.all))
	s.sessions.mu.Unlock()
	for _, session := range all {
		session.mu.Lock()
		session.rounds = append(slices.DeleteFunc(session.rounds, func(r *scrubv1.TraceRound) bool { return r.GetQueryId() == q.GetId() }), round)
		session.mu.Unlock()
		notify(session.wake)
	}
	return round.GetNumber()
}

// sendRounds sends the host the rounds that it has not had.
func (s *session) sendRounds() error {
	s.mu.Lock()
	rounds := s.rounds
	s.rounds = nil
	s.mu.Unlock()
	if len(rounds) == 0 {
		return nil
	}
	return s.stream.Send(&scrubv1.AttachResponse{Rounds: rounds})
}

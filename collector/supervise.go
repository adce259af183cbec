package collector

import (
	"context"
	"sync"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// recentlyEnded is how far back a collector looks for ended queries that still lack their last answer.
const recentlyEnded = 10 * time.Minute

// mergers tracks the goroutines that merge queries, one for each.
type mergers struct {
	wake chan struct{}

	mu      sync.Mutex
	running map[string]chan struct{}        // each one's nudges
	wanted  map[string]*scrubv1.QueryRecord // queries that have work and no goroutine
}

// nudge says that there may be something to do for a query.
func (m *mergers) nudge(q *scrubv1.QueryRecord) {
	m.mu.Lock()
	defer m.mu.Unlock()
	wake, running := m.running[q.GetId()]
	if !running {
		m.wanted[q.GetId()], wake = q, m.wake
	}
	select {
	case wake <- struct{}{}:
	default:
	}
}

// retire removes a query's goroutine, unless a nudge has come since it last looked.
func (m *mergers) retire(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.running[id]) > 0 {
		return false
	}
	delete(m.running, id)
	return true
}

// supervise starts a merger for each query that is new, has changed or has late batches, until ctx ends.
func (s *Server) supervise(ctx context.Context, tasks *sync.WaitGroup) {
	var known map[string]*scrubv1.QueryRecord
	for work := s.mirror.Work(); ; work = s.mirror.Work() {
		known = s.nudgeChanged(known)
		for current := true; current; {
			select {
			case <-s.mergers.wake:
				s.startWanted(ctx, tasks)
			case <-work.Superseded:
				current = false
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s *Server) nudgeChanged(known map[string]*scrubv1.QueryRecord) map[string]*scrubv1.QueryRecord {
	current := make(map[string]*scrubv1.QueryRecord, len(known))
	for _, q := range s.mirror.Queries() {
		current[q.GetId()] = q
		unfinished := q.GetState() == scrubv1.QueryState_QUERY_STATE_RUNNING || time.Since(q.End()) < recentlyEnded
		if q != known[q.GetId()] && unfinished {
			s.mergers.nudge(q)
		}
	}
	return current
}

func (s *Server) startWanted(ctx context.Context, tasks *sync.WaitGroup) {
	s.mergers.mu.Lock()
	defer s.mergers.mu.Unlock()
	for id, q := range s.mergers.wanted {
		m := &merger{Server: s, query: q, nudges: make(chan struct{}, 1)}
		s.mergers.running[id] = m.nudges
		tasks.Go(func() { m.run(ctx) })
	}
	clear(s.mergers.wanted)
}

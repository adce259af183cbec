package collector

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/collector/window"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// A merger reads the inbox this often: at most, while a window is waiting to close, and otherwise.
	minPause, closingPause, openPause = 5 * time.Millisecond, 25 * time.Millisecond, 250 * time.Millisecond
	// standbyPause is how often the other collectors check that the merger is still there.
	standbyPause = 500 * time.Millisecond
	// Merged state is stored after commitInterval, or once commitBytes of the inbox have gone into it.
	firstCommit, commitInterval, commitBytes = 200 * time.Millisecond, time.Second, 32 << 20
	// stallTime is a wait for Redis long enough that hosts must have been held up too.
	stallTime = time.Second
)

// merger does the I/O around one query's window.Merger. Every collector has one for each query; that
// which holds the claim works, and the others stand by.
type merger struct {
	*Server
	query  *scrubv1.QueryRecord
	nudges chan struct{}

	state      *window.Merger // nil unless this is the one at work
	position   store.Position
	pending    int // bytes applied since the last commit
	nextCommit time.Time
	claimTook  time.Duration
	// asOf is the latest time at which everything then in the inbox has been applied. It stands in for
	// the clock, so that a backlog delays windows instead of spoiling them. It moves to mark.time once
	// the entry mark.last has been applied.
	asOf time.Time
	mark struct {
		time time.Time
		last int64
	}
}

func (m *merger) run(ctx context.Context) {
	defer m.release(ctx)
	var backoff dial.Backoff
	for {
		select {
		case <-m.nudges:
		default:
		}
		pause, done, err := m.round(ctx)
		if err == nil && (done || m.state != nil) {
			err = m.forward(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, store.ErrConflict):
			m.drop()
		case err != nil:
			m.log.Warn("cannot merge a query; trying again", "query", m.query.GetId(), "error", err)
			m.drop()
			pause, done = backoff.Next(), time.Now().After(m.query.KeptUntil())
		default:
			backoff.Reset()
		}
		if done {
			m.release(ctx)
			if m.mergers.retire(m.query.GetId()) {
				return
			}
		}
		m.wait(ctx, pause)
	}
}

// wait pauses, though a merger at work wakes for a nudge. The slower Redis is the longer it rests, so
// that reading inboxes does not crowd out the batches that fill them.
func (m *merger) wait(ctx context.Context, pause time.Duration) {
	rest := min(max(minPause, 4*m.claimTook), stallTime)
	if pause == 0 || !serve.Sleep(ctx, rest) {
		return
	}
	nudges := m.nudges
	if m.state == nil {
		nudges = nil
	}
	select {
	case <-nudges:
	case <-time.After(pause - rest):
	case <-ctx.Done():
	}
}

func (m *merger) drop() {
	*m = merger{Server: m.Server, query: m.query, nudges: m.nudges}
}

func (m *merger) release(ctx context.Context) {
	if m.state != nil {
		m.drop()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = m.store.Release(ctx, m.query, m.presence.ID()) // If this fails, the claim runs out.
	}
}

// round applies a page of the inbox and stores the outcome if it is time to. It says how long to
// pause, and whether the query needs nothing more.
func (m *merger) round(ctx context.Context) (pause time.Duration, done bool, err error) {
	began := time.Now()
	claim, err := m.store.Claim(ctx, m.query, m.presence.ID(), m.position)
	if err != nil || claim.Idle {
		return 0, err == nil, err
	}
	if !claim.Mine {
		m.drop()
		return standbyPause, false, nil
	}
	m.claimTook = time.Since(began)
	stalled := m.claimTook > stallTime
	m.refreshQuery(ctx)
	if claim.Position.Version != m.position.Version {
		if err := m.resume(ctx, claim); err != nil {
			return 0, false, err
		}
	} else if stalled {
		m.state.Hold(time.Now())
	}
	if err := m.apply(claim, began); err != nil {
		return 0, false, err
	}
	if err := m.loadParcels(ctx); err != nil {
		return 0, false, err
	}
	backlog := claim.Position.Applied < claim.Last
	if m.state.Due(m.query, m.asOf) || m.pending > commitBytes || began.After(m.nextCommit) || m.state.Ended() && !backlog {
		if err := m.commit(ctx); err != nil {
			return 0, false, err
		}
	}
	if backlog || m.state.Ended() || m.state.Behind() {
		return 0, false, nil
	}
	return min(max(time.Until(m.state.NextEnd(m.query)), closingPause), openPause), false, nil
}

// resume starts again from what is stored.
func (m *merger) resume(ctx context.Context, claim store.Claim) error {
	m.drop()
	ledger, err := m.store.Ledger(ctx, m.query)
	if err != nil {
		return err
	}
	m.state = window.New(m.query, ledger, claim.Loss, m.rules, func(start int64) ([]byte, error) {
		return m.store.Table(ctx, m.query, start)
	})
	m.state.Hold(time.Now())
	m.asOf, m.nextCommit = time.Unix(0, m.query.GetStart()), time.Now().Add(firstCommit)
	return nil
}

func (m *merger) apply(claim store.Claim, began time.Time) error {
	for _, entry := range claim.Entries {
		if err := m.state.Apply(entry); err != nil {
			return err
		}
	}
	m.position, m.pending = claim.Position, m.pending+claim.Bytes
	if m.position.Applied >= claim.Last {
		m.mark.time, m.mark.last = began, claim.Last
	}
	if m.position.Applied >= m.mark.last {
		if m.mark.time.After(m.asOf) {
			m.asOf = m.mark.time
		}
		m.mark.time, m.mark.last = began, claim.Last
	}
	return nil
}

// refreshQuery picks up an extension or a cancellation, and settles a deadline that has passed.
func (m *merger) refreshQuery(ctx context.Context) {
	if m.query.GetState() != scrubv1.QueryState_QUERY_STATE_RUNNING {
		return
	}
	if q := m.mirror.Query(m.query.GetId()); q.GetDeadline() >= m.query.GetDeadline() {
		m.query = q
	}
	if m.query.GetState() != scrubv1.QueryState_QUERY_STATE_RUNNING || m.query.RunsAt(time.Now()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stallTime)
	defer cancel()
	if q, err := m.queries.Expire(ctx, m.query.GetId()); err == nil {
		m.query = q
	} else if time.Since(m.query.End()) > m.rules.Grace {
		// The answer should not wait for etcd, and it is true of the span that it states in any case.
		m.log.Warn("ending a query without etcd", "query", m.query.GetId(), "error", err)
		m.query = proto.CloneOf(m.query)
		m.query.State = scrubv1.QueryState_QUERY_STATE_EXPIRED
	}
}

func (m *merger) commit(ctx context.Context) error {
	began := time.Now()
	step, err := m.state.Step(m.query, m.asOf)
	if err != nil {
		return err
	}
	if why := step.End.GetState(); why == scrubv1.QueryState_QUERY_STATE_LIMIT_REACHED && m.query.RunsAt(began) {
		stopping, cancel := context.WithTimeout(ctx, stallTime)
		defer cancel()
		// If this fails the hosts run on, and their next batch brings another try.
		if q, _, err := m.queries.Stop(stopping, m.query.GetId(), why); err == nil {
			m.query = q
		}
	}
	if m.position, err = m.store.Commit(ctx, m.query, m.position, step, m.limits); err != nil {
		return err
	}
	m.deleteSpent(ctx)
	// A huge table is stored less often, so that storing it leaves time to merge.
	m.pending, m.nextCommit = 0, time.Now().Add(max(commitInterval, 4*time.Since(began)))
	return nil
}

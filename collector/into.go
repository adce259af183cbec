package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/scrub/scrub/collector/into"
	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// appendBytes is how much of a query's events is gathered before it goes to the spool.
const appendBytes = 1 << 20

// divert sends the rows in batches INTO their query's key, if that is where they go. It takes the rows
// out of each batch that it has dealt with, and leaves the count of those that are synced, so after an
// error it may be called again.
func (r *reporter) divert(ctx context.Context, q *scrubv1.QueryRecord, batches []*scrubv1.Batch) error {
	if !into.Direct(q.GetPlan()) {
		return nil
	}
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *scrubv1.Batch) bool { return len(b.GetData()) == 0 })
	if len(batches) == 0 {
		return nil
	}
	granted, full, err := r.grant(ctx, q, batches)
	if err != nil {
		return err
	}
	for i, batch := range batches {
		stored, problem, err := r.spoolEvents(ctx, q, into.Batch(q, r.host, batch, granted[i]))
		switch {
		case errors.Is(err, spool.ErrFull):
			// Holding the batch back would hold up the host's other queries for as long as the archive is away.
			problem = "a collector's spool was full, so rows were lost: check that it can write to the archive"
		case err != nil:
			return err
		case full && granted[i] == 0:
			problem = "the capture reached the limit of " + humanize.IBytes(uint64(r.maxCaptureBytes)) + ", and was stopped"
		}
		if batch.Data, batch.Rows = nil, stored; problem != "" {
			batch.Counters = cmp.Or(batch.GetCounters(), &scrubv1.Counters{})
			batch.Counters.Problem = problem
		}
	}
	return nil
}

// grant says how many rows of each batch are within the query's limits, and stops a capture that is full.
func (r *reporter) grant(ctx context.Context, q *scrubv1.QueryRecord, batches []*scrubv1.Batch) (rows []int64, full bool, err error) {
	maxBytes := int64(store.MaxCount)
	if q.GetPlan().GetCapture() {
		maxBytes = r.maxCaptureBytes
	}
	if rows, full, err = r.store.Grant(ctx, q, r.host, batches, maxBytes); full && q.GetStopped() == 0 {
		stopping, cancel := context.WithTimeout(ctx, stallTime)
		defer cancel()
		// If this fails the hosts run on, and their next batch brings another try.
		_, _, _ = r.queries.Stop(stopping, q.GetId(), scrubv1.QueryState_QUERY_STATE_LIMIT_REACHED)
	}
	return rows, full, err
}

// spoolEvents syncs a query's events to the spool. It returns how many rows that was, and the first
// reason for which one could not be made an event.
func (s *Server) spoolEvents(ctx context.Context, q *scrubv1.QueryRecord, events iter.Seq2[into.Event, error]) (stored uint64, problem string, err error) {
	var lines []byte
	var rows uint64
	flush := func() error {
		err := s.deliveries.append(ctx, q, lines)
		if err == nil {
			stored, lines = rows, lines[:0]
		}
		return err
	}
	for e, err := range events {
		if err == nil {
			lines, err = e.AppendTo(lines)
		}
		if errors.Is(err, event.ErrTooLarge) {
			problem = cmp.Or(problem, "rows were left out for being over the limit of "+strconv.Itoa(event.SizeLimit(e.Key)>>20)+" MiB on one event")
		} else if err != nil {
			problem = cmp.Or(problem, fmt.Sprintf("rows could not be sent INTO their key: %v", err))
		} else if e.IsRow {
			rows++
		}
		if len(lines) >= appendBytes {
			if err := flush(); err != nil {
				return stored, problem, err
			}
		}
	}
	if len(lines) > 0 {
		err = flush()
	}
	return stored, problem, err
}

// forward sends the results that have been stored since the last call INTO the query's key. It goes by
// what Redis holds, so a collector that takes over sends the very same events.
func (m *merger) forward(ctx context.Context) error {
	if m.query.GetPlan().GetInto() == "" || into.Direct(m.query.GetPlan()) {
		return nil
	}
	head, err1 := m.store.Head(ctx, m.query)
	delivery, err2 := m.store.Delivery(ctx, m.query)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	for after := max(delivery.Forwarded, head.Trimmed); after < head.Last; {
		results, err := m.store.Results(ctx, m.query, head, after)
		if len(results) == 0 {
			return err
		}
		for _, result := range results {
			after++
			_, problem, err := m.spoolEvents(ctx, m.query, into.Result(m.query, result.StoredResult, head.Born+after, result.MaxRows))
			if err == nil && problem != "" {
				err = m.store.SetUndelivered(ctx, m.query, problem)
			}
			if err != nil {
				return err
			}
		}
		if err := m.store.SetForwarded(ctx, m.query, head, after); err != nil {
			return err
		}
	}
	return nil
}

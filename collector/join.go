package collector

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// loadBytes is about the most of a join's rows that one round reads, so that it ends well within its claim.
const loadBytes = 16 << 20

// addSide stores batches for the side of the join q that has the given id.
func (r *reporter) addSide(ctx context.Context, q *scrubv1.QueryRecord, id string, batches []*scrubv1.Batch) error {
	_, side, _ := scrubv1.CutSide(id)
	parts := make([]store.SideBatch, len(batches))
	for i, batch := range batches {
		parts[i] = divide(q.GetPlan().GetSides()[side].GetPlan(), batch)
		if p := parts[i].Parcel; p != nil {
			p.Side, p.Incarnation = uint32(side), r.host.GetIncarnation()
		}
	}
	return r.store.AddSideBatches(ctx, q, r.host.Member(id), parts, engine.JoinReach(q.GetPlan()), r.limits)
}

// divide sorts a batch's rows into buckets. Rows that cannot be read count as events that failed.
func divide(side *scrubv1.Plan, batch *scrubv1.Batch) store.SideBatch {
	bare := &scrubv1.Batch{Sequence: batch.GetSequence(), From: batch.GetFrom(), To: batch.GetTo(), Counters: batch.GetCounters(), Last: batch.GetLast()}
	split, err := engine.SplitRows(side, batch.GetData(), store.Buckets)
	if err != nil {
		bare.Counters = &scrubv1.Counters{}
		proto.Merge(bare.Counters, batch.GetCounters())
		bare.Counters.Failed, bare.Counters.Failure = bare.Counters.GetFailed()+max(batch.GetRows(), 1), err.Error()
	}
	if err != nil || split.Rows == 0 {
		return store.SideBatch{Batch: bare}
	}
	parcel := &scrubv1.Parcel{Sequence: batch.GetSequence(), Rows: split.Rows, Bytes: uint64(len(batch.GetData())), First: split.First, Last: split.Last}
	for bucket, rows := range split.Buckets {
		if len(rows) > 0 {
			parcel.Buckets |= 1 << bucket
		}
	}
	return store.SideBatch{Batch: bare, Parcel: parcel, Buckets: split.Buckets}
}

// loadParcels gives a join the next of the rows that it lacks.
func (m *merger) loadParcels(ctx context.Context) error {
	parcels := m.state.Unloaded(loadBytes)
	if len(parcels) == 0 {
		return nil
	}
	rows, err := m.store.Parcels(ctx, m.query, parcels)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = m.state.Load(rows[i])
	}
	return err
}

// deleteSpent removes the rows that the stored ledger no longer names.
func (m *merger) deleteSpent(ctx context.Context) {
	if spent := m.state.Spent(); len(spent) > 0 {
		if err := m.store.DeleteParcels(ctx, m.query, spent); err != nil && ctx.Err() == nil {
			m.log.Warn("cannot delete a join's old rows; they will expire", "query", m.query.GetId(), "error", err)
		}
	}
}

package store

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// The rows of a join wait outside the query's hash, so that they spread over a cluster. Each batch is
// divided between Buckets by request id, and each part is a string:
//
//	scrub:{ID.BUCKET}:SIDE:INCARNATION:SEQUENCE
//
// A batch never changes, so storing it again changes nothing. Its rows are stored before its inbox
// entry, whose Parcel says what there should be, so a bucket that loses rows is found out.

// Buckets is how many buckets a join has.
const Buckets = 16

// parcelPatience is how long, beyond twice the reach of WITHIN, rows wait for a collector to join them.
const parcelPatience = 15 * time.Minute

// SideBatch is a batch of one side of a join. Parcel is nil if it has no rows.
type SideBatch struct {
	// Batch has no data. Its rows are in Buckets.
	Batch   *scrubv1.Batch
	Parcel  *scrubv1.Parcel
	Buckets [][]byte
}

func parcelKey(q *scrubv1.QueryRecord, p *scrubv1.Parcel, bucket int) string {
	return fmt.Sprintf("scrub:{%s.%d}:%d:%s:%d", q.GetId(), bucket, p.GetSide(), p.GetIncarnation(), p.GetSequence())
}

// AddSideBatches stores one host's batches for one side of the join q, as AddBatches does for other
// queries. reach is the join's longest WITHIN.
func (s *Store) AddSideBatches(ctx context.Context, q *scrubv1.QueryRecord, member *scrubv1.HostInfo, batches []SideBatch, reach time.Duration, limits Limits) error {
	pipe, args := s.client.Pipeline(), batchArgs(q, member, limits)
	for _, b := range batches {
		for bucket, rows := range b.Buckets {
			if len(rows) > 0 {
				pipe.Set(ctx, parcelKey(q, b.Parcel, bucket), rows, 2*reach+parcelPatience)
			}
		}
		entry, err := proto.Marshal(&scrubv1.InboxEntry{Host: member, Batch: b.Batch, Parcel: b.Parcel})
		if err != nil {
			return err
		}
		args = append(args, b.Batch.GetSequence(), entry, "", 0)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return failed("store the rows of a join", err)
	}
	return s.addEntries(ctx, q, args)
}

// byBucket returns, for each bucket, the keys of the parcels' rows in it and which parcel each is of.
func byBucket(q *scrubv1.QueryRecord, parcels []*scrubv1.Parcel) (keys [Buckets][]string, owners [Buckets][]int) {
	for i, p := range parcels {
		for bucket := range Buckets {
			if p.GetBuckets()&(1<<bucket) != 0 {
				keys[bucket], owners[bucket] = append(keys[bucket], parcelKey(q, p, bucket)), append(owners[bucket], i)
			}
		}
	}
	return keys, owners
}

// Parcels returns the rows of each parcel, as far as the buckets still have them.
func (s *Store) Parcels(ctx context.Context, q *scrubv1.QueryRecord, parcels []*scrubv1.Parcel) ([][]string, error) {
	keys, owners := byBucket(q, parcels)
	pipe, replies := s.client.Pipeline(), map[int]*redis.SliceCmd{}
	for bucket := range Buckets {
		if len(keys[bucket]) > 0 {
			replies[bucket] = pipe.MGet(ctx, keys[bucket]...)
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, failed("read the rows of a join", err)
	}
	rows := make([][]string, len(parcels))
	for bucket, reply := range replies {
		for i, value := range reply.Val() {
			if text, ok := value.(string); ok {
				rows[owners[bucket][i]] = append(rows[owners[bucket][i]], text)
			}
		}
	}
	return rows, nil
}

// DeleteParcels removes parcels' rows. Any that it misses expire.
func (s *Store) DeleteParcels(ctx context.Context, q *scrubv1.QueryRecord, parcels []*scrubv1.Parcel) error {
	keys, _ := byBucket(q, parcels)
	pipe := s.client.Pipeline()
	for _, inBucket := range keys {
		if len(inBucket) > 0 {
			pipe.Unlink(ctx, inBucket...)
		}
	}
	_, err := pipe.Exec(ctx)
	return failed("delete the rows of a join", err)
}

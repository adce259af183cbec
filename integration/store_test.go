package integration

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/stack"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestTheStoreTakesEachBatchOnceInAnyOrder(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
		ctx, redis := t.Context(), newFleet(t, cfg).backends.Redis
		s, limits := store.New(redis), store.Limits{InboxBytes: 1 << 20, ResultBytes: 1 << 20}
		q := &scrubv1.QueryRecord{Id: "q", Deadline: time.Now().Add(time.Hour).UnixNano()}
		must(0, s.Create(ctx, q))(t)

		random := rand.New(rand.NewPCG(1, 2))
		var want []uint64
		for range 100 {
			var batches []*scrubv1.Batch
			for range 3 {
				// The high numbers have more digits than Lua prints by default.
				n := choose[uint64](random, 1, store.MaxCount-60) + random.Uint64N(60)
				if batches = append(batches, &scrubv1.Batch{Sequence: n}); !slices.Contains(want, n) {
					want = append(want, n)
				}
			}
			must(0, s.AddBatches(ctx, q, &scrubv1.HostInfo{Incarnation: "h"}, batches, false, limits))(t)
		}
		claim := must(s.Claim(ctx, q, "first", store.Position{}))(t)
		var got []uint64
		for _, entry := range claim.Entries {
			got = append(got, entry.GetBatch().GetSequence())
		}
		if !slices.Equal(got, want) || claim.Loss != 0 {
			t.Errorf("the inbox has %v with loss %d, want %v", got, claim.Loss, want)
		}
		err := s.AddBatches(ctx, q, &scrubv1.HostInfo{Incarnation: "h"}, []*scrubv1.Batch{{Sequence: 99}}, false, store.Limits{InboxBytes: 1})
		if !errors.Is(err, store.ErrBacklog) {
			t.Errorf("a full inbox gave %v", err)
		}

		// Of two mergers that start from the same state, only one gets to store its result.
		step := scrubv1.MergeStep{Results: []*scrubv1.StoredResult{{Kind: scrubv1.ResultKind_RESULT_KIND_FINAL}}}
		must(s.Commit(ctx, q, claim.Position, step, limits))(t)
		if _, err := s.Commit(ctx, q, claim.Position, step, limits); !errors.Is(err, store.ErrConflict) {
			t.Errorf("the second commit gave %v", err)
		}
		if head, next := must(s.Head(ctx, q))(t), must(s.Claim(ctx, q, "first", store.Position{}))(t); head.Last != 1 || len(next.Entries) != 0 {
			t.Errorf("there are %d results and %d entries waiting", head.Last, len(next.Entries))
		}
		if ttl := must(redis.TTL(ctx, "scrub:{q}").Result())(t); ttl <= 0 {
			t.Errorf("the query's data never expires: %v", ttl)
		}
	})
}

package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// storeTime is how long a collector tries to store a host's batches before it sends the host elsewhere.
	storeTime = 10 * time.Second
	// storeWidth is how many of one host's queries it stores at once.
	storeWidth = 16
)

type service struct {
	scrubv1.UnimplementedCollectorServiceServer
	*Server
}

// reporter is the collector's end of one Report stream. It handles one message at a time.
type reporter struct {
	*Server
	stream  scrubv1.CollectorService_ReportServer
	host    *scrubv1.HostInfo
	account account
}

func (s service) Report(stream scrubv1.CollectorService_ReportServer) error {
	r := &reporter{Server: s.Server, stream: stream, account: account{pool: s.credit}}
	defer r.account.reserveAtMost(0)
	s.counts.hosts.Add(1)
	defer s.counts.hosts.Add(-1)
	requests := serve.Receive(stream.Context(), stream.Recv)
	for {
		request, ok := await(stream.Context(), &r.account, requests, s.stopping)
		if !ok {
			return cmp.Or(stream.Context().Err(), serve.ErrStopping)
		}
		if request.Err != nil {
			return serve.Hangup(request.Err)
		}
		if err := r.handle(stream.Context(), request.Message); err != nil {
			return err
		}
	}
}

func (r *reporter) handle(ctx context.Context, request *scrubv1.ReportRequest) error {
	if r.host == nil {
		if err := serve.CheckHost(request.GetHost()); err != nil {
			return err
		}
		r.host = request.GetHost().Brief()
		if err := r.stream.Send(&scrubv1.ReportResponse{Credit: standingCredit}); err != nil {
			return err
		}
	}
	demand := request.GetDemand()
	if len(request.GetBatches()) > 0 {
		if err := r.take(ctx, request.GetBatches()); err != nil {
			return err
		}
		request.Batches = nil // Their credit is back in the pool, so their memory must not wait for the next loan.
	}
	if demand == nil {
		return nil
	}
	grant, err := r.account.borrow(ctx, demand)
	if err != nil {
		return err
	}
	return r.stream.Send(&scrubv1.ReportResponse{Credit: uint64(grant)})
}

// take stores batches and acknowledges them.
func (r *reporter) take(ctx context.Context, batches []*scrubv1.Batch) error {
	var bytes int64
	byQuery := map[string][]*scrubv1.Batch{}
	response := &scrubv1.ReportResponse{}
	acknowledge := func(batch *scrubv1.Batch, refusal string) {
		if refusal != "" {
			r.counts.refused.Add(1)
		}
		response.Acks = append(response.Acks, &scrubv1.Ack{QueryId: batch.GetQueryId(), Sequence: batch.GetSequence(), Refusal: refusal})
	}
	for _, batch := range batches {
		bytes += int64(proto.Size(batch))
		if flaw := flaw(batch); flaw != "" {
			acknowledge(batch, flaw)
		} else {
			byQuery[batch.GetQueryId()] = append(byQuery[batch.GetQueryId()], batch)
		}
	}
	if bytes > r.account.balance() {
		return status.Errorf(codes.ResourceExhausted, "the host sent %d bytes with credit for %d", bytes, r.account.balance())
	}
	unknown, err := r.persistAll(ctx, byQuery)
	if err != nil {
		r.counts.storeErrors.Add(1)
		return status.Error(codes.Unavailable, err.Error())
	}
	for id, batches := range byQuery {
		refusal := ""
		if slices.Contains(unknown, id) {
			refusal = "the query is unknown, or ended too long ago"
		}
		for _, batch := range batches {
			acknowledge(batch, cmp.Or(refusal, batch.GetCounters().GetProblem()))
		}
	}
	r.counts.batches.Add(int64(len(batches)))
	r.counts.bytes.Add(bytes)
	response.Credit = uint64(r.account.settle(bytes))
	return r.stream.Send(response)
}

// flaw says why a batch can never be stored, if it cannot.
func flaw(batch *scrubv1.Batch) string {
	switch {
	case batch.GetSequence() == 0 || batch.GetSequence() > store.MaxCount || batch.GetRows() > store.MaxCount:
		return "the batch's sequence number or count of rows is out of range"
	case batch.GetFrom() <= 0 || batch.GetFrom() >= batch.GetTo():
		return "the batch covers no time"
	case len(batch.GetData()) > scrubv1.MaxBatchBytes:
		return fmt.Sprintf("the batch is over the limit of %d MiB", scrubv1.MaxBatchBytes>>20)
	}
	return ""
}

// persistAll stores several queries' batches side by side, so that a host with many queries does not
// wait for a round trip to Redis for each. It returns the ids of those that do not exist.
func (r *reporter) persistAll(ctx context.Context, byQuery map[string][]*scrubv1.Batch) (unknown []string, err error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(storeWidth)
	for id, batches := range byQuery {
		group.Go(func() error {
			if err := r.persist(ctx, id, batches); !errors.Is(err, registry.ErrNoQuery) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			unknown = append(unknown, id)
			return nil
		})
	}
	err = group.Wait()
	return unknown, err
}

// persist puts one query's batches in Redis, trying for up to storeTime.
func (r *reporter) persist(ctx context.Context, id string, batches []*scrubv1.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, storeTime)
	defer cancel()
	whole, _, isSide := scrubv1.CutSide(id)
	q := r.mirror.Query(whole)
	if q == nil {
		// The host may have heard of the query before this collector did.
		var err error
		if q, err = r.queries.Get(ctx, whole); err != nil {
			return err
		}
	}
	if q.Part(id) == nil {
		return registry.ErrNoQuery
	}
	for backoff := (dial.Backoff{}); ; {
		var err error
		if isSide {
			err = r.addSide(ctx, q, id, batches)
		} else if err = r.divert(ctx, q, batches); err == nil {
			err = r.store.AddBatches(ctx, q, r.host, batches, engine.Streams(q.GetPlan()), r.limits)
		}
		r.mergers.nudge(q)
		if err == nil || !backoff.Wait(ctx) {
			return err
		}
	}
}

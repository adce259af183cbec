package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scrub/scrub/controlplane/assign"
	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type control struct {
	scrubv1.UnimplementedControlServiceServer
	*Server
}

func (c control) CreateQuery(ctx context.Context, request *scrubv1.CreateQueryRequest) (*scrubv1.CreateQueryResponse, error) {
	q, err := c.create(ctx, request.GetSql(), request.GetParameters())
	if err != nil {
		return nil, err
	}
	return &scrubv1.CreateQueryResponse{Query: describe(q)}, nil
}

func (s *Server) create(ctx context.Context, text string, args sql.Arguments) (*scrubv1.QueryRecord, error) {
	return s.launch(ctx, func() (*scrubv1.QueryRecord, error) {
		plan, err := s.compile(text, args)
		if plan.GetExplain() {
			err = status.Error(codes.InvalidArgument, "EXPLAIN starts no query, so it cannot be left running: give it to RunQuery")
		}
		return &scrubv1.QueryRecord{Sql: text, Parameters: args, Plan: plan}, err
	})
}

// A drafter compiles a query into a record that has its text and its plan.
type drafter func() (*scrubv1.QueryRecord, error)

// launch admits a query, and starts it.
func (s *Server) launch(ctx context.Context, draft drafter) (*scrubv1.QueryRecord, error) {
	// Once begun this is seen through, so that a caller who leaves cannot strand half a query.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	q, err := s.admit(draft)
	if err != nil {
		// The cause may be a host or a collector that registered a moment ago, elsewhere.
		if err := s.mirror.Sync(ctx); err != nil {
			return nil, rpcError(err)
		}
		if q, err = s.admit(draft); err != nil {
			return nil, err
		}
	}
	q.Id, q.Retention = strings.ToLower(rand.Text()[:10]), int64(s.cfg.Retention)
	schedule(q, time.Now())
	countHosts(q, s.mirror.Hosts())
	if err := mayRun(ctx, q.GetPlan()); err != nil {
		return nil, err
	}
	q.Owner = auth.Caller(ctx).Name
	assign.Draw(q, s.mirror.Hosts(), mathrand.Shuffle)
	if size := proto.Size(q); size > registry.MaxValueBytes {
		return nil, status.Errorf(codes.InvalidArgument, "the query's plan takes %d bytes, and the limit is %d", size, registry.MaxValueBytes)
	}
	if err := s.store.Create(ctx, q); err != nil {
		return nil, rpcError(err)
	}
	audit(ctx, "run", q) // before any host can hear of it
	s.counts.started.Add(1)
	revision, err := s.queries.Create(ctx, q)
	if err == nil {
		err = s.mirror.Wait(ctx, revision)
	}
	if err == nil {
		err = s.seal(ctx, q, q.GetStart(), 0)
	}
	if err != nil {
		s.abandon(ctx, q)
		return nil, rpcError(err)
	}
	return q, nil
}

// schedule gives a query that is made now its start and its deadline.
func schedule(q *scrubv1.QueryRecord, now time.Time) {
	start := now.Add(q.GetPlan().GetStartIn().AsDuration())
	q.State, q.Start = scrubv1.QueryState_QUERY_STATE_RUNNING, start.UnixNano()
	q.Deadline = start.Add(q.GetPlan().GetLifetime().AsDuration()).UnixNano()
}

// admit compiles a query, and checks that it could run.
func (s *Server) admit(draft drafter) (*scrubv1.QueryRecord, error) {
	work := s.mirror.Work()
	if work.Stale != nil {
		return nil, rpcError(work.Stale)
	}
	drafted, err := draft()
	if err != nil {
		return nil, err
	}
	if len(work.Collectors) == 0 {
		return nil, status.Error(codes.FailedPrecondition, "no collector is running, so hosts would have nowhere to send results: start one with `scrub collector`")
	}
	running := 0
	for _, q := range work.Queries {
		if q.RunsAt(time.Now()) {
			running++
		}
	}
	if running >= s.cfg.MaxQueries {
		return nil, status.Errorf(codes.FailedPrecondition, "%d queries are running, which is the limit: cancel one, or wait", running)
	}
	return drafted, refuseLoop(drafted.GetPlan(), work.Queries)
}

func (s *Server) compile(text string, args sql.Arguments) (*scrubv1.Plan, error) {
	plan, err := sql.CompileWith(text, args, s.mirror.Fleet(), s.sqlLimits())
	if err != nil {
		return nil, sqlRefusal(err)
	}
	return plan, nil
}

// abandon cancels a query that nobody will read. If that fails, the query runs to its deadline.
func (s *Server) abandon(ctx context.Context, q *scrubv1.QueryRecord) {
	stopped, _, err := s.queries.Stop(context.WithoutCancel(ctx), q.GetId(), scrubv1.QueryState_QUERY_STATE_CANCELLED)
	if err == nil {
		audit(ctx, "abandon", stopped)
	} else if !errors.Is(err, registry.ErrNoQuery) {
		s.log.Warn("cannot cancel an abandoned query", "query", q.GetId(), "error", err)
	}
}

func (c control) GetQuery(ctx context.Context, request *scrubv1.GetQueryRequest) (*scrubv1.GetQueryResponse, error) {
	q, err := c.queries.Get(ctx, request.GetId())
	if err != nil {
		return nil, queryError(request.GetId(), err)
	}
	return &scrubv1.GetQueryResponse{Query: describe(q)}, nil
}

func (c control) ListQueries(_ context.Context, request *scrubv1.ListQueriesRequest) (*scrubv1.ListQueriesResponse, error) {
	response := &scrubv1.ListQueriesResponse{}
	for _, q := range c.mirror.Queries() {
		if request.GetIncludeEnded() || q.RunsAt(time.Now()) {
			response.Queries = append(response.Queries, describe(q))
		}
	}
	return response, rpcError(c.mirror.Work().Stale)
}

func (c control) ExtendQuery(ctx context.Context, request *scrubv1.ExtendQueryRequest) (*scrubv1.ExtendQueryResponse, error) {
	by := request.GetBy().AsDuration()
	if by <= 0 {
		return nil, status.Error(codes.InvalidArgument, "a query must be extended by a positive time, such as 10m")
	}
	q, revision, err := c.queries.Update(ctx, request.GetId(), func(q *scrubv1.QueryRecord) error {
		if err := mayExtend(ctx, q); err != nil {
			return err
		}
		if q.GetState() != scrubv1.QueryState_QUERY_STATE_RUNNING || !q.RunsAt(time.Now()) {
			return status.Errorf(codes.FailedPrecondition, "query %s has ended, so it cannot be extended: run it again", q.GetId())
		}
		if room := c.cfg.MaxLifetime - time.Duration(q.GetDeadline()-q.GetStart()); by > room {
			return status.Errorf(codes.InvalidArgument, "a query may run for at most %v, so this one can be extended by at most %v", c.cfg.MaxLifetime, max(room, 0))
		}
		q.Deadline += int64(by)
		return nil
	})
	if err != nil {
		return nil, queryError(request.GetId(), err)
	}
	audit(ctx, "extend", q)
	c.showWrite(ctx, revision)
	return &scrubv1.ExtendQueryResponse{Query: describe(q)}, nil
}

func (c control) CancelQuery(ctx context.Context, request *scrubv1.CancelQueryRequest) (*scrubv1.CancelQueryResponse, error) {
	if err := c.mayCancel(ctx, request.GetId()); err != nil {
		return nil, err
	}
	q, revision, err := c.queries.Stop(ctx, request.GetId(), scrubv1.QueryState_QUERY_STATE_CANCELLED)
	if err != nil {
		return nil, queryError(request.GetId(), err)
	}
	audit(ctx, "cancel", q)
	c.showWrite(ctx, revision)
	return &scrubv1.CancelQueryResponse{Query: describe(q)}, nil
}

// showWrite lets the mirror catch up, so that the caller's next listing has its own change.
func (s *Server) showWrite(ctx context.Context, revision int64) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_ = s.mirror.Wait(ctx, revision) // The change has been made in any case.
}

// describe gives the API's view of a query.
func describe(q *scrubv1.QueryRecord) *scrubv1.Query {
	query := engine.Describe(q.GetPlan())
	query.Id, query.Sql, query.Parameters, query.Owner = q.GetId(), q.GetSql(), q.GetParameters(), q.GetOwner()
	query.State, query.Start, query.Deadline, query.TimeLeft = q.GetState(), timestamp(q.GetStart()), timestamppb.New(q.End()), timeLeft(q)
	query.Into, query.Capture = strings.Replace(q.GetPlan().GetInto(), "*", q.GetId()+".*", 1), q.GetPlan().GetCapture()
	if query.GetTimeLeft() == nil && q.GetState() == scrubv1.QueryState_QUERY_STATE_RUNNING {
		query.State = scrubv1.QueryState_QUERY_STATE_EXPIRED
	}
	return query
}

func timeLeft(q *scrubv1.QueryRecord) *durationpb.Duration {
	if now := time.Now(); q.RunsAt(now) {
		return durationpb.New(q.End().Sub(now).Round(time.Millisecond))
	}
	return nil
}

func timestamp(nanos int64) *timestamppb.Timestamp { return timestamppb.New(time.Unix(0, nanos)) }

func queryError(id string, err error) error {
	if errors.Is(err, registry.ErrNoQuery) {
		return status.Errorf(codes.NotFound, "there is no query %.40q: the id is wrong, or its results have expired", id)
	}
	return rpcError(err)
}

// rpcError passes on this package's own statuses, and takes any other error to be trouble with etcd or Redis.
func rpcError(err error) error {
	if _, own := err.(interface{ GRPCStatus() *status.Status }); own || err == nil {
		return err
	}
	return status.Error(codes.Unavailable, err.Error())
}

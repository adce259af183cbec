package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/controlplane/assign"
	"github.com/scrub/scrub/controlplane/timeline"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	defaultTraceLimit, maxTraceLimit = 10, 100_000
	defaultTraceLifetime             = time.Minute
	// traceWindDown is added to a trace's lifetime. In it hosts still answer, and new matches are ignored.
	traceWindDown = 2 * time.Second
	// traceTick is how often a trace is moved on, and how often replicas look for its next round.
	traceTick = 25 * time.Millisecond
)

func (c control) RunTrace(request *scrubv1.RunTraceRequest, stream scrubv1.ControlService_RunTraceServer) error {
	limit := cmp.Or(request.GetLimit(), defaultTraceLimit)
	lifetime := cmp.Or(request.GetLifetime().AsDuration(), min(defaultTraceLifetime, c.cfg.MaxLifetime))
	switch {
	case strings.TrimSpace(request.GetWhere()) == "":
		return status.Error(codes.InvalidArgument, "a trace needs a condition, such as code != 'OK'")
	case limit > maxTraceLimit:
		return status.Errorf(codes.InvalidArgument, "a trace shows at most %d requests", maxTraceLimit)
	case lifetime < time.Second || lifetime > c.cfg.MaxLifetime:
		return status.Errorf(codes.InvalidArgument, "a trace runs for 1s to %v", c.cfg.MaxLifetime)
	}
	q, err := c.launch(stream.Context(), func() (*scrubv1.QueryRecord, error) {
		plan, err := c.compileTrace(request, limit)
		if err != nil {
			return nil, sqlRefusal(err)
		}
		plan.Lifetime = durationpb.New(min(lifetime+traceWindDown, c.cfg.MaxLifetime))
		return &scrubv1.QueryRecord{Sql: fmt.Sprintf("TRACE %s WHERE %s", plan.GetStream(), request.GetWhere()), Plan: plan}, nil
	})
	if err != nil {
		return err
	}
	t := &tracer{Server: c.Server, Tracer: timeline.New(int(limit), c.cfg.Patience/2), query: q, stream: stream}
	if err = t.run(stream.Context()); err != nil {
		c.abandon(stream.Context(), q)
	}
	return err
}

// compileTrace tries the streams of served calls in turn, if the request names none.
func (s *Server) compileTrace(request *scrubv1.RunTraceRequest, limit uint32) (plan *scrubv1.Plan, err error) {
	fleet, streams := s.mirror.Fleet(), []string{request.GetStream()}
	if request.GetStream() == "" {
		streams = []string{"grpc.server", "http.server"}
		if s.hostsWith(streams[0]) == 0 && s.hostsWith(streams[1]) > 0 {
			streams = streams[1:]
		}
	}
	for _, stream := range streams {
		plan, failure := sql.CompileTrace(stream, request.GetWhere(), limit, fleet, s.sqlLimits())
		if failure == nil {
			return plan, nil
		}
		err = cmp.Or(err, failure)
	}
	return nil, err
}

// tracer does the I/O around one trace's timeline.Tracer. The hosts' notes are the rows of its query.
type tracer struct {
	*Server
	*timeline.Tracer
	query  *scrubv1.QueryRecord
	stream scrubv1.ControlService_RunTraceServer

	deadline time.Time
	rejected []*scrubv1.MissingHost
	stopped  bool
}

func (t *tracer) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	updates := make(chan *scrubv1.Update)
	w := &watcher{Server: t.Server, query: t.query, send: func(update *scrubv1.Update) error {
		select {
		case updates <- update:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
	group.Go(func() error { return w.run(ctx) })
	group.Go(func() (err error) {
		ticker := time.NewTicker(traceTick)
		defer ticker.Stop()
		for ended := false; !ended && err == nil; {
			select {
			case update := <-updates:
				ended, err = update.GetEnd() != nil, t.handle(update)
			case <-ticker.C:
				err = t.advance(ctx)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return err
	})
	return group.Wait()
}

func (t *tracer) handle(update *scrubv1.Update) error {
	response := &scrubv1.RunTraceResponse{}
	switch e := update.GetEvent().(type) {
	case *scrubv1.Update_Query:
		t.deadline, e.Query.Columns = e.Query.GetDeadline().AsTime(), nil
		t.checkFleet()
		response.Event = &scrubv1.RunTraceResponse_Query{Query: e.Query}
	case *scrubv1.Update_Progress:
		t.rejected, response.Event = e.Progress.GetRejected(), &scrubv1.RunTraceResponse_Progress{Progress: e.Progress}
	case *scrubv1.Update_End:
		if err := t.send(t.Rest()); err != nil {
			return err
		}
		response.Event = &scrubv1.RunTraceResponse_End{End: &scrubv1.End{State: e.End.GetState(), Completeness: t.Verdict(e.End.GetCompleteness())}}
	case *scrubv1.Update_Result:
		rows, err := rowsOf(e.Result)
		until, now := t.deadline.Add(-traceWindDown).UnixNano(), time.Now().UnixNano()
		for _, row := range rows {
			// A note that is lost, to damage or to trimming, shows in its host's next answer.
			if note := (&scrubv1.TraceNote{}); proto.Unmarshal(row.GetValues()[sql.TraceColumn].GetBytes(), note) == nil {
				t.Add(note, until, now)
			}
		}
		return err
	default:
		return nil
	}
	return t.stream.Send(response)
}

// advance sends the timelines that are ready, and asks the hosts again or ends the trace.
func (t *tracer) advance(ctx context.Context) error {
	now := time.Now().UnixNano()
	if err := t.send(t.Finished(now)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	if round := t.Round(now); round != nil {
		t.checkFleet()
		round.QueryId = t.query.GetId()
		_ = t.store.SetRound(ctx, t.query, round) // The next round says it all again, and the watcher warns of Redis.
	}
	if t.Done() && !t.stopped {
		_, _, err := t.queries.Stop(ctx, t.query.GetId(), scrubv1.QueryState_QUERY_STATE_LIMIT_REACHED)
		t.stopped = err == nil
	}
	return nil
}

func (t *tracer) checkFleet() {
	var fleet []*scrubv1.HostInfo
	for _, host := range t.mirror.Hosts() {
		if assign.Chooses(t.query, host) {
			fleet = append(fleet, host.GetInfo())
		}
	}
	t.SetFleet(fleet, t.rejected, time.Now().UnixNano())
}

func (t *tracer) send(timelines []*scrubv1.Timeline) error {
	for _, timeline := range timelines {
		if err := t.stream.Send(&scrubv1.RunTraceResponse{Event: &scrubv1.RunTraceResponse_Timeline{Timeline: timeline}}); err != nil {
			return err
		}
	}
	return nil
}

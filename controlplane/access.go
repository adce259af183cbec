package controlplane

import (
	"context"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/scrub/scrub/internal/auth"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// The gate has already checked each RPC's role. These check what depends on the query, and go by its
// plan, so that it does not matter how the query was worded or through which RPC it came.

// maySee says why the caller may not see a query's results.
func maySee(ctx context.Context, plan *scrubv1.Plan) error {
	switch {
	case plan.GetCapture():
		return auth.Require(ctx, auth.Capture, "a capture")
	case plan.GetTrace() != nil:
		return auth.Require(ctx, auth.Capture, "a trace")
	case plan.ReadsWholeCalls():
		return auth.Require(ctx, auth.Capture, "reading a request, a response or a message in one whole, rather than naming its fields,")
	}
	return nil
}

// mayRun says why the caller may not start a query, or keep it going.
func mayRun(ctx context.Context, plan *scrubv1.Plan) error {
	if err := maySee(ctx, plan); err != nil || plan.GetInto() == "" || plan.GetCapture() {
		return err
	}
	return auth.Require(ctx, auth.Publish, "INTO")
}

func mayExtend(ctx context.Context, q *scrubv1.QueryRecord) error {
	if err := auth.RequireOwner(ctx, q.GetOwner(), "extend query "+q.GetId()); err != nil {
		return err
	}
	return mayRun(ctx, q.GetPlan())
}

func (s *Server) mayCancel(ctx context.Context, id string) error {
	q, err := s.queries.Get(ctx, id)
	if err != nil {
		return queryError(id, err)
	}
	return auth.RequireOwner(ctx, q.GetOwner(), "cancel query "+id)
}

// audit records what the caller has done with a query.
func audit(ctx context.Context, action string, q *scrubv1.QueryRecord) {
	attrs := []any{"query", q.GetId(), "owner", q.GetOwner(), "sql", q.GetSql(), "until", q.End().UTC().Format(time.RFC3339)}
	for name, value := range q.GetParameters() {
		attrs = append(attrs, ":"+name, protojson.MarshalOptions{}.Format(value))
	}
	auth.Audit(ctx, action, attrs...)
}

package controlplane

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	maxSavedQueries     = 1000
	maxDescriptionBytes = 1 << 10
)

var savedName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

func (s *Server) saved() registry.Saved { return registry.Saved{Client: s.cfg.Etcd} }

func (c control) SaveQuery(ctx context.Context, request *scrubv1.SaveQueryRequest) (*scrubv1.SaveQueryResponse, error) {
	q, err := c.prepareSaved(ctx, request)
	if err != nil {
		return nil, err
	}
	count, err := c.saved().Count(ctx)
	if err != nil {
		return nil, rpcError(err)
	}
	old, err := c.saved().Swap(ctx, q.GetName(), q, func(old *scrubv1.SavedQuery) error {
		switch {
		case old == nil && count >= maxSavedQueries:
			return status.Errorf(codes.FailedPrecondition, "%d queries are saved, which is the limit: delete one", count)
		case old == nil:
			return nil
		case old.GetError() != "":
			return unreadable(old)
		case !request.GetReplace():
			return status.Errorf(codes.AlreadyExists, "a query is already saved as %s", q.GetName())
		}
		return auth.RequireOwner(ctx, old.GetOwner(), "replace "+q.GetName())
	})
	if err != nil {
		return nil, rpcError(err)
	}
	auth.Audit(ctx, "save", "name", q.GetName(), "sql", q.GetSql())
	return &scrubv1.SaveQueryResponse{Query: q, Replaced: old}, nil
}

// prepareSaved checks a request, and makes the query to keep.
func (s *Server) prepareSaved(ctx context.Context, request *scrubv1.SaveQueryRequest) (q *scrubv1.SavedQuery, err error) {
	q = &scrubv1.SavedQuery{
		Name: strings.ToLower(request.GetName()), Sql: request.GetSql(), Description: request.GetDescription(),
		Owner: auth.Caller(ctx).Name, Saved: timestamppb.Now(),
	}
	switch {
	case !savedName.MatchString(q.GetName()):
		return nil, status.Errorf(codes.InvalidArgument,
			"%.80q cannot name a query: use up to 64 letters, digits, dots, dashes and underscores, as in order-lookup", request.GetName())
	case len(q.GetDescription()) > maxDescriptionBytes:
		return nil, status.Errorf(codes.InvalidArgument, "the description is %d bytes long, and the limit is %d", len(q.GetDescription()), maxDescriptionBytes)
	case request.GetUnchecked():
		q.Parameters, err = sql.Parameters(q.GetSql(), s.sqlLimits())
	default:
		if err := s.mirror.Sync(ctx); err != nil {
			return nil, rpcError(err)
		}
		q.Parameters, err = sql.Check(q.GetSql(), nil, s.mirror.Fleet(), s.sqlLimits())
	}
	if err != nil {
		return nil, sqlRefusal(err)
	}
	return q, nil
}

func (c control) ListSavedQueries(ctx context.Context, _ *scrubv1.ListSavedQueriesRequest) (*scrubv1.ListSavedQueriesResponse, error) {
	queries, err := c.saved().List(ctx)
	return &scrubv1.ListSavedQueriesResponse{Queries: queries}, rpcError(err)
}

func (c control) DeleteSavedQuery(ctx context.Context, request *scrubv1.DeleteSavedQueryRequest) (*scrubv1.DeleteSavedQueryResponse, error) {
	name := strings.ToLower(request.GetName())
	old, err := c.saved().Swap(ctx, name, nil, func(old *scrubv1.SavedQuery) error {
		if old == nil {
			return registry.ErrNotSaved
		}
		return auth.RequireOwner(ctx, old.GetOwner(), "delete "+name)
	})
	if err != nil {
		return nil, savedError(name, err)
	}
	auth.Audit(ctx, "unsave", "name", name)
	return &scrubv1.DeleteSavedQueryResponse{Query: old}, nil
}

func (c control) RunSavedQuery(ctx context.Context, request *scrubv1.RunSavedQueryRequest) (*scrubv1.RunSavedQueryResponse, error) {
	name := strings.ToLower(request.GetName())
	saved, err := c.saved().Get(ctx, name)
	if err != nil {
		return nil, savedError(name, err)
	}
	if saved.GetError() != "" {
		return nil, unreadable(saved)
	}
	created, err := c.CreateQuery(ctx, &scrubv1.CreateQueryRequest{Sql: saved.GetSql(), Parameters: request.GetParameters()})
	return &scrubv1.RunSavedQueryResponse{Query: created.GetQuery()}, err
}

func unreadable(q *scrubv1.SavedQuery) error {
	return status.Errorf(codes.FailedPrecondition, "the saved query %s cannot be read: %s", q.GetName(), q.GetError())
}

func savedError(name string, err error) error {
	if errors.Is(err, registry.ErrNotSaved) {
		return status.Errorf(codes.NotFound, "no query is saved as %.80q", name)
	}
	return rpcError(err)
}

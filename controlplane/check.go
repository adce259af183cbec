package controlplane

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func (c control) CheckQuery(_ context.Context, request *scrubv1.CheckQueryRequest) (*scrubv1.CheckQueryResponse, error) {
	if stale := c.mirror.Work().Stale; stale != nil {
		return nil, rpcError(stale)
	}
	parameters, err := sql.Check(request.GetSql(), request.GetParameters(), c.mirror.Fleet(), c.sqlLimits())
	return &scrubv1.CheckQueryResponse{Parameters: parameters, Error: sqlDetail(err)}, nil
}

func (c control) GetSession(ctx context.Context, _ *scrubv1.GetSessionRequest) (*scrubv1.GetSessionResponse, error) {
	caller := auth.Caller(ctx)
	return &scrubv1.GetSessionResponse{
		Name: caller.Name, Roles: slices.Collect(strings.SplitSeq(caller.Roles.String(), ",")),
		CommonColumns: schema.SystemColumns(), Functions: sql.FunctionNames(),
	}, nil
}

func (s *Server) sqlLimits() sql.Limits {
	return sql.Limits{TextBytes: s.cfg.MaxSQLBytes, Depth: s.cfg.MaxDepth, MaxLifetime: s.cfg.MaxLifetime, MaxWithin: s.cfg.MaxWithin}
}

// sqlDetail returns nil unless err is a fault in a query's text.
func sqlDetail(err error) *scrubv1.SqlError {
	fault, ok := errors.AsType[*sql.Error](err)
	if !ok {
		return nil
	}
	return &scrubv1.SqlError{
		Message: fault.Message, Line: uint32(fault.Line), Column: uint32(fault.Column), Suggestion: fault.Hint,
		Offset: uint32(fault.Offset), Length: uint32(fault.Length),
	}
}

// sqlRefusal makes a status of an error from package sql.
func sqlRefusal(err error) error {
	refusal := status.New(codes.InvalidArgument, err.Error())
	if detail := sqlDetail(err); detail != nil {
		if detailed, err := refusal.WithDetails(detail); err == nil {
			refusal = detailed
		}
	}
	return refusal.Err()
}

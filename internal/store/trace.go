package store

import (
	"context"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

var roundScript = script("round")

// SetRound stores a trace's latest round, for every control plane to pass on to its hosts.
func (s *Store) SetRound(ctx context.Context, q *scrubv1.QueryRecord, round *scrubv1.TraceRound) error {
	data, err := proto.Marshal(round)
	if err != nil {
		return err
	}
	return failed("store a trace's round", s.run(ctx, roundScript, q, data).Err())
}

// Round reads a trace's latest round, which is nil if there is none.
func (s *Store) Round(ctx context.Context, q *scrubv1.QueryRecord) (*scrubv1.TraceRound, error) {
	v, err := s.fields(ctx, q, "round")
	if err != nil {
		return nil, err
	}
	return decode[scrubv1.TraceRound](v[0])
}

package store

import (
	"context"
	"strings"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A query with INTO has these fields besides:
//
//	granted.*, granted:INCARNATION   how much hosts' batches have used of its limits
//	forwarded                        the last result that has been sent to the key
//	undelivered                      why some rows of those results could not be
//	spools                           the spools that may hold events of it which the archive lacks

var (
	grantScript       = script("grant")
	spoolsScript      = script("spools")
	undeliveredScript = script("undelivered")
	forwardedScript   = script("forwarded")
)

// Grant says how many rows of each of one host's batches are within the query's LIMIT and within
// maxBytes of batches, and whether maxBytes has been reached. A batch gets the same answer each time.
func (s *Store) Grant(ctx context.Context, q *scrubv1.QueryRecord, host *scrubv1.HostInfo, batches []*scrubv1.Batch, maxBytes int64) (rows []int64, full bool, err error) {
	args := []any{host.GetIncarnation(), rowLimit(q), maxBytes}
	for _, batch := range batches {
		args = append(args, batch.GetSequence(), batch.GetRows(), len(batch.GetData()))
	}
	reply, err := s.run(ctx, grantScript, q, args...).Int64Slice()
	if err != nil {
		return nil, false, failed("count rows against the query's limits", err)
	}
	return reply[:len(batches)], reply[len(batches)] != 0, nil
}

// SetSpooled notes whether the named spool may hold events of the query that the archive lacks.
func (s *Store) SetSpooled(ctx context.Context, q *scrubv1.QueryRecord, spool string, holds bool) error {
	return failed("note where events are", s.run(ctx, spoolsScript, q, strings.ReplaceAll(spool, "\n", " "), holds).Err())
}

// SetForwarded notes that the results which head describes have been sent INTO their key, up to the given one.
func (s *Store) SetForwarded(ctx context.Context, q *scrubv1.QueryRecord, head Head, upTo int64) error {
	return failed("note which results were sent", s.run(ctx, forwardedScript, q, head.Born, upTo).Err())
}

// SetUndelivered notes why some rows of the stored results could not be sent INTO their key.
func (s *Store) SetUndelivered(ctx context.Context, q *scrubv1.QueryRecord, why string) error {
	return failed("note what could not be sent", s.run(ctx, undeliveredScript, q, why).Err())
}

// Delivery is how far a query's rows have got on their way INTO their key.
type Delivery struct {
	// Forwarded is the last stored result that has been sent.
	Forwarded int64
	// Undelivered says why some of their rows were not, if any were not.
	Undelivered string
	// Spools name those that may hold events which the archive lacks.
	Spools []string
}

// Delivery reads the state of a query with INTO.
func (s *Store) Delivery(ctx context.Context, q *scrubv1.QueryRecord) (Delivery, error) {
	v, err := s.fields(ctx, q, "forwarded", "undelivered", "spools")
	if err != nil {
		return Delivery{}, err
	}
	return Delivery{number(v[0]), v[1], strings.FieldsFunc(v[2], func(r rune) bool { return r == '\n' })}, nil
}

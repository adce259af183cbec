package store

import (
	"context"
	"math"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Head is the state of a query's results at one instant.
type Head struct {
	// Born changes if the results are lost and begun again. It is zero if Redis has nothing for the query.
	Born int64
	// Results are numbered from 1. Those above Trimmed and up to Last are stored.
	Trimmed, Last int64
	// Running changes with each running total, and is empty if there is none.
	Running string
	// Pulse changes for as long as a collector is merging.
	Pulse    string
	Progress *scrubv1.Progress
	// End is nil until the query has ended. It is the verdict on the results up to Last.
	End *scrubv1.End
}

// Head reads the state of a query's results.
func (s *Store) Head(ctx context.Context, q *scrubv1.QueryRecord) (Head, error) {
	v, err := s.fields(ctx, q, "born", "result.gone", "result.last", "running.id", "merger.until", "progress", "end")
	if err != nil {
		return Head{}, err
	}
	head := Head{Born: number(v[0]), Trimmed: number(v[1]), Last: number(v[2]), Running: v[3], Pulse: v[4]}
	if head.Progress, err = decode[scrubv1.Progress](v[5]); err != nil {
		return Head{}, err
	}
	head.End, err = decode[scrubv1.End](v[6])
	return head, err
}

// Result is a stored result, of which at most MaxRows count.
type Result struct {
	*scrubv1.StoredResult
	MaxRows int64
}

// Results reads the page of results that follows the one numbered after. The page is cut short, maybe
// to nothing, where the results are no longer as head describes them.
func (s *Store) Results(ctx context.Context, q *scrubv1.QueryRecord, head Head, after int64) ([]Result, error) {
	upTo, err := s.run(ctx, pageScript, q, after).Int64()
	if err != nil {
		return nil, failed("read results", err)
	}
	v, err := s.fields(ctx, q, append([]string{"born", "cut", "cut.rows"}, logFields("result", after, min(upTo, head.Last))...)...)
	if err != nil || number(v[0]) != head.Born {
		return nil, err
	}
	var results []Result
	for i, value := range v[3:] {
		stored, err := decode[scrubv1.StoredResult](value)
		if stored == nil || err != nil {
			return results, err
		}
		result := Result{stored, math.MaxInt64}
		if after+int64(i)+1 == number(v[1]) {
			result.MaxRows = number(v[2])
		}
		results = append(results, result)
	}
	return results, nil
}

// Running reads the latest running total. Its StoredResult is nil if there is none.
func (s *Store) Running(ctx context.Context, q *scrubv1.QueryRecord) (Result, error) {
	v, err := s.fields(ctx, q, "running")
	if err != nil {
		return Result{}, err
	}
	stored, err := decode[scrubv1.StoredResult](v[0])
	return Result{stored, math.MaxInt64}, err
}

package store

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// ErrConflict means that the merged state has changed since it was read, so it must be read again.
var ErrConflict = errors.New("the query's merged state has changed")

// claimTime is how long a merger that has died holds up a query.
const claimTime = 2 * time.Second

// Position is how far a merger has got. The zero value belongs to one that has read nothing.
type Position struct {
	// Version names the stored state that it started from.
	Version string
	// Applied is the last inbox entry that it has folded in.
	Applied int64
}

// Claim is the outcome of asking to merge a query.
type Claim struct {
	// Mine is set if the caller is to merge. That only saves work: Commit is what keeps mergers apart.
	Mine bool
	// Idle is set if the query has ended and nothing is waiting.
	Idle bool
	// Loss is when Redis was last found to have lost some of the query's data, or zero.
	Loss int64
	// Position is where Entries end. If its Version is not the caller's, they follow the stored ledger.
	Position Position
	Entries  []*scrubv1.InboxEntry
	// Bytes is the size of Entries.
	Bytes int
	// Last is the inbox's newest entry, which may be beyond this page.
	Last int64
}

// Claim makes the caller a query's merger, unless another is, and reads the next page of the inbox.
func (s *Store) Claim(ctx context.Context, q *scrubv1.QueryRecord, merger string, at Position) (Claim, error) {
	reply, err := s.run(ctx, claimScript, q, merger, claimTime.Microseconds(), at.Version, at.Applied).StringSlice()
	if err != nil {
		return Claim{}, failed("claim the query", err)
	}
	after, upTo, last := number(reply[4]), number(reply[5]), number(reply[6])
	claim := Claim{
		Mine: reply[0] == "1", Idle: reply[1] == "1", Loss: number(reply[3]) * int64(time.Microsecond),
		Position: Position{Version: reply[2], Applied: upTo}, Last: last,
	}
	if upTo == after {
		return claim, nil
	}
	values, err := s.fields(ctx, q, logFields("inbox", after, upTo)...)
	if err != nil {
		return Claim{}, err
	}
	for _, value := range values {
		entry, err := decode[scrubv1.InboxEntry](value)
		if err != nil {
			return Claim{}, err
		}
		if entry == nil {
			return Claim{}, ErrConflict
		}
		claim.Entries = append(claim.Entries, entry)
		claim.Bytes += len(value)
	}
	return claim, nil
}

// Release lets another collector merge a query without waiting for the claim to run out.
func (s *Store) Release(ctx context.Context, q *scrubv1.QueryRecord, merger string) error {
	return failed("release the query", s.run(ctx, releaseScript, q, merger).Err())
}

// Ledger returns a query's stored ledger, or nil if there is none. Like Table, it may be newer than
// the caller's Position, in which case the caller's Commit will fail.
func (s *Store) Ledger(ctx context.Context, q *scrubv1.QueryRecord) (*scrubv1.Ledger, error) {
	values, err := s.fields(ctx, q, "ledger")
	if err != nil {
		return nil, err
	}
	return decode[scrubv1.Ledger](values[0])
}

// Table returns the stored partial aggregates of the window with the given start, if there are any.
func (s *Store) Table(ctx context.Context, q *scrubv1.QueryRecord, start int64) ([]byte, error) {
	values, err := s.fields(ctx, q, tableField(start))
	if err != nil {
		return nil, err
	}
	return []byte(values[0]), nil
}

func tableField(start int64) string { return "table:" + strconv.FormatInt(start, 10) }

// Commit applies all of a step and consumes the inbox up to at, or does nothing and returns
// ErrConflict. It returns the position to go on from.
func (s *Store) Commit(ctx context.Context, q *scrubv1.QueryRecord, at Position, step scrubv1.MergeStep, limits Limits) (Position, error) {
	commit := rand.Text()
	args := []any{at.Version, commit, at.Applied, limits.ResultBytes}
	var errs []error
	set := func(field string, message proto.Message) {
		value, err := proto.Marshal(message)
		args, errs = append(args, field, value), append(errs, err)
	}
	set("ledger", step.Ledger)
	set("progress", step.Progress)
	for start, table := range step.Tables {
		args = append(args, tableField(start), table)
	}
	for _, result := range step.Results {
		set("result", result)
	}
	if step.End != nil {
		set("end", step.End)
		args = append(args, "running", "", "running.id", "")
	} else if step.Running != nil {
		set("running", step.Running)
		args = append(args, "running.id", commit)
	}
	if err := errors.Join(errs...); err != nil {
		return Position{}, err
	}
	version, err := s.run(ctx, commitScript, q, args...).Text()
	if err != nil {
		return Position{}, failed("store merged results", err)
	}
	if version == "" {
		return Position{}, ErrConflict
	}
	return Position{Version: version, Applied: at.Applied}, nil
}

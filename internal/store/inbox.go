package store

import (
	"context"
	"errors"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// MaxCount is the highest sequence number or count of rows that scripts handle exactly.
const MaxCount = 1 << 46

// ErrBacklog means that a query has as many batches waiting to be merged as it may.
var ErrBacklog = errors.New("the query's batches are arriving faster than they can be merged")

// Limits bound what one query keeps in Redis.
type Limits struct {
	// InboxBytes is the most that may wait to be merged.
	InboxBytes int64
	// ResultBytes is the most that its results may take. The oldest are removed first.
	ResultBytes int64
}

// ChangeRoster adds news about hosts to a query's inbox.
func (s *Store) ChangeRoster(ctx context.Context, q *scrubv1.QueryRecord, change *scrubv1.RosterChange) error {
	entry, err := proto.Marshal(&scrubv1.InboxEntry{Roster: change})
	if err != nil {
		return err
	}
	seal := ""
	if change.GetSeals() {
		seal = strconv.FormatInt(change.GetLoss()/int64(time.Microsecond), 10)
	}
	return failed("write the roster", s.run(ctx, rosterScript, q, entry, seal).Err())
}

// Sealed reports whether a query's roster has been written in full since the latest loss of data,
// and gives that loss for the next seal to name.
func (s *Store) Sealed(ctx context.Context, q *scrubv1.QueryRecord) (sealed bool, loss int64, err error) {
	values, err := s.fields(ctx, q, "sealed", "loss")
	if err != nil {
		return false, 0, err
	}
	return values[0] != "" && number(values[0]) == number(values[1]), number(values[1]) * int64(time.Microsecond), nil
}

// AddBatches stores one host's batches for one query, passing over any that were stored before. If
// asRows is set their data goes straight to the results, up to the query's LIMIT. The batches must
// not be in use elsewhere during the call.
func (s *Store) AddBatches(ctx context.Context, q *scrubv1.QueryRecord, host *scrubv1.HostInfo, batches []*scrubv1.Batch, asRows bool, limits Limits) error {
	args := batchArgs(q, host, limits)
	for _, batch := range batches {
		entry, result, err := encodeBatch(host, batch, asRows)
		if err != nil {
			return err
		}
		args = append(args, batch.GetSequence(), entry, result, batch.GetRows())
	}
	return s.addEntries(ctx, q, args)
}

// batchArgs are the first arguments of the script that stores batches.
func batchArgs(q *scrubv1.QueryRecord, host *scrubv1.HostInfo, limits Limits) []any {
	return []any{host.GetIncarnation(), limits.InboxBytes, limits.ResultBytes, rowLimit(q)}
}

func rowLimit(q *scrubv1.QueryRecord) uint64 {
	if plan := q.GetPlan(); plan != nil && plan.Limit != nil {
		return min(plan.GetLimit(), MaxCount)
	}
	return MaxCount
}

func (s *Store) addEntries(ctx context.Context, q *scrubv1.QueryRecord, args []any) error {
	stored, err := s.run(ctx, batchesScript, q, args...).Bool()
	if err == nil && !stored {
		return ErrBacklog
	}
	return failed("store batches", err)
}

func encodeBatch(host *scrubv1.HostInfo, batch *scrubv1.Batch, asRows bool) (entry, result []byte, err error) {
	if data := batch.GetData(); asRows && len(data) > 0 {
		if result, err = proto.Marshal(&scrubv1.StoredResult{Kind: scrubv1.ResultKind_RESULT_KIND_ROWS, Data: data}); err != nil {
			return nil, nil, err
		}
		batch.Data = nil
		defer func() { batch.Data = data }()
	}
	entry, err = proto.Marshal(&scrubv1.InboxEntry{Host: host.Brief(), Batch: batch})
	return entry, result, err
}

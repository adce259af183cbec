package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// ErrNoQuery means that there is no query with the given id, or that it has been forgotten.
var ErrNoQuery = errors.New("no such query")

// Queries reads and writes query records directly, so what it returns is never stale.
type Queries struct{ Client *clientv3.Client }

// Create stores a new query and returns the revision at which mirrors have it.
func (r Queries) Create(ctx context.Context, q *scrubv1.QueryRecord) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	revision, err := r.put(ctx, q, 0, true)
	if err == nil && revision == 0 {
		err = fmt.Errorf("the id %s is taken", q.GetId())
	}
	return revision, err
}

// Get returns a query, or ErrNoQuery.
func (r Queries) Get(ctx context.Context, id string) (*scrubv1.QueryRecord, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	q, _, err := r.get(ctx, id)
	return q, err
}

// Update applies change to a query atomically, and returns the outcome and the revision at which
// mirrors have it. change may be called again if another writer got in first; its error is passed on.
func (r Queries) Update(ctx context.Context, id string, change func(*scrubv1.QueryRecord) error) (*scrubv1.QueryRecord, int64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for {
		old, revision, err := r.get(ctx, id)
		if err != nil {
			return nil, 0, err
		}
		q := proto.CloneOf(old)
		if err := change(q); err != nil {
			return nil, 0, err
		}
		if proto.Equal(q, old) {
			return q, revision, nil
		}
		revision, err = r.put(ctx, q, revision, !q.End().Equal(old.End()))
		if err != nil || revision != 0 {
			return q, revision, err
		}
	}
}

// Stop ends a query now, for the given reason. One that has already ended stays as it is.
func (r Queries) Stop(ctx context.Context, id string, why scrubv1.QueryState) (*scrubv1.QueryRecord, int64, error) {
	return r.Update(ctx, id, func(q *scrubv1.QueryRecord) error {
		if now := time.Now(); q.GetState() == scrubv1.QueryState_QUERY_STATE_RUNNING && q.RunsAt(now) {
			made := q.GetStart() - int64(q.GetPlan().GetStartIn().AsDuration())
			q.State, q.Stopped = why, max(now.UnixNano(), made+1)
		}
		return nil
	})
}

// Expire makes a deadline that has passed final, so that no extension can follow the last answer.
// If one got in first, the query that it returns is still running.
func (r Queries) Expire(ctx context.Context, id string) (*scrubv1.QueryRecord, error) {
	q, _, err := r.Update(ctx, id, func(q *scrubv1.QueryRecord) error {
		if q.GetState() == scrubv1.QueryState_QUERY_STATE_RUNNING && !q.RunsAt(time.Now()) {
			q.State = scrubv1.QueryState_QUERY_STATE_EXPIRED
		}
		return nil
	})
	return q, err
}

func (r Queries) get(ctx context.Context, id string) (*scrubv1.QueryRecord, int64, error) {
	response, err := r.Client.Get(ctx, queryPrefix+id)
	if err != nil {
		return nil, 0, fmt.Errorf("read the query from etcd: %w", err)
	}
	if len(response.Kvs) == 0 {
		return nil, 0, ErrNoQuery
	}
	q := &scrubv1.QueryRecord{}
	if err := proto.Unmarshal(response.Kvs[0].Value, q); err != nil {
		return nil, 0, fmt.Errorf("decode query %s: %w", id, err)
	}
	return q, response.Kvs[0].ModRevision, nil
}

// put writes q if its key is still at the given revision, and returns the new one, or else zero.
func (r Queries) put(ctx context.Context, q *scrubv1.QueryRecord, revision int64, newLease bool) (int64, error) {
	value, err := proto.Marshal(q)
	if err != nil {
		return 0, err
	}
	lease := clientv3.WithIgnoreLease()
	if newLease {
		granted, err := r.Client.Grant(ctx, int64(max(time.Until(q.KeptUntil()), 0)/time.Second)+1)
		if err != nil {
			return 0, fmt.Errorf("lease the query in etcd: %w", err)
		}
		lease = clientv3.WithLease(granted.ID)
	}
	key := queryPrefix + q.GetId()
	response, err := r.Client.Txn(ctx).
		If(clientv3.Compare(clientv3.ModRevision(key), "=", revision)).
		Then(clientv3.OpPut(key, string(value), lease)).Commit()
	if err != nil {
		return 0, fmt.Errorf("write the query to etcd: %w", err)
	}
	if !response.Succeeded {
		return 0, nil
	}
	return response.Header.Revision, nil
}

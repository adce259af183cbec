package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const savedPrefix = root + "saved/"

// savedVersion is the format of the SavedQueryRecords that this build writes, and the latest it reads.
const savedVersion = 1

// ErrNotSaved means that no query is saved under the given name.
var ErrNotSaved = errors.New("no such saved query")

// Saved reads and writes saved queries directly. They have no lease, and stay until they are deleted.
// A record that this build cannot read comes back as a name and an Error.
type Saved struct{ Client *clientv3.Client }

// List returns all the saved queries, by name.
func (r Saved) List(ctx context.Context) ([]*scrubv1.SavedQuery, error) {
	response, err := r.read(ctx, "", clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	queries := make([]*scrubv1.SavedQuery, len(response.Kvs))
	for i, kv := range response.Kvs {
		queries[i] = decodeSaved(kv.Key, kv.Value)
	}
	return queries, nil
}

// Count returns how many queries are saved.
func (r Saved) Count(ctx context.Context) (int64, error) {
	response, err := r.read(ctx, "", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return response.Count, nil
}

// Get returns a saved query, or ErrNotSaved.
func (r Saved) Get(ctx context.Context, name string) (*scrubv1.SavedQuery, error) {
	q, _, err := r.get(ctx, name)
	if err == nil && q == nil {
		err = ErrNotSaved
	}
	return q, err
}

// Swap atomically puts q under a name, or deletes the name if q is nil, and returns what was there. It
// first shows allow what is there, which may be nil, and gives up with allow's error.
func (r Saved) Swap(ctx context.Context, name string, q *scrubv1.SavedQuery, allow func(old *scrubv1.SavedQuery) error) (*scrubv1.SavedQuery, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	key := savedPrefix + name
	write := clientv3.OpDelete(key)
	if q != nil {
		value, err := proto.Marshal(&scrubv1.SavedQueryRecord{Version: savedVersion, Query: q})
		if err != nil {
			return nil, err
		}
		write = clientv3.OpPut(key, string(value))
	}
	for {
		old, revision, err := r.get(ctx, name)
		if err == nil {
			err = allow(old)
		}
		if err != nil {
			return nil, err
		}
		response, err := r.Client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", revision)).Then(write).Commit()
		if err != nil {
			return nil, fmt.Errorf("write the saved query to etcd: %w", err)
		}
		if response.Succeeded {
			return old, nil
		}
	}
}

// get returns nil and the revision zero for a name that is free.
func (r Saved) get(ctx context.Context, name string) (*scrubv1.SavedQuery, int64, error) {
	response, err := r.read(ctx, name)
	if err != nil || len(response.Kvs) == 0 {
		return nil, 0, err
	}
	kv := response.Kvs[0]
	return decodeSaved(kv.Key, kv.Value), kv.ModRevision, nil
}

func (r Saved) read(ctx context.Context, name string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := r.Client.Get(ctx, savedPrefix+name, opts...)
	if err != nil {
		return nil, fmt.Errorf("read saved queries from etcd: %w", err)
	}
	return response, nil
}

func decodeSaved(key, value []byte) *scrubv1.SavedQuery {
	record := &scrubv1.SavedQueryRecord{}
	unreadable := &scrubv1.SavedQuery{Name: strings.ToValidUTF8(string(key[len(savedPrefix):]), "?")}
	switch err := proto.Unmarshal(value, record); {
	case record.GetVersion() > savedVersion:
		unreadable.Error = fmt.Sprintf("it is in format %d, and this server reads up to %d: upgrade the server", record.GetVersion(), savedVersion)
	case err != nil || record.GetQuery() == nil:
		unreadable.Error = "its record in etcd is damaged: delete it, and save it again"
	default:
		return record.GetQuery()
	}
	return unreadable
}

// KeepOnlySaved deletes every key but the saved queries. It is for an etcd that no server is using yet.
func KeepOnlySaved(ctx context.Context, client *clientv3.Client) error {
	_, err := client.Txn(ctx).Then(
		clientv3.OpDelete(root, clientv3.WithRange(savedPrefix)),
		clientv3.OpDelete(clientv3.GetPrefixRangeEnd(savedPrefix), clientv3.WithRange(clientv3.GetPrefixRangeEnd(root))),
	).Commit()
	if err != nil {
		return fmt.Errorf("clear the last run out of etcd: %w", err)
	}
	return nil
}

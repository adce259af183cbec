package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// probeInterval is how often a mirror makes sure that its silent watch has a live etcd behind it.
const probeInterval = 2 * time.Second

// Scope is how much of the registry a Mirror follows.
type Scope string

// Control planes follow everything. Collectors need only the queries.
const (
	Everything  Scope = root
	QueriesOnly Scope = queryPrefix
)

// Mirror is a copy of the registry in memory. One watch feeds it, so a mirror that shows a write
// shows all earlier ones, of any kind. While etcd is away it keeps what it had, and Work says so.
// The records that it hands out are shared, and must not be changed.
type Mirror struct {
	client *clientv3.Client
	log    *slog.Logger
	scope  Scope

	mu         sync.RWMutex
	revision   int64
	advanced   signal
	work       *Work
	superseded signal
	queries    table[scrubv1.QueryRecord, *scrubv1.QueryRecord]
	hosts      table[scrubv1.HostRecord, *scrubv1.HostRecord]
	hostKeys   map[string][]string // by incarnation
	departure  time.Time
	schemas    table[scrubv1.StreamSchema, *scrubv1.StreamSchema]
	collectors table[scrubv1.Collector, *scrubv1.Collector]
}

// NewMirror returns an empty mirror, which Run fills.
func NewMirror(client *clientv3.Client, scope Scope, log *slog.Logger) *Mirror {
	m := &Mirror{client: client, scope: scope, log: log}
	m.reset()
	m.publish(errors.New("etcd has not been read yet"))
	return m
}

// Run follows etcd until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	var backoff dial.Backoff
	for {
		err := m.follow(ctx, &backoff)
		if ctx.Err() != nil {
			return
		}
		m.log.Warn("cannot follow etcd; trying again", "error", err)
		m.mu.Lock()
		m.publish(fmt.Errorf("etcd cannot be read: %w", err))
		m.mu.Unlock()
		if !backoff.Wait(ctx) {
			return
		}
	}
}

// follow lists and then watches, until the watch is compacted, loses its leader or is cut off.
func (m *Mirror) follow(ctx context.Context, backoff *dial.Backoff) error {
	revision, err := m.list(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(clientv3.WithRequireLeader(ctx))
	group.Go(func() error {
		for response := range m.client.Watch(ctx, string(m.scope), clientv3.WithPrefix(), clientv3.WithRev(revision+1)) {
			if err := response.Err(); err != nil {
				return err
			}
			m.apply(response.Events)
		}
		return errors.New("the watch ended")
	})
	group.Go(func() error {
		for ticks := time.Tick(probeInterval); ; backoff.Reset() {
			select {
			case <-ticks:
			case <-ctx.Done():
				return nil
			}
			if err := Check(ctx, m.client); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

func (m *Mirror) list(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	response, err := m.client.Get(ctx, string(m.scope), clientv3.WithPrefix())
	if err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reset()
	for _, kv := range response.Kvs {
		m.set(string(kv.Key), kv.Value, true)
	}
	m.revision = response.Header.Revision
	m.publish(nil)
	m.advanced.raise()
	return m.revision, nil
}

func (m *Mirror) reset() {
	m.queries, m.hosts, m.schemas, m.collectors = nil, nil, nil, nil
	m.hostKeys, m.departure = map[string][]string{}, time.Now()
}

func (m *Mirror) apply(events []*clientv3.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	workChanged := false
	for _, event := range events {
		workChanged = m.set(string(event.Kv.Key), event.Kv.Value, event.Type == clientv3.EventTypePut) || workChanged
		m.revision = event.Kv.ModRevision
	}
	if workChanged {
		m.publish(nil)
	}
	m.advanced.raise()
}

// set files one key, and reports whether it bears on Work.
func (m *Mirror) set(key string, value []byte, present bool) (work bool) {
	var err error
	switch {
	case strings.HasPrefix(key, queryPrefix):
		work, err = true, m.queries.set(key[len(queryPrefix):], value, present)
	case strings.HasPrefix(key, collectorPrefix):
		work, err = true, m.collectors.set(key, value, present)
	case strings.HasPrefix(key, hostPrefix):
		err = m.setHost(key, value, present)
	case strings.HasPrefix(key, schemaPrefix):
		err = m.schemas.set(key, value, present)
	}
	if err != nil {
		m.log.Warn("passing over a record in etcd that cannot be decoded", "key", key, "error", err)
	}
	return work
}

func (m *Mirror) setHost(key string, value []byte, present bool) error {
	if old := m.hosts[key]; old != nil {
		id := old.GetInfo().GetIncarnation()
		if m.hostKeys[id] = slices.DeleteFunc(m.hostKeys[id], func(k string) bool { return k == key }); len(m.hostKeys[id]) == 0 {
			if delete(m.hostKeys, id); !present {
				m.departure = time.Now()
			}
		}
	}
	err := m.hosts.set(key, value, present)
	if host := m.hosts[key]; host != nil {
		id := host.GetInfo().GetIncarnation()
		m.hostKeys[id] = append(m.hostKeys[id], key)
	}
	return err
}

// Wait returns once the mirror shows the write with the given revision.
func (m *Mirror) Wait(ctx context.Context, revision int64) error {
	for {
		m.mu.Lock()
		reached, advanced := m.revision >= revision, m.advanced.wait()
		m.mu.Unlock()
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("catch up with etcd: %w", ctx.Err())
		}
	}
}

// Sync returns once a mirror of Everything shows all that was written before the call. It costs a write.
func (m *Mirror) Sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := m.client.Put(ctx, syncKey, "")
	if err != nil {
		return fmt.Errorf("reach etcd: %w", err)
	}
	return m.Wait(ctx, response.Header.Revision)
}

// table holds the records of one kind. The zero value is empty.
type table[T any, P interface {
	*T
	proto.Message
}] map[string]P

func (t *table[T, P]) set(key string, value []byte, present bool) error {
	delete(*t, key)
	if !present {
		return nil
	}
	record := P(new(T))
	if err := proto.Unmarshal(value, record); err != nil {
		return err
	}
	if *t == nil {
		*t = table[T, P]{}
	}
	(*t)[key] = record
	return nil
}

// Package store owns every Redis key and script. Control planes write rosters and read results
// through it; collectors store batches and merge them.
//
// All that belongs to a query, apart from the rows that wait for a join, is one hash, scrub:{ID}, which
// only scripts change. So whatever Redis loses, by expiry, eviction, restart or failover, it loses
// either the whole query or its latest writes, and the scripts detect both. The hash's fields are:
//
//	born, node, loss   when it was made, the server that holds it, and when data was last lost
//	sealed             the loss (or 0) since which the roster has been written in full
//	seen:INCARNATION   the ranges of a host's sequence numbers that have been stored
//	inbox:N            batches and roster changes that are not in the ledger yet
//	merger, commit     the collector that is merging, and its latest compare-and-set
//	ledger, table:T    the merged state: who has reported what, and each window's partial aggregates
//	result:N           answers and batches of rows, oldest first
//	rows, cut          how many rows there have been, and where LIMIT falls
//	running, progress  the latest running total, and how the hosts are doing
//	end                the verdict on the whole query
package store

import (
	"context"
	"crypto/tls"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

//go:embed lua/*.lua
var scripts embed.FS

var (
	createScript  = script("create")
	rosterScript  = script("roster")
	batchesScript = script("batches")
	claimScript   = script("claim")
	commitScript  = script("commit")
	releaseScript = script("release")
	pageScript    = script("page")
)

func script(name string) *redis.Script {
	prelude, err1 := scripts.ReadFile("lua/prelude.lua")
	body, err2 := scripts.ReadFile("lua/" + name + ".lua")
	if err := errors.Join(err1, err2); err != nil {
		panic(err) // The files are part of the binary.
	}
	return redis.NewScript(string(prelude) + string(body))
}

// silenceClient stops go-redis from printing to stderr the errors that it also returns.
var silenceClient = sync.OnceFunc(logging.Disable)

// Credentials get a client into a Redis that is secured. What is set overrides the URL.
type Credentials struct {
	TLS      *tls.Config
	Password string
}

// Connect returns a client for the Redis at address, which is host:port or a redis:// or rediss://
// URL. If that server is a node of a cluster, the client is for the whole cluster.
func (c Credentials) Connect(ctx context.Context, address string) (redis.UniversalClient, error) {
	silenceClient()
	if !strings.Contains(address, "://") {
		address = "redis://" + address
	}
	options, err := redis.ParseURL(address)
	if err != nil {
		if quoted := (*url.Error)(nil); errors.As(err, &quoted) {
			err = quoted.Err // The URL may hold a password.
		}
		return nil, fmt.Errorf("read the Redis URL, which should be like redis://127.0.0.1:6379: %w", err)
	}
	if c.Password != "" {
		options.Password = c.Password
	}
	if c.TLS != nil {
		options.TLSConfig = c.TLS.Clone()
		options.TLSConfig.ServerName, _, _ = net.SplitHostPort(options.Addr) // for a cluster's other nodes too
	}
	options.ContextTimeoutEnabled = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	single := redis.NewClient(options)
	if err := single.Ping(ctx).Err(); err != nil {
		_ = single.Close()
		return nil, fmt.Errorf("reach Redis at %s: %w", options.Addr, err)
	}
	if info, err := single.Info(ctx, "cluster").Result(); err != nil || !strings.Contains(info, "cluster_enabled:1") {
		return single, nil
	}
	_ = single.Close()
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{options.Addr}, Username: options.Username, Password: options.Password, TLSConfig: options.TLSConfig,
		PoolSize: options.PoolSize, ReadTimeout: options.ReadTimeout, WriteTimeout: options.WriteTimeout,
		ContextTimeoutEnabled: true, MaintNotificationsConfig: options.MaintNotificationsConfig,
		// A dead master sends no redirection, so only a reload finds its successor.
		ClusterStateReloadInterval: 2 * time.Second,
	}), nil
}

// Store is Scrub's view of Redis. It is safe for concurrent use.
type Store struct{ client redis.UniversalClient }

// New returns a Store that uses client, which stays the caller's to close.
func New(client redis.UniversalClient) *Store { return &Store{client} }

// Check reports whether Redis answers.
func (s *Store) Check(ctx context.Context) error {
	return failed("ping", s.client.Ping(ctx).Err())
}

// Create makes a query's place. It must come before anyone else hears of the query, because a place
// that is absent is taken to have been lost.
func (s *Store) Create(ctx context.Context, q *scrubv1.QueryRecord) error {
	return failed("create the query", s.run(ctx, createScript, q).Err())
}

// key names a query's hash, which the sides of a join share.
func key(q *scrubv1.QueryRecord) string {
	id, _, _ := scrubv1.CutSide(q.GetId())
	return "scrub:{" + id + "}"
}

func (s *Store) run(ctx context.Context, script *redis.Script, q *scrubv1.QueryRecord, args ...any) *redis.Cmd {
	keep := max(time.Until(q.KeptUntil()), time.Minute).Milliseconds()
	return script.Run(ctx, s.client, []string{key(q)}, append([]any{keep}, args...)...)
}

// fields reads fields of a query's hash at one instant. One that is absent is empty.
func (s *Store) fields(ctx context.Context, q *scrubv1.QueryRecord, names ...string) ([]string, error) {
	values, err := s.client.HMGet(ctx, key(q), names...).Result()
	if err != nil {
		return nil, failed("read the query's data", err)
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i], _ = value.(string)
	}
	return texts, nil
}

// logFields names the entries of a log after one position and up to another.
func logFields(log string, after, upTo int64) []string {
	var names []string
	for n := after + 1; n <= upTo; n++ {
		names = append(names, log+":"+strconv.FormatInt(n, 10))
	}
	return names
}

// number reads a count or a time that a script wrote. An absent one is zero.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// decode returns the message in a field, or nil if the field was absent.
func decode[T any, P interface {
	*T
	proto.Message
}](text string) (P, error) {
	if text == "" {
		return nil, nil
	}
	message := P(new(T))
	return message, failed("decode a stored value", proto.Unmarshal([]byte(text), message))
}

func failed(doing string, err error) error {
	if err != nil {
		return fmt.Errorf("%s in Redis: %w", doing, err)
	}
	return nil
}

// Package controlplane is the server that people and hosts talk to. It checks queries against the
// fleet's schemas, keeps them in etcd, leases them to hosts, writes their rosters, and streams their
// results out of Redis. Replicas share everything through etcd and Redis, so any number can run.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// callTimeout bounds each wait for etcd or Redis on behalf of a caller.
const callTimeout = 10 * time.Second

// Config sets up a control plane. Etcd and Redis are required, and any other field that is zero has
// its default. The clients stay the caller's to close.
type Config struct {
	Etcd   *clientv3.Client
	Redis  redis.UniversalClient
	Logger *slog.Logger

	// MaxLifetime bounds a query's life, extensions included. The default is 24 h.
	MaxLifetime time.Duration
	// MaxSQLBytes and MaxDepth bound a query's text and its nesting. The defaults are 64 KiB and 100.
	MaxSQLBytes, MaxDepth int
	// MaxWithin bounds a join's WITHIN. The default is 5 min.
	MaxWithin time.Duration
	// MaxQueries is how many queries may run at once in the whole fleet. The default is 1,000.
	MaxQueries int
	// Retention is how long a query and its results are kept after it ends. The default is 24 h.
	Retention time.Duration
	// LeaseTTL is how long a host goes on with its queries when it hears nothing. The default is 60 s.
	LeaseTTL time.Duration
	// Patience is how long a watcher waits for the last answer, once a query has ended and no collector
	// is working on it. The default is 10 s.
	Patience time.Duration
}

// Server is a control plane. It is a serve.Part.
type Server struct {
	cfg      Config
	log      *slog.Logger
	store    *store.Store
	queries  registry.Queries
	mirror   *registry.Mirror
	presence *registry.Presence
	catalog  catalog
	sessions sessions
	tails    atomic.Int64
	counts   counters
	stopping chan struct{}
}

// New returns a control plane, which does nothing until Run.
func New(cfg Config) (*Server, error) {
	if cfg.Etcd == nil || cfg.Redis == nil {
		return nil, errors.New("a control plane needs etcd and Redis")
	}
	if min(cfg.MaxLifetime, cfg.MaxWithin, cfg.Retention, cfg.LeaseTTL, cfg.Patience) < 0 || min(cfg.MaxQueries, cfg.MaxSQLBytes, cfg.MaxDepth) < 0 {
		return nil, errors.New("a control plane's limits cannot be negative")
	}
	cfg.MaxLifetime = cmp.Or(cfg.MaxLifetime, 24*time.Hour)
	cfg.MaxQueries = cmp.Or(cfg.MaxQueries, 1000)
	cfg.Retention = cmp.Or(cfg.Retention, 24*time.Hour)
	cfg.LeaseTTL = cmp.Or(cfg.LeaseTTL, time.Minute)
	cfg.Patience = cmp.Or(cfg.Patience, 10*time.Second)
	log := serve.Logger(cfg.Logger)
	presence := registry.NewPresence(cfg.Etcd, log)
	return &Server{
		cfg:      cfg,
		log:      log,
		store:    store.New(cfg.Redis),
		queries:  registry.Queries{Client: cfg.Etcd},
		mirror:   registry.NewMirror(cfg.Etcd, registry.Everything, log),
		presence: presence,
		catalog:  catalog{presence: presence, users: map[string]int{}},
		sessions: sessions{all: map[*session]struct{}{}, news: map[*session]struct{}{}, wake: make(chan struct{}, 1)},
		stopping: make(chan struct{}),
	}, nil
}

// Register adds ControlService and LeaseService to a gRPC server.
func (s *Server) Register(server *grpc.Server) {
	scrubv1.RegisterControlServiceServer(server, control{Server: s})
	s.RegisterLeases(server)
}

// RegisterLeases adds LeaseService alone, in place of Register.
func (s *Server) RegisterLeases(server *grpc.Server) {
	scrubv1.RegisterLeaseServiceServer(server, leases{Server: s})
}

// Run follows etcd and keeps rosters until ctx ends. It rides out the absence of etcd or Redis.
func (s *Server) Run(ctx context.Context) error {
	s.presence.Linger()
	var tasks sync.WaitGroup
	for _, task := range []func(context.Context){s.mirror.Run, s.presence.Run, s.enrolHosts, s.repairRosters, s.relayRounds} {
		tasks.Go(func() { task(ctx) })
	}
	<-ctx.Done()
	close(s.stopping)
	tasks.Wait()
	return nil
}

// Ready says why the control plane cannot run queries, or returns nil.
func (s *Server) Ready(ctx context.Context) error {
	return errors.Join(s.mirror.Work().Stale, s.store.Check(ctx))
}

func (s *Server) isStopping() bool {
	select {
	case <-s.stopping:
		return true
	default:
		return false
	}
}

// notify leaves a signal in a channel with room for one, unless one is there.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

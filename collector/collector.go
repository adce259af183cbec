// Package collector is the server that hosts send their batches to. It stores each batch in Redis
// once, acknowledges it, and merges queries into answers. It keeps nothing that matters in memory, so
// any collector can take any batch and finish any query. Events go through its [Sink] to the archive.
//
// A slow Redis makes a collector grant less credit. Hosts then keep their batches, and in the end
// drop and count them. No queue here grows.
package collector

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scrub/scrub/collector/tail"
	"github.com/scrub/scrub/collector/window"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Config sets up a collector. Etcd, Redis, Advertise and DataDir are required, and any other field
// that is zero has its default. The clients stay the caller's to close.
type Config struct {
	Etcd  *clientv3.Client
	Redis redis.UniversalClient
	// Advertise is the address at which hosts reach this collector.
	Advertise string
	// DataDir holds the spool, in a folder of that name. No two collectors share one.
	DataDir string
	// Archive is a folder or an s3:// location, which collectors do share. The default is DataDir/archive.
	Archive string
	// Version names the build, for people.
	Version string
	Logger  *slog.Logger

	// Grace is how long a window waits for hosts that have not reported. The default is 5 s.
	Grace time.Duration
	// StartSlack is how long a host may take to begin a query without the delay counting as missing
	// data. The default is 1 s.
	StartSlack time.Duration
	// MaxGroups and MaxWindowBytes bound one window. The defaults are 1,000,000 and 128 MiB.
	MaxGroups, MaxWindowBytes int
	// MaxResultBytes bounds a query's stored results, and its batches waiting to be merged. The default is 256 MiB.
	MaxResultBytes int64
	// CreditBytes is the credit that all hosts share, beyond 16 KiB each. The default is 32 MiB.
	CreditBytes int64
	// MaxRequestRows bounds the rows that one request brings to a join, and the ways in which they
	// combine. The default is 10,000.
	MaxRequestRows int
	// MaxJoinBytes bounds the rows that one join holds. The default is 256 MiB.
	MaxJoinBytes int64
	// MaxCaptureBytes bounds one capture, as hosts encode it. The default is 1 GiB.
	MaxCaptureBytes int64
	// MaxSpoolBytes bounds the events that wait for the archive. The default is 4 GiB.
	MaxSpoolBytes int64
	// UploadInterval is the longest that an event waits for its upload to start. The default is a minute.
	UploadInterval time.Duration
	// SpoolConsumers names those who read the spool besides the archive's uploader.
	SpoolConsumers []string
}

// Server is a collector. It is a serve.Part.
type Server struct {
	log      *slog.Logger
	store    *store.Store
	queries  registry.Queries
	mirror   *registry.Mirror
	presence *registry.Presence
	rules    window.Config
	limits   store.Limits
	credit   pool
	mergers  mergers
	sink     *Sink
	counts   counters
	stopping chan struct{}

	deliveries      *deliveries
	maxCaptureBytes int64
}

// New returns a collector, which holds its data directory and does nothing until Run.
func New(cfg Config) (*Server, error) {
	if cfg.Etcd == nil || cfg.Redis == nil || cfg.Advertise == "" || cfg.DataDir == "" {
		return nil, errors.New("a collector needs etcd, Redis, an address to advertise and a data directory")
	}
	if min(int64(cfg.Grace), int64(cfg.StartSlack), int64(cfg.MaxGroups), int64(cfg.MaxWindowBytes), cfg.MaxResultBytes, cfg.CreditBytes,
		int64(cfg.MaxRequestRows), cfg.MaxJoinBytes, cfg.MaxCaptureBytes) < 0 {
		return nil, errors.New("a collector's limits cannot be negative")
	}
	log := serve.Logger(cfg.Logger)
	sink, err := openSink(cfg, log)
	if err != nil {
		return nil, err
	}
	resultBytes, creditBytes := cmp.Or(cfg.MaxResultBytes, 256<<20), cmp.Or(cfg.CreditBytes, 32<<20)
	s := &Server{
		log:      log,
		store:    store.New(cfg.Redis),
		queries:  registry.Queries{Client: cfg.Etcd},
		mirror:   registry.NewMirror(cfg.Etcd, registry.QueriesOnly, log),
		presence: registry.NewPresence(cfg.Etcd, log),
		rules: window.Config{
			Grace: cmp.Or(cfg.Grace, 5*time.Second), StartSlack: cmp.Or(cfg.StartSlack, time.Second),
			Table: engine.Limits{Groups: cfg.MaxGroups, Bytes: cfg.MaxWindowBytes},
			Join:  window.JoinLimits{RequestRows: cmp.Or(cfg.MaxRequestRows, 10_000), Bytes: cmp.Or(cfg.MaxJoinBytes, 256<<20)},
		},
		limits:   store.Limits{InboxBytes: resultBytes, ResultBytes: resultBytes},
		credit:   pool{semaphore.NewWeighted(creditBytes), creditBytes},
		mergers:  mergers{running: map[string]chan struct{}{}, wanted: map[string]*scrubv1.QueryRecord{}, wake: make(chan struct{}, 1)},
		sink:     sink,
		stopping: make(chan struct{}),
	}
	s.deliveries, s.maxCaptureBytes = s.newDeliveries(cfg.DataDir), cmp.Or(cfg.MaxCaptureBytes, 1<<30)
	return s, s.presence.SetCollector(&scrubv1.Collector{
		Id: s.presence.ID(), Address: cfg.Advertise, Version: cfg.Version, Started: timestamppb.Now(), Archive: sink.Archive(),
	})
}

// Sink returns the way in for events, which takes them until Run's context ends.
func (s *Server) Sink() *Sink { return s.sink }

// Register adds CollectorService to a gRPC server.
func (s *Server) Register(server *grpc.Server) {
	scrubv1.RegisterCollectorServiceServer(server, service{Server: s})
}

// Run announces the collector and merges queries until ctx ends. It rides out the absence of etcd,
// Redis or the archive.
func (s *Server) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	tasks.Go(func() { s.mirror.Run(ctx) })
	tails := tail.New(s.store, s.presence.ID())
	s.sink.Observe(tails.Observe)
	tasks.Go(func() { tails.Run(ctx) })
	tasks.Go(func() { s.presence.Run(ctx) })
	tasks.Go(func() { s.reportLoad(ctx) })
	tasks.Go(func() {
		if err := s.sink.run(ctx); err != nil {
			s.log.Warn("stopping with events that are not in the archive", "error", err)
		}
	})
	tasks.Go(func() { s.deliveries.run(ctx) })
	s.supervise(ctx, &tasks)
	close(s.stopping)
	tasks.Wait()
	s.deliveries.leave(ctx)
	return nil
}

// Ready says why the collector cannot take batches, or returns nil.
func (s *Server) Ready(ctx context.Context) error {
	_, err := s.presence.Flush(ctx)
	return errors.Join(err, s.mirror.Work().Stale, s.store.Check(ctx))
}

// Package stack runs a whole Scrub in one process: a control plane and a collector on one port, over an
// embedded etcd and an in-memory Redis unless it is given real ones. It serves `scrub dev`, the demo
// and the tests.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/scrub/scrub/collector"
	"github.com/scrub/scrub/controlplane"
	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/store"
)

// startTime bounds the wait for the servers to be ready.
const startTime = time.Minute

// Config says what to run. The zero value is a stack on a free loopback port that leaves nothing behind.
type Config struct {
	// These are as in serve.Config.
	Listen, HTTP, Fluent string
	Security             serve.Security
	Insecure             bool
	// DataDir holds the embedded etcd, and the collector's spool. Empty means a temporary directory.
	DataDir string
	// Archive is a folder or an s3:// location. Empty means the folder archive in DataDir.
	Archive string
	// AMQP is the URL of a broker to publish events to, or empty.
	AMQP string
	// Etcd and Redis name real servers to use in place of the embedded ones.
	Etcd       []string
	Redis      string
	EtcdLogin  registry.Credentials
	RedisLogin store.Credentials
	// Version and Command are as in serve.Config.
	Version, Command string
	Logger           *slog.Logger
	// ControlPlane and Collector set limits. Their clients, address, version and logger are filled in.
	ControlPlane controlplane.Config
	Collector    collector.Config
	// Mount, if set, adds gRPC services or HTTP routes before serving begins.
	Mount func(*serve.Server)
	// Parts run beside the control plane and the collector.
	Parts []serve.Part
}

// Stack is a running server.
type Stack struct {
	server  *serve.Server
	archive string
	done    chan struct{}
	close   func() error
}

// Start returns once a query can be run. ctx bounds only the start: the stack runs until Close.
func Start(ctx context.Context, cfg Config) (*Stack, error) {
	server, err := serve.Listen(serve.Config{
		Listen: cfg.Listen, HTTP: cfg.HTTP, Fluent: cfg.Fluent, Security: cfg.Security, Insecure: cfg.Insecure,
		Logger: cfg.Logger, Version: cfg.Version, Command: cfg.Command,
	})
	if err != nil {
		return nil, err
	}
	backends, err := OpenBackends(ctx, cfg)
	if err != nil {
		server.Close()
		return nil, err
	}
	var (
		collect *collector.Server
		path    *eventPath
	)
	control, err := backends.ControlPlane(cfg)
	if err == nil {
		cfg.Collector = withOutlet(cfg.Collector, cfg.AMQP)
		collect, err = backends.Collector(cfg, server.Addr())
	}
	if err == nil {
		path, err = newEventPath(server, collect, collector.Config{Advertise: server.Addr(), Version: cfg.Version, Logger: cfg.Logger}, cfg.AMQP)
	}
	if err != nil {
		server.Close()
		backends.Close()
		return nil, err
	}
	if cfg.Mount != nil {
		cfg.Mount(server)
	}
	s, err := launch(ctx, server, backends.Close, append([]serve.Part{lateControlPlane{control, path}, lateCollector{collect, path}, path}, cfg.Parts...))
	if err == nil {
		s.archive = collect.Sink().Archive()
	}
	return s, err
}

// ControlPlane makes a control plane on the backends.
func (b *Backends) ControlPlane(cfg Config) (*controlplane.Server, error) {
	own := cfg.ControlPlane
	own.Etcd, own.Redis, own.Logger = b.Etcd, b.Redis, cfg.Logger
	return controlplane.New(own)
}

// Collector makes a collector on the backends, which hosts reach at addr unless cfg says otherwise.
func (b *Backends) Collector(cfg Config, addr string) (*collector.Server, error) {
	own := cfg.Collector
	own.Etcd, own.Redis, own.Logger, own.Version = b.Etcd, b.Redis, cfg.Logger, cfg.Version
	if own.Advertise == "" {
		own.Advertise = addr
	}
	own.DataDir, own.Archive = cmp.Or(own.DataDir, cfg.DataDir), cmp.Or(own.Archive, cfg.Archive)
	if own.DataDir == "" {
		dir, err := os.MkdirTemp("", "scrub-")
		if err != nil {
			return nil, err
		}
		b.onClose(func() { _ = os.RemoveAll(dir) })
		own.DataDir = dir
	}
	return collector.New(own)
}

// Launch runs any parts on a server in the background, and returns once they are ready.
func Launch(ctx context.Context, server *serve.Server, parts ...serve.Part) (*Stack, error) {
	return launch(ctx, server, func() {}, parts)
}

func launch(ctx context.Context, server *serve.Server, cleanup func(), parts []serve.Part) (*Stack, error) {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Stack{server: server, done: make(chan struct{})}
	var failure error
	s.close = sync.OnceValue(func() error {
		stop()
		<-s.done
		cleanup()
		return failure
	})
	go func() {
		defer close(s.done)
		failure = server.Run(running, parts...)
	}()
	for deadline := time.Now().Add(startTime); ; {
		err := serve.Ready(ctx, parts...)
		if err == nil {
			return s, nil
		}
		select {
		case <-time.After(5 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-ctx.Done():
			err = ctx.Err()
		case <-s.done:
		}
		return nil, fmt.Errorf("start the servers: %w", errors.Join(s.Close(), err))
	}
}

// Addr is the gRPC address, for hosts and clients.
func (s *Stack) Addr() string { return s.server.Addr() }

// HTTPAddr is the HTTP address, or empty if there is none.
func (s *Stack) HTTPAddr() string { return s.server.HTTPAddr() }

// HTTPURL is the root of HTTP, with its scheme, or empty if there is none.
func (s *Stack) HTTPURL() string { return s.server.HTTPURL() }

// FluentAddr is where Fluent loggers send events, or empty if there is no such listener.
func (s *Stack) FluentAddr() string {
	if listener := s.server.Fluent(); listener != nil {
		return listener.Addr().String()
	}
	return ""
}

// Archive is where the collector of a stack made by Start archives events.
func (s *Stack) Archive() string { return s.archive }

// Done is closed once the servers have stopped. Before Close, that means that one has failed.
func (s *Stack) Done() <-chan struct{} { return s.done }

// Close stops everything, and returns the failure, if there was one. It may be called more than once.
func (s *Stack) Close() error { return s.close() }

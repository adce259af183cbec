// Package serve is the outside of every Scrub server: its listeners, the rule that keeps them on
// loopback, TLS and the gate of package auth, gRPC with reflection and health, and HTTP with its
// probes. The control plane and the collector are Parts that plug into it, alone or together.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"

	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/shm"
)

// drainTime is how long calls in flight get to finish when the server stops.
const drainTime = 2 * time.Second

// Config says where to listen. The zero value is a free loopback port for gRPC, and no HTTP.
type Config struct {
	// Listen is the gRPC address.
	Listen string
	// HTTP is the address of the probes and of Server.Mux.
	HTTP string
	// Fluent is the address of Server.Fluent.
	Fluent string
	// SharePort lets other processes listen on these addresses too, and take a share of the connections.
	SharePort bool
	Security
	// Insecure allows addresses beyond loopback without TLS, or without authentication.
	Insecure bool
	Logger   *slog.Logger
	// Version names the build. Command, if set, is the name under which `scrub inspect` shows the server.
	Version, Command string
}

// Part is a component that a Server runs.
type Part interface {
	// Register adds the part's services. It is called once, before Run.
	Register(*grpc.Server)
	// Run does the part's background work until ctx ends, and then ends the part's streams. An error
	// stops the whole server.
	Run(ctx context.Context) error
	// Ready says why the part cannot do its job at the moment, or returns nil.
	Ready(ctx context.Context) error
}

// Server holds open listeners. Add services and routes, then call Run.
type Server struct {
	GRPC *grpc.Server
	// Mux is served behind the checks on Host and Origin.
	Mux *Mux

	log            *slog.Logger
	grpcListener   net.Listener
	httpListener   net.Listener // nil without HTTP
	fluentListener net.Listener // nil without Fluent
	localListener  *bufconn.Listener
	local          *grpc.ClientConn

	gate  *auth.Gate
	tls   *certificates // nil for plain text
	files []*watchedFiles

	process shm.Process
}

// Listen opens the listeners, unless Check refuses cfg or one of its files is bad. The caller must go on
// to Run or Close.
func Listen(cfg Config) (*Server, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	s := &Server{log: Logger(cfg.Logger), process: shm.Process{Command: cfg.Command, Version: cfg.Version}}
	if err := s.secure(cfg.Security); err != nil {
		return nil, err
	}
	if err := s.bind(cfg); err != nil {
		s.Close()
		return nil, err
	}
	s.Mux = &Mux{gate: s.gate}
	s.GRPC = grpc.NewServer(append(s.gate.ServerOptions(),
		grpc.Creds(s.transport()),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: dial.KeepaliveTime, Timeout: dial.KeepaliveTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: dial.KeepaliveTime / 2, PermitWithoutStream: true}),
		grpc.MaxRecvMsgSize(dial.MaxMessageBytes),
		grpc.StaticStreamWindowSize(dial.WindowBytes),
		grpc.StaticConnWindowSize(dial.WindowBytes),
		grpc.WaitForHandlers(true),
	)...)
	return s, nil
}

func (s *Server) bind(cfg Config) (err error) {
	var sockets net.ListenConfig
	if cfg.SharePort {
		sockets.Control = sharePort
	}
	listen := func(flag, addr string) (net.Listener, error) {
		l, err := sockets.Listen(context.Background(), "tcp", addr)
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("another program, perhaps a Scrub, listens on %s: stop it, or choose another port with %s", addr, flag)
		}
		return l, err
	}
	if s.grpcListener, err = listen("--listen", cmp.Or(cfg.Listen, "127.0.0.1:0")); err != nil {
		return err
	}
	if cfg.HTTP != "" {
		if s.httpListener, err = listen("--http", cfg.HTTP); err != nil {
			return err
		}
	}
	if cfg.Fluent != "" {
		if s.fluentListener, err = listen("--fluent", cfg.Fluent); err != nil {
			return err
		}
	}
	return s.openLocal()
}

// Logger returns l, or one that discards everything if l is nil.
func Logger(l *slog.Logger) *slog.Logger {
	if l == nil {
		return slog.New(slog.DiscardHandler)
	}
	return l
}

// Addr is where clients reach gRPC. For a listener on every interface it has the machine's name.
func (s *Server) Addr() string { return reachable(s.grpcListener) }

// HTTPAddr is like Addr for HTTP, and empty if there is none.
func (s *Server) HTTPAddr() string {
	if s.httpListener == nil {
		return ""
	}
	return reachable(s.httpListener)
}

func reachable(l net.Listener) string {
	if addr, ok := l.Addr().(*net.TCPAddr); ok && addr.IP.IsUnspecified() {
		if name, err := os.Hostname(); err == nil {
			return net.JoinHostPort(name, strconv.Itoa(addr.Port))
		}
	}
	return l.Addr().String()
}

// Close releases the listeners of a server that will not be run.
func (s *Server) Close() {
	for _, l := range []net.Listener{s.grpcListener, s.httpListener, s.fluentListener} {
		if l != nil {
			_ = l.Close()
		}
	}
	if s.local != nil {
		_ = s.local.Close()
	}
}

// Run serves the parts until ctx ends, when it returns nil, or until something fails. Either way
// everything has stopped by the time that it returns.
func (s *Server) Run(ctx context.Context, parts ...Part) error {
	defer s.Close()
	group, ctx := errgroup.WithContext(ctx)
	probes := health.NewServer()
	probes.SetServingStatus("", healthpb.HealthCheckResponse_NOT_SERVING)
	healthpb.RegisterHealthServer(s.GRPC, probes)
	reflection.Register(s.GRPC)
	for _, part := range parts {
		part.Register(s.GRPC)
		group.Go(func() error { return part.Run(ctx) })
	}
	group.Go(func() error { reportHealth(ctx, probes, parts); return nil })
	group.Go(func() error { s.reloadFiles(ctx); return nil })
	metrics := s.metrics(parts)
	s.serveMetrics(metrics)
	group.Go(func() error { s.publishMetrics(ctx, metrics); return nil })
	for _, l := range []net.Listener{s.grpcListener, s.localListener} {
		group.Go(func() error {
			if err := s.GRPC.Serve(l); !errors.Is(err, grpc.ErrServerStopped) {
				return err
			}
			return nil
		})
	}
	group.Go(func() error {
		<-ctx.Done()
		defer time.AfterFunc(drainTime, s.GRPC.Stop).Stop()
		s.GRPC.GracefulStop()
		return nil
	})
	if s.httpListener != nil {
		s.serveHTTP(ctx, group, parts)
	}
	return group.Wait()
}

// Ready returns the reasons why any of the parts is not ready.
func Ready(ctx context.Context, parts ...Part) error {
	if ctx.Err() != nil {
		return errors.New("the server is stopping")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var errs []error
	for _, part := range parts {
		errs = append(errs, part.Ready(ctx))
	}
	return errors.Join(errs...)
}

func reportHealth(ctx context.Context, probes *health.Server, parts []Part) {
	defer probes.Shutdown()
	for {
		status, pause := healthpb.HealthCheckResponse_SERVING, time.Second
		if Ready(ctx, parts...) != nil {
			status, pause = healthpb.HealthCheckResponse_NOT_SERVING, 100*time.Millisecond
		}
		probes.SetServingStatus("", status)
		if !Sleep(ctx, pause) {
			return
		}
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

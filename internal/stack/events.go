package stack

import (
	"context"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/scrub/scrub/collector"
	"github.com/scrub/scrub/collector/ingest"
	"github.com/scrub/scrub/collector/live"
	"github.com/scrub/scrub/collector/outlet"
	"github.com/scrub/scrub/controlplane"
	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/metric"
	"github.com/scrub/scrub/internal/serve"
)

// NewCollector returns the parts of a server that is only a collector. amqp is a broker's URL, or empty.
//
// The collector leases its queries of events from a control plane of its own, which serves nothing but
// leases. So it needs no address or token for that, and cannot be left off a roster for want of one.
func NewCollector(server *serve.Server, cfg collector.Config, amqp string) ([]serve.Part, error) {
	control, err := controlplane.New(controlplane.Config{Etcd: cfg.Etcd, Redis: cfg.Redis, Logger: cfg.Logger})
	if err != nil {
		return nil, err
	}
	collect, err := collector.New(withOutlet(cfg, amqp))
	if err != nil {
		return nil, err
	}
	path, err := newEventPath(server, collect, cfg, amqp)
	if err != nil {
		return nil, err
	}
	return []serve.Part{path, lateCollector{collect, path}, leasesOnly{control, path}}, nil
}

func withOutlet(cfg collector.Config, amqp string) collector.Config {
	if amqp != "" {
		cfg.SpoolConsumers = append(slices.Clip(cfg.SpoolConsumers), outlet.Consumer)
	}
	return cfg
}

// An eventPath is what surrounds a collector's sink: the ways in, live queries and the AMQP outlet.
type eventPath struct {
	server  *serve.Server
	log     *slog.Logger
	ingest  *ingest.Server
	outlet  *outlet.AMQP // nil without a broker
	live    live.Stream
	host    live.Config
	stopped chan struct{}
}

func newEventPath(server *serve.Server, collect *collector.Server, cfg collector.Config, amqp string) (p *eventPath, err error) {
	log, sink := serve.Logger(cfg.Logger), collect.Sink()
	p = &eventPath{server: server, log: log, ingest: ingest.New(sink, log), stopped: make(chan struct{}), host: live.Config{
		Name: cfg.Advertise, Version: cfg.Version, Dial: server.LocalDial(auth.Identity{Name: "collector", Roles: auth.Host}),
		Logger: slog.New(slog.DiscardHandler), // Its troubles are with etcd and Redis, which the servers log.
	}}
	if amqp != "" {
		if p.outlet, err = outlet.New(sink.Spool(), outlet.Config{URL: amqp, Logger: log}); err != nil {
			_ = sink.Spool().Close() // Nothing has been written.
			return nil, err
		}
	}
	sink.Observe(p.live.Observe)
	server.Mux.Handle(ingest.Path, p.ingest)
	return p, nil
}

func (p *eventPath) Register(server *grpc.Server) { p.ingest.Register(server) }

func (p *eventPath) Ready(context.Context) error { return p.live.Ready() }

func (p *eventPath) Run(ctx context.Context) error {
	defer close(p.stopped)
	group, ctx := errgroup.WithContext(ctx)
	// Queries see the events that Fluent connections drain as they close.
	querying, stopQuerying := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error {
		defer stopQuerying()
		if listener := p.server.Fluent(); listener != nil {
			return p.ingest.ServeFluent(ctx, listener)
		}
		<-ctx.Done()
		return nil
	})
	group.Go(func() error {
		if err := p.live.Run(querying, p.host); err != nil {
			p.log.Warn("stopping the queries of events", "error", err)
		}
		return nil
	})
	if p.outlet != nil {
		group.Go(func() error { p.outlet.Run(querying); return nil })
	}
	return group.Wait()
}

func (p *eventPath) Metrics() []metric.Metric {
	metrics := []metric.Metric{
		metric.New("events_accepted_total", "Events that senders were told are synced.", func() int64 { return p.ingest.Stats().Accepted }),
		metric.New("events_refused_total", "Requests and Fluent messages that were refused as bad.", func() int64 { return p.ingest.Stats().Refused }),
		metric.New("events_deferred_total", "Times that senders had to wait or retry, as for a full spool.", func() int64 { return p.ingest.Stats().Deferred }),
	}
	if p.outlet == nil {
		return metrics
	}
	return append(metrics,
		metric.New("amqp_confirmed_total", "Events that the AMQP broker has confirmed.", p.outlet.Published),
		metric.Flag("amqp_failing", "Whether publishing to the AMQP broker is failing.", func() bool { return p.outlet.Err() != nil }))
}

// outlast runs a part that the path needs in order to stop cleanly, until the path has.
func (p *eventPath) outlast(ctx context.Context, part serve.Part) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	go func() { // ends with the part
		select {
		case <-p.stopped:
			cancel()
		case <-ctx.Done():
		}
	}()
	return part.Run(ctx)
}

type lateCollector struct {
	*collector.Server
	path *eventPath
}

func (c lateCollector) Run(ctx context.Context) error { return c.path.outlast(ctx, c.Server) }

type lateControlPlane struct {
	*controlplane.Server
	path *eventPath
}

func (c lateControlPlane) Run(ctx context.Context) error { return c.path.outlast(ctx, c.Server) }

type leasesOnly struct {
	control *controlplane.Server
	path    *eventPath
}

func (l leasesOnly) Register(server *grpc.Server)  { l.control.RegisterLeases(server) }
func (l leasesOnly) Run(ctx context.Context) error { return l.path.outlast(ctx, l.control) }

// Ready adds nothing to the collector's and the path's.
func (leasesOnly) Ready(context.Context) error { return nil }

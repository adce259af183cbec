package serve

import (
	"context"
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scrub/scrub/internal/metric"
	"github.com/scrub/scrub/internal/shm"
)

// Metered is a Part that has metrics. They are shown at /metrics and by `scrub inspect`.
type Metered interface {
	Metrics() []metric.Metric
}

func (s *Server) metrics(parts []Part) []metric.Metric {
	all := []metric.Metric{
		metric.New("auth_refusals_total", "Calls refused for their token, their certificate or its roles.", s.gate.Refusals),
		metric.Flag("reload_failing", "1 while a tokens or certificate file is unusable, and an older version is in use.", func() bool {
			return slices.ContainsFunc(s.files, func(f *watchedFiles) bool { return f.stale.Load() })
		}),
	}
	if s.tls != nil {
		all = append(all, metric.New("tls_certificate_expiry_timestamp_seconds", "When the server's certificate expires.", s.tls.expiry.Load))
	}
	for _, part := range parts {
		if metered, ok := part.(Metered); ok {
			all = append(all, metered.Metrics()...)
		}
	}
	return all
}

// serveMetrics adds /metrics.
func (s *Server) serveMetrics(metrics []metric.Metric) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "scrub_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": s.process.Version},
		}, func() float64 { return 1 }))
	for _, m := range metrics {
		read := func() float64 { return float64(m.Read()) }
		var c prometheus.Collector = prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: m.Name, Help: m.Help}, read)
		if metric.IsCounter(m.Name) {
			c = prometheus.NewCounterFunc(prometheus.CounterOpts{Name: m.Name, Help: m.Help}, read)
		}
		if err := registry.Register(c); err != nil {
			s.log.Warn("a metric is left out", "name", m.Name, "error", err)
		}
	}
	s.Mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
}

// publishMetrics shows the metrics to `scrub inspect` until ctx ends.
func (s *Server) publishMetrics(ctx context.Context, metrics []metric.Metric) {
	if s.process.Command == "" {
		return
	}
	p := s.process
	p.Subject = s.Addr()
	stop, err := shm.Publish(p, metrics)
	if err == nil {
		<-ctx.Done()
		stop()
	} else if !errors.Is(err, shm.ErrUnsupported) {
		s.log.Warn("scrub inspect will not show this process", "error", err)
	}
}

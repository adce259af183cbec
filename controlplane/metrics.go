package controlplane

import (
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/metric"
)

type counters struct {
	started  atomic.Int64
	watchers atomic.Int64
}

// Metrics implements serve.Metered.
func (s *Server) Metrics() []metric.Metric {
	return []metric.Metric{
		metric.New("controlplane_hosts", "Hosts attached to this control plane.", func() int64 {
			s.sessions.mu.Lock()
			defer s.sessions.mu.Unlock()
			return int64(len(s.sessions.all))
		}),
		metric.New("controlplane_queries", "Queries running in the whole fleet.", func() (n int64) {
			for _, q := range s.mirror.Work().Queries {
				if q.RunsAt(time.Now()) {
					n++
				}
			}
			return n
		}),
		metric.New("controlplane_collectors", "Collectors registered in etcd.", func() int64 { return int64(len(s.mirror.Collectors())) }),
		metric.New("controlplane_queries_started_total", "Queries started through this control plane.", s.counts.started.Load),
		metric.New("controlplane_watchers", "Callers that are following a query's results.", s.counts.watchers.Load),
		metric.Flag("controlplane_etcd_failing", "1 while etcd cannot be read.", func() bool { return s.mirror.Work().Stale != nil }),
	}
}

package collector

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/internal/metric"
	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// loadInterval is how often a collector tells Redis its rates, and the time that they are taken over.
const loadInterval = 2 * time.Second

type counters struct {
	hosts, batches, bytes, refused, storeErrors atomic.Int64
}

// Metrics implements serve.Metered.
func (s *Server) Metrics() []metric.Metric {
	stats := s.sink.spool.Stats
	return []metric.Metric{
		metric.New("collector_hosts", "Hosts that have a stream open to this collector.", s.counts.hosts.Load),
		metric.New("collector_batches_total", "Batches acknowledged, repeats and refusals included.", s.counts.batches.Load),
		metric.New("collector_batch_bytes_total", "The size of those batches.", s.counts.bytes.Load),
		metric.New("collector_batches_refused_total", "Batches refused for good.", s.counts.refused.Load),
		metric.New("collector_store_errors_total", "Times that a host was sent elsewhere because its batches could not be stored.", s.counts.storeErrors.Load),
		metric.New("collector_events_total", "Events and captured calls synced to the spool.", s.sink.events.Load),
		metric.New("collector_spool_bytes", "What the spool's slowest reader has yet to take.", func() int64 { return backlog(stats()) }),
		metric.New("collector_spool_limit_bytes", "The backlog at which events are refused.", func() int64 { return stats().MaxBytes }),
		metric.New("collector_spool_damaged_bytes_total", "Bytes of the spool that the disk altered.", func() int64 { return stats().Damaged }),
		metric.Flag("collector_archive_failing", "1 while uploads to the archive fail.", func() bool { return s.sink.Err() != nil }),
		metric.Flag("collector_etcd_failing", "1 while etcd cannot be read.", func() bool { return s.mirror.Work().Stale != nil }),
	}
}

func backlog(stats spool.Stats) (most int64) {
	for _, bytes := range stats.Backlog {
		most = max(most, bytes)
	}
	return most
}

// reportLoad keeps the collector's rates in Redis, where control planes read them, until ctx ends.
func (s *Server) reportLoad(ctx context.Context) {
	var was struct{ batches, bytes, events int64 }
	for since := time.Now(); serve.Sleep(ctx, loadInterval); {
		seconds := time.Since(since).Seconds()
		since = time.Now()
		rate := func(counter *atomic.Int64, was *int64) float64 {
			before := *was
			*was = counter.Load()
			return float64(*was-before) / seconds
		}
		load := &scrubv1.CollectorLoad{
			Hosts: uint32(s.counts.hosts.Load()), BatchesPerSecond: rate(&s.counts.batches, &was.batches),
			BytesPerSecond: rate(&s.counts.bytes, &was.bytes), EventsPerSecond: rate(&s.sink.events, &was.events),
		}
		writing, cancel := context.WithTimeout(ctx, loadInterval)
		_ = s.store.SetLoad(writing, s.presence.ID(), load, 3*loadInterval) // If this fails, the rates show as unknown.
		cancel()
	}
}

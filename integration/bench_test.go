package integration

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// BenchmarkRows sends five-column rows from one host into a real Redis as fast as they will go with
// none dropped, and then reads some back through the control API.
func BenchmarkRows(b *testing.B) {
	const maxBytes = 16 << 20
	cfg := realServers(b)
	cfg.Collector.MaxResultBytes = 64 << 20
	_, p := simple(b, cfg)
	host := p.host(hostsdk.Config{Name: "a", MaxBytes: maxBytes})
	id := p.create("SELECT id, country, items, price, paid FROM orders FOR 1h")
	host.running(1)

	b.ResetTimer()
	for i := range b.N {
		host.orders.Log(context.Background(), &order{ID: int64(i), Country: "DE", Items: int64(i % 7), Price: float64(i) / 8, Paid: true})
		for i%4096 == 0 && host.Status().Bytes > maxBytes/4 {
			time.Sleep(100 * time.Microsecond)
		}
	}
	must(0, host.Close())(b) // It returns once Redis has every batch.
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")

	p.cancel(id)
	began, r, read := time.Now(), p.watch(id, ""), 0
	r.until(func() bool {
		read, r.rows = read+len(r.rows), nil
		return r.end != nil
	})
	b.ReportMetric(float64(read)/time.Since(began).Seconds(), "rows-read/s")
	if events := r.end.GetCompleteness().GetEvents(); events.GetPassed() != uint64(b.N) || events.GetDropped() > 0 {
		b.Fatalf("of %d rows: %v", b.N, events)
	}
}

// BenchmarkQueryStart times a query from CreateQuery until it runs on every host. The hosts and the
// servers share this process and its cores. It needs four file descriptors for each host.
func BenchmarkQueryStart(b *testing.B) {
	for _, size := range []int{100, 1000, 4000} {
		b.Run(fmt.Sprint(size, "hosts"), func(b *testing.B) {
			_, p := simple(b, realServers(b))
			hosts := attach(p, size)
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				id := p.create("SELECT country, count(*) AS n FROM orders GROUP BY 1 FOR 1h")
				for _, host := range hosts {
					for !host.orders.Enabled() {
						time.Sleep(200 * time.Microsecond)
					}
				}
				times = append(times, time.Since(began))

				b.StopTimer()
				for _, host := range hosts {
					host.log(1)
				}
				p.finish(id).wantComplete(uint32(size)).wantCount(int64(size))
				runtime.GC()
				b.StartTimer()
			}
			b.ReportMetric(times[0].Seconds()*1000, "first-ms")
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		})
	}
}

func attach(p *plane, n int) (hosts []*shop) {
	for i := range n {
		cfg := hostsdk.Config{Service: "shop", Name: fmt.Sprint("h", i), Addr: p.addr, CPUShare: 1, Logger: slog.New(slog.DiscardHandler)}
		host := must(hostsdk.Start(cfg))(p.t)
		p.t.Cleanup(func() { _ = host.Close() })
		hosts = append(hosts, &shop{host, p.t, hostsdk.NewStream[order](host, "orders")})
	}
	testenv.Eventually(p.t, "the hosts to attach", func() error {
		list, err := p.ListStreams(p.t.Context(), &scrubv1.ListStreamsRequest{Name: "orders"})
		if streams := list.GetStreams(); len(streams) == 0 || int(streams[0].GetHosts()) < n {
			return fmt.Errorf("%v, %w", streams, err)
		}
		return nil
	})
	return hosts
}

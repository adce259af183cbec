package integration

import (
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

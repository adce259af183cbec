package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/bench/rig"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type order struct {
	ID      int64
	Country string
	Items   int64
	Price   float64
	Paid    bool
}

var countries = [...]string{"DE", "FR", "JP", "US", "BR"}

func nth(i int) order {
	return order{ID: int64(i), Country: countries[i%len(countries)], Items: int64(i % 7), Price: float64(i) / 8, Paid: i%3 > 0}
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func start(b *testing.B) *rig.Rig {
	cfg := stack.Config{Redis: testenv.Redis(b).Addr}
	cfg.Collector.MaxWindowBytes = 512 << 20 // The default does not hold 1,000,000 groups.
	r, err := rig.Start(cfg)
	check(b, err)
	b.Cleanup(r.Close)
	return r
}

// startHost has the default memory limit, and no limit on CPU, so that no event is sampled.
func startHost(b *testing.B, r *rig.Rig, stream string) (*hostsdk.Host, *hostsdk.Stream[order]) {
	host, err := hostsdk.Start(hostsdk.Config{Service: stream, Addr: r.Addr, CPUShare: 1, Logger: slog.New(slog.DiscardHandler)})
	check(b, err)
	b.Cleanup(func() { _ = host.Close() })
	return host, hostsdk.NewStream[order](host, stream)
}

// drive calls log n times. With a rate it keeps to that schedule, whatever happens to the events. Without
// one it goes as fast as the hosts can send, by waiting whenever one has used a quarter of its memory.
func drive(n, rate int, log func(i int), hosts ...*hostsdk.Host) {
	began := time.Now()
	for i := range n {
		if log(i); i%1024 != 0 {
			continue
		}
		if rate > 0 {
			time.Sleep(time.Duration(i)*time.Second/time.Duration(rate) - time.Since(began))
			continue
		}
		for _, host := range hosts {
			for host.Status().Bytes > 4<<20 {
				time.Sleep(100 * time.Microsecond)
			}
		}
	}
}

func pace(rate int) string {
	if rate == 0 {
		return "flat-out"
	}
	return fmt.Sprint(rate, "-a-second")
}

// BenchmarkRows times five-column rows from the first Log until Redis has the last. It then reads them
// all back through the control API. The floor of that is a client that only decodes them, with no server.
func BenchmarkRows(b *testing.B) {
	const rows = 4_000_000
	for _, rate := range []int{1_000_000, 0} {
		b.Run(pace(rate), func(b *testing.B) {
			var storing, reading time.Duration
			var sample *scrubv1.Result
			for b.Loop() {
				r := start(b)
				host, orders := startHost(b, r, "orders")
				id, err := r.Lease("SELECT id, country, items, price, paid FROM orders FOR 1h", host)
				check(b, err)

				began := time.Now()
				drive(rows, rate, func(i int) { orders.Log(context.Background(), new(nth(i))) }, host)
				check(b, host.Close()) // It returns once Redis has every batch.
				stored := time.Now()
				read := 0
				events, err := r.Read(id, func(result *scrubv1.Result) {
					if read += len(result.GetRows()); sample == nil && len(result.GetRows()) > 1000 {
						sample = result
					}
				})
				storing, reading = storing+stored.Sub(began), reading+time.Since(stored)
				if check(b, err); events.GetPassed() != rows || read != rows {
					b.Fatalf("of %d rows, %d were read: %v", rows, read, events)
				}
			}
			b.ReportMetric(float64(b.N)*rows/storing.Seconds(), "rows/s")
			b.ReportMetric(float64(b.N)*rows/reading.Seconds(), "rows-read/s")
			b.ReportMetric(decodingRate(b, sample), "floor-rows-read/s")
		})
	}
}

func decodingRate(b *testing.B, result *scrubv1.Result) float64 {
	encoded, err := proto.Marshal(result)
	check(b, err)
	rows, began := 0, time.Now()
	for ; time.Since(began) < time.Second/2; rows += len(result.GetRows()) {
		check(b, proto.Unmarshal(encoded, &scrubv1.Result{}))
	}
	return float64(rows) / time.Since(began).Seconds()
}

// BenchmarkJoin times requests that each log one row on two hosts, from the first Log to the final answer.
// Flat out, they are as many as one join may hold at once. At a steady rate, they are several times that.
func BenchmarkJoin(b *testing.B) {
	const query = `SELECT o.country, count(*), sum(c.price) FROM orders o JOIN charges c USING (_request_id) WITHIN 1s GROUP BY 1 FOR 1h`
	for _, c := range []struct{ requests, rate int }{{2_000_000, 200_000}, {1_000_000, 0}} {
		b.Run(pace(c.rate), func(b *testing.B) {
			var took time.Duration
			for b.Loop() {
				r := start(b)
				front, orders := startHost(b, r, "orders")
				back, charges := startHost(b, r, "charges")
				id, err := r.Lease(query, front, back)
				check(b, err)

				began := time.Now()
				drive(c.requests, c.rate, func(i int) {
					ctx := hostsdk.WithRequestID(context.Background(), fmt.Sprintf("%032x", i))
					orders.Log(ctx, new(nth(i)))
					charges.Log(ctx, new(nth(i)))
				}, front, back)
				events, err := r.Finish(id)
				took += time.Since(began)
				if check(b, err); events.GetJoined() != uint64(c.requests) {
					b.Fatalf("of %d requests: %v", c.requests, events)
				}
			}
			b.ReportMetric(float64(b.N*c.requests)/took.Seconds(), "requests/s")
			b.ReportMetric(float64(2*b.N*c.requests)/took.Seconds(), "rows/s")
		})
	}
}

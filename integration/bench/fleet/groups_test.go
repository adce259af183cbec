package fleet

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// BenchmarkGroups times a query in which each group has three events, from the first Log until a client
// has every row of the final answer. Its memory is the peak of the live heap: host, servers and client.
func BenchmarkGroups(b *testing.B) {
	const rounds = 3
	for _, groups := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			var took time.Duration
			var bytes uint64
			for b.Loop() {
				r := start(b)
				host, orders := startHost(b, r, "orders")
				id, err := r.Lease("SELECT id, count(*) AS n, sum(items) AS items FROM orders GROUP BY 1 FOR 1h", host)
				check(b, err)

				peak, began := watchHeap(), time.Now()
				drive(rounds*groups, 0, func(i int) { orders.Log(context.Background(), new(nth(i%groups))) }, host)
				seen, distinct := make([]bool, groups), 0
				_, err = r.Read(id, func(result *scrubv1.Result) {
					if result.GetKind() != scrubv1.ResultKind_RESULT_KIND_FINAL {
						return
					}
					for _, row := range result.GetRows() {
						v := row.GetValues()
						id := int(v["id"].GetInt())
						if seen[id] || v["n"].GetInt() != rounds || v["items"].GetInt() != rounds*nth(id).Items {
							b.Fatalf("this row is wrong or repeated: %v", row)
						}
						seen[id], distinct = true, distinct+1
					}
				})
				took, bytes = took+time.Since(began), bytes+peak()
				if check(b, err); distinct != groups {
					b.Fatalf("the answer has %d of %d groups", distinct, groups)
				}
			}
			b.ReportMetric(float64(took.Nanoseconds())/float64(b.N*groups), "ns/group")
			b.ReportMetric(float64(bytes)/float64(b.N*groups), "live-B/group")
		})
	}
}

// watchHeap returns a function that stops watching, and gives the most that the live heap has grown by.
func watchHeap() func() uint64 {
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, peak := live(), live()
	ctx, stop := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			peak = max(peak, live())
		}
	})
	return func() uint64 {
		stop()
		watcher.Wait()
		return max(peak, before) - before
	}
}

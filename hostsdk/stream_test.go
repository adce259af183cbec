package hostsdk_test

import (
	"errors"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/interop/grpc_testing"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/agent/agenttest"
)

func TestQueriesSeeEveryEventFromEveryGoroutine(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	bids := hostsdk.NewStream[Bid](host, "bid")
	totals := run(t, host, fleet, "bid", `SELECT exchange, count(*), sum(price), max(slot) FROM bid GROUP BY 1`)
	framed := run(t, host, fleet, "bid", `SELECT upper(exchange), count(*) FROM bid WHERE slot % 10 = 0 AND price > 1 GROUP BY 1`)
	rows := run(t, host, fleet, "bid", `SELECT slot FROM bid WHERE slot < 100`)
	top := run(t, host, fleet, "bid", `SELECT slot FROM bid WHERE slot < 5000 ORDER BY slot DESC LIMIT 2`)
	var loggers sync.WaitGroup
	for range 8 {
		loggers.Go(func() {
			var bid Bid // One event is reused.
			for bid.Slot = range 20_000 {
				bid.Exchange, bid.Price = [...]string{"adx", "openx"}[bid.Slot%2], 1.5
				bids.Log(ctx, &bid)
			}
		})
	}
	loggers.Wait()
	answer := totals.Finish()
	expect(t, answer.Text, "adx | 80000 | 120000 | 19998", "openx | 80000 | 120000 | 19999")
	expect(t, framed.Finish().Text, "ADX | 16000")
	expect(t, top.Finish().Text, "4999", "4999")
	if c := rows.Finish().Counters; c.GetSeen() != 160_000 || c.GetPassed() != 800 || len(rows.Finish().Rows) != 800 {
		t.Errorf("the counters of the row query are %v", c)
	}
	if bids.Enabled() {
		t.Error("the stream is still enabled")
	}
}

func TestAStreamOfMessages(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	requests := hostsdk.NewStream[grpc_testing.SimpleRequest](host, "req")
	q := run(t, host, fleet, "req", `SELECT response_size, response_type, payload.body, response_status.code FROM req`)
	requests.Log(ctx, &grpc_testing.SimpleRequest{ResponseSize: 7, Payload: &grpc_testing.Payload{Body: []byte{1}}})
	expect(t, q.Finish().Text, "7 | COMPRESSABLE | 0x01 | NULL")
}

// It is not parallel, since allocations are counted for the whole process.
func TestLogDoesNotAllocate(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{CPUShare: 0.99})
	bids := hostsdk.NewStream[Bid](host, "bid")
	requests := hostsdk.NewStream[grpc_testing.SimpleRequest](host, "req")
	check := func(what string) {
		t.Helper()
		if n := testing.AllocsPerRun(5000, func() {
			bids.Log(ctx, &Bid{Exchange: "adx", Price: 1.5})
			requests.Log(ctx, &grpc_testing.SimpleRequest{ResponseSize: 1})
		}); n != 0 {
			t.Errorf("%s: %v allocations", what, n)
		}
	}
	check("idle")
	for _, text := range []string{
		`SELECT slot FROM bid WHERE exchange = 'adx' AND price > 2`,
		`SELECT exchange, count(*), sum(price), percentile(price, 99) FROM bid GROUP BY 1`,
		`SELECT _time, exchange, price * 2 FROM bid WHERE exchange LIKE 'a%'`,
		`SELECT price + 1, price + 2, price + 3, price + 4, price + 5, price + 6 FROM bid`,
	} {
		q := run(t, host, fleet, "bid", text)
		check(text)
		q.Finish()
	}
}

func TestLogIsInlined(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "build", "-gcflags=-m", "./testdata/inlined").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, want := range []string{"inlining call to hostsdk.(*Stream[go.shape.struct { Price float64 }]).Log", "&Bid{...} does not escape"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("the compiler did not say %q", want)
		}
	}
}

type panicky struct{}

func (panicky) Error() string { panic("hunter2") }

type awkward struct {
	Text   string
	Number float64
	Next   *awkward
	Any    any
	Err    error
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Guarantee 1. It is not parallel, since it weighs the heap.
func TestScrubNeverHurtsItsHost(t *testing.T) {
	t.Run("awkward events", func(t *testing.T) {
		host, fleet := start(t, hostsdk.Config{})
		events := hostsdk.NewStream[awkward](host, "e")
		rows := run(t, host, fleet, "e", `SELECT text, number, next.next.text, "any", err FROM e`)
		groups := run(t, host, fleet, "e", `SELECT text, sum(number), percentile(number, 50), count(DISTINCT next) FROM e GROUP BY 1`)
		cycle := &awkward{Text: "c"}
		cycle.Next, cycle.Any = cycle, map[string]any{"f": func() {}}
		for _, e := range []*awkward{
			nil, {}, cycle, {Text: "a\xffb", Number: math.NaN(), Err: (*panicky)(nil)},
			{Text: strings.Repeat("x", 50<<20)}, {Err: errors.Join(panicky{})},
		} {
			events.Log(ctx, e)
		}
		answer := rows.Finish()
		expect(t, answer.Text, " | 0 | NULL | NULL | NULL", "c | 0 | c | {f:NULL} | NULL", "a\uFFFDb | NaN | NULL | NULL | NULL")
		if c := answer.Counters; c.GetFailed() != 2 || !strings.Contains(c.GetFailure(), "1 MiB") {
			t.Errorf("the counters are %v", c)
		}
		expect(t, groups.Finish().Text, " | 0 | 0 | 0", "a\uFFFDb | NaN | NaN | 0", "c | 0 | 0 | 1")
	})

	t.Run("a collector that has stalled", func(t *testing.T) {
		const limit, events = 2 << 20, 300_000
		host, fleet := start(t, hostsdk.Config{MaxBytes: limit})
		bids := hostsdk.NewStream[Bid](host, "bid")
		rows := run(t, host, fleet, "bid", `SELECT exchange FROM bid`)
		groups := run(t, host, fleet, "bid", `SELECT exchange, count(*) FROM bid GROUP BY 1`)
		modest := run(t, host, fleet, "bid", `SELECT count(*) FROM bid`)
		fleet.SetFaults(agenttest.Faults{NoAcks: true})
		before, padding := liveHeap(), strings.Repeat("x", 200)
		for i := range events {
			bids.Log(ctx, &Bid{Exchange: fmt.Sprint(padding, i)})
		}
		if grown, status := liveHeap()-before, host.Status(); grown > limit || status.Bytes > limit {
			t.Errorf("the heap grew by %d bytes, and the status is %+v", grown, status)
		}
		fleet.SetFaults(agenttest.Faults{})
		for _, answer := range []agenttest.Answer{rows.Finish(), groups.Finish()} {
			if dropped := int(answer.Counters.GetDropped()); dropped == 0 || dropped+len(answer.Rows) != events {
				t.Errorf("%d rows came, and the counters are %v", len(answer.Rows), answer.Counters)
			}
		}
		expect(t, modest.Finish().Text, fmt.Sprint(events))
	})
}

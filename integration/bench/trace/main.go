// Command trace measures what a running trace costs a host for each event, beside recording an
// OpenTelemetry span that is never exported, and how many timelines a second reach a client.
//
// Everything goes through the public APIs and a real control plane, with no CPU limit, so that no
// request is left out. Contestants take turns in short rounds, and each cost is a median.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/bench/rig"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type bid struct {
	Exchange, Country string
	Price             float64
	Slot              int
	Won               bool
}

func main() {
	redis := flag.String("redis", "", "a Redis to use in place of the embedded one")
	flag.Parse()
	if err := run(*redis); err != nil {
		log.Fatal(err)
	}
}

func run(redis string) error {
	r, err := rig.Start(stack.Config{Redis: redis})
	if err != nil {
		return err
	}
	defer r.Close()
	var hosts []*hostsdk.Host
	for _, service := range []string{"front", "middle", "back"} {
		host, err := hostsdk.Start(hostsdk.Config{Service: service, Name: service, Addr: r.Addr, CPUShare: 1, GRPCServices: []string{"none"}})
		if err != nil {
			return err
		}
		defer host.Close()
		hostsdk.NewStream[bid](host, "bid")
		hosts = append(hosts, host)
	}
	if err := costs(r, hosts); err != nil {
		return err
	}
	return throughput(r, hosts)
}

// start starts a trace of bids, and waits until the hosts run it and no other.
func start(ctx context.Context, r *rig.Rig, hosts []*hostsdk.Host, limit uint32) (updates scrubv1.ControlService_RunTraceClient, err error) {
	running := func(n int) error {
		return rig.Until(func() error {
			if slices.ContainsFunc(hosts, func(h *hostsdk.Host) bool { return h.Status().Queries != n }) {
				return fmt.Errorf("not every host runs %d queries", n)
			}
			return nil
		})
	}
	if err := running(0); err != nil {
		return nil, err
	}
	// The trace is refused until the hosts' streams are known.
	err = rig.Until(func() error {
		if updates, err = r.RunTrace(ctx, &scrubv1.RunTraceRequest{Stream: "bid", Where: "price < 0", Limit: limit}); err == nil {
			_, err = updates.Recv()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return updates, running(1)
}

// contest is Scrub and a peer, each doing one event's work.
type contest struct {
	name, peerName string
	scrub, peer    func(i int)
}

func costs(r *rig.Rig, hosts []*hostsdk.Host) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var requests [1024]context.Context
	for i := range requests {
		requests[i] = hostsdk.WithRequestID(ctx, fmt.Sprintf("%032x", i))
	}
	request := func(i int) context.Context { return requests[i%len(requests)] }
	bids, intercept := hostsdk.NewStream[bid](hosts[0], "bid"), hosts[0].UnaryServerInterceptor()
	json := slog.NewJSONHandler(io.Discard, nil)
	line := func(h slog.Handler, level slog.Level) func(int) {
		logger := slog.New(h)
		return func(i int) {
			logger.LogAttrs(request(i), level, "charging", slog.String("currency", "JPY"), slog.Int("amount", i))
		}
	}
	tracer := sdktrace.NewTracerProvider().Tracer("bench")
	span := func(i int, name string, attributes ...attribute.KeyValue) {
		_, s := tracer.Start(request(i), name, trace.WithAttributes(attributes...))
		s.End()
	}
	info := &grpc.UnaryServerInfo{FullMethod: "/shop.v1.Payments/Charge"}
	handler := func(context.Context, any) (any, error) { return nil, nil }

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "Work\tScrub, ns\tAllocations\tPeer\tPeer, ns\tRatio")
	contest{"A disabled log line, idle", "slog alone", line(hosts[0].SlogHandler(json), slog.LevelDebug), line(json, slog.LevelDebug)}.play(out)
	if _, err := start(ctx, r, hosts, 1); err != nil {
		return err
	}
	for _, c := range []contest{
		{"A 5-field event, traced", "OpenTelemetry span",
			func(i int) { bids.Log(request(i), &bid{"adx", "DE", 1.5, i, true}) },
			func(i int) {
				span(i, "bid", attribute.String("exchange", "adx"), attribute.String("country", "DE"),
					attribute.Float64("price", 1.5), attribute.Int("slot", i), attribute.Bool("won", true))
			}},
		{"A served call, traced, with a new id", "OpenTelemetry span",
			func(int) { _, _ = intercept(ctx, nil, info, handler) },
			func(i int) { span(i, info.FullMethod, attribute.String("code", "OK")) }},
		{"A log line, traced", "slog to JSON", line(hosts[0].SlogHandler(json), slog.LevelDebug), line(json, slog.LevelInfo)},
	} {
		c.play(out)
	}
	return nil
}

func (c contest) play(out io.Writer) {
	const rounds, events = 21, 20_000
	timeOf := func(work func(int)) float64 {
		began := time.Now()
		for i := range events {
			work(i)
		}
		return float64(time.Since(began)) / events
	}
	var ours, theirs, allocations []float64
	for range rounds {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		ours = append(ours, timeOf(c.scrub))
		runtime.ReadMemStats(&after)
		theirs, allocations = append(theirs, timeOf(c.peer)), append(allocations, float64(after.Mallocs-before.Mallocs)/events)
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[rounds/2] }
	fmt.Fprintf(out, "%s\t%.1f\t%.0f\t%s\t%.1f\t%.1fx\n", c.name, median(ours), median(allocations), c.peerName, median(theirs), median(theirs)/median(ours))
}

// throughput offers more matching requests than a trace can follow, each with two events on each host.
func throughput(r *rig.Rig, hosts []*hostsdk.Host) error {
	const limit, perMillisecond, eventsEach = 20_000, 8, 2
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	updates, err := start(ctx, r, hosts, limit)
	if err != nil {
		return err
	}
	time.Sleep(100 * time.Millisecond) // Requests from a trace's first moments are set aside.
	offered := make(chan struct{})
	defer func() { cancel(); <-offered }()
	began := time.Now()
	go func() {
		defer close(offered)
		for i := 0; ctx.Err() == nil; i++ {
			time.Sleep(time.Until(began.Add(time.Duration(i/perMillisecond) * time.Millisecond)))
			request := hostsdk.WithRequestID(ctx, strconv.Itoa(i))
			for n := range eventsEach * len(hosts) {
				hostsdk.NewStream[bid](hosts[n%len(hosts)], "bid").Log(request, &bid{"adx", "DE", float64(n - 1), i, true})
			}
		}
	}()
	for got := 0; got < limit; {
		update, err := updates.Recv()
		if err != nil {
			return fmt.Errorf("after %d timelines: %w", got, err)
		}
		if t := update.GetTimeline(); t != nil {
			if got++; !t.GetCompleteness().GetComplete() || len(t.GetEvents()) != eventsEach*len(hosts) {
				return fmt.Errorf("a timeline is not whole: %v", t)
			}
		}
	}
	fmt.Printf("%.0f whole timelines a second, of %d events on %d hosts, from %d matching requests a second\n",
		limit/time.Since(began).Seconds(), eventsEach*len(hosts), len(hosts), 1000*perMillisecond)
	return nil
}

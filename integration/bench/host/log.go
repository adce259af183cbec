package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"sync"

	"cel.dev/cel-go/cel"
	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/scrub/scrub/hostsdk"
)

type bid struct {
	Exchange string
	Country  string
	Price    float64
	Campaign int64
	Won      bool
}

var ctx = context.Background()

// bids make 100 groups of exchange and country. None is both from "exchange-3" and above 100.
var bids = func() (all [1024]bid) {
	for i := range all {
		all[i] = bid{fmt.Sprint("exchange-", i%10), fmt.Sprint("C", i/10%10), float64(i%97) + 0.25, int64(i * 7919), i%3 == 0}
	}
	return all
}()

func nth(i int) *bid { return &bids[i%len(bids)] }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// logBids builds each event in the call, as a service would.
func logBids(stream *hostsdk.Stream[bid]) loop {
	return func(n int) {
		for i := range n {
			b := nth(i)
			stream.Log(ctx, &bid{Exchange: b.Exchange, Country: b.Country, Price: b.Price, Campaign: b.Campaign, Won: b.Won})
		}
	}
}

func zerologBids(logger zerolog.Logger) loop {
	return func(n int) {
		for i := range n {
			b := nth(i)
			logger.Info().Str("exchange", b.Exchange).Str("country", b.Country).Float64("price", b.Price).Int64("campaign", b.Campaign).Bool("won", b.Won).Send()
		}
	}
}

func slogBids(logger *slog.Logger) loop {
	return func(n int) {
		for i := range n {
			b := nth(i)
			logger.LogAttrs(ctx, slog.LevelDebug, "bid", slog.String("exchange", b.Exchange), slog.String("country", b.Country),
				slog.Float64("price", b.Price), slog.Int64("campaign", b.Campaign), slog.Bool("won", b.Won))
		}
	}
}

func celFilter(condition string) loop {
	return celLoop(condition, func(i int) map[string]any { return map[string]any{"exchange": nth(i).Exchange, "price": nth(i).Price} },
		cel.Variable("exchange", cel.StringType), cel.Variable("price", cel.DoubleType))
}

// celLoop gives CEL its variables ready made, so that only evaluation is timed.
func celLoop(condition string, values func(i int) map[string]any, declarations ...cel.EnvOption) loop {
	env := must(cel.NewEnv(declarations...))
	ast, issues := env.Compile(condition)
	program := must(env.Program(must(ast, issues.Err()), cel.EvalOptions(cel.OptOptimize)))
	var variables [len(bids)]cel.Activation
	for i := range variables {
		variables[i] = must(cel.NewActivation(values(i)))
	}
	return func(n int) {
		for i := range n {
			if v, _, err := program.Eval(variables[i%len(bids)]); must(v, err).Value() != false {
				panic("the filter let an event through")
			}
		}
	}
}

func exprFilter(condition string) loop {
	program, machine := must(expr.Compile(condition, expr.Env(&bid{}), expr.AsBool())), &vm.VM{}
	return func(n int) {
		for i := range n {
			if must(machine.Run(program, nth(i))) != false {
				panic("the filter let an event through")
			}
		}
	}
}

// prometheusSummary has no quantiles, so it keeps just a count and a sum.
func prometheusSummary() loop {
	summary := prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: "price"}, []string{"exchange", "country"})
	return func(n int) {
		for i := range n {
			b := nth(i)
			summary.WithLabelValues(b.Exchange, b.Country).Observe(b.Price)
		}
	}
}

func meterProvider() *sdkmetric.MeterProvider {
	return sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
}

func otelCounter() loop {
	counter := must(meterProvider().Meter("bench").Float64Counter("price"))
	return func(n int) {
		for i := range n {
			b := nth(i)
			counter.Add(ctx, b.Price, metric.WithAttributes(attribute.String("exchange", b.Exchange), attribute.String("country", b.Country)))
		}
	}
}

// onAllCores divides the work among a goroutine for each core.
func onAllCores(l loop) loop {
	return func(n int) {
		var workers sync.WaitGroup
		for i, cores := 0, runtime.GOMAXPROCS(0); i < cores; i++ {
			workers.Go(func() { l((n + i) / cores) })
		}
		workers.Wait()
	}
}

func logMatches(host *hostsdk.Host) []match {
	const (
		aggregate = `SELECT exchange, country, count(*), sum(price) FROM bid GROUP BY 1, 2`
		columns   = `exchange, country, price, campaign, won FROM bid`
	)
	scrub, discard := logBids(hostsdk.NewStream[bid](host, "bid")), zerolog.New(io.Discard)
	return []match{
		{name: "Log, no query", target: 3, scrub: scrub, peers: []peer{
			{"zerolog, off", zerologBids(discard.Level(zerolog.Disabled))},
			{"slog, off", slogBids(slog.New(slog.NewJSONHandler(io.Discard, nil)))},
		}},
		{name: "Log, rejected by a filter", target: 8, scrub: scrub,
			queries: []string{`SELECT ` + columns + ` WHERE exchange = 'exchange-3' AND price > 100`}, peers: []peer{
				{"CEL", celFilter(`exchange == "exchange-3" && price > 100.0`)},
				{"expr", exprFilter(`Exchange == "exchange-3" && Price > 100.0`)},
			}},
		{name: "Log, count and sum in 100 groups", target: 2, scrub: scrub, queries: []string{aggregate}, peers: []peer{
			{"Prometheus", prometheusSummary()}, {"OpenTelemetry", otelCounter()},
		}},
		{name: "Log, the same on all cores", target: 2, scrub: onAllCores(scrub), queries: []string{aggregate}, peers: []peer{
			{"Prometheus", onAllCores(prometheusSummary())},
		}},
		{name: "Log, a row", target: 2, scrub: scrub, events: 25_000, queries: []string{`SELECT ` + columns}, peers: []peer{
			{"zerolog", zerologBids(discard)},
		}},
		{name: "Log, a row with its time", target: 2, scrub: scrub, events: 25_000, queries: []string{`SELECT _time, ` + columns}, peers: []peer{
			{"zerolog", zerologBids(discard.With().Timestamp().Logger())},
		}},
	}
}

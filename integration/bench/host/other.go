package main

import (
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"

	"github.com/scrub/scrub/hostsdk"
)

// order is wide and nested.
type order struct {
	ID       int64
	Customer *customer
	Counters [24]int64
	Notes    [8]string
	Labels   map[string]string
}

type customer struct {
	Name    string
	Address struct{ Country, City string }
}

func orderLoops(stream *hostsdk.Stream[order], key func(*order) string) (scrub, summary loop) {
	var orders [1024]order
	for i := range orders {
		orders[i] = order{ID: int64(i), Customer: &customer{Name: strings.Repeat("n", 200) + nth(i).Exchange}, Labels: map[string]string{"tier": nth(i).Exchange}}
		orders[i].Customer.Address.Country = nth(i).Country
	}
	vector := prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: "id"}, []string{"key"})
	return func(n int) {
			for i := range n {
				stream.Log(ctx, &orders[i%len(orders)])
			}
		}, func(n int) {
			for i := range n {
				o := &orders[i%len(orders)]
				vector.WithLabelValues(key(o)).Observe(float64(o.ID))
			}
		}
}

func prometheusHistogram() loop {
	histogram := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "price", NativeHistogramBucketFactor: 1.02}, []string{"exchange"})
	return func(n int) {
		for i := range n {
			histogram.WithLabelValues(nth(i).Exchange).Observe(nth(i).Price)
		}
	}
}

// otherMatches are shapes of event and query beyond those that have a target.
func otherMatches(host *hostsdk.Host) (matches []match) {
	scrub, orders := logBids(hostsdk.NewStream[bid](host, "bid")), hostsdk.NewStream[order](host, "orders")
	for _, c := range []struct {
		name, column string
		key          func(*order) string
	}{
		{"a nested field", "customer.address.country", func(o *order) string { return o.Customer.Address.Country }},
		{"a 200-byte key", "customer.name", func(o *order) string { return o.Customer.Name }},
		{"a map's value", "labels['tier']", func(o *order) string { return o.Labels["tier"] }},
	} {
		ours, theirs := orderLoops(orders, c.key)
		matches = append(matches, match{name: "Log, grouped by " + c.name, scrub: ours, events: 100_000,
			queries: []string{`SELECT ` + c.column + `, count(*), sum(id) FROM orders GROUP BY 1`}, peers: []peer{{"Prometheus", theirs}}})
	}
	var many []string
	for i := range 64 {
		many = append(many, fmt.Sprintf(`SELECT count(*) FROM bid WHERE exchange = 'exchange-3' AND price > %d`, 100+i))
	}
	once := celFilter(`exchange == "exchange-3" && price > 100.0`)
	return append(matches,
		match{name: "Log, a percentile", scrub: scrub, queries: []string{`SELECT exchange, percentile(price, 99) FROM bid GROUP BY 1`},
			peers: []peer{{"Prometheus, native histogram", prometheusHistogram()}}},
		match{name: "Log, rejected by LIKE", scrub: scrub, queries: []string{`SELECT price FROM bid WHERE exchange LIKE '%-x%'`},
			peers: []peer{{"CEL", celFilter(`exchange.contains("-x")`)}, {"expr", exprFilter(`Exchange contains "-x"`)}}},
		match{name: "Log, rejected by a regular expression", scrub: scrub, events: 50_000, queries: []string{`SELECT price FROM bid WHERE exchange ~ 'e-\d\d+$'`},
			peers: []peer{{"CEL", celFilter(`exchange.matches("e-\\d\\d+$")`)}, {"expr", exprFilter(`Exchange matches "e-\\d\\d+$"`)}}},
		match{name: "Log, rejected by 64 queries", scrub: scrub, events: 5000, queries: many,
			peers: []peer{{"CEL, 64 times", func(n int) { once(64 * n) }}}},
		match{name: "Interceptor, grouped by a request's field", scrub: intercept(host.UnaryServerInterceptor()), events: 50_000,
			queries: []string{`SELECT request.response_status.message, count(*), avg(duration_ms) FROM grpc.server GROUP BY 1`},
			peers:   []peer{{"otelgrpc, metrics", otelCalls(otelgrpc.WithMeterProvider(meterProvider()))}}},
	)
}

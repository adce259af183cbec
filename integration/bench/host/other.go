package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc/interop/grpc_testing"

	"github.com/scrub/scrub/hostsdk"
)

// order is wide and nested.
type order struct {
	ID       int64
	Customer *customer
	Counters [24]int64
	Notes    [8]string
	Labels   map[string]string
	Body     json.RawMessage
}

type customer struct {
	Name    string
	Address struct{ Country, City string }
}

func makeAll[T any](n int, one func(i int) *T) []*T {
	all := make([]*T, n)
	for i := range all {
		all[i] = one(i)
	}
	return all
}

var orders = makeAll(1024, func(i int) *order {
	o := &order{ID: int64(i), Customer: &customer{Name: strings.Repeat("n", 200) + nth(i).Exchange}, Labels: map[string]string{"tier": nth(i).Exchange}}
	o.Customer.Address.Country = nth(i).Country
	o.Body = fmt.Appendf(nil, `{"id":%d,"items":[{"sku":"tea","n":2},{"sku":"cup","n":1}],"ship":{"express":true,"country":%q},"note":"leave at the door"}`, i, nth(i).Country)
	return o
})

var messages = makeAll(1024, func(i int) *grpc_testing.SimpleRequest {
	return &grpc_testing.SimpleRequest{ResponseSize: int32(i), ResponseStatus: &grpc_testing.EchoStatus{Message: nth(i).Exchange}}
})

// each returns a loop that goes round events, carrying on from where it last stopped. Their number is a power of two.
func each[T any](events []*T, work func(*T)) loop {
	next := 0
	return func(n int) {
		for i := range n {
			work(events[(next+i)&(len(events)-1)])
		}
		next += n
	}
}

func logEach[T any](host *hostsdk.Host, name string, events []*T) loop {
	stream := hostsdk.NewStream[T](host, name)
	return each(events, func(e *T) { stream.Log(ctx, e) })
}

func newSummary() *prometheus.SummaryVec {
	return prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: "value"}, []string{"key"})
}

func groupedBy(name, sql string, scrub, summary loop) match {
	return match{name: "Log, grouped by " + name, scrub: scrub, events: 100_000, queries: []string{sql}, peers: []peer{{"Prometheus", summary}}}
}

// groupMatches count and sum by one key, which lies somewhere else in each.
func groupMatches(host *hostsdk.Host) (matches []match) {
	for _, c := range []struct {
		name, column string
		key          func(*order) string
	}{
		{"a nested field", "customer.address.country", func(o *order) string { return o.Customer.Address.Country }},
		{"a 200-byte key", "customer.name", func(o *order) string { return o.Customer.Name }},
		{"a map's value", "labels['tier']", func(o *order) string { return o.Labels["tier"] }},
		{"a function of a field", "substr(customer.address.country, 2)", func(o *order) string { return o.Customer.Address.Country[1:] }},
		{"a field of JSON", "body.ship.country", func(o *order) string { return gjson.GetBytes(o.Body, "ship.country").Str }},
	} {
		summary := newSummary()
		matches = append(matches, groupedBy(c.name, `SELECT `+c.column+`, count(*), sum(id) FROM orders GROUP BY 1`, logEach(host, "orders", orders),
			each(orders, func(o *order) { summary.WithLabelValues(c.key(o)).Observe(float64(o.ID)) })))
	}
	summary := newSummary()
	matches = append(matches, groupedBy("a protobuf field", `SELECT response_status.message, count(*), sum(response_size) FROM messages GROUP BY 1`,
		logEach(host, "messages", messages), each(messages, func(m *grpc_testing.SimpleRequest) {
			summary.WithLabelValues(m.GetResponseStatus().GetMessage()).Observe(float64(m.GetResponseSize()))
		})))

	const groups = 100_000
	spread, large := makeAll(1<<20, func(i int) *bid { return &bid{Exchange: fmt.Sprint("user-", i*7919%groups), Price: 1.5} }), newSummary()
	many := groupedBy("a key of 100,000 values", `SELECT exchange, count(*), sum(price) FROM bid GROUP BY 1`, logEach(host, "bid", spread),
		each(spread, func(b *bid) { large.WithLabelValues(b.Exchange).Observe(b.Price) }))
	many.events = 1_000_000
	return append(matches, many)
}

func prometheusHistogram() loop {
	histogram := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "price", NativeHistogramBucketFactor: 1.02}, []string{"exchange"})
	return func(n int) {
		for i := range n {
			histogram.WithLabelValues(nth(i).Exchange).Observe(nth(i).Price)
		}
	}
}

func celMessageFilter(condition string) loop {
	return celLoop(condition, func(i int) map[string]any { return map[string]any{"m": messages[i]} },
		cel.Types(messages[0]), cel.Variable("m", cel.ObjectType("grpc.testing.SimpleRequest")))
}

// otherMatches are shapes of event and query beyond those that have a target of their own.
func otherMatches(host *hostsdk.Host) []match {
	scrub := logBids(hostsdk.NewStream[bid](host, "bid"))
	var many []string
	for i := range 64 {
		many = append(many, fmt.Sprintf(`SELECT count(*) FROM bid WHERE exchange = 'exchange-3' AND price > %d`, 100+i))
	}
	once := celFilter(`exchange == "exchange-3" && price > 100.0`)
	return append(groupMatches(host),
		match{name: "Log, a percentile", scrub: scrub, queries: []string{`SELECT exchange, percentile(price, 99) FROM bid GROUP BY 1`},
			peers: []peer{{"Prometheus, native histogram", prometheusHistogram()}}},
		match{name: "Log, rejected by LIKE", scrub: scrub, queries: []string{`SELECT price FROM bid WHERE exchange LIKE '%-x%'`},
			peers: []peer{{"CEL", celFilter(`exchange.contains("-x")`)}, {"expr", exprFilter(`Exchange contains "-x"`)}}},
		// Every event has this pattern's literal text, so none is screened out.
		match{name: "Log, rejected by a regular expression", scrub: scrub, events: 50_000, queries: []string{`SELECT price FROM bid WHERE exchange ~ 'e-\d\d+$'`},
			peers: []peer{{"CEL", celFilter(`exchange.matches("e-\\d\\d+$")`)}, {"expr", exprFilter(`Exchange matches "e-\\d\\d+$"`)}}},
		match{name: "Log, rejected by a protobuf field", scrub: logEach(host, "messages", messages),
			queries: []string{`SELECT response_size FROM messages WHERE response_status.message = 'exchange-x'`},
			peers:   []peer{{"CEL", celMessageFilter(`m.response_status.message == "exchange-x"`)}}},
		match{name: "Log, rejected by 64 queries", scrub: scrub, events: 5000, queries: many,
			peers: []peer{{"CEL, 64 times", func(n int) { once(64 * n) }}}},
		match{name: "Interceptor, grouped by a request's field", scrub: intercept(host.UnaryServerInterceptor()), events: 50_000,
			queries: []string{`SELECT request.response_status.message, count(*), avg(duration_ms) FROM grpc.server GROUP BY 1`},
			peers:   []peer{{"otelgrpc, metrics", otelCalls(otelgrpc.WithMeterProvider(meterProvider()))}}},
	)
}

package sql_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func explain(t *testing.T, text string) (plan *scrubv1.Plan, lines string) {
	t.Helper()
	plan, err := sql.Compile(text, fleet, sql.Limits{})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	for _, step := range sql.Explain(plan, (*scrubv1.Plan).GetStream) {
		lines += "\n" + step.Name + ": " + step.Detail
	}
	return plan, lines
}

func TestExplain(t *testing.T) {
	for text, want := range map[string]string{
		"EXPLAIN SELECT exchange, max(price), avg(latency) FROM bid WHERE user.age > 17 GROUP BY 1 HAVING count(*) > 2 ORDER BY 2 DESC LIMIT 3 WINDOW 1m EVERY 10s START IN 5s": `
hosts: bid
on the host: read user.age, exchange, price, latency
on the host: keep events where user.age > 17
on the host: group by exchange and work out max(price), avg(latency), count(*)
leaves the host: values of exchange, price
leaves the host: partial results of avg(latency), count(*)
centrally: merge into an answer for the last 1m, every 10s
centrally: keep groups where count(*) > 2
centrally: sort by max(price) DESC
centrally: keep the first 3
runs: for 2m, starting in 5s`,
		"EXPLAIN SELECT md5(b.exchange) FROM bid b LEFT JOIN job j ON b._request_id = j._request_id AND j.name = b.exchange WHERE b.won SAMPLE 10% EVENTS INTO 'a.b' FOR 1h": `
hosts: b: bid
on the host: b: read won, _request_id, _time, exchange
on the host: b: keep 10% of requests
on the host: b: keep events where won
leaves the host: b: for each event: _request_id, _time, exchange
hosts: j: job
on the host: j: read _request_id, _time, name
on the host: j: keep 10% of requests
leaves the host: j: for each event: _request_id, _time, name
centrally: left join j on the request id, within 10s, where j.name = b.exchange
centrally: pass rows on as they come
centrally: publish and archive each row as an event with the key 'a.b'
runs: for 1h`,
	} {
		if plan, got := explain(t, text); got != want || !plan.GetExplain() {
			t.Errorf("%s:%s", text, got)
		}
	}
}

// A condition as EXPLAIN spells it must mean what was planned.
func TestExplainedConditionsCompileToTheSamePlan(t *testing.T) {
	for _, condition := range []string{
		"(id = 1 OR won) AND NOT (price < 2.5 AND won)", "id - (id - 1) * -id > 3", "id BETWEEN 1 AND 2", "exchange NOT IN ('it''s', 'b')",
		"exchange LIKE 'a!%' ESCAPE '!' OR exchange ~* 'x'", "'x' = ANY(tags) AND id > ALL(items.id)", "attrs['a b'] IS NOT NULL",
		"CASE WHEN won THEN latency ELSE 1s END > 250ms", "coalesce(tags[1], lower(exchange) || 'x') IS DISTINCT FROM exchange",
		"exchange::int % 2 = 0", "_time > '2026-11-26 10:30'", "greatest(id, user.age) = 2", "id = ANY(ARRAY[1, 2])",
	} {
		first, lines := explain(t, "SELECT id FROM bid WHERE "+condition)
		_, spelt, _ := strings.Cut(lines, "keep events where ")
		spelt, _, _ = strings.Cut(spelt, "\n")
		if second, _ := explain(t, "SELECT id FROM bid WHERE "+spelt); !proto.Equal(first, second) {
			t.Errorf("%s is spelt %s", condition, spelt)
		}
	}
}

func TestAssertions(t *testing.T) {
	columns := []*scrubv1.ResultColumn{{Name: "count", Kind: schema.Int}, {Name: "p99", Kind: schema.Float}, {Name: "Build", Kind: schema.String}, {Name: "m", Kind: schema.Map}}
	row := &scrubv1.Row{Values: map[string]*scrubv1.Value{
		"count": engine.Uint(1<<63 + 1).Proto(), "p99": engine.Value{}.Proto(), "Build": engine.String("canary").Proto(),
		"m": engine.Map([]engine.Entry{{Key: "k", Value: engine.Int(2)}}).Proto(),
	}}
	for condition, want := range map[string]string{
		"count = 9223372036854775809 AND build = 'canary' AND m.k = 2": "",
		"p99 IS NULL": "", "count < 5": "FALSE", "p99 < 5": "NULL", "build::int > 0": "an error",
		"counts > 0": "line 1, column 1: unknown column", "count": "line 1, column 1:", "max(count) > 0": "line 1, column 1:",
	} {
		var got string
		if assertion, err := sql.CompileAssertion(condition, columns); err != nil {
			got = err.Error()
		} else {
			got = assertion.Check(row)
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", condition, got, want)
		}
	}
}

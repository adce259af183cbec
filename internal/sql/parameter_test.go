package sql_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
)

// texts makes arguments of names and values in turn.
func texts(pairs ...string) sql.Arguments {
	args := sql.Arguments{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i]] = engine.String(pairs[i+1]).Proto()
	}
	return args
}

func TestAParameterPlansAsItsValueWould(t *testing.T) {
	for _, c := range []struct {
		with    string
		args    sql.Arguments
		written string
	}{
		{"SELECT id FROM bid WHERE id = :id", texts("ID", " 9223372036854775807"), "SELECT id FROM bid WHERE id = 9223372036854775807"},
		{"SELECT id FROM bid WHERE id = :id", sql.Arguments{"id": engine.Uint(math.MaxUint64).Proto()}, "SELECT id FROM bid WHERE id = 18446744073709551615"},
		{"SELECT id FROM bid WHERE exchange = :e OR id = :e", texts("e", "007"), "SELECT id FROM bid WHERE exchange = '007' OR id = 7"},
		{"SELECT id FROM bid WHERE latency > :l AND won = :w", texts("l", "250ms", "w", "yes"), "SELECT id FROM bid WHERE latency > 250ms AND won = TRUE"},
		{"SELECT percentile(price, :p) AS p FROM bid", texts("p", "99.9"), "SELECT percentile(price, 99.9) AS p FROM bid"},
		{"SELECT attrs[:k] AS a FROM bid", texts("k", "x"), "SELECT attrs['x'] AS a FROM bid"},
		{"SELECT key FROM events WHERE data.n = :n::int", texts("n", "42"), "SELECT key FROM events WHERE data.n = 42"},
	} {
		got, err := sql.CompileWith(c.with, c.args, fleet, sql.Limits{})
		if want := compile(t, c.written); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s: got %v, %v\nwant %v", c.with, got, err, want)
		}
	}
}

func TestAValueIsNeverReadAsSQL(t *testing.T) {
	pieces := []string{"", "'", `"`, `\`, " OR TRUE", "--", "/*", ";", ":e", "\n", "é", ")"}
	for i, n := 0, len(pieces); i < n*n*n; i++ {
		value := pieces[i%n] + pieces[i/n%n] + pieces[i/n/n]
		plan, err := sql.CompileWith("SELECT id FROM bid WHERE exchange = :e", texts("e", value), fleet, sql.Limits{})
		if args := plan.GetFilter().GetArgs(); err != nil || len(args) != 2 || args[1].GetLiteral().GetString_() != value {
			t.Fatalf("got %v, %v", plan.GetFilter(), err)
		}
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	const byID = "SELECT id FROM bid WHERE id = :id"
	for _, c := range []struct {
		text string
		args sql.Arguments
		want string
	}{
		{byID, nil, ":id has no value"},
		{byID, texts("id", "1 OR TRUE"), ":id is not a valid int"},
		{byID, texts("id", "1", "idd", "2"), "no parameter :idd"},
		{byID, texts("id", "1", "ID", "2"), "two values"},
		{byID, texts("id", strings.Repeat("1", 1<<17)), "the limit is 65536"},
		{"SELECT attrs[:k] FROM bid", texts("k", "password"), "secret"},
		{"SELECT id FROM bid WHERE _service = :s", texts("s", "nowhere"), "none of the hosts"},
		{"SELECT key FROM events WHERE data.n = :n", texts("n", "42"), ":n::int"},
	} {
		if _, err := sql.CompileWith(c.text, c.args, fleet, sql.Limits{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
	}
	if _, err := sql.CompileFilter("id = :id", bidSchema); err == nil {
		t.Error("a bare condition took a parameter with no value")
	}
}

func TestCheckFindsTheKindsOfParameters(t *testing.T) {
	parameters, err := sql.Check(`SELECT topk(id, :k) FROM bid WHERE _service = :service AND price > :Least AND _time > :since
		AND latency < :within AND exchange ~ :pattern AND price < :least * 2.5`, nil, fleet, sql.Limits{})
	var got []string
	for _, p := range parameters {
		got = append(got, p.GetName()+" "+schema.KindName(p.GetKind()))
	}
	if want := "[k int service text least float since time within duration pattern text]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

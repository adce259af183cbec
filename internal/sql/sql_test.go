package sql_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func compile(t testing.TB, text string) *scrubv1.Plan {
	t.Helper()
	plan, err := sql.Compile(text, fleet, sql.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestClausesReachThePlan(t *testing.T) {
	plan := compile(t, "SELECT count(*) FROM bid FOR 15m SAMPLE 25% HOSTS, 0.5% EVENTS LIMIT 0 WINDOW INTERVAL '10' second")
	sampling := &scrubv1.Sampling{Events: 0.005, Hosts: &scrubv1.HostSample{Share: 0.25}}
	if plan.GetLifetime().AsDuration() != 15*time.Minute || plan.GetWindow().AsDuration() != 10*time.Second ||
		plan.Limit == nil || plan.GetLimit() != 0 || !proto.Equal(plan.GetSampling(), sampling) {
		t.Errorf("got %v", plan)
	}
	plan = compile(t, "SELECT id FROM bid SAMPLE 3 HOSTS")
	if plan.GetLifetime().AsDuration() != 2*time.Minute || plan.Window != nil || plan.Limit != nil || plan.GetSampling().GetHosts().GetCount() != 3 {
		t.Errorf("got %v", plan)
	}
}

func TestRepeatedWorkIsPlannedOnce(t *testing.T) {
	plan := compile(t, "SELECT sum(price), SUM(bid.price) / count(*) FROM bid WHERE price > 0 HAVING count(*) > 1 ORDER BY sum(price)")
	if len(plan.GetInputs()) != 1 || len(plan.GetGrouping().GetAggregates()) != 2 || len(plan.GetOutputs()) != 2 {
		t.Errorf("got %v", plan)
	}
}

func TestOperatorsCanChangeLimits(t *testing.T) {
	limits := sql.Limits{TextBytes: 40, Depth: 3, MaxLifetime: time.Minute}
	for text, want := range map[string]string{
		"SELECT id FROM bid" + strings.Repeat(" ", 23): "the query is 41 bytes long, and the limit is 40",
		"SELECT 1 + 1 + 1 + 1 FROM bid":                "nested more than 3 deep",
		"SELECT id FROM bid FOR 61s":                   "a query runs for 1s to 1m",
	} {
		if _, err := sql.Compile(text, fleet, limits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	if plan, err := sql.Compile("SELECT id FROM bid", fleet, limits); err != nil || plan.GetLifetime().AsDuration() != time.Minute {
		t.Errorf("the default lifetime is not cut to the longest: %v, %v", plan, err)
	}
}

func nest(before, core, after string, n int) string {
	return strings.Repeat(before, n) + core + strings.Repeat(after, n)
}

func TestShortQueriesCannotCostMuch(t *testing.T) {
	const deep, large = "nested more than 100 deep", "too complex"
	for _, c := range []struct{ where, want string }{
		{nest("(", "won", ")", 30000), deep},
		{nest("NOT ", "won", "", 10000), deep},
		{nest("", "id", "+1", 30000) + " > 0", deep},
		{nest("", "id", "::int", 10000) + " > 0", deep},
		{nest("(", "won", " BETWEEN won AND won)", 45), large},
		{nest("nullif(", "won", ", won)", 90), large},
		{nest("exchange ~ 'a{1000}' OR ", "won", "", 2000), large},
		{nest("exchange = repeat('a', 1000000) OR ", "won", "", 1000), large},
		{"CASE repeat('a', 1000000) " + strings.Repeat("WHEN 'a' THEN won ", 3000) + "END", large},
		{nest("ARRAY[", "1", "]", 90) + " IS NULL", ""},
		{nest("id=1 OR ", "won", "", 8000), ""},
		{"id IN (" + nest("7,", "7", "", 30000) + ")", ""},
	} {
		_, err := sql.Compile("SELECT id FROM bid WHERE "+c.where, fleet, sql.Limits{})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.where, err, c.want)
		}
	}
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	clean := "SELECT id -- the key\nFROM bid\nWHERE price > 1"
	for _, text := range []string{
		"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, " ", "\u00A0"), "\n\n" + strings.ToLower(clean) + " ;\n\n", strings.ToUpper(clean),
	} {
		if !proto.Equal(compile(t, text), compile(t, clean)) {
			t.Errorf("%q has another plan", text)
		}
	}
}

func TestErrorPlace(t *testing.T) {
	for text, want := range map[string]sql.Error{
		"SELECT 'é',\r\n\t'\x1b[2J' ?? FROM t": {Offset: 22, Length: 1, Line: 2, Column: 9, Excerpt: " '\uFFFD[2J' ?? FROM t\n        ^"},
		"\uFEFFSELECT 'e\u0301' ?":             {Offset: 16, Length: 1, Line: 1, Column: 13, Excerpt: "SELECT 'e\u0301' ?\n           ^"},
		"SELECT 'caf\xe9'":                     {Offset: 11, Length: 1, Line: 1, Column: 12, Excerpt: "SELECT 'caf\uFFFD'\n           ^"},
	} {
		got, ok := errors.AsType[*sql.Error](sql.CheckSyntax(text, sql.Limits{}))
		if !ok {
			t.Fatalf("%q has no error", text)
		}
		if want.Message, want.Hint = got.Message, got.Hint; *got != want {
			t.Errorf("%q: got %#v, want %#v", text, *got, want)
		}
	}
}

func TestSyntaxNeedsNoFleet(t *testing.T) {
	const text = "SELECT anything FROM anywhere"
	if err := sql.CheckSyntax(text, sql.Limits{}); err != nil {
		t.Error(err)
	}
	if _, err := sql.Compile(text, nil, sql.Limits{}); err == nil || !strings.Contains(err.Error(), "no host is attached") {
		t.Errorf("got %v", err)
	}
}

// FuzzCompile holds that any text gives either a plan that the engine runs or an error fit to print.
func FuzzCompile(f *testing.F) {
	scripts, _ := filepath.Glob("testdata/*.test")
	for _, script := range scripts {
		for _, b := range readBlocks(f, script) {
			f.Add(b.text)
		}
	}
	for _, e := range readExamples(f, "testdata/postgres.expr") {
		f.Add("SELECT " + e.text + " FROM bid")
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = sql.CompileFilter(text, bidSchema)
		plan, err := sql.Compile(text, fleet, sql.Limits{})
		if err != nil {
			checkError(t, text, err)
			return
		}
		if _, err := proto.Marshal(plan); err != nil {
			t.Fatal(err)
		}
		if _, err := engine.NewProgram(plan, engine.RowInputs(len(plan.GetInputs()))); err != nil {
			t.Fatal(err)
		}
		if _, err := engine.NewTable(plan, engine.Limits{}); err != nil && !engine.Streams(plan) {
			t.Fatal(err)
		}
		_, _ = run(plan) // An expression may fail on an event, but must not panic.
	})
}

func checkError(t *testing.T, text string, err error) {
	e, ok := errors.AsType[*sql.Error](err)
	if !ok || e.Message == "" || e.Offset < 0 || e.Length < 0 || e.Offset+e.Length > len(text) {
		t.Fatalf("got %#v", err)
	}
	if shown := err.Error(); !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Fatalf("got %q", shown)
	}
}

func BenchmarkCompile(b *testing.B) {
	stream := proto.CloneOf(grpcSchema)
	for i := range 200 {
		stream.Variants = append(stream.Variants, &scrubv1.Variant{Method: fmt.Sprint("/shop.More/M", i), Columns: fields{structColumn("request", 0)}})
	}
	for _, size := range []int{10, 10_000} {
		hosts := make([]schema.Host, size)
		for i := range hosts {
			hosts[i] = host("checkout", fmt.Sprint("web-", i), "v1", streams{"grpc.server": stream})
		}
		b.Run(fmt.Sprint(size, " hosts"), func(b *testing.B) {
			for b.Loop() {
				if _, err := sql.Compile(`SELECT request.id, percentile(duration_ms, 99) FROM grpc.server
					WHERE _host ~ '^web-[0-9]*[05]$' AND method = '/shop.Pay/Charge' GROUP BY 1 WINDOW 10s`, hosts, sql.Limits{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

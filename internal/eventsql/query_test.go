package eventsql_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/eventsql"
	"github.com/scrub/scrub/internal/rowjson"
	"github.com/scrub/scrub/internal/sql"
	"github.com/scrub/scrub/internal/timerange"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

var start = time.Date(2026, 11, 26, 23, 0, 0, 0, time.UTC)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill archives events in no order over two hours and two days, with one far earlier, and then repeats some.
func fill(t *testing.T, n int) (*archive.Archive, []event.Event) {
	rng, ids := rand.New(rand.NewPCG(3, 4)), event.NewSequence()
	events := make([]event.Event, n)
	for i := range events {
		events[i] = event.Event{ID: ids.Next().String(), Key: []string{"ui.click", "db"}[i%2], Service: fmt.Sprint("s", i%3),
			Time: start.Add(time.Duration(rng.Int64N(int64(2 * time.Hour)))), Data: fmt.Appendf(nil, `{"N":%d}`, i)}
	}
	events[0].Time = time.Date(1969, 12, 31, 23, 59, 55, 0, time.UTC)
	a := archive.New(t.TempDir())
	check(t, a.Write(t.Context(), events...))
	check(t, a.Write(t.Context(), events[:n/10]...))
	return a, events
}

func run(ctx context.Context, t *testing.T, a *archive.Archive, text string, q eventsql.Query) (results []*scrubv1.Result, end *scrubv1.End) {
	t.Helper()
	var err error
	q.Plan, err = sql.Compile(text, eventsql.Fleet(), sql.Limits{})
	check(t, err)
	check(t, q.Run(ctx, a, func(u *scrubv1.Update) error {
		if u.GetResult() != nil {
			results = append(results, u.GetResult())
		}
		end = u.GetEnd()
		return nil
	}))
	return results, end
}

func TestWindowsAreTheSameInAnyMemory(t *testing.T) {
	a, events := fill(t, 6000)
	times := timerange.Range{To: start.Add(90*time.Minute + 5*time.Second)}
	want := map[time.Time]int64{}
	for i, e := range events {
		if e.Key == "ui.click" && e.Service != "s1" && times.Contains(e.Time) {
			want[e.Time.Truncate(10*time.Second)] += int64(i)
		}
	}
	for _, q := range []eventsql.Query{{}, {WindowBytes: 20 << 10, Workers: 3}} {
		q.Times = times
		results, end := run(t.Context(), t, a, "SELECT sum(data.n) AS n FROM events WHERE key MATCHES 'ui.#' AND _service <> 's1' WINDOW 10s", q)
		got := map[time.Time]int64{}
		for i, r := range results {
			got[r.GetWindowStart().AsTime()] = r.GetRows()[0].GetValues()["n"].GetInt()
			if i > 0 && r.GetWindowStart().AsTime().Before(results[i-1].GetWindowEnd().AsTime()) || r.GetWindowEnd().AsTime().After(times.To) {
				t.Fatalf("a window is out of order or past the range: %v", r)
			}
		}
		if !maps.Equal(got, want) || !end.GetCompleteness().GetComplete() {
			t.Errorf("in %d bytes: got %d windows, want %d; %v", q.WindowBytes, len(got), len(want), end)
		}
	}
}

func TestSlidingWindowsAreTheSameInAnyMemory(t *testing.T) {
	a, events := fill(t, 3000)
	want := map[time.Time]int64{}
	for _, e := range events {
		for step := range time.Duration(3) {
			want[e.Time.Truncate(10*time.Second).Add((step+1)*10*time.Second)]++
		}
	}
	for _, q := range []eventsql.Query{{}, {WindowBytes: 10 << 10}} {
		results, end := run(t.Context(), t, a, "SELECT count(*) AS n FROM events WINDOW 30s EVERY 10s", q)
		got := map[time.Time]int64{}
		for _, r := range results {
			got[r.GetWindowEnd().AsTime()] += r.GetRows()[0].GetValues()["n"].GetInt()
		}
		if !maps.Equal(got, want) || !end.GetCompleteness().GetComplete() {
			t.Errorf("in %d bytes: got %d windows, want %d; %v", q.WindowBytes, len(got), len(want), end)
		}
	}
}

func TestManyGroupsAndTopRows(t *testing.T) {
	const n, groups = 30_000, 11_000
	a, _ := fill(t, n)
	type totals struct{ count, sum, least, distinct int64 }
	want := map[string]totals{}
	for i := range int64(n) {
		name := fmt.Sprint("a name that is not short: ", i%groups)
		want[name] = totals{want[name].count + 1, want[name].sum + i, i % groups, want[name].distinct + 1}
	}
	results, end := run(t.Context(), t, a, fmt.Sprintf(`SELECT 'a name that is not short: ' || (data.n %% %d)::text AS name, count(*) AS c,
		sum(data.n) AS s, min(data.n) AS m, count(DISTINCT id) AS d, max(id || id || id || id) FROM events GROUP BY 1`, groups), eventsql.Query{Workers: 2})
	got := map[string]totals{}
	for _, r := range results {
		for _, row := range r.GetRows() {
			v := row.GetValues()
			got[v["name"].GetString_()] = totals{v["c"].GetInt(), v["s"].GetInt(), v["m"].GetInt(), v["d"].GetInt()}
		}
	}
	if !maps.Equal(got, want) || !end.GetCompleteness().GetComplete() {
		t.Errorf("got %d groups, and not the %d wanted; %v", len(got), len(want), end)
	}
	results, _ = run(t.Context(), t, a, "SELECT id, data.n AS n FROM events ORDER BY 2 DESC LIMIT 700", eventsql.Query{Workers: 2})
	for i := range 700 {
		if got := results[0].GetRows()[i].GetValues()["n"].GetInt(); got != int64(n-1-i) {
			t.Fatalf("row %d is %d", i, got)
		}
	}
}

func TestStreamedRowsKeepNothingOfThoseBefore(t *testing.T) {
	events, want := make([]event.Event, 3000), map[string]string{}
	for i := range events {
		data := []string{`{"a":%d}`, `{"b":{"c":"%d"}}`, `[%d,{}]`, `%d.5`, `"%d"`}[i%5]
		events[i] = event.Event{ID: fmt.Sprint(i), Key: "k", Time: start, Data: fmt.Appendf(nil, data, i)}
		want[events[i].ID] = string(events[i].Data)
	}
	a, got := archive.New(t.TempDir()), map[string]string{}
	check(t, a.Write(t.Context(), events...))
	plan, err := sql.Compile("SELECT id, data FROM events", eventsql.Fleet(), sql.Limits{})
	check(t, err)
	check(t, eventsql.Query{Plan: plan}.Run(t.Context(), a, func(u *scrubv1.Update) error {
		for _, row := range u.GetResult().GetRows() {
			got[strings.Clone(row.GetValues()["id"].GetString_())] = string(rowjson.AppendValue(nil, row.GetValues()["data"]))
		}
		return nil
	}))
	if !maps.Equal(got, want) {
		t.Errorf("got %d rows, and not the %d wanted", len(got), len(want))
	}
}

func TestLimitStopsEarly(t *testing.T) {
	a, _ := fill(t, 20_000)
	for _, limit := range []int{0, 1, 700} {
		results, end := run(t.Context(), t, a, fmt.Sprint("SELECT * FROM events LIMIT ", limit), eventsql.Query{Workers: 4})
		rows := 0
		for _, r := range results {
			rows += len(r.GetRows())
		}
		if c := end.GetCompleteness(); rows != limit || !c.GetComplete() || c.GetEvents().GetSeen() > 1000 {
			t.Errorf("LIMIT %d gave %d rows and %v", limit, rows, end)
		}
	}
}

func TestWhatIsMissingIsSaid(t *testing.T) {
	a, _ := fill(t, 1000)
	expect := func(ctx context.Context, text string, q eventsql.Query, reason string) {
		t.Helper()
		results, end := run(ctx, t, a, text, q)
		for _, c := range []*scrubv1.Completeness{results[0].GetCompleteness(), end.GetCompleteness()} {
			if c.GetComplete() || !strings.Contains(strings.Join(c.GetReasons(), "\n"), reason) {
				t.Errorf("%s: want %q in %v", text, reason, c)
			}
		}
	}
	expect(t.Context(), "SELECT sum(key::int) FROM events", eventsql.Query{}, "1000 events failed")
	var few eventsql.Query
	few.Limits.Groups = 10
	expect(t.Context(), "SELECT id, count(*) FROM events GROUP BY 1", few, "overflow")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	expect(ended, "SELECT count(*) FROM events", eventsql.Query{}, "interrupted")

	files, err := a.Files(t.Context(), nil)
	check(t, err)
	check(t, os.Truncate(files[2].Location, files[2].Size/2))
	expect(t.Context(), "SELECT count(*) FROM events WINDOW 1h", eventsql.Query{}, files[2].Location+" is damaged")
}

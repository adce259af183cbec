package events

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
)

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// randomEvents cover three days. Any field may be absent or null, and floats are exact in binary, so
// that their sums do not depend on the order.
func randomEvents(t *testing.T, rng *rand.Rand) *archive.Archive {
	events := make([]event.Event, 8000)
	for i := range events {
		data := map[string]any{
			"n": rng.IntN(200) - 50, "ms": float64(rng.IntN(4000))/4 + 0.125, "ok": rng.IntN(3) > 0, "big": int64(1)<<62 + rng.Int64N(5),
			"page": pick(rng, "/", "/a", "/a/b", `/"q"\`, "/Größe", "/日本", "<b>"), "list": []any{1, "]}", map[string]int{"n": -1}},
			"usr": map[string]any{"country": pick[any](rng, "DE", "FR", "US", nil), "age": rng.IntN(60)},
		}
		data[pick(rng, "n", "ms", "ok", "page", "usr", "x", "y", "z")] = nil
		delete(data, pick(rng, "n", "ms", "ok", "page", "usr", "x", "y", "z"))
		encoded, err := json.Marshal(data)
		check(t, err)
		events[i] = event.Event{ID: ids.Next().String(), Key: pick(rng, "ui", "ui.click", "ui.web.click", "uix", "db.slow"), Data: encoded,
			Service: pick(rng, "web", "api"), Host: fmt.Sprint("h", rng.IntN(4)),
			Time: time.Date(2026, 11, 25, 0, 0, 0, 0, time.UTC).Add(time.Duration(rng.Int64N(72*3600e3)) * time.Millisecond)}
	}
	a := archive.New(t.TempDir())
	check(t, a.Write(t.Context(), events...))
	return a
}

// randomQuery returns a query in Scrub's words and in DuckDB's. Its order leaves no ties.
func randomQuery(rng *rand.Rand) (ours, theirs string) {
	term := func() string {
		return pick(rng, fmt.Sprint("data.n ", pick(rng, "<", ">=", "=", "<>"), " ", rng.IntN(100)), fmt.Sprint("data.ms > ", rng.IntN(900)),
			"data.ok", "NOT data.ok", "data.page LIKE '/a%'", "data.page = '/日本'", "data.usr.country IN ('DE', 'FR')", "data.usr.country IS NULL",
			"data.usr.age BETWEEN 18 AND 30", "key MATCHES 'ui.#'", "key MATCHES '*.click'", "_service = 'web'", "_host <> 'h1'",
			"data.big > 4611686018427387905", "data.n % 3 = 1", "length(data.page) > 3", "extract(hour FROM time) < 12")
	}
	where := pick(rng, term(), term()+" AND "+term(), "NOT ("+term()+" OR "+term()+")", term()+" OR "+term())
	key := func() string {
		return pick(rng, "key", "_host", "data.page", "data.usr.country", "data.ok", "data.n % 5", "upper(data.usr.country)", "data.big")
	}
	measure := func() string {
		return pick(rng, "count(*)", "count(data.n)", "sum(data.n)", "sum(data.ms)", "min(data.page)", "max(data.big)", "count(DISTINCT data.usr.age)",
			"max(data.n * 2 + data.usr.age)", "count(*) FILTER (WHERE "+term()+")")
	}
	limit := pick(rng, "", " LIMIT 7")
	switch rng.IntN(5) {
	case 0:
		ours = fmt.Sprintf("SELECT id, %s AS a, data.ms AS b FROM events WHERE %s ORDER BY b DESC NULLS LAST, id LIMIT 50", key(), where)
	case 1:
		ours = fmt.Sprintf("SELECT %s AS a, %s AS b FROM events WHERE %s", measure(), measure(), where)
	case 2:
		ours = fmt.Sprintf("SELECT %s AS a FROM events WHERE %s", measure(), where)
		ours, theirs = ours+" WINDOW 4h", ours+" GROUP BY time_bucket(INTERVAL 4 HOUR, time) ORDER BY min(time)"
	default:
		ours = fmt.Sprintf("SELECT %s AS a, %s AS b, %s AS c, %s AS d FROM events WHERE %s GROUP BY 1, 2 HAVING count(*) > %d ORDER BY 1, 2%s",
			key(), key(), measure(), measure(), where, rng.IntN(10), limit)
	}
	if theirs == "" {
		theirs = ours
	}
	return ours, strings.NewReplacer("key MATCHES 'ui.#'", "(key = 'ui' OR key LIKE 'ui.%')", "key MATCHES '*.click'",
		`regexp_full_match(key, '[^.]+\.click')`, "_service", "service", "_host", "host").Replace(theirs)
}

// rows reads JSON lines, with each number as exact text.
func rows(t *testing.T, lines string) (all []map[string]any) {
	for line := range strings.Lines(lines) {
		d := json.NewDecoder(strings.NewReader(line))
		d.UseNumber()
		var row map[string]any
		check(t, d.Decode(&row))
		for name, value := range row {
			if n, ok := value.(json.Number); name[0] == '_' {
				delete(row, name)
			} else if ok {
				row[name] = json.Number(strings.TrimSuffix(string(n), ".0"))
			}
		}
		all = append(all, row)
	}
	return all
}

func TestArchiveQueriesGiveDuckDBsAnswers(t *testing.T) {
	t.Parallel()
	duckdb, rng := testenv.Program(t, "duckdb"), rand.New(rand.NewPCG(7, 8))
	a, answers := randomEvents(t, rng), t.TempDir()
	script := `CREATE TABLE events AS FROM read_json('` + a.Root() + `/*/*/*/*.gz', columns = {id: 'VARCHAR', key: 'VARCHAR',
		time: 'TIMESTAMP', service: 'VARCHAR', host: 'VARCHAR',
		data: 'STRUCT(n BIGINT, ms DOUBLE, ok BOOLEAN, big BIGINT, page VARCHAR, usr STRUCT(country VARCHAR, age BIGINT))'})
		WHERE time >= '2026-11-25 10:30' AND time < '2026-11-27';`
	queries := make([]string, 80)
	for i := range queries {
		var theirs string
		queries[i], theirs = randomQuery(rng)
		script += fmt.Sprintf("COPY (%s) TO '%s/%d.json';\n", theirs, answers, i)
	}
	if out, err := exec.Command(duckdb, "-c", script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	compared := 0
	for i, sql := range queries {
		theirs, err := os.ReadFile(fmt.Sprintf("%s/%d.json", answers, i))
		check(t, err)
		ours := start(t, scrub(t, "query", sql, "--from", "2026-11-25 10:30", "--to", "2026-11-26", "--archive", a.Root(), "--format", "json")).finish(t, 0)
		if !reflect.DeepEqual(rows(t, ours), rows(t, string(theirs))) {
			t.Errorf("%s\nScrub:\n%.400s\nDuckDB:\n%.400s", sql, ours, theirs)
		}
		compared += len(rows(t, ours))
	}
	if compared < 500 {
		t.Errorf("only %d rows were compared", compared)
	}

	files, err := a.Files(t.Context(), nil)
	check(t, err)
	check(t, os.Truncate(files[0].Location, files[0].Size/2))
	start(t, scrub(t, "query", "SELECT count(*) FROM events", "--to", "2026", "--archive", a.Root())).finish(t, 3, files[0].Location+" is damaged")
	start(t, scrub(t, "query", "SELECT 1 FROM grpc.server", "--to", "2026", "--archive", a.Root())).finish(t, 2, "only the stream events")
}

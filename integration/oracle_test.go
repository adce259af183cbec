package integration

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const eventsPerHost = 600

// layout is a way to arrange the same work. None of it may change an answer.
type layout struct {
	replicas, collectors, hosts int
	maxBytes                    int
	// burst is the most events that a host logs between pauses.
	burst int
}

func TestAnswersEqualSQLites(t *testing.T) {
	t.Parallel()
	for seed, l := range []layout{
		{replicas: 1, collectors: 1, hosts: 2, burst: 2000},
		{replicas: 2, collectors: 3, hosts: 5, maxBytes: 4 << 20, burst: 40},
	} {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
				// Each backend gets queries of its own.
				compareWithSQLite(newFleet(t, cfg), l, rand.New(rand.NewPCG(uint64(seed), uint64(len(t.Name())))))
			})
		})
	}
}

func compareWithSQLite(f *fleet, l layout, random *rand.Rand) {
	t := f.t
	for range l.collectors {
		f.collector()
	}
	var planes []*plane
	for range l.replicas {
		planes = append(planes, f.controlPlane())
	}
	var hosts []*shop
	for i := range l.hosts {
		hosts = append(hosts, planes[i%l.replicas].host(hostsdk.Config{Name: fmt.Sprint("h", i), MaxBytes: l.maxBytes}))
	}
	queries, ids := make([]generated, 16), make([]string, 16)
	for i := range queries {
		queries[i] = generate(random, i)
		ids[i] = choose(random, planes...).create(queries[i].sql + queries[i].window + " FOR 10m")
	}

	db := openOracle(t)
	var loggers sync.WaitGroup
	for i, host := range hosts {
		events := randomOrders(random, i, eventsPerHost)
		insert(t, db, fmt.Sprint("h", i), events)
		host.running(len(queries))
		pace := rand.New(rand.NewPCG(random.Uint64(), 0))
		loggers.Go(func() { logInBursts(host, events, l.burst, pace) })
	}
	loggers.Wait()
	// Hosts' clocks run a little ahead, so their last events may be in a window that a cancel would cut off.
	for i, q := range queries {
		if q.window != "" {
			r := planes[0].watch(ids[i], "")
			r.until(func() bool { return seen(r.answers) == uint64(l.hosts*eventsPerHost) })
		}
	}
	// A host that leaves cleanly takes nothing from an answer. Close has only seconds, and under the race
	// detector the in-memory Redis, which builds a Lua machine for each call, can take longer than that.
	if f.cfg.Redis != "" {
		must(0, hosts[0].Close())(t)
	}
	for _, id := range ids {
		choose(random, planes...).cancel(id)
	}
	for i, q := range queries {
		q.check(choose(random, planes...).watch(ids[i], "").toEnd(), db, uint32(l.hosts))
	}
}

func seen(answers []*scrubv1.Result) (events uint64) {
	for _, answer := range answers {
		events += answer.GetCompleteness().GetEvents().GetSeen()
	}
	return events
}

// logInBursts spreads events over time, so that they fall into many batches and windows.
func logInBursts(host *shop, events []order, burst int, random *rand.Rand) {
	ticks := time.Tick(40 * time.Millisecond)
	for len(events) > 0 {
		n := min(1+random.IntN(burst), len(events))
		for i := range events[:n] {
			host.orders.Log(host.t.Context(), &events[i])
		}
		events = events[n:]
		<-ticks
	}
}

func choose[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomOrders(random *rand.Rand, host, n int) []order {
	events := make([]order, n)
	for i := range events {
		events[i] = order{
			ID: int64(host*n + i), Country: choose(random, "de", "de", "fr", "us", "jp", ""), Items: random.Int64N(12) - 2,
			// Quarters add up exactly in any order.
			Price: float64(random.IntN(2000)) / 4, Paid: random.IntN(3) > 0, Note: strings.Repeat("x", random.IntN(30)),
		}
		if random.IntN(3) == 0 {
			events[i].Coupon = new(choose(random, "spring", "summer", "staff"))
		}
	}
	return events
}

func openOracle(t testing.TB) *sql.DB {
	db := must(sql.Open("sqlite", ":memory:"))(t)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	must(db.Exec("CREATE TABLE orders (_host TEXT, id INT, country TEXT, items INT, price REAL, coupon TEXT, paid INT, note TEXT)"))(t)
	return db
}

func insert(t testing.TB, db *sql.DB, host string, events []order) {
	statement := must(db.Prepare("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?)"))(t)
	defer statement.Close()
	for _, e := range events {
		must(statement.Exec(host, e.ID, e.Country, e.Items, e.Price, e.Coupon, e.Paid, e.Note))(t)
	}
}

// generated is a query that means the same to Scrub and to SQLite.
type generated struct {
	sql     string
	ordered bool
	// window, if set, is a WINDOW clause. The windows' answers must then add up to SQLite's one.
	window string
}

func condition(random *rand.Rand, depth int) string {
	if depth > 0 && random.IntN(2) == 0 {
		return choose(random, "(", "NOT (") + condition(random, depth-1) + choose(random, " AND ", " OR ") + condition(random, depth-1) + ")"
	}
	return choose(random,
		fmt.Sprint("items ", choose(random, "<", "<=", "=", "<>", ">"), " ", random.IntN(8)),
		fmt.Sprint("price BETWEEN ", random.IntN(200), " AND ", 200+random.IntN(300)),
		fmt.Sprint("items * price > ", random.IntN(1500)),
		"country IN ('de', 'jp')", "country <> ''", "coupon IS NULL", "coupon <> 'staff'", "coupon LIKE 's%r'", "paid", "length(note) > 10",
	)
}

func generate(random *rand.Rand, n int) generated {
	from := " FROM orders WHERE " + condition(random, 2)
	key := choose(random, "country", "coupon", "items", "_host", "paid", "id % 97", "country || '-' || coupon", "CASE WHEN price > 250 THEN 'dear' ELSE 'cheap' END")
	var aggregates string
	for i := range 1 + random.IntN(4) {
		aggregates += ", " + choose(random, "count(coupon)", "sum(items)", "sum(price)", "avg(price)", "avg(items)", "min(price)", "max(coupon)", "count(DISTINCT note)")
		if random.IntN(3) == 0 {
			aggregates += " FILTER (WHERE " + condition(random, 1) + ")"
		}
		aggregates += fmt.Sprint(" AS a", i)
	}
	grouped := "SELECT " + key + " AS k, count(*) AS n" + aggregates + from + " GROUP BY 1"
	switch n % 7 {
	case 0:
		return generated{sql: "SELECT id, _host, coupon, items * price AS total, note" + from}
	case 1:
		return generated{sql: fmt.Sprint("SELECT id, price", from, " ORDER BY price DESC, id LIMIT ", 1+random.IntN(50)), ordered: true}
	case 2:
		return generated{sql: "SELECT count(*) AS n" + aggregates + from}
	case 3:
		return generated{sql: fmt.Sprint(grouped, " HAVING count(*) > ", random.IntN(20), " ORDER BY n DESC, k NULLS FIRST LIMIT 5"), ordered: true}
	case 4:
		return generated{sql: "SELECT " + key + " AS k, count(*) AS n" + from + " GROUP BY 1", window: " WINDOW 200ms"}
	}
	return generated{sql: grouped}
}

func (q generated) check(r *reader, db *sql.DB, hosts uint32) {
	var got []string
	if q.window != "" {
		got = addWindows(r)
	} else {
		r.wantComplete(hosts)
		for _, answer := range r.answers {
			r.rows = append(r.rows, answer.GetRows()...)
		}
		for _, row := range r.rows {
			var cells []string
			for _, column := range r.query.GetColumns() {
				cells = append(cells, cell(native(row.GetValues()[column.GetName()])))
			}
			got = append(got, strings.Join(cells, "|"))
		}
	}
	want := ask(r.t, db, q.sql)
	if !q.ordered {
		slices.Sort(got)
		slices.Sort(want)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("%s\ngave %d rows: %.600s\nSQLite gives %d: %.600s", r.query.GetSql(), len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// addWindows checks that the windows tile the query's life, and adds up their counts.
func addWindows(r *reader) (rows []string) {
	totals, at := map[string]int64{}, r.query.GetStart().AsTime()
	for i, answer := range r.answers {
		start := answer.GetWindowStart().AsTime()
		if !start.Equal(at) || i > 0 && start.UnixNano()%int64(r.query.GetWindow().AsDuration()) != 0 {
			r.t.Errorf("window %d starts at %v, and the one before ended at %v", i, start, at)
		}
		at = answer.GetWindowEnd().AsTime()
		for _, row := range answer.GetRows() {
			totals[cell(native(row.GetValues()["k"]))] += row.GetValues()["n"].GetInt()
		}
	}
	// A host that is starved across an edge says so. Nothing else may be amiss.
	for _, host := range r.end.GetCompleteness().GetMissing() {
		if !strings.Contains(host.GetReason(), "stalled") {
			r.t.Errorf("%s: %v", r.query.GetSql(), r.end)
		}
	}
	for key, n := range totals {
		rows = append(rows, key+"|"+cell(n))
	}
	return rows
}

func native(v *scrubv1.Value) any {
	switch kind := v.GetKind().(type) {
	case *scrubv1.Value_Null:
		return nil
	case *scrubv1.Value_Bool:
		return map[bool]int64{true: 1}[kind.Bool]
	case *scrubv1.Value_Int:
		return kind.Int
	case *scrubv1.Value_Float:
		return kind.Float
	case *scrubv1.Value_String_:
		return kind.String_
	}
	return v
}

func cell(value any) string {
	if f, ok := value.(float64); ok {
		return fmt.Sprintf("float(%.12g)", f+0) // The addition turns -0 into 0.
	}
	return fmt.Sprintf("%#v", value)
}

func ask(t testing.TB, db *sql.DB, query string) (lines []string) {
	rows := must(db.Query(query))(t)
	defer rows.Close()
	values := make([]any, len(must(rows.Columns())(t)))
	for rows.Next() {
		var into []any
		for i := range values {
			into = append(into, &values[i])
		}
		if err := rows.Scan(into...); err != nil {
			t.Fatal(err)
		}
		var cells []string
		for _, value := range values {
			cells = append(cells, cell(value))
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return must(lines, rows.Err())(t)
}

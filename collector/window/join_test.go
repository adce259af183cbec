package window

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomRequests keeps 2 s clear of either end of the query. Many events are exactly WITHIN apart.
func randomRequests(random *rand.Rand) (events []logged) {
	for request := range 60 {
		began := 2000 + 100*random.IntN(120)
		for range random.IntN(8) {
			e := logged{pick(random, "a", "b", "c"), fmt.Sprint("r", request%50), began + 250*random.IntN(12), len(events), random.IntN(4)}
			if random.IntN(20) == 0 {
				e.request = ""
			}
			events = append(events, e)
		}
	}
	return events
}

// randomJoin returns a FROM and a WHERE for Scrub, and the same for SQLite with WITHIN spelled out.
func randomJoin(random *rand.Rand) (ours, theirs string, names []string) {
	names = []string{"x", "y", "z", "w"}[:2+random.IntN(3)]
	term := func(names []string) string {
		p, q := pick(random, names...), pick(random, names...)
		return pick(random, p+".v > 0", p+".v <> 2", p+".v <= "+q+".v", p+".id IS NULL", p+".id IS NOT NULL", "coalesce("+p+".v, 9) > 1",
			"("+p+".v = 1 OR "+q+".v IS NULL)", "NOT ("+p+".v = 3 AND "+q+".v = 3)", pick(random, "1 = 1", "1 = 1", "1 = 0"))
	}
	ours = " FROM a x"
	theirs = ours
	for i, name := range names[1:] {
		clause := pick(random, " JOIN ", " LEFT JOIN ", " LEFT JOIN ") + pick(random, "a ", "b ", "b ", "c ") + name +
			" ON " + name + "._request_id = " + pick(random, names[:i+1]...) + "._request_id"
		for range random.IntN(3) {
			clause += " AND " + term(names[:i+2])
		}
		within := pick(random, 500, 1000, 1750)
		ours += fmt.Sprintf("%s WITHIN %dms", clause, within)
		theirs += fmt.Sprintf("%s AND abs(%s.ms - x.ms) <= %d", clause, name, within)
	}
	where := " WHERE 1 = 1"
	for range random.IntN(3) {
		where += " AND " + term(names)
	}
	return ours + where, theirs + where, names
}

func TestJoinsEqualSQLitesThroughCrashes(t *testing.T) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	random, matched := rand.New(rand.NewPCG(5, 5)), 0
	events, setup := randomRequests(random), ""
	for _, stream := range []string{"a", "b", "c"} {
		setup += "CREATE TABLE " + stream + " (_request_id TEXT, ms INT, id INT, v INT);"
	}
	for _, e := range events {
		setup += fmt.Sprintf("INSERT INTO %s VALUES (nullif('%s', ''), %d, %d, %d);", e.stream, e.request, e.ms, e.id, e.v)
	}
	if _, err := db.Exec(setup); err != nil {
		t.Fatal(err)
	}
	for i := range 300 {
		ours, theirs, names := randomJoin(random)
		key := "coalesce(" + strings.Join(names, ".id, -1) || ' ' || coalesce(") + ".id, -1)"
		if ours, theirs = "SELECT "+key+" AS k"+ours, "SELECT "+key+" AS k"+theirs; i%2 == 1 {
			ours = strings.Replace(ours, " AS k", " || ' in ' || extract(second FROM _window_start) AS k", 1)
			ours += " GROUP BY " + strings.Join(names, ".id, ") + ".id WINDOW 1s"
			theirs = strings.Replace(theirs, " AS k", " || ' in ' || (20 + x.ms / 1000) AS k", 1)
		}
		var want string
		if err := db.QueryRow("SELECT coalesce(group_concat(k, ',' ORDER BY k), '') FROM (" + theirs + ")").Scan(&want); err != nil {
			t.Fatal(err)
		}
		r := newJoinRig(t, ours).run(events, random, nil)
		var got []string
		for _, row := range r.result() {
			got = append(got, row.GetValues()["k"].GetString_())
		}
		if slices.Sort(got); strings.Join(got, ",") != want || !r.end.GetComplete() || len(r.parcels) > 0 {
			t.Fatalf("%s\ngave %.400s\nwant %.400s\n%v, with %d parcels left", ours, strings.Join(got, ","), want, r.end, len(r.parcels))
		}
		matched += min(len(got), 1)
	}
	if matched < 150 {
		t.Errorf("only %d joins had rows", matched)
	}
}

// steadyRequests has a request every so many milliseconds, with an event of a and, 100 ms later, fan of b.
// Every fifth has none of b.
func steadyRequests(prefix string, from, to, every, fan int) (events []logged) {
	for ms := from; ms < to; ms += every {
		id := fmt.Sprint(prefix, ms)
		events = append(events, logged{stream: "a", request: id, ms: ms})
		if ms/every%5 != 0 {
			events = append(events, slices.Repeat([]logged{{stream: "b", request: id, ms: ms + 100}}, fan)...)
		}
	}
	return events
}

const (
	countMatched   = "SELECT count(*) AS n FROM a JOIN b USING (_request_id) WITHIN 1s "
	countUnmatched = "SELECT count(*) AS n FROM a LEFT JOIN b USING (_request_id) WITHIN 1s WHERE b.id IS NULL "
)

func (r *joinRig) wantFlaw(reason string, windows ...int64) {
	r.t.Helper()
	if got := verdict(r.end); !strings.Contains(got, reason) || r.end.GetComplete() || !slices.Equal(r.incomplete(), windows) {
		r.t.Errorf("the verdict is %q with the windows at %v incomplete, want %q and %v", got, r.incomplete(), reason, windows)
	}
}

func TestUnmatchedRowsAreCountedForEachSide(t *testing.T) {
	events := append(steadyRequests("r", 2000, 12_000, 100, 2),
		logged{stream: "a", ms: 3000}, logged{stream: "b", ms: 3000}, logged{stream: "b", request: "r2100", ms: 3101})
	r := newJoinRig(t, countMatched).run(events, rand.New(rand.NewPCG(1, 1)), nil)
	a, b := r.end.GetEvents().GetSides()[0], r.end.GetEvents().GetSides()[1]
	if a.GetUnmatched() != 21 || a.GetWithoutId() != 1 || b.GetUnmatched() != 2 || b.GetWithoutId() != 1 || r.end.GetEvents().GetJoined() != 160 {
		t.Errorf("the counts are %v", r.end.GetEvents())
	}
}

func TestALeftJoinCountsItsUnmatchedRowsAtTheEdges(t *testing.T) {
	events := append(steadyRequests("r", 2000, 12_000, 100, 1),
		logged{stream: "a", request: "early", ms: 999}, logged{stream: "a", request: "late", ms: joinLife - 1000})
	r := newJoinRig(t, countUnmatched+"WINDOW 2s").run(events, nil, nil)
	if r.count() != 22 || r.end.GetEvents().GetUndecided() != 2 || !r.end.GetComplete() {
		t.Errorf("counted %d unmatched rows, want 22, of which 2 are undecided: %v", r.count(), r.end)
	}
}

func TestAWindowClosesOnceEveryHostHasReportedWithinPastIt(t *testing.T) {
	r := newJoinRig(t, countMatched+"WINDOW 2s")
	r.run(steadyRequests("r", 0, 19_000, 100, 1), nil, func(ms int) {
		// The last step was a batch ago.
		if want := max(ms-batchMillis-1000-250, 0) / 2000; len(r.answers) != want {
			t.Fatalf("at %d ms, %d windows have closed, want %d", ms, len(r.answers), want)
		}
	})
	if !r.end.GetComplete() || r.end.GetHosts() != 2 {
		t.Error(r.end)
	}
}

func TestSlidingWindowsTakeJoinedRows(t *testing.T) {
	r := newJoinRig(t, countMatched+"WINDOW 4s EVERY 2s").run(steadyRequests("r", 4000, 16_000, 100, 1), rand.New(rand.NewPCG(2, 2)), nil)
	// Each of the 96 matches is in two windows.
	if r.count() != 2*96 || !r.end.GetComplete() || r.incomplete() != nil {
		t.Errorf("counted %d, with the verdict %v", r.count(), r.end)
	}
}

func TestWhatAJoinLacksSpoilsTheWindowsWithinReach(t *testing.T) {
	events := steadyRequests("r", 2000, 18_000, 100, 1)
	t.Run("a gap, filled too late", func(t *testing.T) {
		r := newJoinRig(t, countMatched+"WINDOW 2s")
		r.hold = func(stream string, ms int) bool { return stream == "b" && ms == 8000 }
		r.run(events, nil, nil).wantFlaw("b: has a gap", 6000, 8000)
		r.deliver(r.held...)
		r.step(joinLife, true)
		r.wantFlaw("too late to be joined", 6000, 8000)
	})
	t.Run("a lost bucket", func(t *testing.T) {
		r := newJoinRig(t, countUnmatched+"WINDOW 2s")
		r.run(events, nil, func(ms int) { delete(r.parcels, [2]uint64{1, 17}) }).wantFlaw("Redis lost", 6000, 8000)
		if r.count() > 32 {
			t.Errorf("%d rows are unmatched, of 32 that truly are", r.count())
		}
	})
	t.Run("a full buffer", func(t *testing.T) {
		r := newJoinRig(t, countMatched+"WINDOW 2s")
		r.cfg.Join.Bytes = 1 << 20
		r.run(append(steadyRequests("more", 9100, 9400, 1, 100), events...), nil, nil).wantFlaw("limit of 1 MiB", 8000, 10_000)
	})
	t.Run("a silent host, under a LIMIT", func(t *testing.T) {
		r := newJoinRig(t, "SELECT a.id FROM a LEFT JOIN b USING (_request_id) WITHIN 1s WHERE b.id IS NULL LIMIT 3")
		r.hold = func(stream string, _ int) bool { return stream == "b" }
		if r.run(events, nil, nil).wantFlaw("b: never reported"); len(r.result()) != 3 {
			t.Errorf("got %d rows", len(r.result()))
		}
	})
}

func TestAFloodedRequestIsLeftOut(t *testing.T) {
	for name, n := range map[string][2]int{"rows": {1, 1_000_000}, "product": {101, 100}} {
		t.Run(name, func(t *testing.T) {
			events := slices.Concat(steadyRequests("r", 2000, 12_000, 100, 1),
				slices.Repeat([]logged{{stream: "a", request: "hot", ms: 5000}}, n[0]), slices.Repeat([]logged{{stream: "b", request: "hot", ms: 5000}}, n[1]),
				slices.Repeat([]logged{{stream: "a", request: "warm", ms: 9000}, {stream: "b", request: "warm", ms: 9000}}, 100))
			r := newJoinRig(t, countMatched+"WINDOW 2s").run(events, nil, nil)
			if r.wantFlaw("limit of 10000 rows", 4000); r.count() != 80+100*100 {
				t.Errorf("counted %d rows of the other requests", r.count())
			}
		})
	}
}

func TestIntervalsOfASampledJoinCoverTheTruth(t *testing.T) {
	// In mid-query one side's host keeps a quarter of what the other does.
	throttled := func(stream string, ms int) float64 {
		if stream == "b" && ms >= 6000 && ms < 12_000 {
			return 0.25 / 4
		}
		return 0.25
	}
	for query, truth := range map[string]float64{countMatched: 800 * 6, countUnmatched: 200} {
		const trials = 150
		covered, sum, width := 0, 0.0, 0.0
		for trial := range trials {
			r := newJoinRig(t, query+"SAMPLE 25% EVENTS")
			r.rate = throttled
			row := r.run(steadyRequests(fmt.Sprint(trial, "-"), 2000, 17_000, 15, 6), nil, nil).result()[0]
			e := row.GetEstimates()["n"]
			if e.GetLow() <= truth && truth <= e.GetHigh() && r.end.GetComplete() {
				covered++
			}
			sum, width = sum+float64(row.GetValues()["n"].GetInt()), width+e.GetHigh()-e.GetLow()
		}
		if mean := sum / trials / truth; covered < trials*93/100 || mean < 0.95 || mean > 1.05 || width/trials > 1.2*truth {
			t.Errorf("%s: %d of %d intervals cover, the mean is %.3f of the truth, and the width %.2f", query, covered, trials, mean, width/trials/truth)
		}
	}
}

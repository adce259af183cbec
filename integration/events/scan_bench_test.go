package events

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
)

// BenchmarkArchiveScan filters and groups 2,000,000 events in 8 files. Scrub's side is
// a Go function over the reader, so it shows how much room the reader leaves for SQL.
func BenchmarkArchiveScan(b *testing.B) {
	const files, perFile = 8, 250_000
	duckdb, a := testenv.Program(b, "duckdb"), archive.New(b.TempDir())
	rng, clicks := rand.New(rand.NewPCG(1, 2)), 0
	for file := range files {
		events := make([]event.Event, perFile)
		for i := range events {
			data, err := json.Marshal(benchRecord(rng.IntN(1 << 30)))
			check(b, err)
			events[i] = event.Event{ID: ids.Next().String(), Key: "ui.view", Service: "web", Host: fmt.Sprint("web-", rng.IntN(20)),
				Time: time.Date(2026, 11, 26, file, 0, 0, i*1e6, time.UTC), Data: data}
			if rng.IntN(2) == 0 {
				events[i].Key, clicks = "ui.click", clicks+1
			}
		}
		check(b, a.Write(b.Context(), events...))
	}
	b.Run("scrub", func(b *testing.B) {
		for b.Loop() {
			if got := countClicks(b, a); got != clicks {
				b.Fatalf("counted %d of %d", got, clicks)
			}
		}
	})
	b.Run("duckdb", func(b *testing.B) {
		sql := `SELECT sum(n) FROM (SELECT data.country, count(*) n FROM read_json('` + a.Root() + `/*/*/*/*.gz',
			format = 'newline_delimited', columns = {key: 'VARCHAR', data: 'STRUCT(country VARCHAR)'}) WHERE key = 'ui.click' GROUP BY 1)`
		for b.Loop() {
			if out, err := exec.Command(duckdb, "-csv", "-noheader", "-c", sql).CombinedOutput(); strings.TrimSpace(string(out)) != fmt.Sprint(clicks) {
				b.Fatalf("%s, %v", out, err)
			}
		}
	})
}

func countClicks(b *testing.B, a *archive.Archive) (total int) {
	keys, err := event.ParsePatterns("ui.click")
	check(b, err)
	groups := make([]map[string]int, runtime.GOMAXPROCS(0))
	for i := range groups {
		groups[i] = map[string]int{}
	}
	_, err = a.Scan(b.Context(), archive.Query{Keys: keys}, func(worker int, r *archive.Record) error {
		groups[worker][gjson.GetBytes(r.Data, "country").Str]++
		return nil
	})
	check(b, err)
	for _, byCountry := range groups {
		total += byCountry["DE"] + byCountry["FR"] + byCountry["US"]
	}
	return total
}

package events

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
)

const files = 8

// writeArchive stores events as collectors would, in several files.
func writeArchive(b *testing.B, events int) (root string) {
	a, ids, rng := archive.New(b.TempDir()), event.NewSequence(), rand.New(rand.NewPCG(1, 2))
	for file := range files {
		batch := make([]event.Event, events/files)
		for i := range batch {
			batch[i] = event.Event{ID: ids.Next().String(), Key: []string{"ui.view", "ui.click"}[rng.IntN(2)], Service: "web",
				Host: fmt.Sprint("web-", rng.IntN(20)), Time: time.Date(2026, 11, 26, file, 0, 0, i*1e6, time.UTC), Data: appendRecord(nil, rng.IntN(1<<30))}
		}
		check(b, a.Write(b.Context(), batch...))
	}
	return a.Root()
}

// BenchmarkArchiveSQL runs the two programs in turn. Each one's best time counts, and the benchmark fails
// unless their answers agree. DuckDB is told the type of each field that the query reads, and of no other.
func BenchmarkArchiveSQL(b *testing.B) {
	duckdb, scrub := testenv.Program(b, "duckdb"), scrubBinary(b)
	large, small := writeArchive(b, 2_000_000), writeArchive(b, 10_000)
	const filterAndGroup = "SELECT data.country, count(*) FROM events WHERE key = 'ui.click' GROUP BY 1 ORDER BY 1"
	for _, c := range []struct{ name, root, sql, columns string }{
		{"filter-and-group", large, filterAndGroup, "key: 'VARCHAR', data: 'STRUCT(country VARCHAR)'"},
		{"four-fields", large, "SELECT data.page, count(*), max(data.user) FROM events WHERE data.ok AND data.ms > 20 GROUP BY 1 ORDER BY 1",
			`data: 'STRUCT(page VARCHAR, "user" BIGINT, ok BOOLEAN, ms DOUBLE)'`},
		{"many-groups", large, "SELECT data.user, count(*) FROM events GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10", `data: 'STRUCT("user" BIGINT)'`},
		{"top-rows", large, "SELECT id, data.user FROM events ORDER BY 2 DESC, 1 LIMIT 10", `id: 'VARCHAR', data: 'STRUCT("user" BIGINT)'`},
		{"small", small, filterAndGroup, "key: 'VARCHAR', data: 'STRUCT(country VARCHAR)'"},
	} {
		b.Run(c.name, func(b *testing.B) {
			theirSQL := strings.Replace(c.sql, "events",
				fmt.Sprintf("read_json('%s/*/*/*/*.gz', format = 'newline_delimited', columns = {%s})", c.root, c.columns), 1)
			scrubTime, duckTime := time.Hour, time.Hour
			for b.Loop() {
				took, ours := timed(b, exec.Command(scrub, "query", c.sql, "--from", "2026", "--archive", c.root, "--format", "csv"))
				scrubTime = min(scrubTime, took)
				took, theirs := timed(b, exec.Command(duckdb, "-csv", "-noheader", "-c", theirSQL))
				duckTime = min(duckTime, took)
				if _, ours, _ = strings.Cut(strings.ReplaceAll(ours, ",true\n", "\n"), "\n"); ours != theirs {
					b.Fatalf("the answers differ:\n%.300s\n%.300s", ours, theirs)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(scrubTime.Seconds(), "scrub-s")
			b.ReportMetric(duckTime.Seconds(), "duckdb-s")
			b.ReportMetric(duckTime.Seconds()/scrubTime.Seconds(), "x-duckdb")
		})
	}
}

// BenchmarkCat prints an archive to the null device, beside zcat, which drops no repeats and checks no times.
func BenchmarkCat(b *testing.B) {
	const events = 2_000_000
	zcat, scrub, root := testenv.Program(b, "zcat"), scrubBinary(b), writeArchive(b, events)
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	check(b, err)
	defer null.Close()
	names, err := filepath.Glob(root + "/*/*/*/*.gz")
	check(b, err)
	best := [2]time.Duration{time.Hour, time.Hour}
	for b.Loop() {
		for i, cmd := range []*exec.Cmd{exec.Command(scrub, "cat", "2026", "--archive", root), exec.Command(zcat, names...)} {
			cmd.Stdout = null
			took, _ := timed(b, cmd)
			best[i] = min(best[i], took)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(events/best[0].Seconds(), "events/s")
	b.ReportMetric(best[1].Seconds()/best[0].Seconds(), "x-zcat")
}

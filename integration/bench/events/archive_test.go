package events

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/integration/testenv"
)

// A question is asked of both programs. DuckDB is told the type of each field that it reads, and of no other.
type question struct {
	sql, columns string
	// theirs holds pairs of our words and DuckDB's.
	theirs []string
	// tolerance is the share by which numbers may differ.
	tolerance float64
}

var filterAndGroup = question{sql: "SELECT data.country, count(*) FROM events WHERE key = 'ui.click' GROUP BY 1 ORDER BY 1",
	columns: "key: 'VARCHAR', data: 'STRUCT(country VARCHAR)'"}

var archiveCases = []struct {
	name string
	in   input
	question
}{
	{"filter-and-group", usual, filterAndGroup},
	{"four-fields", usual, question{sql: "SELECT data.page, count(*), max(data.user) FROM events WHERE data.ok AND data.ms > 20 GROUP BY 1 ORDER BY 1",
		columns: `data: 'STRUCT(page VARCHAR, "user" BIGINT, ok BOOLEAN, ms DOUBLE)'`}},
	{"100k-groups", usual, question{sql: "SELECT data.page, host, count(*), sum(data.user) FROM events GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2 LIMIT 10",
		columns: `host: 'VARCHAR', data: 'STRUCT(page VARCHAR, "user" BIGINT)'`}},
	{"1m-groups", usual, question{sql: "SELECT data.user, count(*) FROM events GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
		columns: `data: 'STRUCT("user" BIGINT)'`}},
	{"top-rows", usual, question{sql: "SELECT id, data.user FROM events ORDER BY 2 DESC, 1 LIMIT 10",
		columns: `id: 'VARCHAR', data: 'STRUCT("user" BIGINT)'`}},
	{"every-row", usual, question{sql: "SELECT id, data.user FROM events", columns: `id: 'VARCHAR', data: 'STRUCT("user" BIGINT)'`}},
	{"percentiles", usual, question{sql: "SELECT host, percentile(data.ms, 50), percentile(data.ms, 99) FROM events GROUP BY 1 ORDER BY 1",
		columns: `host: 'VARCHAR', data: 'STRUCT(ms DOUBLE)'`, tolerance: 0.01,
		theirs: []string{"percentile(data.ms, 50), percentile(data.ms, 99)", "quantile_disc(data.ms, 0.5), quantile_disc(data.ms, 0.99)"}}},
	{"like", usual, question{sql: "SELECT count(*) FROM events WHERE data.page LIKE '%/4_7%'", columns: `data: 'STRUCT(page VARCHAR)'`}},
	{"regexp", usual, question{sql: `SELECT count(*) FROM events WHERE data.page ~ '^/[a-z]+/\d*(17|42)$'`, columns: `data: 'STRUCT(page VARCHAR)'`}},
	{"wide-nested", wideOnes, question{sql: "SELECT data.customer.address.city, sum(data.total) FROM events WHERE data.customer.visit.ok GROUP BY 1 ORDER BY 1",
		columns: `data: 'STRUCT(total BIGINT, customer STRUCT(address STRUCT(city VARCHAR), visit STRUCT(ok BOOLEAN)))'`}},
	{"other-gzip", foreign, filterAndGroup},
	{"5000-files", crumbs, filterAndGroup},
	{"small", small, filterAndGroup},
	{"tenfold", tenfold, filterAndGroup},
}

// BenchmarkArchiveSQL runs the two programs in turn. Each one's best time counts, and the benchmark fails
// unless their answers agree. The floor is the time to decompress the files on all cores, and do nothing else.
func BenchmarkArchiveSQL(b *testing.B) {
	duckdb, scrub := testenv.Program(b, "duckdb"), scrubBinary(b)
	for _, c := range archiveCases {
		b.Run(c.name, func(b *testing.B) {
			root := c.in.root(b)
			theirSQL := strings.NewReplacer(append(c.theirs, "events",
				fmt.Sprintf("read_json('%s/*/*/*/*.gz', format = 'newline_delimited', columns = {%s})", root, c.columns))...).Replace(c.sql)
			scrubTime, duckTime, floor := time.Hour, time.Hour, time.Hour
			for b.Loop() {
				took, ours := timed(b, c.command(scrub, root))
				scrubTime = min(scrubTime, took)
				took, theirs := timed(b, exec.Command(duckdb, "-csv", "-noheader", "-c", theirSQL))
				duckTime, floor = min(duckTime, took), min(floor, gunzipTime(b, root))
				if _, ours, _ = strings.Cut(strings.ReplaceAll(ours, ",true\n", "\n"), "\n"); !c.agree(ours, theirs) {
					b.Fatalf("the answers differ:\n%.300s\n%.300s", ours, theirs)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(scrubTime.Seconds(), "scrub-s")
			b.ReportMetric(duckTime.Seconds(), "duckdb-s")
			b.ReportMetric(floor.Seconds(), "floor-s")
			b.ReportMetric(duckTime.Seconds()/scrubTime.Seconds(), "x-duckdb")
		})
	}
}

func (q question) command(scrub, root string) *exec.Cmd {
	return exec.Command(scrub, "query", q.sql, "--from", "2026", "--archive", root, "--format", "csv")
}

func (q question) agree(ours, theirs string) bool {
	if !strings.Contains(q.sql, "ORDER BY") {
		seed := maphash.MakeSeed()
		inAnyOrder := func(csv string) (sum uint64) {
			for line := range strings.Lines(csv) {
				sum += maphash.String(seed, line)
			}
			return sum
		}
		return inAnyOrder(ours) == inAnyOrder(theirs)
	}
	cells := func(csv string) []string {
		return strings.Split(strings.NewReplacer("\n", ",", `"`, "").Replace(csv), ",")
	}
	return slices.EqualFunc(cells(ours), cells(theirs), func(a, b string) bool {
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		return a == b || errX == nil && errY == nil && math.Abs(x-y) <= q.tolerance*y
	})
}

func archiveFiles(b *testing.B, root string) []string {
	names, err := filepath.Glob(root + "/*/*/*/*.gz")
	check(b, err)
	return names
}

func gunzipTime(b *testing.B, root string) time.Duration {
	start, names, cores := time.Now(), archiveFiles(b, root), runtime.GOMAXPROCS(0)
	var group errgroup.Group
	for share := range slices.Chunk(names, (len(names)+cores-1)/cores) {
		group.Go(func() error {
			var z gzip.Reader
			for _, name := range share {
				packed, err := os.ReadFile(name)
				if err == nil {
					err = z.Reset(bytes.NewReader(packed))
				}
				if err == nil {
					_, err = z.WriteTo(io.Discard)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(b, group.Wait())
	return time.Since(start)
}

// BenchmarkCat prints an archive to the null device, beside zcat, which drops no repeats and checks no times.
func BenchmarkCat(b *testing.B) {
	zcat, scrub, root := testenv.Program(b, "zcat"), scrubBinary(b), usual.root(b)
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	check(b, err)
	defer null.Close()
	best := [2]time.Duration{time.Hour, time.Hour}
	for b.Loop() {
		for i, cmd := range []*exec.Cmd{exec.Command(scrub, "cat", "2026", "--archive", root), exec.Command(zcat, archiveFiles(b, root)...)} {
			cmd.Stdout = null
			took, _ := timed(b, cmd)
			best[i] = min(best[i], took)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(usual.events)/best[0].Seconds(), "events/s")
	b.ReportMetric(best[1].Seconds()/best[0].Seconds(), "x-zcat")
}

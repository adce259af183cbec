package logs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/internal/blob"
)

var inputs = []struct {
	name string
	traffic
}{
	{"combined", traffic{format: "combined", lines: 2_000_000, urls: 100_000}},
	{"alb", traffic{format: "alb", lines: 2_000_000, urls: 100_000}},
	{"gzipped-alb", traffic{format: "alb", lines: 2_000_000, urls: 100_000, files: 288, gzipped: true}},
	{"small", traffic{format: "combined", lines: 10_000, urls: 100_000}},
	{"mostly-distinct", traffic{format: "combined", lines: 2_000_000, urls: 2_000_000, uniform: true}},
	{"many-files", traffic{format: "combined", lines: 250_000, urls: 100_000, files: 5_000}},
	{"many-gzipped-files", traffic{format: "alb", lines: 250_000, urls: 100_000, files: 5_000, gzipped: true}},
	{"tenfold", traffic{format: "combined", lines: 20_000_000, urls: 1_000_000}},
}

// BenchmarkCollapse runs the two programs in turn. Each one's best time counts,
// and the benchmark fails unless their tables agree.
func BenchmarkCollapse(b *testing.B) {
	duckdb, err := exec.LookPath("duckdb")
	if err != nil {
		b.Skip("duckdb is not on PATH")
	}
	scrub := scrubBinary(b)
	for _, c := range inputs {
		b.Run(c.name, func(b *testing.B) {
			dir, out := b.TempDir(), b.TempDir()
			c.save(b, dir)
			ours, theirs := filepath.Join(out, "scrub.json"), filepath.Join(out, "duckdb.json")
			query := duckDBQuery(c.format, filepath.Join(dir, "*"))
			scrubTime, duckTime := time.Hour, time.Hour
			for b.Loop() {
				scrubTime = min(scrubTime, timed(b, ours, exec.Command(scrub, "replay", dir, "--dry-run", "--format", "json")))
				duckTime = min(duckTime, timed(b, theirs, exec.Command(duckdb, "-c", query)))
			}
			got, want := seenCounts(b, ours), seenCounts(b, theirs)
			if !maps.EqualFunc(got, want, maps.Equal) {
				b.Fatalf("the tables differ: scrub has %d rows and DuckDB %d", len(got), len(want))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(got)), "distinct")
			b.ReportMetric(scrubTime.Seconds(), "scrub-s")
			b.ReportMetric(duckTime.Seconds(), "duckdb-s")
			if c.name == "small" {
				b.ReportMetric(startTime(b, scrub, ours).Seconds(), "floor-s")
			}
			if c.gzipped {
				b.ReportMetric(min(gunzipTime(b, dir), gunzipTime(b, dir)).Seconds(), "floor-s")
			}
			b.ReportMetric(duckTime.Seconds()/scrubTime.Seconds(), "x-duckdb")
		})
	}
}

// duckDBQuery gives the same rows as scrub. It is told the format, and is spared
// parsing times, sorting queries, ordering the rows and counting what it skips.
func duckDBQuery(format, files string) string {
	fields, requestAt, statusAt, agentAt := 10, 5, 6, 9
	if format == "alb" {
		fields, requestAt, statusAt, agentAt = 33, 12, 8, 13
	}
	columns := make([]string, fields)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d: 'VARCHAR'", i)
	}
	columns[requestAt], columns[statusAt], columns[agentAt] = "request: 'VARCHAR'", "status: 'SMALLINT'", "agent: 'VARCHAR'"
	// This was quicker than histogram(status), and than splitting the request before grouping.
	return fmt.Sprintf(`SET preserve_insertion_order = false;
		COPY (
			SELECT split_part(request, ' ', 1) AS method, split_part(request, ' ', 2) AS url,
				any_value(agent) AS user_agent, map(list(status), list(n)) AS seen
			FROM (
				SELECT request, status, count(*) AS n, any_value(agent) AS agent
				FROM read_csv('%s', delim = ' ', quote = '"', escape = '"', header = false, auto_detect = false, columns = {%s})
				WHERE starts_with(request, 'GET ') OR starts_with(request, 'HEAD ')
				GROUP BY request, status
			)
			GROUP BY request
		) TO '/dev/stdout' (FORMAT json)`, files, strings.Join(columns, ", "))
}

// startTime is how long scrub takes to do nothing.
func startTime(b *testing.B, scrub, output string) time.Duration {
	best := time.Hour
	for range 5 {
		best = min(best, timed(b, output, exec.Command(scrub, "version")))
	}
	return best
}

// gunzipTime is how long it takes on all cores to decompress the files in dir, and do no more.
func gunzipTime(b *testing.B, dir string) time.Duration {
	start := time.Now()
	var files blob.Client
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for entry, err := range files.List(b.Context(), dir, "") {
		check(b, err)
		group.Go(func() error {
			stored, err := files.Open(b.Context(), entry.Location)
			if err != nil {
				return err
			}
			defer stored.Close()
			plain, err := blob.Decompress(stored)
			if err != nil {
				return err
			}
			defer plain.Close()
			_, err = io.Copy(io.Discard, plain)
			return err
		})
	}
	check(b, group.Wait())
	return time.Since(start)
}

// timed runs cmd with its output going to a new file.
func timed(b *testing.B, output string, cmd *exec.Cmd) time.Duration {
	file, err := os.Create(output)
	check(b, err)
	defer file.Close()
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = file, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd.Path, err, &stderr)
	}
	return time.Since(start)
}

// seenCounts reads a table as the count of each status for each URL.
func seenCounts(b *testing.B, path string) map[string]map[string]int {
	file, err := os.Open(path)
	check(b, err)
	defer file.Close()
	counts := make(map[string]map[string]int)
	for dec := json.NewDecoder(file); ; {
		var row struct {
			URL  string
			Seen map[string]int
		}
		if err := dec.Decode(&row); err == io.EOF {
			return counts
		} else if err != nil {
			b.Fatal(err)
		}
		counts[strings.TrimPrefix(row.URL, "https://www.example.com:443")] = row.Seen
	}
}

func scrubBinary(b *testing.B) string {
	if path := os.Getenv("SCRUB_BIN"); path != "" {
		return path
	}
	path := filepath.Join(b.TempDir(), "scrub")
	build := exec.Command("go", "build", "-o", path, "./cmd/scrub")
	build.Dir = filepath.Join("..", "..", "..")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("building scrub: %v\n%s", err, out)
	}
	return path
}

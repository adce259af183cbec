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
	"strings"
	"testing"
	"time"
)

// BenchmarkCollapse runs the two programs in turn. Each one's best time counts,
// and the benchmark fails unless their tables agree.
func BenchmarkCollapse(b *testing.B) {
	duckdb, err := exec.LookPath("duckdb")
	if err != nil {
		b.Skip("duckdb is not on PATH")
	}
	scrub := scrubBinary(b)
	for _, c := range []struct {
		name    string
		traffic traffic
		gzipped int
	}{
		{"combined", traffic{format: "combined", lines: 2_000_000, urls: 100_000}, 0},
		{"alb", traffic{format: "alb", lines: 2_000_000, urls: 100_000}, 0},
		{"gzipped-alb", traffic{format: "alb", lines: 2_000_000, urls: 100_000}, 288},
		{"small", traffic{format: "combined", lines: 10_000, urls: 100_000}, 0},
		{"mostly-distinct", traffic{format: "combined", lines: 2_000_000, urls: 2_000_000, uniform: true}, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir, out := c.traffic.save(b, c.gzipped), b.TempDir()
			ours, theirs := filepath.Join(out, "scrub.json"), filepath.Join(out, "duckdb.json")
			query := duckDBQuery(c.traffic.format, filepath.Join(dir, "*"))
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

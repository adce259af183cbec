package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/capturetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const inFlight = "50"

// cost is the best that a program has done, for each request that the server got.
type cost struct {
	wall, cpu time.Duration
	peak      int64 // resident bytes, in the last run
}

// measure runs a program on one core. served counts the server's requests.
func (c *cost) measure(b *testing.B, served func() int64, program string, args ...string) {
	b.Helper()
	cmd := exec.Command(program, args...)
	var output bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GOMAXPROCS=1"), &output, &output
	before, start := served(), time.Now()
	check(b, cmd.Start())
	peak := watchMemory(cmd.Process.Pid)
	if err := cmd.Wait(); err != nil {
		b.Fatalf("%s: %v\n%s", program, err, &output)
	}
	elapsed, requests := time.Since(start), time.Duration(served()-before)
	if requests == 0 {
		b.Fatalf("%s sent nothing:\n%s", program, &output)
	}
	wall, cpu := elapsed/requests, (cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())/requests
	if c.wall == 0 {
		c.wall, c.cpu = wall, cpu
	}
	*c = cost{min(c.wall, wall), min(c.cpu, cpu), <-peak}
}

// watchMemory gives a process's peak once it has exited. The figure in a child's
// rusage would start from this process's own.
func watchMemory(pid int) <-chan int64 {
	peak := make(chan int64, 1)
	go func() {
		var kB int64
		for ; ; time.Sleep(20 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			_, figure, _ := strings.Cut(string(status), "VmHWM:")
			if _, err := fmt.Sscan(figure, &kB); err != nil {
				peak <- kB << 10
				return
			}
		}
	}()
	return peak
}

// measureScrub also holds that the given number of requests were scored, and passed.
func (c *cost) measureScrub(b *testing.B, served func() int64, scrub string, requests int, args ...string) {
	b.Helper()
	path := filepath.Join(b.TempDir(), "summary.json")
	c.measure(b, served, scrub, append([]string{"replay", "--concurrency", inFlight, "--summary", path}, args...)...)
	data, err := os.ReadFile(path)
	check(b, err)
	var summary struct{ Verdicts map[string]int }
	check(b, json.Unmarshal(data, &summary))
	if summary.Verdicts["pass"] != requests {
		b.Fatalf("of %d requests: %v", requests, summary.Verdicts)
	}
}

func (c *cost) report(b *testing.B, name string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1/c.wall.Seconds(), name+"-req/s")
	b.ReportMetric(c.cpu.Seconds()*1e6, name+"-cpu-µs")
}

func (c *cost) reportScrub(b *testing.B) {
	c.report(b, "scrub")
	b.ReportMetric(float64(c.peak>>20), "scrub-peak-MiB")
}

// saveCalls returns an archive of n distinct calls. The first is there twice, to learn the noise from.
func saveCalls(b *testing.B, n int, call func(i int) *scrubv1.CapturedCall) string {
	dir := b.TempDir()
	var capture capturetest.Capture
	for i := range n + 1 {
		if capture.Add(call(i % n)); len(capture.Events) > 250_000 || i == n {
			check(b, archive.New(dir).Write(b.Context(), capture.Events...))
			capture.Events = nil
		}
	}
	return dir
}

func scrubBinary(b *testing.B) string {
	if path := os.Getenv("SCRUB_BIN"); path != "" {
		return path
	}
	return testenv.Scrub(b)
}

func save(b *testing.B, name string, data []byte) string {
	path := filepath.Join(b.TempDir(), name)
	check(b, os.WriteFile(path, data, 0o600))
	return path
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

package logs

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
)

// BenchmarkMemory pipes logs of different lengths and numbers of distinct
// requests to scrub, and reports its peak resident memory.
func BenchmarkMemory(b *testing.B) {
	scrub := scrubBinary(b)
	for _, c := range []struct{ millions, urls int }{{2, 100_000}, {20, 100_000}, {20, 1_000_000}} {
		b.Run(fmt.Sprintf("lines=%dM/urls=%d", c.millions, c.urls), func(b *testing.B) {
			var peak, rows int
			for b.Loop() {
				if rows == 0 { // once is enough
					peak, rows = peakMemory(b, scrub, traffic{format: "combined", lines: c.millions * 1_000_000, urls: c.urls, uniform: true})
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(rows), "distinct")
			b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
		})
	}
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory reads the peak from /proc while the table is being written. The
// figure in a child's rusage would start from this process's own.
func peakMemory(b *testing.B, scrub string, t traffic) (peak, rows int) {
	cmd := exec.Command(scrub, "replay", "-", "--dry-run", "--format", "json")
	in, err := cmd.StdinPipe()
	check(b, err)
	out, err := cmd.StdoutPipe()
	check(b, err)
	check(b, cmd.Start())
	check(b, t.write(in, 0))
	check(b, in.Close())
	for buf := make([]byte, 1<<20); err == nil; {
		var n int
		n, err = io.ReadFull(out, buf)
		rows += bytes.Count(buf[:n], []byte("\n"))
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // has no figure once scrub exits
		if m := highWater.FindSubmatch(status); m != nil {
			kB, _ := strconv.Atoi(string(m[1]))
			peak = kB << 10
		}
	}
	check(b, cmd.Wait())
	return peak, rows
}

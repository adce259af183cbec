package events

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// BenchmarkImportMemory pipes 5 GB of records to scrub publish, and reports the peak resident memory of
// both ends. The server is throttled by being frozen for one second in every three.
func BenchmarkImportMemory(b *testing.B) {
	const total = 5e9
	var chunk []byte
	for i := range 2000 {
		chunk = append(appendRecord(append(chunk, `{"note":"`+strings.Repeat("lorem ipsum ", 35)+`","visit":`...), i), "}\n"...)
	}
	scrub := scrubBinary(b)
	for b.Loop() {
		server := startScrub(b, scrub)
		thaw := throttle(b.Context(), server)
		cmd := exec.Command(scrub, "publish", "import", "--addr", server.addr)
		var said bytes.Buffer
		cmd.Stderr = &said
		in, err := cmd.StdinPipe()
		check(b, err)
		check(b, cmd.Start())
		start, records := time.Now(), 0
		for sent := 0; sent < total; sent, records = sent+len(chunk), records+2000 {
			_, err := in.Write(chunk)
			check(b, err)
		}
		b.ReportMetric(peakMiB(b, cmd.Process.Pid), "publish-MiB") // It is gone from /proc once it exits.
		check(b, in.Close())
		check(b, cmd.Wait())
		thaw()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(total/1e6/time.Since(start).Seconds(), "MB/s")
		b.ReportMetric(peakMiB(b, server.Pid), "server-MiB")
		if !strings.Contains(said.String(), fmt.Sprint("published ", records)) {
			b.Fatalf("of %d records: %s", records, &said)
		}
		server.Kill()
	}
}

func throttle(ctx context.Context, server receiver) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var freezer sync.WaitGroup
	freezer.Go(func() {
		for ctx.Err() == nil {
			time.Sleep(2 * time.Second)
			_ = server.Signal(syscall.SIGSTOP) // If it has died, the import fails.
			time.Sleep(time.Second)
			_ = server.Signal(syscall.SIGCONT)
		}
	})
	return func() { cancel(); freezer.Wait() }
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func peakMiB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(b, err)
	kB, err := strconv.Atoi(string(highWater.FindSubmatch(status)[1]))
	check(b, err)
	return float64(kB) / 1024
}

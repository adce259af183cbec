package events

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
)

// BenchmarkImportMemory pipes 2 GB of records to scrub publish, and reports the peak resident memory of it
// and of a collector in a process of its own. That is throttled by being frozen for one second in every three.
func BenchmarkImportMemory(b *testing.B) {
	const total = 2e9
	var chunk []byte
	for i := range 2000 {
		chunk = append(appendRecord(append(chunk, `{"note":"`+strings.Repeat("lorem ipsum ", 35)+`","visit":`...), i), "}\n"...)
	}
	scrub := scrubBinary(b)
	for b.Loop() {
		server := startCollector(b, scrub)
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
		b.ReportMetric(peakMiB(cmd.Process.Pid), "publish-MiB") // It is gone from /proc once it exits.
		check(b, in.Close())
		check(b, cmd.Wait())
		thaw()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(total/1e6/time.Since(start).Seconds(), "MB/s")
		b.ReportMetric(peakMiB(server.Pid), "collector-MiB")
		if !strings.Contains(said.String(), fmt.Sprint("published ", records)) {
			b.Fatalf("of %d records: %s", records, &said)
		}
		server.Kill()
	}
}

func startCollector(b *testing.B, scrub string) (r receiver) {
	backends := []string{"--etcd", testenv.Etcd(b).Addr, "--redis", "redis://" + testenv.Redis(b).Addr}
	start := func(args ...string) (*testenv.Process, string) {
		addr, probes := testenv.FreeAddr(b), testenv.FreeAddr(b)
		p := testenv.Start(b, exec.Command(scrub, slices.Concat(args, backends, []string{"--listen", addr, "--http", probes})...))
		testenv.Eventually(b, args[0], func() error { return answered(http.Get("http://" + probes + "/readyz")) })
		return p, addr
	}
	_, r.addr = start("controlplane")
	r.Process, _ = start("collector", "--data-dir", b.TempDir())
	return r
}

// BenchmarkQueryMemory asks the same of an archive and of one ten times its size.
func BenchmarkQueryMemory(b *testing.B) {
	scrub := scrubBinary(b)
	for _, in := range []input{usual, tenfold} {
		b.Run(in.name, func(b *testing.B) {
			var peak float64
			for root := in.root(b); b.Loop(); {
				// The figure in a child's rusage would start from this process's own.
				p := testenv.Start(b, filterAndGroup.command(scrub, root))
				for now := peakMiB(p.Pid); now > 0; now = peakMiB(p.Pid) {
					peak = max(peak, now)
					time.Sleep(5 * time.Millisecond)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peak, "peak-MiB")
		})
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

// peakMiB returns 0 once the process has exited.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	var kB int
	if m := highWater.FindSubmatch(status); m != nil {
		kB, _ = strconv.Atoi(string(m[1]))
	}
	return float64(kB) / 1024
}

package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
)

// A fleet is the sample shop under scrub dev, on a real etcd and Redis.
type fleet struct {
	scrub, addr string
	backends    []string
}

func TestCLI(t *testing.T) {
	backends := []string{"--etcd", testenv.Etcd(t).Addr, "--redis", testenv.Redis(t).Addr}
	f := fleet{scrub: testenv.Scrub(t), addr: testenv.FreeAddr(t), backends: backends}
	f.serve(t, f.addr, "dev", "--demo", "--data-dir", t.TempDir())
	f.await(t, f.addr, "hosts", 7)

	t.Run("grpcurl prints readable rows", f.grpcurl)
	t.Run("a query outlives its control plane", f.resume)
	t.Run("a collector joins the fleet", func(t *testing.T) {
		f.serve(t, testenv.FreeAddr(t), "collector", "--data-dir", t.TempDir())
		f.await(t, f.addr, "collectors", 2)
	})
}

func (f fleet) serve(t *testing.T, addr string, args ...string) *testenv.Process {
	t.Helper()
	args = append(append(args, "--listen", addr, "--http", ""), f.backends...)
	return testenv.Start(t, exec.Command(f.scrub, args...))
}

// await waits until a listing has so many entries.
func (f fleet) await(t *testing.T, addr, listing string, want int) {
	t.Helper()
	testenv.Eventually(t, "scrub "+listing, func() error {
		out, err := exec.Command(f.scrub, listing, "--addr", addr, "--format", "json").Output()
		if got := strings.Count(string(out), "\n"); err == nil && got != want {
			return fmt.Errorf("%d entries, want %d", got, want)
		}
		return err
	})
}

func (f fleet) grpcurl(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "grpcurl"), "-plaintext",
		"-d", `{"sql": "SELECT method, count(*) FROM grpc.server GROUP BY 1 FOR 2s"}`,
		f.addr, "scrub.v1.ControlService/RunQuery").CombinedOutput()
	text := strings.Join(strings.Fields(string(out)), " ")
	if err != nil || !strings.Contains(text, `"method": { "string": "/shop.v1.Catalog/Search" }`) {
		t.Errorf("%v:\n%s", err, out)
	}
}

func (f fleet) resume(t *testing.T) {
	addr := testenv.FreeAddr(t)
	replica := f.serve(t, addr, "controlplane")
	f.await(t, addr, "hosts", 7)

	var stderr strings.Builder
	query := exec.CommandContext(t.Context(), f.scrub, "query", "--addr", addr, "--format", "json",
		"SELECT count(*) AS n FROM grpc.server WINDOW 1s FOR 6s")
	query.Stderr = &stderr
	stdout, err := query.StdoutPipe()
	if err := errors.Join(err, query.Start()); err != nil {
		t.Fatal(err)
	}
	var windows int
	var last time.Time
	for rows := json.NewDecoder(stdout); ; windows++ {
		var row struct {
			Start time.Time `json:"_window_start"`
			End   time.Time `json:"_window_end"`
		}
		if err := rows.Decode(&row); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		if windows == 0 {
			replica.Kill()
			f.serve(t, addr, "controlplane")
		} else if !row.Start.Equal(last) {
			t.Errorf("the window that ends at %v is followed by one that starts at %v", last, row.Start)
		}
		last = row.End
	}
	if err := query.Wait(); err != nil || windows < 6 || !strings.Contains(stderr.String(), "lost the control plane") {
		t.Errorf("%d windows, %v:\n%s", windows, err, stderr.String())
	}
}

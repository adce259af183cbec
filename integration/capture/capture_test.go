package capture

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/event"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// binary is the scrub command, which takes seconds to link, so the tests share it.
var binary string

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "scrub-"))
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "scrub.exe")
	m.Run()
}

// A fleet is a control plane's address, and the commands that talk to it.
type fleet struct {
	t    *testing.T
	addr string
}

func newFleet(t *testing.T) fleet {
	if _, err := os.Stat(binary); err != nil {
		must(0, os.Rename(testenv.Scrub(t), binary))
	}
	return fleet{t, testenv.FreeAddr(t)}
}

func (f fleet) serve(addr string, args ...string) *testenv.Process {
	return testenv.Start(f.t, exec.Command(binary, append(args, "--listen", addr, "--http", "")...))
}

// A run is a command that has been started.
type run struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func (f fleet) start(args ...string) *run {
	r := &run{Cmd: exec.CommandContext(f.t.Context(), binary, append(args, "--addr", f.addr)...)}
	r.Stdout, r.Stderr = &r.stdout, &r.stderr
	must(0, r.Start())
	return r
}

// wait returns all that the command printed, and fails the test unless it has one of the statuses.
func (r *run) wait(t *testing.T, statuses ...int) string {
	t.Helper()
	_ = r.Wait()
	all := r.stdout.String() + r.stderr.String()
	if status := r.ProcessState.ExitCode(); !slices.Contains(statuses, status) {
		t.Fatalf("%q exited with status %d, want %v:\n%s", r.Args[1:], status, statuses, all)
	}
	return all
}

func (f fleet) output(args ...string) string {
	f.t.Helper()
	r := f.start(args...)
	r.wait(f.t, 0)
	return strings.TrimSpace(r.stdout.String())
}

func (f fleet) await(want string, args ...string) {
	f.t.Helper()
	testenv.Eventually(f.t, want, func() error {
		r := f.start(args...)
		if err := r.Wait(); err != nil || !strings.Contains(r.stdout.String(), want) {
			return fmt.Errorf("%s%s", &r.stdout, &r.stderr)
		}
		return nil
	})
}

func (f fleet) host() *hostsdk.Host {
	host := must(hostsdk.Start(hostsdk.Config{Service: "store", Addr: f.addr, CPUShare: 1, Logger: slog.New(slog.DiscardHandler)}))
	f.t.Cleanup(func() { _ = host.Close() })
	return host
}

func (f fleet) awaitStatus(host *hostsdk.Host, what string, holds func(hostsdk.Status) bool) {
	f.t.Helper()
	testenv.Eventually(f.t, what, func() error {
		if status := host.Status(); !holds(status) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
}

// archived returns the archive's events under a pattern.
func (f fleet) archived(pattern string) (events []event.Event) {
	for line := range strings.Lines(f.output("cat", "2000..", "--key", pattern)) {
		var e event.Event
		must(0, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

func TestCaptureAndReplay(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the capture is ended by an interrupt")
	}
	f := newFleet(t)
	f.serve(f.addr, "dev", "--data-dir", t.TempDir())
	host := f.host()
	httpAddr, grpcAddr := build{}.serve(t, host)
	f.await("http.server", "streams")
	f.await("grpc.server", "streams")

	capture := f.start("capture", "--service", "store", "--for", "10m")
	f.awaitStatus(host, "both streams to be captured", func(s hostsdk.Status) bool { return s.Queries == 2 })
	visit(t, httpAddr, grpcAddr)
	must(0, capture.Process.Signal(os.Interrupt))
	t.Log(capture.wait(t, 0, 3)) // A starved host begins late, and the capture says so.

	t.Run("the calls are in the archive on return, and no secret is", func(t *testing.T) {
		f := fleet{t, f.addr}
		if h, g := len(f.archived("capture.*.http")), len(f.archived("capture.*.grpc")); h != httpRequests || g != grpcCalls {
			t.Errorf("the archive has %d requests and %d calls", h, g)
		}
		var decoded []byte // Messages are in base64, where a search would miss a secret.
		for _, e := range f.archived("capture.#") {
			call := &scrubv1.CapturedCall{}
			if !strings.HasSuffix(e.Key, ".descriptors") {
				must(0, protojson.Unmarshal(e.Data, call))
			}
			decoded = append(append(decoded, e.Data...), must(proto.Marshal(call))...)
		}
		if bytes.Contains(decoded, []byte(secret)) {
			t.Errorf("a secret is in the archive:\n%q", decoded)
		}
		for _, listed := range []string{"api_key", "password", "card[cvv]", "authorization", "referer", "set-cookie", "location", "session.refreshToken", "x-api-key", "UNKNOWN_FIELDS", "UNPARSED"} {
			if !bytes.Contains(decoded, []byte(listed+`"`)) {
				t.Errorf("%s is not listed as left out", listed)
			}
		}
	})

	const calls = "/grpc.testing.TestService/*Call"
	t.Run("the same build passes", func(t *testing.T) {
		sameHTTP, sameGRPC := build{}.serve(t, nil)
		f.start("replay", "--target", sameHTTP).wait(t, 0)
		if report := f.start("replay", "--target", sameGRPC, "--method", calls, "--allow-writes").wait(t, 0); !strings.Contains(report, "FullDuplexCall") {
			t.Errorf("the stream was not replayed:\n%s", report)
		}
		// Item 2 was asked for once, so only a baseline can tell which of its fields are noise.
		once := []string{"replay", "--target", sameHTTP, "--where", "path = '/items/2'"}
		f.start(once...).wait(t, 1)
		f.start(append(once, "--baseline", sameHTTP)...).wait(t, 0)
	})
	for regression, named := range map[string]string{"status": "404", "changed": "price", "missing": "price", "order": "tags"} {
		t.Run("a regression is named: "+regression, func(t *testing.T) {
			target, _ := build{regression: regression}.serve(t, nil)
			if report := f.start("replay", "--target", target).wait(t, 1); !strings.Contains(report, named) || !strings.Contains(report, "GET /items/{id}") {
				t.Errorf("%s is not named:\n%s", named, report)
			}
		})
	}
	t.Run("a regression in gRPC is named", func(t *testing.T) {
		_, target := build{regression: "changed"}.serve(t, nil)
		if report := f.start("replay", "--target", target, "--method", calls, "--allow-writes").wait(t, 1); !strings.Contains(report, "username") {
			t.Errorf("the field is not named:\n%s", report)
		}
	})
	t.Run("bad requests are explained", func(t *testing.T) {
		for want, args := range map[string][]string{
			"either --service or --all": {"capture"},
			"these do: store":           {"capture", "--service", "stor"},
			"cannot be captured":        {"capture", "log", "--all"},
			"is a secret":               {"capture", "http.server", "--all", "--where", "headers['cookie'] = 'a'"},
			"hold only captured calls":  {"query", "SELECT path FROM http.server INTO 'capture.forged.http'"},
			"records whole calls":       {"query", "SELECT path FROM http.server INTO 'capture.*'"},
			"takes no ORDER BY":         {"query", "SELECT * FROM http.server ORDER BY path LIMIT 1 INTO 'capture.*'"},
			"bad key":                   {"query", "SELECT path FROM http.server INTO 'a..b'"},
		} {
			if text := f.start(args...).wait(t, 2); !strings.Contains(text, want) {
				t.Errorf("%q does not say %q:\n%s", args, want, text)
			}
		}
	})
}

type order struct{ N int }

func TestAnAcknowledgedEventSurvivesKill9(t *testing.T) {
	const rounds, perRound = 3, 500
	backends := []string{"--etcd", testenv.Etcd(t).Addr, "--redis", testenv.Redis(t).Addr}
	storage := []string{"collector", "--data-dir", t.TempDir(), "--archive", testenv.MinIO(t).Bucket}
	f, collectorAddr := newFleet(t), testenv.FreeAddr(t)
	f.serve(f.addr, append([]string{"controlplane"}, backends...)...)
	collector := f.serve(collectorAddr, slices.Concat(storage, backends)...)
	host := f.host()
	orders := hostsdk.NewStream[order](host, "orders")
	httpAddr, _ := build{}.serve(t, host)
	f.await(collectorAddr, "collectors")
	f.await("http.server", "streams")
	ids := []string{
		f.output("query", "--detach", "SELECT n FROM orders INTO 'orders.placed' FOR 10m"),
		f.output("query", "--detach", "SELECT count(*) AS n FROM orders INTO 'orders.total' FOR 10m"),
		f.output("capture", "http.server", "--all", "--detach", "--for", "10m"),
	}
	f.awaitStatus(host, "the queries to run", func(s hostsdk.Status) bool { return s.Queries == len(ids) })

	for n := 0; n < rounds*perRound; {
		send(t, "GET", fmt.Sprint("http://", httpAddr, "/items/", n), "", "")
		for end := n + perRound; n < end; n++ {
			orders.Log(t.Context(), &order{n})
		}
		// A host that holds nothing has had all acknowledged, and could not send it again. In the second
		// round the collector dies without that, so the host has to.
		if n != 2*perRound {
			f.awaitStatus(host, "the acknowledgements", func(s hostsdk.Status) bool { return s.Bytes == 0 })
		}
		collector.Kill()
		collector = f.serve(collectorAddr, slices.Concat(storage, backends)...)
	}
	for _, id := range ids {
		f.output("cancel", id)
	}
	for _, id := range ids {
		t.Log(f.start("results", id).wait(t, 0, 3))
	}

	numbers := func(key string) (all []int) {
		for _, e := range f.archived(key) {
			var o order
			must(0, json.Unmarshal(e.Data, &o))
			all = append(all, o.N)
		}
		return slices.Sorted(slices.Values(all))
	}
	placed := numbers("orders.placed")
	if len(placed) != rounds*perRound || len(slices.Compact(placed)) != rounds*perRound {
		t.Errorf("the archive has %d orders, want each of %d once", len(placed), rounds*perRound)
	}
	if total, calls := numbers("orders.total"), f.archived("capture.#"); !slices.Equal(total, []int{rounds * perRound}) || len(calls) != rounds {
		t.Errorf("the archive has the totals %v and %d calls", total, len(calls))
	}
}

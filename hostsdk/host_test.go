package hostsdk_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/agent/agenttest"
)

type Bid struct {
	Exchange string
	Price    float64 `doc:"CPM in dollars"`
	Slot     int
	Email    string `scrub:"redact"`
}

var ctx = context.Background()

// logs is a logger's output that is safe to read while it is written.
type logs struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *logs) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

func (l *logs) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

// start attaches a host to a new fleet. Unless cfg says otherwise, it has no CPU limit.
func start(t testing.TB, cfg hostsdk.Config) (*hostsdk.Host, *agenttest.Fleet) {
	t.Helper()
	fleet := agenttest.Start(t)
	cfg.Service, cfg.Addr = "bidder", fleet.Addr
	if cfg.CPUShare == 0 {
		cfg.CPUShare = 1
	}
	host, err := hostsdk.Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		fleet.SetFaults(agenttest.Faults{})
		if err := host.Close(); err != nil {
			t.Error(err)
		}
		if s := host.Status(); s.Bytes != 0 || s.Queries != 0 {
			t.Errorf("after Close, the status is %+v", s)
		}
	})
	return host, fleet
}

// run leases a query, and waits until the host counts it among its own.
func run(t testing.TB, host *hostsdk.Host, fleet *agenttest.Fleet, stream, text string) *agenttest.Query {
	t.Helper()
	before := host.Status().Queries
	q := fleet.Run(stream, text)
	agenttest.Eventually(t, "the query runs", func() bool { return host.Status().Queries > before })
	return q
}

func expect(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestBadConfigsNameTheCause(t *testing.T) {
	for want, cfg := range map[string]hostsdk.Config{
		"Service":    {},
		"MaxBytes":   {Service: "s", MaxBytes: 16},
		"MaxQueries": {Service: "s", MaxQueries: -1},
		"CPUShare":   {Service: "s", CPUShare: 2},
		"UTF-8":      {Service: "s", Labels: map[string]string{"a": "\xff"}},
	} {
		if host, err := hostsdk.Start(cfg); host != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want an error about %s", cfg, err, want)
		}
	}
	for name, value := range map[string]string{"SCRUB_LABELS": "zone", "SCRUB_CA": "host_test.go"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if _, err := hostsdk.Start(hostsdk.Config{Service: "s"}); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestEveryStreamDescribesItsHost(t *testing.T) {
	t.Setenv("SCRUB_LABELS", " zone = a, build=stable,")
	host, fleet := start(t, hostsdk.Config{Name: "h1", Labels: map[string]string{"build": "canary"}})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := run(t, host, fleet, "bid", `SELECT _service, _host, _labels, _labels.zone, _request_id, _time > '2020-01-01' FROM bid`)
	bids.Log(hostsdk.WithRequestID(ctx, "r1"), &Bid{})
	bids.Log(nil, &Bid{}) //nolint:staticcheck // a careless caller must not panic
	expect(t, q.Finish().Text, "bidder | h1 | {build:canary zone:a} | a | r1 | true", "bidder | h1 | {build:canary zone:a} | a | NULL | true")
}

func TestANilHostDoesNothing(t *testing.T) {
	var host *hostsdk.Host
	for _, bids := range []*hostsdk.Stream[Bid]{hostsdk.NewStream[Bid](host, "bid"), nil} {
		if bids.Log(ctx, &Bid{}); bids.Enabled() {
			t.Error("the stream is enabled")
		}
	}
	if _, err := serve(t, host).UnaryCall(ctx, newRequest(1)); err != nil {
		t.Error(err)
	}
	if host.Close() != nil || host.Status().Connected {
		t.Error("the host acts as if it were there")
	}
}

func TestUnusableStreamsAreInertAndSayWhy(t *testing.T) {
	var out logs
	host, fleet := start(t, hostsdk.Config{Logger: out.logger()})
	if first, again := hostsdk.NewStream[Bid](host, "bid"), hostsdk.NewStream[Bid](host, "BID"); first != again {
		t.Error("one name and type gave two streams")
	}
	hostsdk.NewStream[int](host, "number").Log(ctx, new(1))
	hostsdk.NewStream[Bid](host, "no spaces").Log(ctx, &Bid{})
	hostsdk.NewStream[Bid](host, "\xff").Log(ctx, &Bid{})
	hostsdk.NewStream[Bid](host, "grpc.server").Log(ctx, &Bid{})
	hostsdk.NewStream[struct{ A int }](host, "bid").Log(ctx, nil)
	if reason := fleet.Schema("number").GetError(); !strings.Contains(reason, "must be a struct") {
		t.Errorf("the schema's error is %q", reason)
	}
	if n := strings.Count(out.String(), "cannot be queried"); n != 5 {
		t.Errorf("the log has %d warnings:\n%s", n, &out)
	}
}

func TestAWrongAddressIsLoggedOnceAndLeavesNothingBehind(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var out logs
	host, err := hostsdk.Start(hostsdk.Config{Service: "s", Addr: listener.Addr().String(), Logger: out.logger()})
	if err != nil {
		t.Fatal(err)
	}
	for range 4 {
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		conn.Close()
	}
	listener.Close()
	if s := host.Status(); s.Connected || s.Err == nil || !strings.Contains(s.Err.Error(), listener.Addr().String()) {
		t.Errorf("the status is %+v", s)
	}
	if err := host.Close(); err != nil || strings.Count(out.String(), "\n") != 1 {
		t.Errorf("Close gave %v, and the log is:\n%s", err, &out)
	}
	agenttest.Eventually(t, "the host's goroutines end", func() bool {
		stacks := make([]byte, 1<<20)
		return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("internal/agent."))
	})
}

func TestCloseFlushesAndSaysGoodbye(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := run(t, host, fleet, "bid", `SELECT count(*) FROM bid`)
	bids.Log(ctx, &Bid{})
	if err := host.Close(); err != nil || bids.Enabled() || !fleet.SaidGoodbye() {
		t.Errorf("Close gave %v; enabled: %v; goodbye: %v", err, bids.Enabled(), fleet.SaidGoodbye())
	}
	expect(t, q.Answer(q.Batches()).Text, "1")
}

func TestCloseGivesUpOnASilentCollector(t *testing.T) {
	t.Parallel()
	fleet := agenttest.Start(t)
	host, _ := hostsdk.Start(hostsdk.Config{Service: "s", Addr: fleet.Addr, Logger: slog.New(slog.DiscardHandler)})
	hostsdk.NewStream[Bid](host, "bid")
	run(t, host, fleet, "bid", `SELECT count(*) FROM bid FOR 1h`)
	fleet.SetFaults(agenttest.Faults{NoAcks: true, TTL: time.Minute})
	if err := host.Close(); err == nil || !strings.Contains(err.Error(), "incomplete") {
		t.Errorf("Close gave %v", err)
	}
}

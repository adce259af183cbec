package integration

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/scrub/scrub/collector"
	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// backend starts an etcd and a Redis, and says where they are.
type backend func(testing.TB) stack.Config

func embedded(testing.TB) stack.Config { return stack.Config{} }

func realServers(t testing.TB) stack.Config {
	return stack.Config{Redis: testenv.Redis(t).Addr, Etcd: []string{testenv.Etcd(t).Addr}}
}

func realCluster(t testing.TB) stack.Config {
	return stack.Config{Redis: testenv.RedisCluster(t)[0].Addr, Etcd: []string{testenv.Etcd(t).Addr}}
}

func onEveryBackend(t *testing.T, test func(*testing.T, stack.Config)) {
	for name, start := range map[string]backend{"embedded": embedded, "real": realServers, "cluster": realCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

// fleet is one etcd and one Redis, to which a test adds servers and hosts.
type fleet struct {
	t        testing.TB
	cfg      stack.Config
	backends *stack.Backends
}

// newFleet opens the backends. Unless cfg says otherwise, collectors wait so long for hosts that a
// slow machine cannot make an answer incomplete, and a test that waits out the grace fails.
func newFleet(t testing.TB, cfg stack.Config) *fleet {
	t.Helper()
	if cfg.Collector.Grace == 0 {
		cfg.Collector.Grace = time.Hour
	}
	if cfg.ControlPlane.Patience == 0 {
		cfg.ControlPlane.Patience = time.Hour
	}
	cfg.Collector.StartSlack = time.Hour
	backends := must(stack.OpenBackends(t.Context(), cfg))(t)
	t.Cleanup(backends.Close)
	return &fleet{t, cfg, backends}
}

// simple starts a collector and a control plane.
func simple(t testing.TB, cfg stack.Config) (*fleet, *plane) {
	t.Helper()
	f := newFleet(t, cfg)
	f.collector()
	return f, f.controlPlane()
}

// impatient is for tests in which a host never reports.
func impatient(cfg stack.Config) stack.Config {
	cfg.Collector = collector.Config{Grace: time.Second}
	return cfg
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (f *fleet) listen() *serve.Server { return must(serve.Listen(serve.Config{}))(f.t) }

func (f *fleet) launch(server *serve.Server, part serve.Part) *stack.Stack {
	f.t.Helper()
	running := must(stack.Launch(f.t.Context(), server, part))(f.t)
	f.t.Cleanup(func() {
		if err := running.Close(); err != nil {
			f.t.Errorf("a server failed: %v", err)
		}
	})
	return running
}

func (f *fleet) collector() *stack.Stack {
	server := f.listen()
	return f.launch(server, must(f.backends.Collector(f.cfg, server.Addr()))(f.t))
}

// proxiedCollector starts a collector that hosts reach through a proxy.
func (f *fleet) proxiedCollector() (*stack.Stack, *testenv.Proxy) {
	server := f.listen()
	proxy := testenv.NewProxy(f.t, server.Addr())
	return f.launch(server, must(f.backends.Collector(f.cfg, proxy.Addr))(f.t)), proxy
}

// plane is a client of one control plane.
type plane struct {
	scrubv1.ControlServiceClient
	t      testing.TB
	addr   string
	server *stack.Stack // nil if it is another process
}

func (f *fleet) controlPlane() *plane {
	server := f.launch(f.listen(), must(f.backends.ControlPlane(f.cfg))(f.t))
	p := connect(f.t, server.Addr())
	p.server = server
	return p
}

func connect(t testing.TB, addr string) *plane {
	conn := must(dial.New(dial.Config{Addr: addr}))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return &plane{ControlServiceClient: scrubv1.NewControlServiceClient(conn), t: t, addr: addr}
}

// order is the event of the stream "orders".
type order struct {
	ID      int64
	Country string
	Items   int64
	Price   float64
	Coupon  *string
	Paid    bool
	Note    string
}

// shop is a host with that stream.
type shop struct {
	*hostsdk.Host
	t      testing.TB
	orders *hostsdk.Stream[order]
}

// host starts a host, and returns once the control plane knows its stream.
func (p *plane) host(cfg hostsdk.Config) *shop {
	p.t.Helper()
	if cfg.Addr == "" {
		cfg.Addr = p.addr
	}
	if cfg.Service == "" {
		cfg.Service = "shop"
	}
	cfg.Logger = slog.New(slog.DiscardHandler)
	cfg.CPUShare = 1 // A starved machine must not turn counts into estimates.
	host := must(hostsdk.Start(cfg))(p.t)
	p.t.Cleanup(func() { _ = host.Close() })
	s := &shop{host, p.t, hostsdk.NewStream[order](host, "orders")}
	p.awaitHost(cfg.Name)
	return s
}

func (p *plane) awaitHost(name string) {
	p.t.Helper()
	testenv.Eventually(p.t, "host "+name+" to attach", func() error {
		list, err := p.ListHosts(p.t.Context(), &scrubv1.ListHostsRequest{})
		for _, host := range list.GetHosts() {
			if host.GetInfo().GetName() == name && len(host.GetStreams()) > 0 {
				return nil
			}
		}
		return fmt.Errorf("the hosts are %v, %w", list, err)
	})
}

// running waits until the host runs exactly n queries.
func (s *shop) running(n int) *shop {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprintf("a host to run %d queries", n), func() error {
		if status := s.Status(); status.Queries != n {
			return fmt.Errorf("its status is %+v", status)
		}
		return nil
	})
	return s
}

// log logs n orders, with the ids from 0.
func (s *shop) log(n int) {
	for i := range n {
		s.orders.Log(s.t.Context(), &order{ID: int64(i), Country: "DE", Items: 1})
	}
}

func (p *plane) create(sql string) string {
	p.t.Helper()
	response, err := p.CreateQuery(p.t.Context(), &scrubv1.CreateQueryRequest{Sql: sql})
	if err != nil {
		p.t.Fatalf("%s: %v", sql, err)
	}
	return response.GetQuery().GetId()
}

func (p *plane) cancel(id string) {
	p.t.Helper()
	must(p.CancelQuery(p.t.Context(), &scrubv1.CancelQueryRequest{Id: id}))(p.t)
}

// finish cancels a query and reads all of its results.
func (p *plane) finish(id string) *reader {
	p.t.Helper()
	p.cancel(id)
	return p.watch(id, "").toEnd()
}

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// world is one deployment under load. Only the test's own goroutine changes it.
type world struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	scrub  string
	env    []string // of every server
	named  int
	// hostProcesses is how many populate starts.
	hostProcesses int

	etcd               []*testenv.EtcdServer
	redis              []*testenv.RedisServer
	planes, collectors []*server
	// balancer spreads hosts over the control planes.
	balancer *testenv.Proxy
	hosts    []*hostProcess
	ledgers  []string

	history *history
	askers  *askers
}

type hostProcess struct {
	*testenv.Process
	name string
}

// newWorld starts the stores.
func newWorld(t *testing.T, seed uint64, cluster bool) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), dir: t.ArtifactDir(), hostProcesses: 3, history: &history{}}
	testenv.Program(t, "etcd")
	testenv.Program(t, "redis-server")
	w.scrub, w.etcd = must(buildScrub())(t), testenv.EtcdCluster(t)
	if cluster {
		w.redis = testenv.ReplicatedRedisCluster(t)
	} else {
		w.redis = []*testenv.RedisServer{testenv.Redis(t)}
	}
	return w
}

func (w *world) archive() string { return filepath.Join(w.dir, "archive") }

// populate starts two control planes, the collectors, the hosts and the queries, and returns once
// all is well.
func (w *world) populate(collectors ...*server) {
	for _, c := range collectors {
		w.collectors = append(w.collectors, c.start())
	}
	w.planes = []*server{w.newControlPlane().start(), w.newControlPlane().start()}
	w.balancer = testenv.NewProxy(w.t, w.planes[0].front.Addr, w.planes[1].front.Addr)
	for range w.hostProcesses {
		w.hosts = append(w.hosts, w.startHosts())
	}
	w.askers = &askers{history: w.history}
	for _, plane := range w.planes {
		conn := must(dial.New(dial.Config{Addr: plane.addr}))(w.t)
		w.t.Cleanup(func() { _ = conn.Close() })
		w.askers.planes = append(w.askers.planes, scrubv1.NewControlServiceClient(conn))
	}
	w.awaitFleet()

	ctx, cancel := context.WithCancel(context.Background())
	var meter sync.WaitGroup
	meter.Go(func() { w.history.measureStalls(ctx) })
	w.askers.start(ctx, w.random.Uint64())
	w.t.Cleanup(func() { cancel(); meter.Wait(); w.askers.wait() })
	w.awaitRecovery()
}

func (w *world) startHosts() *hostProcess {
	w.named++
	name := fmt.Sprint("host", w.named)
	cmd := exec.Command(must(os.Executable())(w.t), hostsCommand, name, w.balancer.Addr)
	cmd.Env = []string{}
	w.ledgers = append(w.ledgers, filepath.Join(w.dir, name+".ledger"))
	return &hostProcess{w.launch(cmd, name+".ledger", name+".log"), name}
}

func (w *world) hostNames() (names []string) {
	for _, p := range w.hosts {
		for i := range hostsPerProcess {
			names = append(names, hostName(p.name, i))
		}
	}
	return names
}

// awaitFleet waits until every server is ready, and each control plane lists every host and collector.
func (w *world) awaitFleet() {
	testenv.Eventually(w.t, "the whole fleet to be ready and listed", func() (err error) {
		for _, s := range slices.Concat(w.planes, w.collectors) {
			_, unready := s.get("/readyz")
			err = errors.Join(err, unready)
		}
		for _, plane := range w.askers.planes {
			err = errors.Join(err, w.listsFleet(plane))
		}
		return err
	})
}

func (w *world) listsFleet(plane scrubv1.ControlServiceClient) error {
	ctx, cancel := context.WithTimeout(w.t.Context(), callTime)
	defer cancel()
	hosts, err := plane.ListHosts(ctx, &scrubv1.ListHostsRequest{})
	if err != nil {
		return err
	}
	for _, name := range w.hostNames() {
		if !slices.ContainsFunc(hosts.GetHosts(), func(h *scrubv1.AttachedHost) bool {
			return h.GetInfo().GetName() == name && len(h.GetStreams()) >= len(lanes)
		}) {
			return fmt.Errorf("%s is not listed", name)
		}
	}
	collectors, err := plane.ListCollectors(ctx, &scrubv1.ListCollectorsRequest{})
	if n := len(collectors.GetCollectors()); err == nil && n < len(w.collectors) {
		return fmt.Errorf("%d collectors are listed", n)
	}
	return err
}

// awaitRecovery is the checker of guarantee 9. With no help, the fleet must become whole, and a window
// that begins after this call must be complete and hold every host. Each host must have caught up with
// what it publishes.
func (w *world) awaitRecovery() {
	since := time.Now().UnixNano()
	w.awaitFleet()
	testenv.Eventually(w.t, "work to resume", func() error { return w.history.wholeWindowSince(since, w.hostNames()) })
	testenv.Eventually(w.t, "publishing to resume", func() error {
		recent := ledger{}
		for _, p := range w.hosts {
			must(0, recent.read(filepath.Join(w.dir, p.name+".ledger"), 1024))(w.t)
		}
		for _, host := range w.hostNames() {
			if !slices.ContainsFunc(recent[host], func(e entry) bool { return e.flushed > since }) {
				return fmt.Errorf("%s has not flushed", host)
			}
		}
		return nil
	})
}

// finish ends the queries and the load, and returns all that there is to check.
func (w *world) finish() *evidence {
	w.askers.finish(w.t)
	for _, p := range w.hosts {
		w.terminate(p.name, p.Process)
	}
	for _, c := range w.collectors {
		c.Kill()
		w.terminate(c.name, c.start().Process) // It uploads its spool as it stops.
	}
	return w.evidence()
}

// evidence gathers the run so far. It lists every query, including those whose maker was never told.
func (w *world) evidence() *evidence {
	e := &evidence{history: w.history, ledger: ledger{}, archived: must(readArchive(w.t.Context(), w.archive()))(w.t)}
	e.queries = must(w.askers.anyPlane().ListQueries(w.t.Context(), &scrubv1.ListQueriesRequest{IncludeEnded: true}))(w.t).GetQueries()
	for _, path := range w.ledgers {
		if err := e.ledger.read(path, 0); err != nil {
			w.t.Fatal(err)
		}
	}
	return e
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

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

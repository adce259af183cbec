package scale

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/scrub/scrub/integration/bench/rig"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/registry"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func BenchmarkFleet(b *testing.B) {
	scrub := testenv.Scrub(b)
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := newSite(b, scrub, size)
			s.measureFloor()
			planeEmpty, collectorEmpty := resident(b, s.plane), resident(b, s.collector)
			s.attach()
			planeIdle, hostIdle := resident(b, s.plane)-planeEmpty, s.hosts.do("memory")
			s.timeQueries()
			s.perHost(planeIdle, "plane-idle-KiB/host")
			s.perHost(hostIdle, "sdk-idle-KiB/host")

			id := s.ask()
			s.measureSteadyState()
			s.perHost(resident(b, s.plane)-planeEmpty, "plane-KiB/host")
			s.perHost(resident(b, s.collector)-collectorEmpty, "collector-KiB/host")
			s.perHost(s.hosts.do("memory"), "sdk-KiB/host")
			s.timeRecovery()
			s.finish(id)
			for unit, value := range s.figures {
				b.ReportMetric(value, unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// site is the servers and the hosts of one run.
type site struct {
	b                *testing.B
	scrub, addr      string
	size             int
	redis            *testenv.RedisServer
	etcd             *clientv3.Client
	plane, collector *testenv.Process
	control          *rig.Rig
	hosts            fleet
	logged           int64              // events, since the latest query began
	figures          map[string]float64 // by unit
}

func newSite(b *testing.B, scrub string, size int) *site {
	s := &site{b: b, scrub: scrub, addr: testenv.FreeAddr(b), size: size, redis: testenv.Redis(b), figures: map[string]float64{}}
	s.figures["incomplete-answers"] = 0
	s.etcd = must(registry.Connect([]string{testenv.Etcd(b).Addr}))(b)
	b.Cleanup(func() { _ = s.etcd.Close() })
	s.collector = s.serve("collector", "--listen", testenv.FreeAddr(b), "--data-dir", b.TempDir())
	s.plane, s.control = s.serve("controlplane", "--listen", s.addr), must(rig.Connect(s.addr))(b)
	b.Cleanup(s.control.Close)
	testenv.Eventually(b, "the servers", func() error {
		list, err := s.control.ListCollectors(b.Context(), &scrubv1.ListCollectorsRequest{})
		if len(list.GetCollectors()) == 0 {
			return fmt.Errorf("there is no collector: %w", err)
		}
		return nil
	})
	return s
}

func (s *site) serve(args ...string) *testenv.Process {
	return testenv.Start(s.b, exec.Command(s.scrub, append(args, "--http", "", "--redis", s.redis.Addr, "--etcd", s.etcd.Endpoints()[0])...))
}

func (s *site) perHost(bytes int64, unit string) {
	s.figures[unit] = float64(bytes) / 1024 / float64(s.size)
}

// writes is how many transactions etcd has committed.
func (s *site) writes() float64 {
	return float64(must(s.etcd.Get(s.b.Context(), "none"))(s.b).Header.Revision)
}

func (s *site) attach() {
	before := s.writes()
	s.hosts = startFleet(s.b, "hosts", s.addr, s.size)
	s.awaitHosts()
	s.figures["attach-etcd-txns"] = s.writes() - before
}

func (s *site) awaitHosts() {
	s.hosts.do("attached")
	testenv.Eventually(s.b, "every host's stream", func() error {
		list, err := s.control.ListStreams(s.b.Context(), &scrubv1.ListStreamsRequest{Name: "calls"})
		if streams := list.GetStreams(); len(streams) == 0 || int(streams[0].GetHosts()) < s.size {
			return fmt.Errorf("%v, %w", streams, err)
		}
		return nil
	})
}

// ask returns once a new query runs on every host.
func (s *site) ask() string {
	const sql = "SELECT method, count(*) AS n, percentile(millis, 99) FROM calls GROUP BY 1 FOR 1h"
	created := must(s.control.CreateQuery(s.b.Context(), &scrubv1.CreateQueryRequest{Sql: sql}))(s.b)
	s.hosts.do("running")
	s.logged = 0
	return created.GetQuery().GetId()
}

// finish has each host log an event, and insists on an answer that has all that were logged.
func (s *site) finish(id string) {
	s.logged += s.hosts.do("log")
	must(s.control.CancelQuery(s.b.Context(), &scrubv1.CancelQueryRequest{Id: id}))(s.b)
	testenv.Eventually(s.b, "an answer from every host", func() error {
		updates := must(s.control.WatchResults(s.b.Context(), &scrubv1.WatchResultsRequest{Id: id}))(s.b)
		for last := (*scrubv1.Result)(nil); ; {
			update := must(updates.Recv())(s.b).GetUpdate()
			if update.GetResult() != nil {
				last = update.GetResult()
			}
			if update.GetEnd() == nil {
				continue
			}
			if rows := last.GetRows(); len(rows) != 1 || rows[0].GetValues()["n"].GetInt() != s.logged {
				return fmt.Errorf("it is %.500s", last)
			}
			if verdict := update.GetEnd().GetCompleteness(); !verdict.GetComplete() {
				s.b.Logf("an answer is incomplete: %q, such as %v", verdict.GetReasons(), verdict.GetMissing()[:min(len(verdict.GetMissing()), 2)])
				s.figures["incomplete-answers"]++
			}
			return nil
		}
	})
	s.hosts.do("idle")
}

// timeQueries measures from the call that makes a query until the last host is running it.
func (s *site) timeQueries() {
	var millis []float64
	var planeCPU time.Duration
	before := s.writes()
	for s.b.Loop() {
		began, used := time.Now(), cpu(s.b, s.plane)
		id := s.ask()
		millis, planeCPU = append(millis, time.Since(began).Seconds()*1000), planeCPU+cpu(s.b, s.plane)-used
		time.Sleep(time.Second) // A query that is cancelled at once takes another path.
		s.finish(id)
	}
	s.b.Logf("each query's start, in ms: %.0f", millis)
	queries := float64(len(millis))
	s.figures["first-start-ms"] = millis[0]
	slices.Sort(millis)
	s.figures["median-start-ms"] = millis[len(millis)/2]
	s.figures["plane-start-cpu-ms"] = planeCPU.Seconds() * 1000 / queries
	s.figures["etcd-txns/query"] = (s.writes() - before) / queries
}

// measureSteadyState gives the servers' CPU for one host that runs one query for one second, which is one batch.
func (s *site) measureSteadyState() {
	const seconds = 4
	time.Sleep(2 * time.Second)
	processes := map[string]*testenv.Process{"plane": s.plane, "collector": s.collector, "redis": s.redis.Process}
	before, writes := map[string]time.Duration{}, s.writes()
	for name, p := range processes {
		before[name] = cpu(s.b, p)
	}
	for ticks, i := time.Tick(time.Second), 0; i < seconds; i++ {
		s.logged += s.hosts.do("log")
		<-ticks
	}
	for name, p := range processes {
		s.figures[name+"-cpu-µs/host/s"] = float64((cpu(s.b, p) - before[name]).Microseconds()) / seconds / float64(s.size)
	}
	s.figures["steady-etcd-txns"] = s.writes() - writes
}

// timeRecovery kills the control plane in mid-query, and measures from the start of its successor until
// every host has its leases again.
func (s *site) timeRecovery() {
	s.plane.Kill()
	s.hosts.do("detached")
	began, writes := time.Now(), s.writes()
	s.plane = s.serve("controlplane", "--listen", s.addr)
	s.hosts.do("attached")
	s.figures["recovery-ms"], s.figures["recovery-etcd-txns"] = time.Since(began).Seconds()*1000, s.writes()-writes
	s.figures["plane-recovery-cpu-ms"] = cpu(s.b, s.plane).Seconds() * 1000
	s.awaitHosts()
}

package integration

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// doomedHost, if set, makes the test binary a host that attaches to that address and waits to be killed.
const doomedHost = "SCRUB_TEST_DOOMED_HOST"

func TestMain(m *testing.M) {
	if addr := os.Getenv(doomedHost); addr != "" {
		host, _ := hostsdk.Start(hostsdk.Config{Service: "shop", Name: "doomed", Addr: addr, CPUShare: 1})
		hostsdk.NewStream[order](host, "orders")
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends with its parent, if not before.
		return
	}
	// These tests mostly wait, so more can run at once than there are cores. The command line overrides this.
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

func startDoomedHost(p *plane) *testenv.Process {
	cmd := exec.Command(must(os.Executable())(p.t))
	cmd.Env = append(os.Environ(), doomedHost+"="+p.addr)
	must(cmd.StdinPipe())(p.t)
	process := testenv.Start(p.t, cmd)
	p.awaitHost("doomed")
	return process
}

func TestNoQueryOutlivesItsDeadline(t *testing.T) {
	t.Parallel()
	t.Run("with the control plane gone", func(t *testing.T) {
		t.Parallel()
		f, p := simple(t, stack.Config{})
		link := testenv.NewProxy(t, p.addr)
		host := p.host(hostsdk.Config{Name: "a", Addr: link.Addr})
		id := p.create("SELECT count(*) AS n, max(_time) AS latest FROM orders FOR 4s")
		host.running(1)
		// To the host this is a machine that has lost power: not even the end of the stream gets through.
		link.Replies.Shut()
		_ = p.server.Close()

		testenv.Eventually(t, "the query to stop", func() error {
			if host.log(1); host.orders.Enabled() {
				return fmt.Errorf("the stream is still enabled")
			}
			return nil
		})
		r := f.controlPlane().watch(id, "").toEnd()
		latest := r.answers[0].GetRows()[0].GetValues()["latest"].GetTime().AsTime()
		if deadline := r.query.GetDeadline().AsTime(); !latest.Before(deadline) {
			t.Errorf("an event at %v was counted, and the deadline was %v", latest, deadline)
		}
		if r.end.GetState() != scrubv1.QueryState_QUERY_STATE_EXPIRED {
			t.Errorf("the end is %v", r.end)
		}
	})
	t.Run("with etcd gone, leases lapse", func(t *testing.T) {
		t.Parallel()
		etcd := testenv.Etcd(t)
		cfg := stack.Config{Etcd: []string{etcd.Addr}}
		cfg.ControlPlane.LeaseTTL = 2 * time.Second
		_, p := simple(t, cfg)
		host := p.host(hostsdk.Config{Name: "a"})
		id := p.create("SELECT count(*) AS n FROM orders FOR 1h")
		host.running(1)
		etcd.Kill()
		host.running(0)

		etcd.Restart(t)
		host.running(1)
		p.finish(id).wantIncomplete("has a gap")
	})
}

func TestNoBatchIsCountedTwice(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
		const name = "a-name-to-watch-for"
		f := newFleet(t, cfg)
		first, link := f.proxiedCollector()
		p := f.controlPlane()
		host := p.host(hostsdk.Config{Name: name})
		for _, c := range []struct {
			sql   string
			count func(*reader) int
		}{
			{"SELECT _host, count(*) AS n FROM orders GROUP BY 1 FOR 10m", func(r *reader) int { return int(max(sum("n", r.running), sum("n", r.answers...))) }},
			{"SELECT _host FROM orders FOR 10m", func(r *reader) int { return len(r.rows) }},
		} {
			id := p.create(c.sql)
			r := p.watch(id, "")
			host.running(1)
			r.until(func() bool { return r.progress.GetHostsReporting() == 1 })

			// A batch with events is stored, but the host never hears so, and must send it again.
			link.Requests.Spy(func(sent []byte) {
				if bytes.Contains(sent, []byte(name)) {
					link.Replies.Shut()
				}
			})
			host.log(100)
			r.until(func() bool { return c.count(r) > 0 })
			next, nextLink := f.proxiedCollector()
			_ = first.Close()
			first, link = next, nextLink

			host.log(10)
			p.cancel(id)
			if n := c.count(r.toEnd().wantComplete(1)); n != 110 {
				t.Errorf("%s counted %d events, want 110", c.sql, n)
			}
			host.running(0)
		}
	})
}

func TestAnAnswerIsExactOrSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
		_, p := simple(t, impatient(cfg))
		survivor, doomed := p.host(hostsdk.Config{Name: "survivor"}), startDoomedHost(p)
		id := p.create("SELECT count(*) AS n FROM orders WINDOW 500ms FOR 10m")
		r := p.watch(id, "")
		survivor.running(1).log(50)
		r.until(func() bool {
			return slices.ContainsFunc(r.answers, func(a *scrubv1.Result) bool { return a.GetCompleteness().GetComplete() }) && sum("n", r.answers...) == 50
		})

		doomed.Kill()
		killed := time.Now()
		lacksIt := func(a *scrubv1.Result) bool {
			return slices.ContainsFunc(a.GetCompleteness().GetMissing(), func(h *scrubv1.MissingHost) bool {
				return h.GetService() == "shop" && h.GetName() == "doomed" && strings.HasPrefix(h.GetReason(), "stopped reporting")
			})
		}
		r.until(func() bool { return slices.ContainsFunc(r.answers, lacksIt) })
		p.cancel(id)
		r.toEnd().wantIncomplete("doomed").wantCount(50)

		// A host's clock may run ahead by as long as a ping took, hence the allowance.
		first := slices.IndexFunc(r.answers, lacksIt)
		if start := r.answers[first].GetWindowStart().AsTime(); start.After(killed.Add(5 * time.Second)) {
			t.Errorf("the host was killed at %v, and first missed at %v", killed, start)
		}
		for _, answer := range r.answers[first:] {
			if verdict := answer.GetCompleteness(); verdict.GetComplete() || verdict.GetHosts() != 2 || !lacksIt(answer) {
				t.Errorf("a window from the host's death on says %v", verdict)
			}
		}
	})
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // The second empties sync.Pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It measures the heap, so it does not run in parallel with the rest.
func TestMemoryStaysFlatWithRedisStalled(t *testing.T) {
	const hosts, maxBytes, eventBytes, rounds = 4, 4 << 20, 4 << 10, 24
	redis := testenv.NewProxy(t, miniredis.RunT(t).Addr())
	_, p := simple(t, stack.Config{Redis: redis.Addr})
	var shops []*shop
	for i := range hosts {
		shops = append(shops, p.host(hostsdk.Config{Name: fmt.Sprint("h", i), MaxBytes: maxBytes}))
	}
	id := p.create("SELECT id, note FROM orders FOR 10m")
	for _, host := range shops {
		host.running(1)
	}

	redis.Requests.Shut()
	before, event, logged := liveHeap(), &order{Note: strings.Repeat("x", eventBytes)}, uint64(0)
	for range rounds {
		for _, host := range shops {
			for range maxBytes / eventBytes {
				host.orders.Log(context.Background(), event)
				logged++
			}
		}
		// The hosts may hold their limit. The collector may hold what they sent, in each form that it passes through.
		if grown := liveHeap() - before; grown > 5*hosts*maxBytes {
			t.Fatalf("the heap grew by %d MiB while %d MiB were logged", grown>>20, logged*eventBytes>>20)
		}
	}
	redis.Requests.Open()

	r := p.finish(id).wantIncomplete("dropped")
	if events := r.end.GetCompleteness().GetEvents(); uint64(len(r.rows))+events.GetDropped() != logged {
		t.Errorf("of %d events, %d arrived and %d were said to be dropped", logged, len(r.rows), events.GetDropped())
	}
}

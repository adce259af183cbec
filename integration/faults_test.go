package integration

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/stack"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestWhatRedisLosesIsNeverCalledComplete(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, *testenv.RedisServer){
		"flushed":            func(t *testing.T, r *testenv.RedisServer) { must(r.Client.FlushAll(t.Context()).Result())(t) },
		"back to a snapshot": func(t *testing.T, r *testenv.RedisServer) { r.Restart(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := testenv.Redis(t)
			cfg := impatient(stack.Config{Redis: redis.Addr})
			cfg.ControlPlane.LeaseTTL = 3 * time.Second
			_, p := simple(t, cfg)
			first := p.host(hostsdk.Config{Name: "first"})
			total, windowed := p.create("SELECT count(*) AS n FROM orders FOR 10m"), p.create("SELECT count(*) FROM orders WINDOW 500ms FOR 10m")
			first.running(2)
			must(redis.Client.Save(t.Context()).Result())(t)

			// This host comes and goes after the snapshot, so no gap in anyone's batches will show its loss.
			visitor, totals := p.host(hostsdk.Config{Name: "visitor"}), p.watch(total, "")
			visitor.running(2).log(7)
			totals.until(func() bool { return sum("n", totals.running) == 7 })
			_ = visitor.Close()
			lose(t, redis)
			lost := time.Now()

			windows := p.watch(windowed, "")
			windows.until(func() bool {
				return slices.ContainsFunc(windows.answers, func(a *scrubv1.Result) bool {
					return a.GetWindowStart().AsTime().After(lost) && a.GetCompleteness().GetComplete()
				})
			})
			p.cancel(total)
			totals.toEnd().wantIncomplete("Redis lost data")
			p.finish(windowed).wantIncomplete("Redis lost data")
		})
	}
}

func TestAHostThatIsCutOffWhenRedisLosesTheRosterIsNotForgotten(t *testing.T) {
	t.Parallel()
	f := newFleet(t, impatient(stack.Config{}))
	first, p := f.collector(), f.controlPlane()
	link := testenv.NewProxy(t, p.addr)
	near, far := p.host(hostsdk.Config{Name: "near"}), p.host(hostsdk.Config{Name: "far", Addr: link.Addr})
	id := p.create("SELECT count(*) FROM orders WINDOW 200ms FOR 10m")
	near.running(1)
	far.running(1)

	// The far host keeps its lease. Its stream of batches ends with the collector's, and it never hears of the next.
	link.Requests.Shut()
	link.Sever()
	testenv.Eventually(t, "the far host to be detached", func() error {
		if list, err := p.ListHosts(t.Context(), &scrubv1.ListHostsRequest{}); len(list.GetHosts()) != 1 {
			return fmt.Errorf("the hosts are %v, %w", list, err)
		}
		return nil
	})
	_ = first.Close()
	must(f.backends.Redis.FlushAll(t.Context()).Result())(t)
	f.collector()
	var sealed time.Time
	testenv.Eventually(t, "the roster to be written again", func() error {
		ok, _, err := store.New(f.backends.Redis).Sealed(t.Context(), &scrubv1.QueryRecord{Id: id})
		if sealed = time.Now(); !ok {
			return fmt.Errorf("it is not sealed: %w", err)
		}
		return nil
	})

	r := p.watch(id, "")
	later := func(a *scrubv1.Result) bool { return a.GetWindowStart().AsTime().After(sealed) }
	r.until(func() bool { return slices.ContainsFunc(r.answers, later) })
	verdict := r.answers[slices.IndexFunc(r.answers, later)].GetCompleteness()
	if far.orders.Enabled() && !strings.Contains(fmt.Sprint(verdict.GetReasons()), "Redis lost data") {
		t.Errorf("the far host still runs the query, and a window without it is judged %v", verdict)
	}
}

func TestAWatcherNeverHangs(t *testing.T) {
	t.Parallel()
	cfg := stack.Config{}
	cfg.ControlPlane.Patience = 300 * time.Millisecond
	f := newFleet(t, cfg)
	only, p := f.collector(), f.controlPlane()
	host := p.host(hostsdk.Config{Name: "a"})
	id := p.create("SELECT count(*) AS n FROM orders FOR 10m")
	host.running(1)
	_ = only.Close()
	host.log(5)

	r := p.watch(id, "")
	r.until(func() bool { return slices.Contains(r.progress.GetWarnings(), "no collector is running") })
	_, err := p.CreateQuery(t.Context(), &scrubv1.CreateQueryRequest{Sql: "SELECT id FROM orders"})
	wantError(t, err, codes.FailedPrecondition, "no collector is running")
	p.cancel(id)
	r.toEnd().wantIncomplete("no collector has finished")

	// The host has kept its batches, so the answer was only late.
	f.collector()
	testenv.Eventually(t, "the answer", func() error {
		if r = p.watch(id, "").toEnd(); !r.end.GetCompleteness().GetComplete() {
			return fmt.Errorf("%v", r.end)
		}
		return nil
	})
	r.wantCount(5)

	must(f.backends.Redis.FlushAll(t.Context()).Result())(t)
	p.watch(id, "").toEnd().wantIncomplete("Redis")
}

func TestLateBatchesReviseTheAnswer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, impatient(stack.Config{}))
	_, link := f.proxiedCollector()
	p := f.controlPlane()
	host := p.host(hostsdk.Config{Name: "slow"})
	link.Requests.Shut()
	id := p.create("SELECT count(*) AS n FROM orders FOR 10m")
	host.running(1).log(9)
	p.finish(id).wantIncomplete("slow").wantCount(0)

	link.Requests.Open()
	testenv.Eventually(t, "a revision", func() error {
		r := p.watch(id, "").toEnd()
		if !r.end.GetCompleteness().GetComplete() || r.revised == 0 || sum("n", r.answers...) != 9 {
			return fmt.Errorf("%v, %v", r.answers, r.end)
		}
		return nil
	})
}

// startServer runs `scrub COMMAND` at addr and waits until it is ready.
func startServer(t *testing.T, scrub, command, addr string, cfg stack.Config) *testenv.Process {
	probes := testenv.FreeAddr(t)
	cmd := exec.Command(scrub, command, "--listen", addr, "--http", probes, "--redis", cfg.Redis, "--etcd", strings.Join(cfg.Etcd, ","))
	home := t.TempDir()
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "SCRUB_DATA_DIR=" + home}
	process := testenv.Start(t, cmd)
	testenv.Eventually(t, command+" to be ready", func() error {
		response, err := http.Get("http://" + probes + "/readyz")
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("/readyz says %s", response.Status)
		}
		return nil
	})
	return process
}

func TestKillingEveryServerLosesNothing(t *testing.T) {
	t.Parallel()
	cfg, scrub, addr := realServers(t), testenv.Scrub(t), testenv.FreeAddr(t)
	collector, control := startServer(t, scrub, "collector", testenv.FreeAddr(t), cfg), startServer(t, scrub, "controlplane", addr, cfg)
	p := connect(t, addr)
	host := p.host(hostsdk.Config{Name: "a"})
	id := p.create("SELECT count(*) AS n FROM orders FOR 10m")
	r := p.watch(id, "")
	host.running(1).log(100)
	r.until(func() bool { return sum("n", r.running) == 100 })

	host.log(20)
	collector.Kill()
	control.Kill()
	host.log(3)
	startServer(t, scrub, "collector", testenv.FreeAddr(t), cfg)
	startServer(t, scrub, "controlplane", addr, cfg)

	p = connect(t, addr)
	r = p.watch(id, r.cursor)
	r.until(func() bool { return sum("n", r.running) == 123 })
	p.finish(id).wantCount(123)
}

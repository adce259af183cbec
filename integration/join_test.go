package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/stack"
)

// services are hosts that all have the stream "orders", two for each of three services.
type services map[string][]*shop

func startServices(p *plane) services {
	s := services{}
	for _, service := range []string{"web", "pay", "stock"} {
		for i := range 2 {
			s[service] = append(s[service], p.host(hostsdk.Config{Service: service, Name: fmt.Sprint(service, i)}))
		}
	}
	return s
}

func (s *shop) logFor(request string, event order) {
	s.orders.Log(hostsdk.WithRequestID(context.Background(), request), &event)
}

// generateJoin returns a join over the three services, and its text for SQLite, which has no WITHIN.
func generateJoin(random *rand.Rand, n int, within time.Duration) (q generated, oracle string) {
	term := func(names ...string) string {
		p, q := choose(random, names...), choose(random, names...)
		return choose(random, p+".items > 1", p+".country <> 'de'", p+".coupon IS NULL", p+".id IS NULL OR "+q+".paid", p+".price <= "+q+".price", "true")
	}
	join := func(name, service string, names ...string) string {
		return fmt.Sprintf(" %s orders %s ON %[2]s._request_id = %s._request_id AND %[2]s._service = '%[4]s' AND (%s) WITHIN",
			choose(random, "JOIN", "LEFT JOIN"), name, choose(random, names...), service, term(append(names, name)...))
	}
	from := " FROM orders w" + join("p", "pay", "w") + join("s", "stock", "w", "p") + " WHERE w._service = 'web' AND (" + term("w", "p", "s") + ")"
	switch n % 3 {
	case 0:
		q.sql = "SELECT w.id, p.id AS pid, s._host, w.price + s.price AS total" + from
	case 1:
		q.sql = "SELECT p.country AS k, count(*) AS n, count(s.id) AS stocked, sum(w.items * p.items) AS product" + from + " GROUP BY 1"
	default:
		q.sql, q.ordered = "SELECT w.id AS a, p.id AS b, s.id AS c"+from+" ORDER BY a DESC, b NULLS FIRST, c NULLS FIRST LIMIT 40", true
	}
	oracle, q.sql = strings.ReplaceAll(q.sql, " WITHIN", ""), strings.ReplaceAll(q.sql, " WITHIN", fmt.Sprint(" WITHIN ", within))
	return q, oracle
}

func TestJoinsEqualSQLites(t *testing.T) {
	t.Parallel()
	const within, requests = 2 * time.Second, 400
	onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
		f, random := newFleet(t, cfg), rand.New(rand.NewPCG(7, uint64(len(t.Name()))))
		doomed, p := f.collector(), f.controlPlane()
		hosts, db := startServices(p), openOracle(t)
		must(db.Exec("ALTER TABLE orders ADD _service TEXT; ALTER TABLE orders ADD _request_id TEXT"))(t)
		queries, oracles, ids := make([]generated, 12), make([]string, 12), make([]string, 12)
		for i := range queries {
			queries[i], oracles[i] = generateJoin(random, i, within)
			ids[i] = p.create(queries[i].sql + " FOR 10m")
		}
		for _, service := range hosts {
			for _, host := range service {
				host.running(len(queries))
			}
		}
		for request := range requests {
			if request == requests/2 { // The first collector has joined some of the rows, and holds others.
				f.collector()
				_ = doomed.Close()
			}
			began, id := time.Now(), fmt.Sprint("r", request)
			for _, e := range randomOrders(random, request, 8)[:random.IntN(8)] {
				service, n := choose(random, "web", "pay", "stock"), random.IntN(2)
				hosts[service][n].logFor(id, e)
				must(db.Exec("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
					fmt.Sprint(service, n), e.ID, e.Country, e.Items, e.Price, e.Coupon, e.Paid, e.Note, service, id))(t)
			}
			if time.Since(began) > within/2 {
				t.Skip("the machine is too busy to log a request's events within WITHIN")
			}
		}
		for i, q := range queries {
			q.sql = oracles[i]
			q.check(p.finish(ids[i]), db, 6)
		}
	})
}

func TestASampledJoinKeepsRequestsWhole(t *testing.T) {
	t.Parallel()
	const requests = 5000
	_, p := simple(t, stack.Config{})
	hosts := startServices(p)
	from := ` FROM orders w JOIN orders p USING (_request_id) WITHIN 5m JOIN orders s USING (_request_id) WITHIN 5m
		WHERE w._service = 'web' AND p._service = 'pay' AND s._service = 'stock' SAMPLE 10% EVENTS FOR 10m`
	rows, total := p.create("SELECT _request_id"+from), p.create("SELECT count(*) AS n"+from)
	for name, service := range hosts {
		for _, host := range service {
			host.running(2)
		}
		for request := range requests {
			service[request%2].logFor(fmt.Sprint("r", request), order{})
			if name == "stock" {
				service[0].logFor(fmt.Sprint("r", request), order{})
			}
		}
	}
	r, kept := p.finish(rows).wantComplete(6), map[string]int{}
	for _, row := range r.rows {
		kept[row.GetValues()["_request_id"].GetString_()]++
	}
	if len(kept) < 440 || len(kept) > 560 || len(r.rows) != 2*len(kept) {
		t.Errorf("%d of %d requests were kept, in %d rows", len(kept), requests, len(r.rows))
	}
	for _, side := range r.end.GetCompleteness().GetEvents().GetSides() {
		if side.GetUnmatched() > 0 {
			t.Errorf("a request was kept only in part: %v", side)
		}
	}
	row := p.finish(total).wantComplete(6).wantCount(int64(10 * len(r.rows))).answers[0].GetRows()[0]
	if e := row.GetEstimates()["n"]; e.GetLow() > 2*requests || e.GetHigh() < 2*requests {
		t.Errorf("the truth is %d, and the estimate %v", 2*requests, row)
	}
}

func TestAJoinFollowsAHostThatLowersItsRate(t *testing.T) {
	t.Parallel()
	const requests = 100_000
	_, p := simple(t, stack.Config{})
	web := p.host(hostsdk.Config{Service: "web", Name: "web", MaxBytes: 64 << 20})
	poor := must(hostsdk.Start(hostsdk.Config{
		Service: "pay", Name: "pay", Addr: p.addr, MaxBytes: 64 << 20, CPUShare: 0.0005 / float64(runtime.GOMAXPROCS(0)),
	}))(t)
	t.Cleanup(func() { _ = poor.Close() })
	pay := &shop{poor, t, hostsdk.NewStream[order](poor, "orders")}
	p.awaitHost("pay")
	id := p.create(`SELECT count(*) AS n FROM orders w LEFT JOIN orders p ON p._request_id = w._request_id AND p._service = 'pay' WITHIN 5m
		WHERE w._service = 'web' FOR 10m`)
	for _, host := range []*shop{web, pay} {
		host.running(1)
		for i := range requests {
			host.logFor(fmt.Sprint("r", i), order{})
		}
	}
	r := p.finish(id).wantComplete(2)
	events, row := r.end.GetCompleteness().GetEvents(), r.answers[0].GetRows()[0]
	if events.GetThrottledRate() == 0 || events.GetSides()[0].GetUnmatched() > 0 {
		t.Errorf("every request has a match, and one host should have sampled: %v", events)
	}
	// Twice the 95% interval leaves no real chance of a miss.
	e := row.GetEstimates()["n"]
	if slack := (e.GetHigh() - e.GetLow()) / 2; e.GetLow()-slack > requests || e.GetHigh()+slack < requests {
		t.Errorf("the truth is %d, and the estimate %v", requests, row)
	}
}

const selfJoin = "SELECT count(*) AS n FROM orders a JOIN orders b ON a._request_id = b._request_id AND b.paid WITHIN 5m WHERE NOT a.paid FOR 10m"

func TestOneRequestIDUsedAMillionTimes(t *testing.T) {
	t.Parallel()
	_, p := simple(t, stack.Config{})
	host := p.host(hostsdk.Config{Name: "a", MaxBytes: 256 << 20})
	id := p.create(selfJoin)
	host.running(2)
	for i := range 1_000_000 {
		host.logFor("hot", order{Paid: i%2 == 0})
	}
	host.logFor("calm", order{})
	host.logFor("calm", order{Paid: true})
	if r := p.finish(id).wantIncomplete("limit of 10000 rows").wantCount(1); r.end.GetCompleteness().GetHosts() != 1 {
		t.Errorf("one host ran both sides, but the verdict is %v", r.end)
	}
}

func TestAJoinNoticesALostBucket(t *testing.T) {
	t.Parallel()
	nodes := testenv.RedisCluster(t)
	f := newFleet(t, stack.Config{Redis: nodes[0].Addr})
	first, p := f.collector(), f.controlPlane()
	host := p.host(hostsdk.Config{Name: "a"})
	id := p.create(selfJoin)
	host.running(2)
	for i := range 1000 {
		host.logFor(fmt.Sprint("r", i/2), order{Paid: i%2 == 0})
	}
	r := p.watch(id, "")
	r.until(func() bool { return r.progress.GetEvents().GetPassed() == 1000 })
	_ = first.Close()

	var holders []*redis.Client
	for _, node := range nodes {
		if len(must(node.Client.Keys(t.Context(), "scrub:{"+id+".*").Result())(t)) > 0 {
			holders = append(holders, node.Client)
		}
	}
	if len(holders) < 2 {
		t.Fatalf("the rows are on %d nodes of the cluster", len(holders))
	}
	must(holders[0].Del(t.Context(), must(holders[0].Keys(t.Context(), "scrub:{"+id+".*").Result())(t)[0]).Result())(t)
	f.collector()
	p.finish(id).wantIncomplete("Redis lost some of the rows")
}

func TestAJoinNamesAHostThatRefusesOneSide(t *testing.T) {
	t.Parallel()
	_, p := simple(t, stack.Config{})
	p.host(hostsdk.Config{Name: "full", MaxQueries: 1})
	id := p.create(selfJoin)
	r := p.watch(id, "")
	r.until(func() bool { return r.progress.GetHostsRejected() == 1 })
	p.finish(id).wantIncomplete("MaxQueries")
}

// Each request is a group of its own, which must be whole in each window that holds its time.
func TestAJoinInSlidingWindows(t *testing.T) {
	t.Parallel()
	_, p := simple(t, stack.Config{})
	web, pay := p.host(hostsdk.Config{Service: "web", Name: "web"}), p.host(hostsdk.Config{Service: "pay", Name: "pay"})
	const from = ` FROM orders w JOIN orders p USING (_request_id) WITHIN 1s WHERE w._service = 'web' AND p._service = 'pay' `
	id := p.create("SELECT w._time AS at, count(*) AS n, sum(p.items) AS items" + from + "GROUP BY 1 WINDOW 600ms EVERY 200ms FOR 10m")
	web.running(1)
	pay.running(1)
	for !web.orders.Enabled() || !pay.orders.Enabled() {
		runtime.Gosched()
	}
	const requests = 30
	for i, ticks := 0, time.Tick(30*time.Millisecond); i < requests; i++ {
		began := <-ticks
		web.logFor(fmt.Sprint("r", i), order{})
		pay.logFor(fmt.Sprint("r", i), order{Items: 2})
		pay.logFor(fmt.Sprint("r", i), order{Items: 3})
		pay.logFor("unmatched", order{Items: 100})
		if time.Since(began) > 900*time.Millisecond {
			t.Skip("the machine is too busy to log a request's events within WITHIN")
		}
	}
	done, r := time.Now(), p.watch(id, "")
	r.until(func() bool {
		return len(r.answers) > 0 && r.answers[len(r.answers)-1].GetWindowStart().AsTime().After(done)
	})
	p.cancel(id)

	windowsOf := map[time.Time]int{}
	for _, answer := range r.toEnd().wantComplete(2).answers {
		start, end := answer.GetWindowStart().AsTime(), answer.GetWindowEnd().AsTime()
		for _, row := range answer.GetRows() {
			v := row.GetValues()
			at := v["at"].GetTime().AsTime()
			if windowsOf[at]++; at.Before(start) || !at.Before(end) || v["n"].GetInt() != 2 || v["items"].GetInt() != 5 {
				t.Errorf("the window from %v to %v has %v", start, end, row)
			}
		}
	}
	for at, windows := range windowsOf {
		// No window starts before the step in which the query does.
		const step = 200 * time.Millisecond
		if want := min(3, 1+int(at.Sub(r.query.GetStart().AsTime().Truncate(step))/step)); windows != want {
			t.Errorf("the request at %v is in %d windows, want %d", at, windows, want)
		}
	}
	if len(windowsOf) != requests {
		t.Errorf("the windows have %d of %d requests", len(windowsOf), requests)
	}
}

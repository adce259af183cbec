package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func archivedUnder(t *testing.T, root, pattern string) (events []event.Event) {
	t.Helper()
	query := archive.Query{Workers: 1, Keys: must(event.ParsePatterns(pattern))(t)}
	must(archive.New(root).Scan(t.Context(), query, func(_ int, r *archive.Record) error {
		events = append(events, r.Event())
		return nil
	}))(t)
	return events
}

func TestIntoKeepsToItsLimitAcrossCollectors(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
		cfg.Archive = t.TempDir()
		f, p := simple(t, cfg)
		f.collector()
		hosts := []*shop{p.host(hostsdk.Config{Name: "a"}), p.host(hostsdk.Config{Name: "b"}), p.host(hostsdk.Config{Name: "c"})}
		id := p.create("SELECT _time, country FROM orders LIMIT 250 INTO 'orders.some' FOR 1h")
		for _, host := range hosts {
			host.running(1)
		}
		for _, host := range hosts {
			host.log(100)
		}
		end, events := p.watch(id, "").toEnd().end, archivedUnder(t, cfg.Archive, "orders.some")
		if end.GetStored() != 250 || len(events) != 250 || !end.GetCompleteness().GetComplete() {
			t.Fatalf("%d events are archived at the end: %v", len(events), end)
		}
		if e := events[0]; string(e.Data) != `{"_time":"`+e.Time.Format(time.RFC3339Nano)+`","country":"DE"}` || e.Host == "" {
			t.Errorf("the first is from %q at %v: %s", e.Host, e.Time, e.Data)
		}
	})
}

func TestIntoSendsEachWindowOnce(t *testing.T) {
	t.Parallel()
	cfg := stack.Config{Archive: t.TempDir()}
	f, p := simple(t, cfg)
	f.collector()
	host := p.host(hostsdk.Config{Name: "a"})
	id := p.create("SELECT country, count(*) AS n FROM orders GROUP BY 1 WINDOW 100ms INTO 'orders.counted' FOR 1h")
	host.running(1)
	logged := 0
	for until := time.Now().Add(300 * time.Millisecond); time.Now().Before(until); logged += 100 {
		host.log(100)
	}
	// A host's clock runs a little ahead, so its last events may be in a window that a cancel would cut off.
	r := p.watch(id, "")
	r.until(func() bool { return seen(r.answers) >= uint64(logged) })
	p.finish(id)
	sum, windows := 0, map[string]bool{}
	for _, e := range archivedUnder(t, cfg.Archive, "orders.counted") {
		var row struct {
			N        int
			Start    string `json:"_window_start"`
			Complete *bool  `json:"_complete"`
		}
		if err := json.Unmarshal(e.Data, &row); err != nil || row.Complete == nil || windows[row.Start] {
			t.Errorf("%s: %v", e.Data, err)
		}
		sum, windows[row.Start] = sum+row.N, true
	}
	if sum != logged {
		t.Errorf("the events count %d orders, want %d", sum, logged)
	}
}

func TestAJoinSendsItsRowsInto(t *testing.T) {
	t.Parallel()
	const requests, from = 300, " FROM orders a JOIN orders b ON a._request_id = b._request_id AND b.paid WITHIN 5m WHERE NOT a.paid"
	cfg := stack.Config{Archive: t.TempDir()}
	f, p := simple(t, cfg)
	f.collector()
	host := p.host(hostsdk.Config{Name: "a"})
	rows := p.create("SELECT a.id AS placed, b.id AS settled" + from + " INTO 'joined.rows' FOR 1h")
	total := p.create("SELECT count(*) AS n" + from + " INTO 'joined.total' FOR 1h")
	host.running(4)
	want := map[string]bool{}
	for i := range requests {
		host.logFor(fmt.Sprint("r", i), order{ID: int64(i)})
		host.logFor(fmt.Sprint("r", i), order{ID: int64(i + requests), Paid: true})
		want[fmt.Sprintf(`{"placed":%d,"settled":%d}`, i, i+requests)] = true
	}
	end, events := p.finish(rows).end, archivedUnder(t, cfg.Archive, "joined.rows")
	for _, e := range events {
		delete(want, string(e.Data))
	}
	if len(events) != requests || len(want) > 0 || !end.GetCompleteness().GetComplete() {
		t.Errorf("%d events are archived, and %d rows are missing: %v", len(events), len(want), end)
	}
	p.finish(total)
	if events := archivedUnder(t, cfg.Archive, "joined.total"); len(events) != 1 || string(events[0].Data) != `{"n":300,"_complete":true}` {
		t.Errorf("the total is %+v", events)
	}
}

func TestIntoSaysWhatAFullSpoolLost(t *testing.T) {
	t.Parallel()
	cfg := stack.Config{Archive: filepath.Join(t.TempDir(), "archive")}
	cfg.Collector.MaxSpoolBytes = 1 // An empty spool takes one append of any size.
	_, p := simple(t, cfg)
	must(0, os.Remove(cfg.Archive))(t)
	must(0, os.WriteFile(cfg.Archive, nil, 0o600))(t)
	host := p.host(hostsdk.Config{Name: "a"})
	id, other := p.create("SELECT id FROM orders INTO 'orders.all' FOR 1h"), p.create("SELECT count(*) AS n FROM orders FOR 1h")
	host.running(2)
	r := p.watch(id, "")
	for _, passed := range []uint64{10, 20} {
		host.log(10)
		r.until(func() bool { return r.progress.GetEvents().GetPassed() == passed })
	}
	p.finish(other).wantComplete(1).wantCount(20)
	must(0, os.Remove(cfg.Archive))(t)
	end := p.finish(id).wantIncomplete("spool was full").end
	if n := len(archivedUnder(t, cfg.Archive, "orders.all")); n == 0 || n > 10 || end.GetStored() != uint64(n) {
		t.Errorf("%d events are archived: %v", n, end)
	}
}

// capturedSite starts a capture of a site that answers with body, and returns its id and a way to visit.
func capturedSite(t *testing.T, p *plane, body string) (id string, visit func()) {
	host := p.host(hostsdk.Config{Name: "a"})
	site := host.HTTPHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }))
	testenv.Eventually(t, "the capture to start", func() error {
		created, err := p.CreateQuery(t.Context(), &scrubv1.CreateQueryRequest{Sql: "SELECT * FROM http.server INTO 'capture.*' FOR 1h"})
		id = created.GetQuery().GetId()
		return err
	})
	host.running(1)
	return id, func() { site.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)) }
}

func TestACaptureStopsAtItsSizeLimitAndSaysSo(t *testing.T) {
	t.Parallel()
	cfg := stack.Config{Archive: t.TempDir()}
	cfg.Collector.MaxCaptureBytes = 256 << 10
	_, p := simple(t, cfg)
	id, visit := capturedSite(t, p, `["`+strings.Repeat("x", 10<<10)+`"]`)
	for range 100 {
		visit()
	}
	end, calls := p.watch(id, "").toEnd().end, len(archivedUnder(t, cfg.Archive, "capture.#"))
	if calls == 0 || calls > 25 || end.GetStored() != uint64(calls) || !strings.Contains(end.String(), "limit of 256 KiB") {
		t.Errorf("%d calls are archived: %v", calls, end)
	}
}

func TestACallThatJSONPushesOverTheLimitLosesOnlyItsResponse(t *testing.T) {
	t.Parallel()
	cfg := stack.Config{Archive: t.TempDir()}
	_, p := simple(t, cfg)
	id, visit := capturedSite(t, p, "["+strings.Repeat(`"",`, 1<<20)+"1]")
	visit()
	p.finish(id)
	if calls := archivedUnder(t, cfg.Archive, "capture.#"); len(calls) != 1 || !strings.Contains(string(calls[0].Data), "TOO_LARGE") {
		t.Errorf("%d calls are archived", len(calls))
	}
}

func TestACaptureSaysWhenItsCallsAreNotInTheArchive(t *testing.T) {
	t.Parallel()
	cfg := stack.Config{Archive: filepath.Join(t.TempDir(), "archive")}
	cfg.ControlPlane.Patience = 2 * time.Second
	_, p := simple(t, cfg)
	must(0, os.Remove(cfg.Archive))(t)
	must(0, os.WriteFile(cfg.Archive, nil, 0o600))(t) // No folder can be made under a file.
	id, visit := capturedSite(t, p, "{}")
	visit()
	p.cancel(id)
	awaitEnd := func(what string) {
		testenv.Eventually(t, what, func() error {
			if end := p.watch(id, "").toEnd().end; !strings.Contains(end.String(), what) {
				return os.ErrNotExist
			}
			return nil
		})
	}
	awaitEnd("They are safe in the spool")
	must(0, os.Remove(cfg.Archive))(t)
	awaitEnd("complete:true")
	if calls := archivedUnder(t, cfg.Archive, "capture.#"); len(calls) != 1 {
		t.Errorf("%d calls are archived", len(calls))
	}
}

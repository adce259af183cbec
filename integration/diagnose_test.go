package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/hostsdk"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestAnEmptyAnswerSaysWhy(t *testing.T) {
	t.Parallel()
	_, p := simple(t, embedded(t))
	quiet, busy := p.host(hostsdk.Config{Name: "quiet"}), p.host(hostsdk.Config{Name: "busy"})
	full := p.host(hostsdk.Config{Name: "full", MaxQueries: 1})
	p.create("SELECT count(*) FROM orders WHERE _host = 'full' FOR 1h")
	full.running(1)

	cases := []struct{ sql, counts, cause, says string }{
		{"SELECT id FROM orders WHERE _host = 'full'", "hosts_attached=3 hosts_with_stream=3 hosts_matched=1 hosts_accepted=0", "hosts_accepted", "MaxQueries"},
		{"SELECT id FROM orders WHERE _host = 'quiet'", "hosts_reported=1 events_seen=0", "events_seen", "Nothing was logged to orders"},
		{"SELECT count(*) FROM orders WHERE _host = 'busy' AND id < 0", "events_seen=100 events_passed=0", "events_passed", "WHERE let none of the 100 events"},
		{"SELECT id FROM orders WHERE _host = 'busy' SAMPLE 0.000001% EVENTS", "events_sampled_out=100 events_passed=0", "events_sampled_out", "SAMPLE"},
		{"SELECT country::int FROM orders WHERE _host = 'busy'", "events_failed=100", "events_failed", "failed on 100 events"},
		{"SELECT id % 7 FROM orders WHERE _host = 'busy' GROUP BY 1 HAVING count(*) > 50", "groups_removed=7 rows=0", "groups_removed", "HAVING removed 7 groups"},
		{"SELECT id % 7 FROM orders WHERE _host = 'busy' GROUP BY 1 HAVING count(*) > 14", "groups_removed=5 rows=2", "", "has 2 rows"},
		{"SELECT a.id FROM orders a JOIN orders b USING (_request_id) WHERE a._host = 'busy' AND b._host = 'busy'", "hosts_matched=1", "rows_joined", "request id"},
		{"SELECT count(*) FROM orders WHERE _host = 'busy' START IN 1h", "events_seen=0", "", "cancelled before it started"},
	}
	var ids []string
	for _, c := range cases {
		ids = append(ids, p.create(c.sql+" FOR 1h"))
	}
	quiet.running(1)
	busy.running(7).log(100)
	refused := p.watch(ids[0], "")
	refused.until(func() bool { return refused.progress.GetHostsRejected() == 1 })

	for i, c := range cases {
		p.finish(ids[i])
		d := must(p.DiagnoseQuery(t.Context(), &scrubv1.DiagnoseQueryRequest{Id: ids[i]}))(t).GetDiagnosis()
		var counts, cause string
		for _, step := range d.GetSteps() {
			if counts += fmt.Sprintf("%s=%d ", step.GetName(), step.GetCount()); step.GetCause() {
				cause += step.GetName()
			}
		}
		if !strings.Contains(counts, c.counts+" ") || cause != c.cause || !strings.Contains(d.GetConclusion(), c.says) {
			t.Errorf("%s:\n%s\nblames %q: %s", c.sql, counts, cause, d.GetConclusion())
		}
	}
	if _, err := p.DiagnoseQuery(t.Context(), &scrubv1.DiagnoseQueryRequest{Id: "none"}); status.Code(err) != codes.NotFound {
		t.Errorf("an unknown id gave %v", err)
	}
}

func TestExplainLeasesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, embedded(t)) // It needs no collector either.
	p := f.controlPlane()
	p.host(hostsdk.Config{Name: "a", Labels: map[string]string{"zone": "x"}})
	p.host(hostsdk.Config{Name: "b"})
	const sql = "explain SELECT count(*) AS n FROM orders WHERE _labels.zone = 'x'"
	r := p.run(t.Context(), sql).toEnd()
	if got := r.rows[0].GetValues()["detail"].GetString_(); got != "1 of the 2 that have orders: shop (a)" || r.query.GetExplained().GetColumns()[0].GetName() != "n" {
		t.Errorf("the hosts are %q, and the query %v", got, r.query)
	}
	if _, err := p.CreateQuery(t.Context(), &scrubv1.CreateQueryRequest{Sql: sql}); status.Code(err) != codes.InvalidArgument {
		t.Errorf("CreateQuery gave %v", err)
	}
	listed := must(p.ListQueries(t.Context(), &scrubv1.ListQueriesRequest{IncludeEnded: true}))(t).GetQueries()
	if keys := must(f.backends.Redis.Keys(t.Context(), "*").Result())(t); len(listed)+len(keys) > 0 {
		t.Errorf("EXPLAIN left the queries %v and the keys %v", listed, keys)
	}
}

func TestStartInAndEvery(t *testing.T) {
	t.Parallel()
	_, p := simple(t, embedded(t))
	host := p.host(hostsdk.Config{Name: "a"})
	p.create("SELECT id FROM orders START IN 1h")
	asked := time.Now()
	r := p.run(t.Context(), "SELECT count(*) AS n FROM orders WINDOW 600ms EVERY 200ms START IN 500ms FOR 1h")
	if start := r.query.GetStart().AsTime(); start.Sub(asked) < 500*time.Millisecond || r.query.GetDeadline().AsTime().Sub(start) != time.Hour {
		t.Fatalf("asked at %v for %v", asked, r.query)
	}
	r.until(func() bool { return len(r.answers) > 0 })
	host.running(1).log(100)
	logged := time.Now()
	r.until(func() bool {
		return r.answers[len(r.answers)-1].GetWindowStart().AsTime().After(logged.Add(time.Second))
	})
	p.cancel(r.query.GetId())
	r.toEnd().wantCount(3 * 100) // Each event is in three windows.
	if r.query.GetWindow().AsDuration() != 600*time.Millisecond || r.query.GetEvery().AsDuration() != 200*time.Millisecond {
		t.Errorf("the query is %v", r.query)
	}
}

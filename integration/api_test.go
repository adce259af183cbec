package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func wantError(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, code, text)
	}
}

func TestBadRequestsAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	cfg := stack.Config{}
	cfg.ControlPlane.MaxQueries = 1
	_, p := simple(t, cfg)
	p.host(hostsdk.Config{Name: "a"})
	ctx := t.Context()

	_, err := p.CreateQuery(ctx, &scrubv1.CreateQueryRequest{Sql: "SELECT contry FROM orders"})
	wantError(t, err, codes.InvalidArgument, "^^^^^^")
	if detail, _ := status.Convert(err).Details()[0].(*scrubv1.SqlError); detail.GetColumn() != 8 || !strings.Contains(detail.GetSuggestion(), "country") {
		t.Errorf("the detail is %v", detail)
	}
	_, err = p.GetQuery(ctx, &scrubv1.GetQueryRequest{Id: "nothing"})
	wantError(t, err, codes.NotFound, "nothing")

	id := p.create("SELECT id FROM orders FOR 1h")
	_, err = p.CreateQuery(ctx, &scrubv1.CreateQueryRequest{Sql: "SELECT id FROM orders"})
	wantError(t, err, codes.FailedPrecondition, "limit")
	_, err = p.watch(id, "somewhere").recv()
	wantError(t, err, codes.InvalidArgument, "not a cursor")
	extend := func(by time.Duration) error {
		_, err := p.ExtendQuery(ctx, &scrubv1.ExtendQueryRequest{Id: id, By: durationpb.New(by)})
		return err
	}
	wantError(t, extend(-time.Second), codes.InvalidArgument, "positive")
	wantError(t, extend(24*time.Hour), codes.InvalidArgument, "at most 23h")
	p.cancel(id)
	p.cancel(id)
	wantError(t, extend(time.Second), codes.FailedPrecondition, "has ended")
}

func TestAnExtendedQueryRunsOnAndThenExpires(t *testing.T) {
	t.Parallel()
	f, p := simple(t, stack.Config{})
	host := p.host(hostsdk.Config{Name: "a"})
	other := f.controlPlane()
	r := p.run(t.Context(), "SELECT max(_time) AS latest FROM orders FOR 3s")
	first := r.query.GetDeadline().AsTime()
	must(other.ExtendQuery(t.Context(), &scrubv1.ExtendQueryRequest{Id: r.query.GetId(), By: durationpb.New(2 * time.Second)}))(t)
	host.running(1)
	testenv.Eventually(t, "the query to stop", func() error {
		if host.log(1); host.orders.Enabled() {
			return fmt.Errorf("the stream is still enabled")
		}
		return nil
	})
	answer := r.toEnd().answers[0]
	if end := answer.GetWindowEnd().AsTime(); end.Sub(first) != 2*time.Second || !r.query.GetDeadline().AsTime().Equal(end) {
		t.Errorf("the answer ends at %v, and the first deadline was %v", end, first)
	}
	if latest := answer.GetRows()[0].GetValues()["latest"].GetTime().AsTime(); latest.Before(first) {
		t.Errorf("the latest event was at %v, before the first deadline of %v", latest, first)
	}
}

func TestLimitEndsAQueryEverywhere(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
		_, p := simple(t, cfg)
		a, b := p.host(hostsdk.Config{Name: "a"}), p.host(hostsdk.Config{Name: "b"})
		r := p.run(t.Context(), "SELECT id FROM orders LIMIT 25 FOR 1h")
		a.running(1)
		b.running(1).log(20)
		a.log(20)
		if r.toEnd().wantComplete(2); len(r.rows) != 25 || r.end.GetState() != scrubv1.QueryState_QUERY_STATE_LIMIT_REACHED {
			t.Errorf("got %d rows and %v", len(r.rows), r.end)
		}
		a.running(0)
		b.running(0)
	})
}

func TestLeavingRunQueryCancelsIt(t *testing.T) {
	t.Parallel()
	_, p := simple(t, stack.Config{})
	host := p.host(hostsdk.Config{Name: "a"})
	ctx, leave := context.WithCancel(t.Context())
	id := p.run(ctx, "SELECT count(*) AS n FROM orders FOR 1h").query.GetId()
	host.running(1).log(3)
	leave()
	host.running(0)
	if r := p.watch(id, "").toEnd().wantComplete(1).wantCount(3); r.end.GetState() != scrubv1.QueryState_QUERY_STATE_CANCELLED {
		t.Errorf("the end is %v", r.end)
	}
	for ended, want := range map[bool]int{false: 0, true: 1} {
		if list := must(p.ListQueries(t.Context(), &scrubv1.ListQueriesRequest{IncludeEnded: ended}))(t); len(list.GetQueries()) != want {
			t.Errorf("with include_ended %v the queries are %v", ended, list)
		}
	}
}

func TestOnlyChosenHostsTakePart(t *testing.T) {
	t.Parallel()
	f, p := simple(t, stack.Config{})
	canary := map[string]string{"track": "canary"}
	early, stable := f.controlPlane().host(hostsdk.Config{Name: "early", Labels: canary}), p.host(hostsdk.Config{Name: "stable"})
	id := p.create("SELECT count(*) AS n FROM orders WHERE _labels.track = 'canary' FOR 1h")
	early.running(1).log(1)
	p.host(hostsdk.Config{Name: "late", Labels: canary}).running(1).log(10)
	if stable.orders.Enabled() {
		t.Error("a host that was not chosen runs the query")
	}
	p.finish(id).wantComplete(2).wantCount(11)

	streams := must(p.ListStreams(t.Context(), &scrubv1.ListStreamsRequest{Name: "orders"}))(t).GetStreams()
	if len(streams) != 1 || streams[0].GetHosts() != 3 || !slices.Equal(streams[0].GetServices(), []string{"shop"}) {
		t.Errorf("the streams are %v", streams)
	}
}

func TestAHostSampleIsDrawnOnce(t *testing.T) {
	t.Parallel()
	_, p := simple(t, stack.Config{})
	var hosts []*shop
	for i := range 5 {
		hosts = append(hosts, p.host(hostsdk.Config{Name: fmt.Sprint("h", i)}))
	}
	r := p.run(t.Context(), "SELECT count(*) AS n FROM orders SAMPLE 30% HOSTS FOR 1h")
	hosts = append(hosts, p.host(hostsdk.Config{Name: "late"}))
	r.until(func() bool { return r.progress.GetHostsReporting() == 2 })
	for _, host := range hosts {
		host.log(10)
	}
	// Two of five hosts are asked, and stand for all five.
	p.finish(r.query.GetId()).wantComplete(2).wantCount(50)
}

func TestARejectionReachesThePersonWhoAsked(t *testing.T) {
	t.Parallel()
	_, p := simple(t, stack.Config{})
	host := p.host(hostsdk.Config{Name: "busy", MaxQueries: 1})
	p.create("SELECT id FROM orders FOR 1h")
	host.running(1)
	r := p.run(t.Context(), "SELECT count(*) FROM orders FOR 1h")
	r.until(func() bool { return r.progress.GetHostsRejected() == 1 })
	p.cancel(r.query.GetId())
	r.toEnd().wantIncomplete("MaxQueries")
}

func TestLargeAnswersAreSplitAndCursorsResume(t *testing.T) {
	t.Parallel()
	const groups = 6000
	f, p := simple(t, stack.Config{})
	host := p.host(hostsdk.Config{Name: "a", MaxBytes: 256 << 20})
	grouped, listed := p.create("SELECT id, note, count(*) AS n FROM orders GROUP BY 1, 2 FOR 1h"), p.create("SELECT id FROM orders FOR 1h")
	host.running(2)
	for i := range groups {
		host.orders.Log(t.Context(), &order{ID: int64(i), Note: strings.Repeat("x", 1000)})
	}
	if r := p.finish(grouped).wantComplete(1).wantCount(groups); r.messages < 5 || len(r.answers) != 1 {
		t.Errorf("6 MB came as %d answers in %d messages", len(r.answers), r.messages)
	}

	r := p.watch(listed, "")
	r.until(func() bool { return len(r.rows) == groups })
	host.log(4)
	p.cancel(listed)
	if rest := f.controlPlane().watch(listed, r.cursor).toEnd().wantComplete(1); len(rest.rows) != 4 {
		t.Errorf("resuming gave %d rows, want the last 4", len(rest.rows))
	}
}

func TestLimitsOnResultsAreReported(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
		cfg.Collector.MaxResultBytes, cfg.Collector.MaxGroups = 2000, 10
		_, p := simple(t, cfg)
		host := p.host(hostsdk.Config{Name: "a"})
		grouped, listed := p.create("SELECT id, count(*) AS n FROM orders GROUP BY 1 FOR 1h"), p.create("SELECT id, country FROM orders FOR 1h")
		live := p.watch(listed, "")
		host.running(2).log(1000)
		live.until(func() bool { return len(live.rows) == 1000 || live.trimmed > 0 })
		host.log(1000)

		p.finish(grouped).wantIncomplete("overflow").wantCount(2000)
		p.cancel(listed)
		live.toEnd()
		if late := p.watch(listed, "").toEnd().wantIncomplete("removed"); late.trimmed == 0 || len(late.rows) == 0 || len(late.rows) > 1000 {
			t.Errorf("a late reader got %d rows and was told of %d trimmed results", len(late.rows), late.trimmed)
		}
	})
}

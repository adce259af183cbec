package integration

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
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

// tracing follows a trace as a client should.
type tracing struct {
	t      testing.TB
	stream scrubv1.ControlService_RunTraceClient

	id        string
	timelines []*scrubv1.Timeline
	end       *scrubv1.End
}

// trace starts a trace, and returns once what the hosts do next is well within it.
func (p *plane) trace(stream, where string, limit uint32, hosts ...*shop) *tracing {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), testenv.Patience)
	p.t.Cleanup(cancel)
	request := &scrubv1.RunTraceRequest{Stream: stream, Where: where, Limit: limit, Lifetime: durationpb.New(time.Hour)}
	tr := &tracing{t: p.t, stream: must(p.RunTrace(ctx, request))(p.t)}
	tr.until(func() bool { return tr.id != "" })
	for _, host := range hosts {
		host.running(1)
	}
	return tr.pass(100 * time.Millisecond)
}

// pass reads on until some time has passed.
func (tr *tracing) pass(d time.Duration) *tracing {
	tr.t.Helper()
	began := time.Now()
	return tr.until(func() bool { return time.Since(began) > d })
}

func (tr *tracing) until(done func() bool) *tracing {
	tr.t.Helper()
	for !done() {
		update, err := tr.stream.Recv()
		if err != nil {
			tr.t.Fatalf("%v, after %v and the end %v", err, tr.timelines, tr.end)
		}
		switch e := update.GetEvent().(type) {
		case *scrubv1.RunTraceResponse_Query:
			tr.id = e.Query.GetId()
		case *scrubv1.RunTraceResponse_Timeline:
			tr.timelines = append(tr.timelines, e.Timeline)
		case *scrubv1.RunTraceResponse_End:
			tr.end = e.End
		}
	}
	return tr
}

func (tr *tracing) toEnd() *tracing {
	tr.t.Helper()
	return tr.until(func() bool { return tr.end != nil })
}

// visit is an event with everything that a trace must leave on its host.
type visit struct {
	Page     string
	Password string
	Body     []byte
	Form     map[string]string
	Cart     *order
}

func TestATraceHasAllOfEachMatchingRequestAndNothingElse(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, cfg stack.Config) {
		f, p := simple(t, cfg)
		front, back := p.host(hostsdk.Config{Service: "front", Name: "a"}), f.controlPlane().host(hostsdk.Config{Service: "back", Name: "b"})
		const requests, unpaid = 2000, 40
		tr := p.trace("orders", "_service = 'back' AND NOT paid", unpaid, front, back)
		// These streams appear while the trace runs.
		visits, log := hostsdk.NewStream[visit](front.Host, "visits"), slog.New(back.SlogHandler(nil))
		testenv.Eventually(t, "the trace to read the new streams", func() error {
			if !visits.Enabled() || !log.Enabled(t.Context(), slog.LevelDebug) {
				return context.DeadlineExceeded
			}
			return nil
		})
		revision := func() int64 { return must(f.backends.Etcd.Get(t.Context(), "/"))(t).Header.Revision }
		before := revision()

		r, want := rand.New(rand.NewPCG(1, 2)), map[string][]string{}
		for i := range requests {
			id, paid, mark := fmt.Sprint("request-", i), i%(requests/unpaid) != 7, "wanted"
			if paid {
				mark = "unwanted"
			}
			ctx := hostsdk.WithRequestID(t.Context(), id)
			events := []string{"b orders true", "a orders false"}
			for range r.IntN(4) {
				visits.Log(ctx, &visit{mark, "hidden", []byte("hidden"), map[string]string{"a": "hidden"}, &order{Note: "hidden"}})
				events = append(events, "a visits false")
			}
			back.orders.Log(ctx, &order{Paid: paid, Note: mark})
			for range r.IntN(3) {
				log.DebugContext(ctx, mark, "token", "hidden")
				events = append(events, "b log false")
			}
			if front.orders.Log(ctx, &order{Note: mark}); !paid {
				want[id] = slices.Sorted(slices.Values(events))
			}
		}

		for _, timeline := range tr.toEnd().timelines {
			var got []string
			for _, e := range timeline.GetEvents() {
				got = append(got, fmt.Sprint(e.GetHost(), " ", e.GetStream(), " ", e.GetMatched()))
			}
			if slices.Sort(got); !slices.Equal(got, want[timeline.GetRequestId()]) {
				t.Errorf("%s has %q, want %q", timeline.GetRequestId(), got, want[timeline.GetRequestId()])
			}
			delete(want, timeline.GetRequestId())
		}
		if c := tr.end.GetCompleteness(); len(want) > 0 || !c.GetComplete() || tr.end.GetState() != scrubv1.QueryState_QUERY_STATE_LIMIT_REACHED {
			t.Errorf("%d requests are missing, and the end is %v", len(want), tr.end)
		}
		stored := strings.Join(must(f.backends.Redis.HVals(t.Context(), "scrub:{"+tr.id+"}").Result())(t), "")
		if !strings.Contains(stored, "wanted") || strings.Contains(stored, "unwanted") || strings.Contains(stored, "hidden") {
			t.Error("Redis does not hold exactly what should have left the hosts")
		}
		if writes := revision() - before; writes > 5 {
			t.Errorf("etcd took %d writes for %d matches", writes, unpaid)
		}
		testenv.Eventually(t, "the trace to leave nothing behind", func() error {
			if s := front.Status(); s.Bytes != 0 || visits.Enabled() {
				return fmt.Errorf("the status is %+v", s)
			}
			return nil
		})
	})
}

func TestATraceWaitsForARequestThatIsStillRunning(t *testing.T) {
	t.Parallel()
	_, p := simple(t, embedded(t))
	front, back := p.host(hostsdk.Config{Name: "front"}), p.host(hostsdk.Config{Name: "back"})
	inner := httptest.NewServer(back.HTTPHandler(http.NotFoundHandler()))
	defer inner.Close()
	client, resume := &http.Client{Transport: front.HTTPTransport(inner.Client().Transport)}, make(chan struct{})
	outer := front.HTTPHandler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		front.orders.Log(r.Context(), &order{Country: "JP"})
		select {
		case <-resume:
		case <-r.Context().Done():
		}
		request, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, inner.URL+"/stock?token=hidden", nil)
		if response, err := client.Do(request); err == nil {
			response.Body.Close()
		}
	}))

	tr := p.trace("orders", "country = 'JP'", 1, front, back)
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		outer.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/buy", nil))
	})
	tr.pass(1500 * time.Millisecond)
	close(resume)

	var got []string
	for _, e := range tr.toEnd().timelines[0].GetEvents() {
		got = append(got, fmt.Sprint(e.GetDepth(), " ", e.GetHost(), " ", e.GetTitle(), " ", e.GetOutcome()))
	}
	want := []string{"0 front POST /buy 200", "1 front orders ", "1 front GET /stock 404", "2 back GET /stock 404"}
	if !slices.Equal(got, want) || !tr.end.GetCompleteness().GetComplete() || strings.Contains(tr.timelines[0].String(), "hidden") {
		t.Errorf("got %q, want %q, in %v", got, want, tr.timelines[0])
	}
}

func TestATraceSaysWhatItMayHaveLost(t *testing.T) {
	t.Parallel()
	_, p := simple(t, embedded(t))
	const maxBytes = 64 << 10
	small, busy := p.host(hostsdk.Config{Name: "small", MaxBytes: maxBytes}), p.host(hostsdk.Config{Name: "busy", MaxQueries: 1})
	p.create("SELECT count(*) FROM orders WHERE _host = 'busy' FOR 1h")
	busy.running(1)

	tr := p.trace("orders", "country = 'JP'", 1, small)
	request := hostsdk.WithRequestID(t.Context(), "mine")
	small.orders.Log(request, &order{Note: "first"})
	for i := range 20_000 {
		small.orders.Log(hostsdk.WithRequestID(t.Context(), fmt.Sprint(i)), &order{Note: strings.Repeat("x", i%3000)})
		if used := small.Status().Bytes; used > maxBytes {
			t.Fatalf("the host holds %d bytes", used)
		}
	}
	small.orders.Log(request, &order{Country: "JP"})

	verdict := tr.toEnd().timelines[0].GetCompleteness()
	if missing := verdict.GetMissing(); verdict.GetComplete() || tr.end.GetCompleteness().GetComplete() || len(missing) != 2 ||
		!strings.Contains(missing[0].GetReason(), "MaxQueries") || !strings.Contains(missing[1].GetReason(), "MaxBytes") {
		t.Errorf("the verdict is %v, and the end %v", verdict, tr.end)
	}
}

func TestBadTracesAreRefused(t *testing.T) {
	t.Parallel()
	_, p := simple(t, embedded(t))
	p.host(hostsdk.Config{Name: "a"})
	for want, request := range map[string]*scrubv1.RunTraceRequest{
		"needs a condition":            {Stream: "orders", Where: " "},
		"no host has a stream named g": {Where: "code = 'OK'"},
		"did you mean paid":            {Stream: "orders", Where: "payd"},
		"the end of the condition":     {Stream: "orders", Where: "paid LIMIT 1"},
		"count":                        {Stream: "orders", Where: "count(*) > 1"},
		"at most 100000":               {Stream: "orders", Where: "paid", Limit: 1 << 30},
		"runs for 1s":                  {Stream: "orders", Where: "paid", Lifetime: durationpb.New(-time.Second)},
	} {
		_, err := must(p.RunTrace(t.Context(), request))(t).Recv()
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", request, err, want)
		}
	}
}

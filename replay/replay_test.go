package replay_test

import (
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/capturetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/report"
	"github.com/scrub/scrub/replay/score"
	"github.com/scrub/scrub/replay/send"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// build is a version of a store that serves HTTP and gRPC. Its answers hold a
// clock and random ids, and it has the named fault in the item "b".
type build string

var clock atomic.Int64

func (b build) item(id string) (body string, found bool) {
	item := map[string]any{
		"id": id, "name": "Item " + id, "price": 1299, "trace_id": rand.Text(),
		"created": time.Unix(clock.Add(1), 0).UTC().Format(time.RFC3339),
		"parts":   []any{map[string]string{"id": "x", "trace_id": rand.Text()}, map[string]string{"id": "y", "trace_id": rand.Text()}},
	}
	switch {
	case id != "b":
	case b == "status":
		return "", false
	case b == "field":
		item["price"] = 1399
	case b == "missing":
		delete(item, "name")
	case b == "order":
		slices.Reverse(item["parts"].([]any))
	}
	data, _ := json.Marshal(item)
	return string(data), true
}

func (b build) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, found := b.item(strings.TrimPrefix(r.URL.Path, "/items/"))
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	zipped := gzip.NewWriter(w)
	defer zipped.Close()
	_, _ = io.WriteString(zipped, body)
}

func (b build) call(_ context.Context, method string, requests [][]byte) (responses [][]byte, err error) {
	body, found := b.item(string(requests[len(requests)-1][2:]))
	if !found {
		return nil, status.Error(codes.NotFound, "no such item")
	}
	if capturetest.Method(method).IsStreamingServer() {
		first, _ := b.item("first")
		responses = capturetest.Items(first)
	}
	return append(responses, capturetest.Item(body)), nil
}

// kinds are the ways of asking for an item.
var kinds = []string{"http", capturetest.Get, capturetest.List, capturetest.Sum, capturetest.Chat}

func (b build) serve(t *testing.T, kind string) string {
	if kind == "http" {
		return serveHTTP(t, b.ServeHTTP)
	}
	return capturetest.Serve(t, b.call)
}

func serveHTTP(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// record captures the sound build's answer.
func record(kind, id string) *scrubv1.CapturedCall {
	if kind == "http" {
		body, _ := build("").item(id)
		call := capturetest.HTTP("GET", "/items/"+id, 200, body)
		call.GetHttp().Route = "GET /items/{id}"
		return call
	}
	requests := capturetest.Items(`{"id":"` + id + `"}`)
	if capturetest.Method(kind).IsStreamingClient() {
		requests = append(capturetest.Items(`{"id":"first"}`), requests...)
	}
	responses, _ := build("").call(context.Background(), kind, requests)
	return capturetest.GRPC(kind, requests, responses)
}

func archiveOf(t *testing.T, kind string, ids ...string) string {
	var c capturetest.Capture
	for _, id := range ids {
		c.Add(record(kind, id))
	}
	return c.Save(t)
}

func run(t *testing.T, config replay.Config) *report.Report {
	t.Helper()
	config.Timeout = time.Minute
	r, err := replay.Run(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// findings lists what a report holds against a build.
func findings(r *report.Report) (found []string) {
	for _, e := range r.Endpoints {
		for _, p := range e.Problems {
			if cause := p.Examples[0].Cause; cause != "" {
				found = append(found, p.Verdict.String()+": "+cause)
			}
			for _, d := range p.Examples[0].Diffs {
				found = append(found, fmt.Sprintf("%s: %s %s", p.Verdict, d.Pattern, d.Kind))
			}
		}
	}
	return found
}

func TestTheSameBuildPassesAndEachRegressionIsNamed(t *testing.T) {
	for _, kind := range kinds {
		lost := "regressed: status NotFound (no such item), was OK"
		if kind == "http" {
			lost = "regressed: status 404, was 200"
		}
		for how, config := range map[string]replay.Config{
			"repeats":  {Archive: archiveOf(t, kind, "a", "a", "b", "c")},
			"baseline": {Archive: archiveOf(t, kind, "a", "b", "c"), Baseline: build("").serve(t, kind)},
			"ignore":   {Archive: archiveOf(t, kind, "a", "b", "c"), Ignore: []string{"created", "**.trace_id"}},
		} {
			for fault, want := range map[build]string{
				"": "", "status": lost, "field": "changed: price changed", "missing": "changed: name missing", "order": "changed: parts reordered",
			} {
				config.Target = fault.serve(t, kind)
				r := run(t, config)
				if got := strings.Join(findings(r), "; "); got != want || (r.Failure == "") != (fault == "") || r.Verdicts[score.Pass] < 2 || r.Incomplete != nil {
					t.Errorf("%s by %s with the fault %q: found %q, failure %q, %v, %q", kind, how, fault, got, r.Failure, r.Verdicts, r.Incomplete)
				}
				if how != "ignore" && len(r.Endpoints[0].Ignored) != 3 {
					t.Errorf("%s by %s: ignored %v", kind, how, r.Endpoints[0].Ignored)
				}
			}
		}
	}
}

func TestNoiseThatNothingExplainsFails(t *testing.T) {
	r := run(t, replay.Config{Archive: archiveOf(t, "http", "a"), Target: build("").serve(t, "http")})
	if want := []string{"changed: created changed", "changed: parts.*.trace_id changed", "changed: trace_id changed"}; !slices.Equal(findings(r), want) {
		t.Errorf("found %q", findings(r))
	}
}

func logOf(lines ...string) replay.Config {
	var b strings.Builder
	for i, line := range lines {
		request, status, _ := strings.Cut(line, " = ")
		fmt.Fprintf(&b, "192.0.2.1 - - [26/Nov/2026:10:30:%02d +0000] \"%s HTTP/1.1\" %s 5 \"-\" \"test\"\n", i%60, request, status)
	}
	return replay.Config{Sources: []string{"-"}, Stdin: strings.NewReader(b.String())}
}

func TestNoiseLearnedLaterExcusesAnEarlierAnswer(t *testing.T) {
	var calls atomic.Int64
	config := logOf("GET /n/1 = 200", "GET /n/2 = 200")
	config.Concurrency = 1
	config.Target = serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"node":-1}`) })
	config.Baseline = serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"node":%d}`, calls.Add(1)/4) })
	if r := run(t, config); r.Verdicts[score.Pass] != 2 {
		t.Errorf("got %v, %q", r.Verdicts, findings(r))
	}
}

func TestTheBaselineSuppliesMissingHistory(t *testing.T) {
	config := logOf("GET /items/a = 499", "GET /items/b = 499")
	config.Target = build("status").serve(t, "http")
	if _, err := replay.Run(t.Context(), config); !errors.Is(err, replay.ErrNothingScored) {
		t.Errorf("with no baseline: %v", err)
	}
	config.Stdin, config.Baseline = logOf("GET /items/a = 499", "GET /items/b = 499").Stdin, build("").serve(t, "http")
	if r := run(t, config); !maps.Equal(r.Verdicts, map[score.Verdict]int64{score.Pass: 1, score.Regressed: 1}) {
		t.Errorf("got %v", r.Verdicts)
	}
}

func TestABaselineThatFailsLeavesTheRunIncomplete(t *testing.T) {
	for name, baseline := range map[string]http.HandlerFunc{
		"no answer": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"503":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"404":       http.NotFound,
	} {
		config := logOf("GET /items/a = 200")
		config.Target, config.Baseline = build("").serve(t, "http"), serveHTTP(t, baseline)
		if r := run(t, config); r.Failure != "" || len(r.Incomplete) != 1 || !strings.Contains(r.Incomplete[0], "not compared") {
			t.Errorf("%s: failure %q, incomplete %q", name, r.Failure, r.Incomplete)
		}
	}
}

func TestMinScore(t *testing.T) {
	target := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/0") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	for _, c := range []struct {
		failing string
		least   float64
		want    string
	}{{"/a/0", 0.9, ""}, {"/a/0", 0.91, "the score, 0.9000, is below 0.91"}, {"/b/0", 0.5, "every request to GET /b/{id} failed"}} {
		config := logOf(append(slices.Repeat([]string{"GET /a/1 = 200"}, 9), "GET "+c.failing+" = 200")...)
		config.Target, config.MinScore = target, &c.least
		if r := run(t, config); r.Failure != c.want || *r.Score != 0.9 {
			t.Errorf("%v: failure %q at the score %g", c, r.Failure, *r.Score)
		}
	}
}

func TestTheRateHoldsEveryRequestBack(t *testing.T) {
	config := logOf("GET /1 = 200", "GET /2 = 200", "GET /3 = 200", "GET /4 = 200", "GET /5 = 200")
	config.Rate, config.Target = 20, serveHTTP(t, func(http.ResponseWriter, *http.Request) {})
	if r := run(t, config); r.Sent != 5 || r.Seconds < 0.15 {
		t.Errorf("sent %d in %g s", r.Sent, r.Seconds)
	}
}

func TestSpeedSendsEveryRequestInOrderAndNoneEarly(t *testing.T) {
	var mu sync.Mutex
	var got []string
	config := logOf("GET /a?y=1&x=2 = 200", "GET /b = 200", "GET /a?x=2&y=1 = 200", "GET /b = 200")
	config.Speed, config.Concurrency = 30, 1
	config.Target = serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, r.RequestURI)
	})
	r := run(t, config)
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(got, []string{"/a?y=1&x=2", "/b", "/a?x=2&y=1", "/b"}) || r.Distinct != 2 || r.Sent != 4 {
		t.Errorf("sent %q as %d distinct", got, r.Distinct)
	}
	if r.Seconds < 0.1 || r.LagMillis == nil { // three seconds at 30 times
		t.Errorf("it took %g s, with the lag %v", r.Seconds, r.LagMillis)
	}
}

func TestAnInterruptedRunReportsWhatItHas(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	config := logOf("GET /1 = 200", "GET /2 = 200", "GET /3 = 200", "GET /4 = 200")
	config.Concurrency, config.Timeout = 1, time.Hour
	config.Target = serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/3" {
			interrupt()
			<-r.Context().Done()
		}
	})
	r, err := replay.Run(ctx, config)
	if err != nil || r.Failure != "" || r.Verdicts[score.Pass] != 2 || !slices.Equal(r.Incomplete, []string{"interrupted after 2 of 4 requests"}) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestTheWrongServerEndsTheRunWithNoRows(t *testing.T) {
	var ids []string
	for i := range 100 {
		ids = append(ids, fmt.Sprint(i))
	}
	httpAddr, grpcAddr := build("").serve(t, "http"), build("").serve(t, capturetest.Get)
	for _, c := range [][4]string{
		{"http", grpcAddr, "", "--target"}, {capturetest.Get, httpAddr, "", "--target"}, {"http", httpAddr, grpcAddr, "--baseline"},
	} {
		_, err := replay.Run(t.Context(), replay.Config{
			Archive: archiveOf(t, c[0], ids...), Target: c[1], Baseline: c[2], Timeout: time.Minute,
			Each: func(report.Row) error { return errors.New("there was a row") },
		})
		if !errors.Is(err, send.ErrWrongProtocol) || !strings.HasPrefix(err.Error(), c[3]) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

// The target may be a build that has stopped serving one, so they cannot be passed over.
func TestAServerOfOneProtocolFailsTheRequestsOfTheOther(t *testing.T) {
	archive := new(capturetest.Capture).Add(record("http", "a"), record(capturetest.Get, "a"), record(capturetest.Get, "a")).Save(t)
	r := run(t, replay.Config{Archive: archive, Target: build("").serve(t, capturetest.Get)})
	if found := findings(r); r.Verdicts[score.Pass] != 1 || r.Failure == "" || len(found) != 1 || !strings.Contains(found[0], "--method") {
		t.Errorf("got %v, %q", r.Verdicts, found)
	}
}

func TestOutgoingCallsAreReplayedOnlyFromACaptureThatIsNamed(t *testing.T) {
	outgoing := record("http", "b")
	outgoing.Side = scrubv1.CaptureSide_CAPTURE_SIDE_CLIENT
	c := new(capturetest.Capture).Add(record("http", "a"), record("http", "a"), outgoing)
	c.Events[2].Key = "capture.q2.http"
	config := replay.Config{Archive: c.Save(t), DryRun: true}
	if r := run(t, config); r.Used != 2 || r.Skipped["outgoing"] != 1 || r.Tally.Skipped[0].Flag != "--capture q2" {
		t.Errorf("by default: %+v", r.Tally)
	}
	config.Choose.Captures = []string{"q2"}
	if r := run(t, config); r.Used != 1 || r.Skipped["other_capture"] != 2 {
		t.Errorf("with its capture named: %+v", r.Tally)
	}
}

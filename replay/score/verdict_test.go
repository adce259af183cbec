package score

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/request"
)

type seen map[int]int64

func groupOf(protocol request.Protocol, headers bool, by request.Answerer, past seen) *collapse.Group {
	g := &collapse.Group{Request: request.Record{Protocol: protocol, HeadersRecorded: headers}}
	for status, n := range past {
		g.Seen = append(g.Seen, collapse.Seen{Status: status, By: by, HeadersRecorded: headers, Count: n})
	}
	return g
}

func TestEachRowOfTheVerdictTable(t *testing.T) {
	const (
		ok, notFound, denied     = int(codes.OK), int(codes.NotFound), int(codes.PermissionDenied)
		internal, down, deadline = int(codes.Internal), int(codes.Unavailable), int(codes.DeadlineExceeded)
	)
	for _, c := range []struct {
		name                   string
		grpc, headers, differs bool
		past                   seen
		status                 int
		want                   Decision
	}{
		{name: "1: a server error with no history", status: 500, want: Decision{Error, 0, 0}},
		{name: "2: a success with no history", status: 200, want: Decision{Unscored, 0, 0}},
		{name: "2: a client error with no history", status: 404, want: Decision{Unscored, 0, 0}},
		{name: "2: upgrades are no history", past: seen{101: 9}, status: 400, want: Decision{Unscored, 0, 0}},
		{name: "3: a server error after successes", past: seen{200: 10}, status: 503, want: Decision{Regressed, 0, 0}},
		{name: "3: successes had just 5%", past: seen{200: 1, 500: 19}, status: 502, want: Decision{Regressed, 0.95, 0}},
		{name: "3: redirects are successes", past: seen{301: 1, 500: 1}, status: 500, want: Decision{Regressed, 0.5, 0}},
		{name: "4: a usual client error", past: seen{200: 3, 404: 1}, status: 404, want: Decision{Mixed, 0.25, 0.25}},
		{name: "4: one that had just 5%", past: seen{200: 19, 404: 1}, status: 404, want: Decision{Mixed, 0.05, 0.05}},
		{name: "5: the same status", past: seen{200: 3, 301: 1}, status: 200, want: Decision{Pass, 0.75, 1}},
		{name: "5: a rare 2xx is usual", past: seen{201: 1, 404: 99}, status: 201, want: Decision{Pass, 0.01, 1}},
		{name: "5: only ever a client error", past: seen{404: 4}, status: 404, differs: true, want: Decision{Pass, 1, 1}},
		{name: "5: server errors are one status", past: seen{200: 1, 500: 24}, status: 503, want: Decision{Pass, 0.96, 1}},
		{name: "5: 304 and 206 count as 200 without headers", past: seen{304: 3, 206: 1}, status: 200, want: Decision{Pass, 1, 1}},
		{name: "6: a success after server errors", past: seen{500: 2, 504: 1}, status: 200, want: Decision{Fixed, 0, 1}},
		{name: "7: a server error after client errors", past: seen{404: 5}, status: 500, want: Decision{Regressed, 0, 0}},
		{name: "7: a new client error", past: seen{200: 5}, status: 404, want: Decision{Regressed, 0, 0}},
		{name: "7: a rare client error", past: seen{200: 24, 404: 1}, status: 404, want: Decision{Regressed, 0.04, 0}},
		{name: "8: another body", past: seen{200: 5}, status: 200, differs: true, want: Decision{Changed, 1, 0}},
		{name: "8: another success", past: seen{200: 5}, status: 302, want: Decision{Changed, 0, 0}},
		{name: "8: a rare redirect", past: seen{200: 99, 302: 1}, status: 302, want: Decision{Changed, 0.01, 0}},
		{name: "8: another client error", past: seen{404: 5}, status: 403, want: Decision{Changed, 0, 0}},
		{name: "8: a success after client errors", past: seen{403: 5, 500: 5}, status: 200, want: Decision{Changed, 0, 0}},
		{name: "8: a client error after server errors", past: seen{500: 5}, status: 400, want: Decision{Changed, 0, 0}},
		{name: "8: 304 is its own status with headers", headers: true, past: seen{304: 3}, status: 200, want: Decision{Changed, 0, 0}},

		{name: "gRPC 1", grpc: true, status: down, want: Decision{Error, 0, 0}},
		{name: "gRPC 2", grpc: true, status: ok, want: Decision{Unscored, 0, 0}},
		{name: "gRPC 3", grpc: true, past: seen{ok: 1}, status: deadline, want: Decision{Regressed, 0, 0}},
		{name: "gRPC 4", grpc: true, past: seen{ok: 1, notFound: 1}, status: notFound, want: Decision{Mixed, 0.5, 0.5}},
		{name: "gRPC 5", grpc: true, past: seen{ok: 1, notFound: 99}, status: ok, want: Decision{Pass, 0.01, 1}},
		{name: "gRPC 5, server errors", grpc: true, past: seen{int(codes.Unknown): 1, int(codes.DataLoss): 1}, status: internal, want: Decision{Pass, 1, 1}},
		{name: "gRPC 6", grpc: true, past: seen{internal: 1}, status: ok, want: Decision{Fixed, 0, 1}},
		{name: "gRPC 7", grpc: true, past: seen{ok: 1}, status: int(codes.Unimplemented), want: Decision{Regressed, 0, 0}},
		{name: "gRPC 8", grpc: true, past: seen{notFound: 1}, status: denied, want: Decision{Changed, 0, 0}},
	} {
		protocol := request.HTTP
		if c.grpc {
			protocol = request.GRPC
		}
		history := HistoryOf(groupOf(protocol, c.headers, request.Application, c.past))
		if got := history.Decide(c.status, c.differs); got != c.want {
			t.Errorf("row %s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestNoAnswerIsAnErrorWhateverTheHistory(t *testing.T) {
	r := Result{Err: errors.New("refused"), History: HistoryOf(groupOf(request.HTTP, false, request.Application, seen{500: 3}))}
	if r.Settle(); r.Decision != (Decision{Verdict: Error}) {
		t.Errorf("got %+v", r.Decision)
	}
}

func TestAnswersByOthersAreNoHistory(t *testing.T) {
	h := HistoryOf(groupOf(request.HTTP, false, request.Other, seen{502: 7, 499: 1}))
	if h.Usable() {
		t.Fatal("a balancer's answers are usable")
	}
	if h.Add(200); h.Decide(200, false) != (Decision{Pass, 1, 1}) || h.String() != "200" {
		t.Errorf("with the baseline's answer: %+v from %q", h.Decide(200, false), h.String())
	}
}

func TestEndpointsAreGuessedFromPaths(t *testing.T) {
	builder := collapse.NewBuilder(collapse.Config{})
	w := builder.NewWriter()
	add := func(times int, format string, args ...any) {
		for range times {
			w.Add(&request.Record{Method: "GET", Target: fmt.Sprintf(format, args...)})
		}
	}
	for i := range 400 {
		add(1, "/items/%d/reviews?page=2", i)
		add(1, "/blog/post-%c%c", 'a'+i%26, 'g'+i/26)
	}
	add(100, "/blog/feed")
	add(1, "/")
	add(1, "/v2/orders/3f2b8c1e-77aa-4d0b-9c55-0e1f2a3b4c5d")
	add(1, "/talks/conference-2012")
	add(1, "/login;jsessionid=hunter")
	w.Add(&request.Record{Method: "HEAD", Target: "/u/ann", Route: "GET /u/{name}"})
	table, _ := builder.Finish()

	var got []string
	for _, e := range NewEndpoints(table, nil).All {
		got = append(got, e.Name)
	}
	slices.Sort(got)
	want := []string{
		"GET /", "GET /blog/*", "GET /blog/feed", "GET /items/{id}/reviews", "GET /login;jsessionid=REDACTED",
		"GET /talks/conference-2012", "GET /v2/orders/{id}", "HEAD /u/{name}",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

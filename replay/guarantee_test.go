package replay_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scrub/scrub/internal/capturetest"
	"github.com/scrub/scrub/internal/event"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/choose"
)

// journal is what servers received.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(entry ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, strings.TrimSpace(strings.Join(entry, " ")))
}

func (j *journal) take() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := j.entries
	j.entries = nil
	slices.Sort(entries)
	return entries
}

func TestReplaySendsOnlyWhatItWasToldAndAccountsForEveryRecord(t *testing.T) {
	var got journal
	// Production is named by every record, by a redirect and as a proxy.
	production := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) { got.add("PRODUCTION", r.RequestURI) })
	productionHost := strings.TrimPrefix(production, "http://")
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		t.Setenv(name, production)
	}
	httpTarget := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Host == productionHost {
			got.add("PRODUCTION'S HOST")
		}
		got.add(r.Method, r.RequestURI, r.Header.Get("Authorization"))
		http.Redirect(w, r, production, http.StatusFound)
	})
	grpcTarget := capturetest.Serve(t, func(_ context.Context, method string, _ [][]byte) ([][]byte, error) {
		got.add(method)
		return nil, nil
	})

	var web, rpc capturetest.Capture
	request := func(method, target string) *scrubv1.CapturedCall {
		call := capturetest.HTTP(method, target, 302, "")
		call.GetHttp().Host = productionHost
		web.Add(call)
		return call
	}
	edited := func(edit func(*scrubv1.CapturedCall), method, target string) {
		call := request(method, target)
		web.Events = web.Events[:len(web.Events)-1]
		edit(call)
		web.Add(call)
	}
	lost := func(part scrubv1.CapturePart, name string) func(*scrubv1.CapturedCall) {
		return func(call *scrubv1.CapturedCall) { capturetest.Redact(call, part, name) }
	}
	request("GET", "/a")
	request("GET", "/a")
	request("GET", production+"/absolute")
	request("HEAD", "/h")
	request("POST", "/post")
	request("DELETE", "/delete")
	edited(func(c *scrubv1.CapturedCall) {
		c.GetHttp().RequestHeaders = []*scrubv1.CapturedHeader{capturetest.Header("x-http-method-override", "DELETE")}
	}, "GET", "/override")
	edited(lost(scrubv1.CapturePart_CAPTURE_PART_REQUEST_HEADER, "authorization"), "GET", "/private")
	edited(lost(scrubv1.CapturePart_CAPTURE_PART_REQUEST_QUERY, "token"), "GET", "/signed")
	web.Events = append(web.Events, event.Event{Key: "capture.q1.http", Time: capturetest.Start, Data: json.RawMessage(`{"http":7}`)})
	for _, method := range []string{capturetest.Get, capturetest.Buy, capturetest.Buy} {
		call := capturetest.GRPC(method, capturetest.Items(`{}`), nil)
		call.GetGrpc().Authority = productionHost
		rpc.Add(call)
	}

	type counts = map[string]int64
	reads := []string{"GET /a", "GET /absolute", "HEAD /h"}
	byDefault := counts{"write": 2, "method_override": 1, "redacted_header": 1, "redacted": 1, "malformed": 1}
	for _, c := range []struct {
		name    string
		grpc    bool
		config  replay.Config
		sent    []string
		skipped counts
	}{
		{name: "by default", sent: reads, skipped: byDefault},
		{name: "an open glob", config: replay.Config{Choose: choose.Config{Methods: []string{"*"}}}, sent: reads, skipped: byDefault},
		{name: "a dry run", config: replay.Config{DryRun: true}, skipped: byDefault},
		{name: "a named write", config: replay.Config{Choose: choose.Config{Methods: []string{"POST"}}},
			sent: []string{"POST /post"}, skipped: counts{"other_method": 8, "malformed": 1}},
		{name: "a limit", config: replay.Config{Limit: 1}, sent: reads[:1],
			skipped: counts{"over_limit": 2, "write": 2, "method_override": 1, "redacted_header": 1, "redacted": 1, "malformed": 1}},
		{name: "everything", config: replay.Config{Choose: choose.Config{AllowWrites: true}, Headers: []string{"Authorization: me"}},
			sent:    []string{"DELETE /delete me", "GET /a me", "GET /absolute me", "GET /override me", "GET /private me", "HEAD /h me", "POST /post me"},
			skipped: counts{"redacted": 1, "malformed": 1}},
		{name: "gRPC by default", grpc: true, sent: []string{capturetest.Get}, skipped: counts{"write": 2}},
		{name: "a whole service", grpc: true, config: replay.Config{Choose: choose.Config{Methods: []string{"test.v1.Store/*"}}},
			sent: []string{capturetest.Get}, skipped: counts{"write": 2}},
		{name: "a named gRPC write", grpc: true, config: replay.Config{Choose: choose.Config{Methods: []string{"Buy"}}},
			sent: []string{capturetest.Buy}, skipped: counts{"other_method": 1}},
	} {
		records := int64(10)
		if c.config.Archive, c.config.Target = web.Save(t), httpTarget; c.grpc {
			c.config.Archive, c.config.Target, records = rpc.Save(t), grpcTarget, 3
		}
		r := run(t, c.config)
		if sent := got.take(); !slices.Equal(sent, c.sent) {
			t.Errorf("%s: servers got %q, want %q", c.name, sent, c.sent)
		}
		accounted := r.Used
		for _, n := range r.Skipped {
			accounted += n
		}
		if r.Read != records || accounted != records || !maps.Equal(r.Skipped, c.skipped) {
			t.Errorf("%s: read %d, used %d, skipped %v", c.name, r.Read, r.Used, r.Skipped)
		}
		if !c.config.DryRun && (r.Traffic != r.Used || r.Sent != int64(len(c.sent))) {
			t.Errorf("%s: %d results stand for %d of %d records", c.name, r.Sent, r.Traffic, r.Used)
		}
	}
}

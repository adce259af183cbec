package replay_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/capturetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
	"github.com/scrub/scrub/replay"
)

// site answers by a request's headers, with the given price.
func site(t *testing.T, price int) string {
	return serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("If-None-Match") != "":
			w.WriteHeader(http.StatusNotModified)
		case r.Header.Get("Accept") != "":
			w.WriteHeader(http.StatusNotAcceptable)
		default:
			fmt.Fprintf(w, `{"price":%d,"language":%q}`, price, r.Header.Get("Accept-Language"))
		}
	})
}

func withHeader(name string, status int, body string) *scrubv1.CapturedCall {
	call := capturetest.HTTP("GET", "/", status, body)
	call.GetHttp().RequestHeaders = []*scrubv1.CapturedHeader{capturetest.Header(name, "x")}
	return call
}

func TestARareHeaderDecidesNoVerdict(t *testing.T) {
	plain := slices.Repeat([]*scrubv1.CapturedCall{capturetest.HTTP("GET", "/", 200, `{"price":5,"language":""}`)}, 20)
	archive := new(capturetest.Capture).Add(withHeader("if-none-match", 304, "")).Add(plain...).
		Add(withHeader("accept-language", 200, `{"price":5,"language":"x"}`)).Add(plain...).Save(t)
	for _, speed := range []float64{0, 1000} {
		if got := findings(run(t, replay.Config{Archive: archive, Target: site(t, 5), Speed: speed})); got != nil {
			t.Errorf("speed %g, the same build: %q", speed, got)
		}
		if got := findings(run(t, replay.Config{Archive: archive, Target: site(t, 6), Speed: speed})); !slices.Equal(got, []string{"changed: price changed"}) {
			t.Errorf("speed %g, another price: %q", speed, got)
		}
	}
}

func TestABodyThatWasNotCapturedIsListed(t *testing.T) {
	page := capturetest.Redact(capturetest.HTTP("GET", "/", 200, ""), scrubv1.CapturePart_CAPTURE_PART_RESPONSE_BODY, "")
	config := replay.Config{Target: site(t, 5), Archive: new(capturetest.Capture).
		Add(withHeader("accept", 406, ""), withHeader("if-none-match", 304, "")).Add(slices.Repeat([]*scrubv1.CapturedCall{page}, 40)...).Save(t)}
	r := run(t, config)
	if ignored := r.Endpoints[0].Ignored; r.Failure != "" || len(ignored) != 1 || ignored[0].Pattern != "(body)" {
		t.Errorf("found %q, and ignored %v", findings(r), ignored)
	}
	config.Baseline = site(t, 5)
	if ignored := run(t, config).Endpoints[0].Ignored; len(ignored) > 0 {
		t.Errorf("with a baseline, ignored %v", ignored)
	}
}

func TestRangesTeachNoNoise(t *testing.T) {
	archive := new(capturetest.Capture).Add(
		withHeader("range", 206, "ab"), withHeader("range", 206, "cd"), capturetest.HTTP("GET", "/", 200, "abcd")).Save(t)
	target := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "abXd") })
	if got := findings(run(t, replay.Config{Archive: archive, Target: target})); !slices.Equal(got, []string{"changed: (body) changed"}) {
		t.Errorf("found %q", got)
	}
}

func TestAnArchiveGivenAsALogIsExplained(t *testing.T) {
	_, err := replay.Run(t.Context(), replay.Config{Sources: []string{archiveOf(t, "http", "a")}, DryRun: true})
	if err == nil || !strings.Contains(err.Error(), "--archive") {
		t.Errorf("got %v", err)
	}
}

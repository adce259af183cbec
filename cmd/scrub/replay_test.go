package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/scrub/scrub/internal/capturetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
	"github.com/scrub/scrub/replay"
)

// replayed is what a replay printed and wrote.
type replayed struct {
	status                  int
	stdout, stderr, summary string
}

func runReplay(ctx context.Context, t *testing.T, stdin string, args ...string) replayed {
	t.Helper()
	var stdout, stderr bytes.Buffer
	summary := filepath.Join(t.TempDir(), "summary.json")
	status := run(ctx, append([]string{"replay", "--timeout", "1m", "--summary", summary}, args...), strings.NewReader(stdin), &stdout, &stderr)
	written, _ := os.ReadFile(summary) // there may be none
	return replayed{status, stdout.String(), stderr.String(), string(written)}
}

func replayTarget(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func accessLog(requests ...string) (log string) {
	for _, r := range requests {
		target, status, _ := strings.Cut(r, " ")
		log += fmt.Sprintf("192.0.2.1 - - [26/Nov/2026:10:30:00 +0000] \"GET %s HTTP/1.1\" %s 5 \"-\" \"curl\"\n", target, status)
	}
	return log
}

func TestReplayRowsAndSummaryAsJSON(t *testing.T) {
	target := replayTarget(t, func(http.ResponseWriter, *http.Request) {})
	log := accessLog("/a?y=1&x=2 200", "/a?x=2&y=1 200", "/a?x=2&y=1 304", "/a?x=2&y=1 301") + "nonsense\n"
	const row = `"method":"GET","host":"","url":"/a?x=2&y=1","user_agent":"curl","seen":{"200":2,"301":1,"304":1},"count":4`
	const counts = `"read":5,"used":4,"skipped":{"malformed":1},"distinct":1`
	for flag, want := range map[string][2]string{
		"--dry-run":          {`{` + row + `}`, `{` + counts + `,"verdicts":{},"score":null}`},
		"--target=" + target: {`{` + row + `,"status":"200","match":0.75,"score":1,"verdict":"pass","diffs":[]}`, `{` + counts + `,"verdicts":{"pass":1},"score":1}`},
	} {
		r := runReplay(t.Context(), t, log, "-", flag, "--format", "json")
		for i, text := range []string{r.stdout, r.summary} {
			var got, fields map[string]any
			if json.Unmarshal([]byte(text), &got) != nil || json.Unmarshal([]byte(want[i]), &fields) != nil || r.status != exitOK {
				t.Fatalf("%s: %+v", flag, r)
			}
			for name, value := range fields {
				if have, ok := got[name]; !ok || !reflect.DeepEqual(have, value) {
					t.Errorf("%s: %s is %v, want %v", flag, name, have, value)
				}
			}
		}
	}
}

func TestReplayExitStatus(t *testing.T) {
	target := replayTarget(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/a/0" {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	gone := httptest.NewServer(nil)
	gone.Close()
	archive := new(capturetest.Capture).Add(capturetest.HTTP("GET", "/a/1", 200, "")).Save(t)
	damaged := new(capturetest.Capture).Add(capturetest.HTTP("GET", "/a/1", 200, "")).Save(t)
	if err := os.WriteFile(filepath.Join(damaged, "2026", "11", "26", "torn.gz"), []byte("\x1f\x8b\x08"), 0o600); err != nil {
		t.Fatal(err)
	}
	good, bad := accessLog("/a/1 200"), accessLog("/a/1 200", "/a/1 200", "/a/1 200", "/a/0 200")
	for _, c := range []struct {
		stdin, args string
		status      int
		says        string
	}{
		{good, "-", exitOK, "1 pass"},
		{bad, "-", exitFailed, "status 502, was 200\n    $ curl -i -H 'User-Agent: curl' " + target + "/a/0"},
		{bad, "- --min-score 0.75", exitOK, "Score 0.7500"},
		{bad, "- --min-score 0.8", exitFailed, "is below 0.8"},
		{"", "--archive " + archive + " --from 2026-11-26 --to 2026-11-26", exitOK, "Time range: "},
		{"", "--archive " + damaged, exitIncomplete, "torn.gz"},
		{"", "--archive " + archive + " --from 2026-11-27 --to 2026-11-28", exitError, "holds no captured calls in the time range"},
		{"", "--archive " + archive + " --from 2026-11-27 --to 2026-11-25", exitError, "reversed"},
		{"", "--archive " + archive + " --service other", exitError, "nothing to send"},
		{accessLog("/a/1 499"), "-", exitError, "nothing was scored"},
		{good, "- --target " + gone.URL, exitError, "cannot be reached"},
		{good, "- --baseline " + gone.URL, exitError, "--baseline"},
		{good, "- --target=", exitError, "missing --target"},
		{good, "- --target staging", exitError, "neither host:port nor a URL"},
		{good, "- --sample 10", exitError, "such as 10%"},
		{good, "- --min-score 99", exitError, "from 0 to 1"},
		{good, "- --concurrency 0", exitError, "--concurrency"},
		{good, "- --speed -1", exitError, "--speed"},
		{good, "- --header nocolon", exitError, "Name: value"},
		{good, "- --ignore a..b", exitError, "empty name"},
		{good, "- --report r.pdf", exitError, ".html"},
		{good, "- --report " + filepath.Join(archive, "none", "r.xml"), exitError, "--report"},
		{good, "- --target-ca ca.pem", exitError, "https://"},
	} {
		r := runReplay(t.Context(), t, c.stdin, append([]string{"--target", target}, strings.Fields(c.args)...)...)
		if r.status != c.status || !strings.Contains(r.stdout+r.stderr, c.says) {
			t.Errorf("%s: want status %d and %q, got %d\n%s%s", c.args, c.status, c.says, r.status, r.stdout, r.stderr)
		}
	}
}

func TestReplayNeverWritesOverALog(t *testing.T) {
	log := filepath.Join(t.TempDir(), "access.log")
	if err := os.WriteFile(log, []byte(accessLog("/ 200")), 0o600); err != nil {
		t.Fatal(err)
	}
	r := runReplay(t.Context(), t, "", log, "--dry-run", "--summary", log)
	if kept, _ := os.ReadFile(log); r.status != exitError || string(kept) != accessLog("/ 200") {
		t.Errorf("got %+v, and the log holds %q", r, kept)
	}
}

func TestInterruptedReplayPrintsTheReportSoFar(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	target := replayTarget(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/second" {
			interrupt()
			<-r.Context().Done()
		}
	})
	r := runReplay(ctx, t, accessLog("/first 200", "/second 200"), "-", "--target", target, "--concurrency", "1")
	if r.status != exitIncomplete || !strings.Contains(r.stdout, "GET /first") || !strings.Contains(r.summary, "interrupted after 1 of 2") {
		t.Errorf("got %+v", r)
	}
}

// everyOutput replays once for each format, and returns all that was printed and written.
func everyOutput(t *testing.T, stdin string, args ...string) map[string]string {
	outputs, dir := map[string]string{}, t.TempDir()
	for format, report := range map[string]string{"table": "r.html", "json": "r.xml", "csv": "r.html"} {
		r := runReplay(t.Context(), t, stdin, append(args, "--format", format, "--report", filepath.Join(dir, report))...)
		written, err := os.ReadFile(filepath.Join(dir, report))
		if r.status != exitFailed || err != nil {
			t.Fatalf("%+v, %v", r, err)
		}
		dry := runReplay(t.Context(), t, stdin, append(args, "--format", format, "--dry-run")...)
		outputs[format], outputs["dry "+format], outputs["stderr"], outputs["summary"], outputs[report] = r.stdout, dry.stdout, r.stderr, r.summary, string(written)
	}
	return outputs
}

func TestReplayShowsNoSecret(t *testing.T) {
	answering := func(secret string) string {
		return replayTarget(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"access_token":"hunter%s","next":"/n?page=%[1]s&signature=hunter","%[1]s":{"password":"hunter"}}`, secret)
		})
	}
	const har = `{"log":{"version":"1.2","entries":[
	{"startedDateTime":"2026-11-26T10:30:00Z","request":{"method":"POST","url":"http://shop/a;jsessionid=hunter?api_key=hunter",
	 "headers":[{"name":"Cookie","value":"hunter"},{"name":"Referer","value":"http://shop/?token=hunter"}],
	 "postData":{"mimeType":"application/json","text":"{\"user\":{\"newPassword\":\"hunter\"}}"}},"response":{"status":200}},
	{"startedDateTime":"2026-11-26T10:30:00Z","request":{"method":"POST","url":"http://shop/form",
	 "headers":[{"name":"Content-Type","value":"application/x-www-form-urlencoded"}],"postData":{"text":"a=1&password=hunter"}},"response":{"status":200}},
	{"startedDateTime":"2026-11-26T10:30:00Z","request":{"method":"POST","url":"http://shop/xml",
	 "postData":{"text":"<password>hunter</password>"}},"response":{"status":200}}]}}`
	outputs := everyOutput(t, har, "-", "--allow-writes", "--header", "Authorization: Bearer hunter", "--target", answering("new"), "--baseline", answering("old"))

	// A capture has lost its secrets, but the target's answers have not.
	call := capturetest.GRPC(capturetest.Get, capturetest.Items(`{"id":"a"}`), capturetest.Items(`{"name":"old"}`))
	capturetest.Redact(call, scrubv1.CapturePart_CAPTURE_PART_RESPONSE_BODY, "trace_id")
	capturetest.Redact(call, scrubv1.CapturePart_CAPTURE_PART_REQUEST_HEADER, "x-badge")
	target := capturetest.Serve(t, func(context.Context, string, [][]byte) ([][]byte, error) {
		return capturetest.Items(`{"trace_id":"hunter","session_token":"hunter","parts":[{"holder":"hunter"}]}`), nil
	})
	for name, text := range everyOutput(t, "", "--archive", new(capturetest.Capture).Add(call).Save(t), "--target", target, "--header", "x-badge: hunter") {
		outputs["gRPC "+name] = text
	}
	for name, text := range outputs {
		if strings.Contains(text, "hunter") || !strings.Contains(text, "REDACTED") && !strings.Contains(name, "stderr") && !strings.Contains(name, "gRPC dry") {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}

func TestReplayMasksALineThatItQuotes(t *testing.T) {
	if r := runReplay(t.Context(), t, "fetched /a?token=hunter\n", "-", "--dry-run"); !strings.Contains(r.stderr, "token=REDACTED") || strings.Contains(r.summary, "hunter") {
		t.Errorf("got %+v", r)
	}
}

func TestHostileTextStaysTextInAReplay(t *testing.T) {
	const hostile = "<script>alert(1)</script>\"'><img/src=x>]]>\x1b[2J\u009b\u202e\r\n"
	quoted, _ := json.Marshal(hostile)
	call := capturetest.HTTP("GET", "/"+hostile, 200, fmt.Sprintf(`{"=1+1":%s}`, quoted))
	call.GetHttp().RequestHeaders = []*scrubv1.CapturedHeader{capturetest.Header("user-agent", "=cmd|' /C calc'!A0")}
	call.GetHttp().Route = "/" + hostile
	target := replayTarget(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{%s:1}`, quoted) })
	outputs := everyOutput(t, "", "--archive", new(capturetest.Capture).Add(call).Save(t), "--target", target)

	for name, text := range outputs {
		if name == "csv" || name == "dry csv" { // a quoted cell may hold line breaks
			text = strings.ReplaceAll(text, "\r", "")
		}
		if strings.ContainsAny(text, "\x1b\u009b\u202e\r") {
			t.Errorf("%s has control characters: %q", name, text)
		}
	}
	records, err := csv.NewReader(strings.NewReader(outputs["csv"])).ReadAll()
	if err != nil || len(records) != 2 {
		t.Fatalf("CSV: %q, %v", records, err)
	}
	for _, cell := range records[1] {
		if strings.HasPrefix(cell, "=") {
			t.Errorf("a cell is a formula: %q", cell)
		}
	}
	var row struct{ URL string }
	if err := json.Unmarshal([]byte(outputs["json"]), &row); err != nil || row.URL != "/"+hostile {
		t.Errorf("JSON has %q, %v", row.URL, err)
	}
	var junit struct {
		Failure string `xml:"testsuite>testcase>failure"`
	}
	if err := xml.Unmarshal([]byte(outputs["r.xml"]), &junit); err != nil || !strings.Contains(junit.Failure, "<script>alert(1)") {
		t.Errorf("JUnit has %q, %v", junit.Failure, err)
	}
	checkInertPage(t, outputs["r.html"], "<script>alert(1)</script>")
}

// checkInertPage holds that a page runs and loads nothing, and shows text.
func checkInertPage(t *testing.T, page, text string) {
	shown := false
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		shown = shown || token.Type == html.TextToken && strings.Contains(token.Data, text)
		if token.Type != html.TextToken && (token.Data == "script" || token.Data == "img" || token.Data == "link") {
			t.Errorf("the page has %s", token)
		}
		for _, a := range token.Attr {
			if a.Key == "src" || strings.HasPrefix(a.Key, "on") || a.Key == "href" && !strings.HasPrefix(a.Val, "#") {
				t.Errorf("the page has %s", token)
			}
		}
	}
	if !shown {
		t.Errorf("the page does not show %q", text)
	}
}

func TestReplayBar(t *testing.T) {
	start := time.Unix(0, 0)
	bar := replayBar{progress: new(replay.Progress), since: start}
	expect := func(seconds time.Duration, want string) {
		t.Helper()
		if got := bar.line(start.Add(seconds * time.Second)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	p := bar.progress
	p.Reading.Records.Store(5000)
	expect(2, "Reading 5,000 records · 2,500/s")
	p.Planned.Store(4000)
	expect(3, "Sending ░░░░░░░░░░░░░░░░ 0 of 4,000 · 0 failed")
	p.Sent.Store(1000)
	p.Failed.Store(7)
	expect(13, "Sending ████░░░░░░░░░░░░ 1,000 of 4,000 · 7 failed · 100/s · 30s left")
}

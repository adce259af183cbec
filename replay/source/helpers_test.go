package source_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/source"
)

// outcome is a sink that keeps everything.
type outcome struct {
	records []*request.Record
	tally   request.Tally
}

func (o *outcome) Add(r *request.Record) {
	o.records = append(o.records, r.Clone(nil))
	o.tally.Used++
}

func (o *outcome) Skip(why request.Reason, at request.Origin) { o.tally.Skip(why, at, 1) }

func (o *outcome) Damaged(at request.Origin, err error) {
	o.tally.Damaged = append(o.tally.Damaged, request.Damage{At: at, Err: err})
}

// tryRead reads on the given number of workers, and returns the records in order of origin.
func tryRead(t testing.TB, config source.Config, workers int) (*outcome, error) {
	t.Helper()
	logs, err := source.New(config)
	if err != nil {
		return nil, err
	}
	sinks := make([]request.Sink, workers)
	for i := range sinks {
		sinks[i] = new(outcome)
	}
	err = logs.Read(t.Context(), sinks, new(request.Progress))
	all := new(outcome)
	for _, sink := range sinks {
		all.records = append(all.records, sink.(*outcome).records...)
		all.tally.Merge(&sink.(*outcome).tally)
	}
	slices.SortFunc(all.records, func(a, b *request.Record) int { return a.Origin.Compare(b.Origin) })
	return all, err
}

func mustRead(t testing.TB, config source.Config) *outcome {
	t.Helper()
	o, err := tryRead(t, config, 3)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func stdin(text string) source.Config {
	return source.Config{Locations: []string{"-"}, Stdin: strings.NewReader(text)}
}

func readText(t testing.TB, text string) *outcome {
	t.Helper()
	return mustRead(t, stdin(text))
}

// brief spells a record as "METHOD scheme|host|target status", with a "!" for
// an answer that the application did not give and a "-" for none.
func brief(r *request.Record) string {
	status := [...]string{"-", "%s", "%s!"}[r.Answer.By]
	if r.Answer.By != request.Unrecorded {
		status = fmt.Sprintf(status, r.Protocol.StatusText(r.Answer.Status))
	}
	return fmt.Sprintf("%s %s|%s|%s %s", r.Method, r.Scheme, r.Host, r.Target, status)
}

// summary is each record in brief, and then "reason=count" for the skipped.
func (o *outcome) summary() []string {
	var lines []string
	for _, r := range o.records {
		lines = append(lines, brief(r))
	}
	for _, s := range o.tally.Skipped {
		lines = append(lines, fmt.Sprintf("%s=%d", s.Name, s.Count))
	}
	return lines
}

func equal[T any](t testing.TB, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func instant(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // a buffer cannot fail
	_ = w.Close()
	return b.String()
}

// folder writes files under a new directory, which it returns.
func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Each of these returns one line, given the part that tests vary.

func combinedLine(front, rest string) string {
	return front + " [26/Nov/2026:10:30:00 +0100] " + rest
}

func getLine(target string) string {
	return combinedLine("192.0.2.1 - -", `"GET `+target+` HTTP/1.1" 200 5 "-" "probe/1.0"`) + "\n"
}

func elbLine(statuses, rest string) string {
	return "2026-11-26T10:30:00.250000Z front 192.0.2.1:5000 10.0.0.1:80 0.00005 0.0125 0.00004 " + statuses + " 0 57 " + rest
}

func albLine(statuses, requestLine string) string {
	return "h2 2026-11-26T10:30:02.000000Z app/front/1a2b [2001:db8::1]:5000 10.0.0.1:80 0.001 1.500 0.002 " + statuses +
		` 34 366 "` + requestLine + `" "probe \x22one\x22" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 arn:aws:group/web "Root=1-5" ` +
		`"sni.example.com" "arn:aws:cert" 0 2026-11-26T10:30:00.123000Z "forward" "-" "-" "10.0.0.1:80" "200" "-" "-"`
}

const cloudFrontHeader = "#Version: 1.0\n#Fields: date time cs-method cs(Host) cs-uri-stem sc-status cs(User-Agent) " +
	"cs-uri-query x-host-header cs-protocol time-taken x-edge-detailed-result-type\n"

func cloudFrontLine(path, query, status, result string) string {
	return strings.Join([]string{"2026-11-26", "10:30:00", "GET", "d1.cloudfront.net", path, status,
		"probe%20(one)", query, "WWW.example.com", "https", "0.250", result}, "\t")
}

func envoyLine(middle string) string {
	return `[2026-11-26T10:30:00.310Z] ` + middle + ` "192.0.2.1" "probe/1.0" "5c1d" "api.example.com:443" "10.0.0.1:80"`
}

func caddyLine(ts, headers string) string {
	return `{"level":"info","ts":` + ts + `,"logger":"http.log.access.log0","msg":"handled request","request":{"method":"GET",` +
		`"host":"www.example.com","uri":"/a?b=1\u0026c","headers":{` + headers + `},"tls":{"version":772}},"duration":0.5,"status":200}`
}

const monkeys = "\n🐵🙈🙉\n"

const gorText = "1 a1 1795689000000000000 0\nGET /a?b HTTP/1.1\r\nHost: www.example.com:80\r\nUser-Agent: probe/1.0\r\n\r\n" + monkeys +
	"1 b2 1795689000100000000\nPOST /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n" + monkeys +
	"2 a1 1795689000002000000 1000000\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok" + monkeys +
	"1 c3 1795689000200000000\nPUT /c HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc"

const harText = `{
 "log": {"version": "1.2", "pages": [{"id": "entries"}], "entries": [
  {"startedDateTime": "2026-11-26T11:30:00.5+01:00", "time": 90, "timings": {"connect": 50, "wait": 30, "receive": 10},
   "request": {"method": "GET", "url": "https://192.0.2.1/a%2Fb?x=1#top", "bodySize": -1,
    "headers": [{"name": ":authority", "value": "www.example.com"}, {"name": ":path", "value": "/a"}, {"name": "user-agent", "value": "probe/1.0"}]},
   "response": {"status": 200, "headers": [{"name": "Content-Encoding", "value": "br"}, {"name": "ETag", "value": "7"}],
    "content": {"size": 2, "text": "b2s=", "encoding": "base64"}}},
  {"startedDateTime": "2026-11-26T10:29:00Z",
   "request": {"method": "POST", "url": "http://www.example.com:8080",
    "postData": {"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "q", "value": "a b&c"}]}},
   "response": {"status": 0}}
 ]}
}`

// textSamples has a small input in every format that is text.
var textSamples = map[string]string{
	"combined":   getLine("/a") + combinedLine("192.0.2.1 - -", `"GET /b HTTP/1.0" 404 -`) + "\n",
	"elb":        elbLine("200 200", `"GET http://a.example.com:80/a HTTP/1.1" "probe" - -`) + "\n" + elbLine("404 404", `"GET http://a.example.com:80/b HTTP/1.1"`) + "\n",
	"alb":        albLine("200 200", "GET https://a.example.com:443/a HTTP/2.0") + "\n" + albLine("502 -", "GET https://a.example.com:443/b HTTP/2.0") + "\n",
	"cloudfront": cloudFrontHeader + cloudFrontLine("/a", "-", "200", "Hit") + "\n" + cloudFrontLine("/b", "x=%2520", "301", "Redirect") + "\n",
	"envoy":      envoyLine(`"GET /a HTTP/2" 200 - 0 5 12 11`) + "\n" + envoyLine(`"GET /b HTTP/2" 503 UF 0 5 12 -`) + "\n",
	"caddy":      caddyLine("1795689000.5", `"Accept":["*/*"]`) + "\n" + caddyLine("1795689001.5", `"Cookie":["REDACTED"]`) + "\n",
	"har":        harText,
	"gor":        gorText,
}

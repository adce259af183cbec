package source_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/scrub/scrub/replay/request"
)

func TestLines(t *testing.T) {
	const client = "192.0.2.1 - -"
	const get = `"GET /a HTTP/1.1" 200 5`
	tests := []struct{ format, name, line, want string }{
		{"combined", "common", combinedLine(client, get), "GET ||/a 200"},
		{"combined", "IPv6", combinedLine("2001:db8::1 - -", get), "GET ||/a 200"},
		{"combined", "IPv6 in brackets", combinedLine("[2001:db8::1] - -", get), "GET ||/a 200"},
		{"combined", "address list", combinedLine("192.0.2.1, 10.0.0.1, 10.0.0.2 - -", get), "GET ||/a 200"},
		{"combined", "quoted address list", combinedLine(`"192.0.2.1, 10.0.0.1" 10.0.0.2 - -`, get), "GET ||/a 200"},
		{"combined", "two addresses", combinedLine("192.0.2.1 10.0.0.2 - -", get), "GET ||/a 200"},
		{"combined", "user with a space", combinedLine("client.example.net - a user", get), "GET ||/a 200"},
		{"combined", "syslog prefix", combinedLine("Nov 26 10:30:00 web-1 nginx[12]: "+client, get), "GET ||/a 200"},
		{"combined", "virtual host", combinedLine("WWW.example.com:443 "+client, get), "GET https|www.example.com|/a 200"},
		{"combined", "virtual host and list", combinedLine("example.com:81 10.0.0.1, "+client, get), "GET |example.com:81|/a 200"},
		{"combined", "ISO time", client + ` [2026-11-26T10:30:00+01:00] ` + get, "GET ||/a 200"},
		{"combined", "nginx escapes", getLine(`/\x22a\x5Cb\xFF`), "GET ||/\"a\\b\xff 200"},
		{"combined", "Apache escapes", getLine(`/\" a\\\t\xe4`), "GET ||/\" a\\\t\xe4 200"},
		{"combined", "unescaped quote", getLine(`/a"b"`), `GET ||/a"b" 200`},
		{"combined", "awkward bytes", getLine("//a/../b%2F c|d;e%?f=%zz&\xff"), "GET ||//a/../b%2F c|d;e%?f=%zz&\xff 200"},
		{"combined", "bare question mark", getLine("/a?"), "GET ||/a? 200"},
		{"combined", "whole URL", getLine("http://u:p@Other.example.com?q"), "GET http|other.example.com|/?q 200"},
		{"combined", "HTTP/0.9", combinedLine(client, `"GET /a" 200 5`), "GET ||/a 200"},
		{"combined", "asterisk", combinedLine(client, `"OPTIONS * HTTP/1.0" 200 -`), "OPTIONS ||* 200"},
		{"combined", "client left", combinedLine(client, `"GET /a HTTP/1.1" 499 0`), "GET ||/a 499!"},
		{"combined", "upgrade", combinedLine(client, `"GET /a HTTP/1.1" 101 0`), "GET ||/a 101!"},
		{"combined", "cut in the agent", combinedLine(client, get+` "-" "Mozil`), "GET ||/a 200"},
		{"combined", "cut in the request", combinedLine(client, `"GET /a`), "malformed=1"},
		{"combined", "cut in the status", combinedLine(client, `"GET /a HTTP/1.1" 20`), "malformed=1"},
		{"combined", "bad date", client + ` [31/Feb/2026:10:30:00 +0000] ` + get, "malformed=1"},
		{"combined", "bad hour", client + ` [01/Feb/2026:25:30:00 +0000] ` + get, "malformed=1"},
		{"combined", "dash", combinedLine(client, `"-" 408 -`), "not_a_request=1"},
		{"combined", "empty", combinedLine(client, `"" 400 0 "-" "-"`), "not_a_request=1"},
		{"combined", "TLS handshake", combinedLine(client, `"\x16\x03\x01 /" 400 0`), "not_a_request=1"},
		{"combined", "HTTP/2 preface", combinedLine(client, `"PRI * HTTP/2.0" 400 0`), "not_a_request=1"},
		{"combined", "tunnel", combinedLine(client, `"CONNECT example.com:443 HTTP/1.1" 405 0`), "tunnel=1"},

		{"elb", "old line", elbLine("200 200", `"GET http://a.example.com:80/a?b HTTP/1.1"`), "GET http|a.example.com|/a?b 200"},
		{"elb", "other port", elbLine("200 200", `"GET https://a.example.com:80/ HTTP/1.1" "-" - -`), "GET https|a.example.com:80|/ 200"},
		{"elb", "escapes", elbLine("200 200", `"GET http://a:80/\"x\" y\t HTTP/1.1" "-" - -`), `GET http|a|/"x" y\t 200`},
		{"elb", "no backend", elbLine("503 0", `"GET http://a:80/ HTTP/1.1" "-" - -`), "GET http|a|/ 503!"},
		{"elb", "TCP", elbLine("- -", `"- - - " "-" - -`), "not_a_request=1"},

		{"alb", "IPv6 host", albLine("200 200", "GET https://[2001:db8::2]:443/a HTTP/2.0"), "GET https|[2001:db8::2]|/a 200"},
		{"alb", "escapes", albLine("200 200", `GET http://a:80//\x22b c HTTP/1.1`), `GET http|a|//"b c 200`},
		{"alb", "own answer", albLine("301 -", "GET http://a:80/ HTTP/1.1"), "GET http|a|/ 301!"},
		{"alb", "changed answer", albLine("502 200", "GET http://a:80/ HTTP/1.1"), "GET http|a|/ 502!"},
		{"alb", "no answer", albLine("- -", "GET http://a:80/ HTTP/1.1"), "GET http|a|/ -"},
		{"alb", "bad request", albLine("400 -", "- http://lb:80- -"), "not_a_request=1"},
		{"alb", "no path", albLine("400 -", "GET http://lb:80- HTTP/1.1"), "not_a_request=1"},
		{"alb", "network balancer", "tls 2.0 2026-11-26T10:30:00 net/front/1a2b 3c 192.0.2.1:5000 10.0.0.1:443 5 2", "not_a_request=1"},

		{"cloudfront", "one layer", cloudFrontLine("/a%252Cb%2F%7C", "x=%2520%2C%E4%", "200", "Miss"), "GET https|www.example.com|/a%2Cb%2F|?x=%20%2C\xe4% 200"},
		{"cloudfront", "client left", cloudFrontLine("/", "-", "000", "ClientCommError"), "GET https|www.example.com|/ 0!"},
		{"cloudfront", "no origin", cloudFrontLine("/", "-", "502", "OriginDnsError"), "GET https|www.example.com|/ 502!"},
		{"cloudfront", "origin's error", cloudFrontLine("/", "-", "500", "Error"), "GET https|www.example.com|/ 500"},
		{"cloudfront", "cut in the query", "2026-11-26\t10:30:00\tGET\td1\t/a\t200\t-\tx=1", "truncated=1"},

		{"envoy", "own answer", envoyLine(`"GET /a HTTP/1.1" 503 UH 0 19 0 -`), "GET |api.example.com|/a 503!"},
		{"envoy", "client left", envoyLine(`"GET /a HTTP/2" 0 DC 0 0 40 -`), "GET |api.example.com|/a 0!"},
		{"envoy", "no escapes", envoyLine(`"GET /\x41"b" HTTP/2" 200 - 0 0 4 3`), `GET |api.example.com|/\x41"b" 200`},
		{"envoy", "backslash before a quote", strings.Replace(envoyLine(`"GET /a HTTP/2" 200 - 0 0 4 3`), "1.0", `\`, 1), "GET |api.example.com|/a 200"},
		{"envoy", "Istio", envoyLine(`"GET /a HTTP/1.1" 418 - via_upstream - "-" 0 135 4 4`) + ` outbound|80||web 10.0.0.2:1 - default`, "GET |api.example.com|/a 418"},
		{"envoy", "TCP", envoyLine(`"- - -" 0 - 100 200 30 -`), "not_a_request=1"},

		{"caddy", "other logger", `{"level":"info","ts":1795689000.1,"logger":"tls","msg":"renewed"}`, "not_a_request=1"},
		{"caddy", "cut", caddyLine("1795689000", "")[:150], "malformed=1"},
	}
	for _, tt := range tests {
		t.Run(tt.format+"/"+tt.name, func(t *testing.T) {
			text := tt.line
			if tt.format == "cloudfront" {
				text = cloudFrontHeader + text
			}
			config := stdin(text)
			config.Format = tt.format
			equal(t, "with the format given", mustRead(t, config).summary(), []string{tt.want})
			if tt.want != "malformed=1" {
				equal(t, "with the format detected", readText(t, text).summary(), []string{tt.want})
			}
		})
	}
}

func TestEveryField(t *testing.T) {
	const ms = time.Millisecond
	ok := func(latency time.Duration) request.Answer {
		return request.Answer{By: request.Application, Status: 200, Latency: latency}
	}
	tests := map[string]struct {
		text string
		want []*request.Record
	}{
		"combined": {combinedLine("192.0.2.1 - -", `"GET /a HTTP/1.1" 200 5 "http://r/\"" "probe \"one\"" "extra" 0.1`), []*request.Record{{
			Time: instant("2026-11-26T09:30:00Z"), Method: "GET", Target: "/a", UserAgent: `probe "one"`, Answer: ok(0),
		}}},
		"elb": {elbLine("200 200", `"HEAD https://a.example.com:443/a HTTP/1.1" "probe/1.0" AES TLSv1.2`), []*request.Record{{
			Time: instant("2026-11-26T10:30:00.25Z"), Method: "HEAD", Scheme: "https", Host: "a.example.com", ForwardedProto: true,
			Target: "/a", UserAgent: "probe/1.0", Answer: ok(12500 * time.Microsecond),
		}}},
		"alb": {albLine("200 200", "GET https://a.example.com:443/a HTTP/2.0"), []*request.Record{{
			Time: instant("2026-11-26T10:30:00.123Z"), Method: "GET", Scheme: "https", Host: "a.example.com", ForwardedProto: true,
			Target: "/a", UserAgent: `probe "one"`, Answer: ok(1500 * ms),
		}}},
		"alb cut before its arrival time": {albLine("200 200", "GET http://a:80/a HTTP/1.1")[:145], []*request.Record{{
			Time: instant("2026-11-26T10:30:00.497Z"), Method: "GET", Scheme: "http", Host: "a", ForwardedProto: true,
			Target: "/a", UserAgent: "probe", Answer: ok(1500 * ms),
		}}},
		"cloudfront": {cloudFrontHeader + cloudFrontLine("/a", "b=1", "200", "Hit"), []*request.Record{{
			Time: instant("2026-11-26T10:30:00Z"), Method: "GET", Scheme: "https", Host: "www.example.com", ForwardedProto: true,
			Target: "/a?b=1", UserAgent: "probe (one)", Answer: ok(250 * ms),
		}}},
		"envoy": {envoyLine(`"GET /a HTTP/2" 200 - 0 5 12 11`), []*request.Record{{
			Time: instant("2026-11-26T10:30:00.31Z"), Method: "GET", Host: "api.example.com", Target: "/a", UserAgent: "probe/1.0", Answer: ok(12 * ms),
		}}},
		"caddy": {caddyLine("1795689000.75", `"User-Agent":["probe/1.0"],"Accept":["a","b"],"Cookie":["REDACTED"],"Authorization":[]`), []*request.Record{{
			Time: instant("2026-11-26T10:30:00.25Z"), Method: "GET", Scheme: "https", Host: "www.example.com", ForwardedProto: true,
			Target: "/a?b=1&c", UserAgent: "probe/1.0", HeadersRecorded: true, Answer: ok(500 * ms),
			Headers:  []request.Header{{Name: "User-Agent", Value: "probe/1.0"}, {Name: "Accept", Value: "a"}, {Name: "Accept", Value: "b"}},
			Redacted: []request.Redaction{{Part: request.InHeader, Name: "Cookie"}, {Part: request.InHeader, Name: "Authorization"}},
		}}},
		"har": {harText, []*request.Record{{
			Time: instant("2026-11-26T10:30:00.5Z"), Method: "GET", Scheme: "https", Host: "www.example.com", Target: "/a%2Fb?x=1",
			UserAgent: "probe/1.0", HeadersRecorded: true, Headers: []request.Header{{Name: "user-agent", Value: "probe/1.0"}},
			Answer: request.Answer{
				By: request.Application, Status: 200, Latency: 40 * ms, BodyRecorded: true, Body: []byte("ok"),
				Headers: []request.Header{{Name: "ETag", Value: "7"}},
			},
		}, {
			Time: instant("2026-11-26T10:29:00Z"), Method: "POST", Scheme: "http", Host: "www.example.com:8080", Target: "/",
			HeadersRecorded: true, Headers: []request.Header{{Name: "Content-Type", Value: "application/x-www-form-urlencoded"}},
			Body: []byte("q=a+b%26c"), Answer: request.Answer{By: request.Other},
		}}},
		"gor": {gorText, []*request.Record{{
			Time: instant("2026-11-26T10:30:00Z"), Method: "GET", Host: "www.example.com", Target: "/a?b",
			UserAgent: "probe/1.0", HeadersRecorded: true, Headers: []request.Header{{Name: "User-Agent", Value: "probe/1.0"}},
			Answer: request.Answer{
				By: request.Application, Status: 200, Latency: 2 * ms, BodyRecorded: true, Body: []byte("ok"),
				Headers: []request.Header{{Name: "Content-Length", Value: "2"}},
			},
		}, {
			Time: instant("2026-11-26T10:30:00.1Z"), Method: "POST", Target: "/b", Body: []byte("hi"),
			HeadersRecorded: true, Headers: []request.Header{{Name: "Transfer-Encoding", Value: "chunked"}},
		}, {
			Time: instant("2026-11-26T10:30:00.2Z"), Method: "PUT", Target: "/c", Body: []byte("abc"),
			HeadersRecorded: true, Headers: []request.Header{{Name: "Content-Length", Value: "3"}},
		}}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			equal(t, "records", readText(t, tt.text).records, tt.want, cmpopts.IgnoreTypes(request.Origin{}))
		})
	}
}

func TestCaddyTimeSpellings(t *testing.T) {
	for _, ts := range []string{
		"1795689000.75", `"1795689000.75"`, "1.79568900075e9", "1795689000750", "1795689000750.0", "1795689000750000000", `"2026-11-26T10:30:00.750Z"`,
		`"2026-11-26T11:30:00.750+0100"`, `"2026/11/26 10:30:00.750"`, `"26/Nov/2026:10:30:00.75 +0000"`,
	} {
		equal(t, ts, readText(t, caddyLine(ts, "")).records[0].Time, instant("2026-11-26T10:30:00.25Z"))
	}
}

func TestCloudFrontFollowsEachHeader(t *testing.T) {
	first := cloudFrontHeader + strings.Repeat(cloudFrontLine("/a", "-", "200", "Hit")+"\n", 10_000)
	second := "#Fields: timestamp sc-status cs-uri-stem cs-method\n" + strings.Repeat("1795689000\t404\t/b\tHEAD\n", 50_000)
	counts := make(map[string]int)
	for _, line := range readText(t, first+second+first).summary() {
		counts[line]++
	}
	equal(t, "records", counts, map[string]int{"GET https|www.example.com|/a 200": 20_000, "HEAD ||/b 404": 50_000})
}

func TestHAREntriesThatCannotBeReplayed(t *testing.T) {
	entry := func(request string) string {
		return `{"startedDateTime": "2026-11-26T10:30:00Z", "request": {` + request + `}, "response": {"status": 200.0, "content": {"size": 9}}}`
	}
	text := `{"log": {"entries": [` + strings.Join([]string{
		entry(`"method": "GET", "url": "data:image/png;base64,AAAA"`),
		entry(`"method": "POST", "url": "http://a/lost", "bodySize": 12`),
		entry(`"method": 7`),
		entry(`"method": "get", "url": "http://a/kept", "bodySize": "-1"`),
	}, ",")
	o := readText(t, text+"]}}")
	equal(t, "records", o.summary(), []string{"GET http|a|/kept 200", "malformed=1", "not_a_request=1", "truncated=1"})
	if o.records[0].Answer.BodyRecorded {
		t.Error("a body that the browser dropped is taken as empty")
	}
	for _, cut := range []string{"", `,{"started`} {
		if o := readText(t, text+cut); len(o.records) != 1 || len(o.tally.Damaged) != 1 {
			t.Errorf("cut at %q: %d records and damage %v, want one of each", cut, len(o.records), o.tally.Damaged)
		}
	}
}

func TestGorPairsAndSkips(t *testing.T) {
	record := func(meta, message string) string { return meta + " 1795689000000000000\n" + message + monkeys }
	o := readText(t, ""+
		record("2 early", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Created\r\nContent-Length: 9\r\n\r\npart")+
		record("1 early", "POST /a b|% HTTP/1.1\r\n\r\n")+
		record("3 early", "HTTP/1.1 500 Oops\r\n\r\n")+
		record("2 orphan", "HTTP/1.1 200 OK\r\n\r\n")+
		record("1 short", "POST /short HTTP/1.1\r\nContent-Length: 9\r\n\r\npart")+
		record("1 large", "POST /large HTTP/1.1\r\n\r\n"+strings.Repeat("x", 5<<20))+
		"noise"+monkeys)
	equal(t, "records", o.summary(), []string{"POST ||/a b|% 201", "malformed=1", "not_a_request=1", "too_large=1", "truncated=1"})
	equal(t, "line", o.records[0].Origin.Line, 9)
	if o.records[0].Answer.BodyRecorded {
		t.Error("part of a body is taken for the whole")
	}
}

func TestGorWithoutResponsesIsNotHeldWhole(t *testing.T) {
	const requests = 40_000 // more than may be in flight
	var text strings.Builder
	for i := range requests {
		text.WriteString("1 " + time.Duration(i).String() + " 1795689000000000000\nGET / HTTP/1.1\r\n\r\n" + monkeys)
	}
	text.WriteString("2 0s 1795689000000000000\nHTTP/1.1 200 OK\r\n\r\n")
	o := readText(t, text.String())
	equal(t, "used", o.tally.Used, requests)
	equal(t, "a response too late to pair", o.tally.SkippedByName(), map[string]int64{"not_a_request": 1})
}

package request_test

import (
	"reflect"
	"testing"

	"github.com/scrub/scrub/replay/request"
)

func TestURL(t *testing.T) {
	for target, want := range map[string]string{
		"/a":                   "/a",
		"/a?":                  "/a",
		"/a??":                 "/a??",
		"/a?b=1&a=2":           "/a?a=2&b=1",
		"/a?b=2&a&b=1":         "/a?a&b=2&b=1",
		"/a?a1=x&a=y":          "/a?a=y&a1=x",
		"/a?b=%26&a=%zz c&":    "/a?&a=%zz c&b=%26",
		"//a/../b&z&a%2F?\xff": "//a/../b&z&a%2F?\xff",
	} {
		if got := (&request.Record{Target: target}).URL(); got != want {
			t.Errorf("URL of %q is %q, want %q", target, got, want)
		}
	}
}

func TestCanonicalHost(t *testing.T) {
	for _, tt := range [][3]string{
		{"http", "Example.COM:80", "example.com"},
		{"http", "example.com:443", "example.com:443"},
		{"https", "example.com:80", "example.com:80"},
		{"https", "[::1]:443", "[::1]"},
		{"", "example.com:443", "example.com"},
		{"", "example.com:8080", "example.com:8080"},
	} {
		if got := request.CanonicalHost(tt[0], tt[1]); got != tt[2] {
			t.Errorf("CanonicalHost(%q, %q) = %q, want %q", tt[0], tt[1], got, tt[2])
		}
	}
}

func TestCloneSharesNoSlice(t *testing.T) {
	build := func() *request.Record {
		return &request.Record{
			Headers: []request.Header{{Name: "a"}}, Body: []byte("a"), Messages: [][]byte{[]byte("a")}, Redacted: []request.Redaction{{Name: "a"}},
			Answer: request.Answer{
				Headers: []request.Header{{Name: "a"}}, Body: []byte("a"), Messages: [][]byte{[]byte("a")}, Redacted: []request.Redaction{{Name: "a"}},
			},
		}
	}
	r := build()
	clone, a := r.Clone(nil), &r.Answer
	r.Headers[0].Name, r.Body[0], r.Messages[0][0], r.Redacted[0].Name = "b", 'b', 'b', "b"
	a.Headers[0].Name, a.Body[0], a.Messages[0][0], a.Redacted[0].Name = "b", 'b', 'b', "b"
	if !reflect.DeepEqual(clone, build()) {
		t.Errorf("changing a record changed its clone to %+v", clone)
	}
}

func TestTallyKeepsTheFirstOrigin(t *testing.T) {
	var a, b request.Tally
	a.Used, b.Used = 3, 4
	a.Skip(request.Truncated, request.Origin{File: "a", Line: 1}, 1)
	a.Skip(request.Malformed, request.Origin{File: "b", Line: 1}, 1)
	b.Skip(request.Malformed, request.Origin{File: "a", Line: 10}, 1)
	b.Skip(request.Malformed, request.Origin{File: "a", Line: 9}, 2)
	a.Merge(&b)
	want := []request.Skip{
		{Reason: request.Malformed, Count: 4, First: request.Origin{File: "a", Line: 9}},
		{Reason: request.Truncated, Count: 1, First: request.Origin{File: "a", Line: 1}},
	}
	if !reflect.DeepEqual(a.Skipped, want) || a.Read() != 12 {
		t.Errorf("read %d and skipped %v, want 12 and %v", a.Read(), a.Skipped, want)
	}
}

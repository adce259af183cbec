package send

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/scrub/scrub/internal/capturetest"
	"github.com/scrub/scrub/replay/request"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T, addr string, config Config) *Client {
	t.Helper()
	var err error
	config.Target, err = ParseTarget(addr)
	check(t, err)
	if config.Timeout == 0 {
		config.Timeout = time.Minute
	}
	client, err := NewClient(t.Context(), config)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func newSender(t *testing.T, addr string, config Config) *Sender {
	t.Helper()
	s := newClient(t, addr, config).NewSender()
	t.Cleanup(s.Close)
	return s
}

func get(target string) *request.Record { return &request.Record{Method: "GET", Target: target} }

// serveRaw answers each request's head with what reply makes of it, and hangs
// up if told to.
func serveRaw(t *testing.T, reply func(head string) (answer string, hangUp bool)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				defer conn.Close()
				head := ""
				for in := bufio.NewReader(conn); ; {
					line, err := in.ReadString('\n')
					if head += line; err != nil {
						return
					} else if line != "\r\n" {
						continue
					}
					answer, hangUp := reply(head)
					if _, err := io.WriteString(conn, answer); err != nil || hangUp {
						return
					}
					head = ""
				}
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return listener.Addr().String()
}

func serveEcho(t *testing.T) string {
	return serveRaw(t, func(head string) (string, bool) { return "HTTP/1.1 200 OK\r\n\r\n" + head, true })
}

func TestTargetsReachTheWireAsRecorded(t *testing.T) {
	s := newSender(t, serveEcho(t), Config{})
	for recorded, want := range map[string]string{
		"//a/../b%2F?": "", "/a|b;c?x=%&y=%zz#f": "", "/caf\xe9/\xff?q=\"<>\"": "", "*": "", "/?u=http://x/y": "",
		"/a b\r\nHost: x\x7f":       "/a%20b%0D%0AHost:%20x%7F",
		"http://production/a?b":     "/a?b",
		"HTTPS://u@production:1?b=": "/?b=",
		"@production/":              "/@production/",
	} {
		if want == "" {
			want = recorded
		}
		answer, err := s.Send(get(recorded), true)
		check(t, err)
		if line, _, _ := strings.Cut(string(answer.Body), "\r\n"); line != "GET "+want+" HTTP/1.1" {
			t.Errorf("%q went out as %q", recorded, line)
		}
	}
}

func TestHeadersOnTheWire(t *testing.T) {
	addr := serveEcho(t)
	r := &request.Record{
		Method: "POST", Target: "/", Host: "production", Scheme: "https", ForwardedProto: true, UserAgent: "odd\r\nagent",
		Headers: []request.Header{
			{Name: "Connection", Value: "close, X-Hop"}, {Name: "X-Hop", Value: "1"}, {Name: "Expect", Value: "100-continue"},
			{Name: "Content-Length", Value: "99"}, {Name: "Transfer-Encoding", Value: "chunked"}, {Name: "bad name", Value: "1"},
			{Name: "x-keep", Value: "1"}, {Name: "x-keep", Value: "2"}, {Name: "x-set", Value: "old"}, {Name: "X-Drop", Value: "1"},
		},
	}
	const rest = "\r\nx-keep: 1\r\nx-keep: 2\r\nUser-Agent: odd  agent\r\nX-Forwarded-Proto: https\r\nX-Set: new\r\nContent-Length: 0\r\n\r\n"
	set := []request.Header{{Name: "X-Set", Value: "new"}, {Name: "x-drop"}}
	for host, config := range map[string]Config{
		addr:         {Headers: set},
		"production": {Headers: set, KeepHost: true},
		"other":      {Headers: append(set[:2:2], request.Header{Name: "host", Value: "other"}), KeepHost: true},
	} {
		answer, err := newSender(t, addr, config).Send(r, true)
		check(t, err)
		if want := "POST / HTTP/1.1\r\nHost: " + host + rest; string(answer.Body) != want {
			t.Errorf("got  %q\nwant %q", answer.Body, want)
		}
	}
}

func TestEveryFramingOfAnAnswer(t *testing.T) {
	answers := map[string]string{
		"/length":  "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
		"/chunked": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n0\r\nX-Sum: 1\r\n\r\n",
		"/hinted":  "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
		"/close":   "HTTP/1.0 200 OK\r\n\r\nhello",
		"/head":    "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n",
		"/cached":  "HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n",
		"/events":  "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n",
		"/cut":     "HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nhello",
	}
	s := newSender(t, serveRaw(t, func(head string) (string, bool) {
		path := strings.Fields(head)[1]
		return answers[path], path == "/close" || path == "/cut"
	}), Config{})
	for _, keep := range []bool{true, false} {
		for _, c := range [][3]string{
			{"GET", "/chunked", "hello"}, {"HEAD", "/head", ""}, {"GET", "/cached", ""}, {"GET", "/hinted", "hello"},
			{"GET", "/close", "hello"}, {"GET", "/events", ""}, {"GET", "/length", "hello"},
		} {
			answer, err := s.Send(&request.Record{Method: c[0], Target: c[1]}, keep)
			check(t, err)
			if answer.Status < 200 || answer.BodyRecorded != (keep && c[1] != "/events") || keep && string(answer.Body) != c[2] {
				t.Errorf("%s: got %+v", c[1], answer)
			}
		}
		if _, err := s.Send(get("/cut"), keep); err == nil || !strings.Contains(err.Error(), "broke off") {
			t.Errorf("a cut body gave %v", err)
		}
	}
}

func TestOnlyReadsAreSentAgainWhenAConnectionDrops(t *testing.T) {
	var writes atomic.Int64
	s := newSender(t, serveRaw(t, func(head string) (string, bool) {
		if strings.HasPrefix(head, "DELETE") {
			writes.Add(1)
			return "", true
		}
		return "HTTP/1.1 204 No Content\r\n\r\n", strings.Contains(head, "/last")
	}), Config{})
	for _, target := range []string{"/last", "/last", "/"} {
		_, err := s.Send(get(target), false)
		check(t, err)
	}
	if _, err := s.Send(&request.Record{Method: "DELETE", Target: "/"}, false); !errors.Is(err, errHungUp) || writes.Load() != 1 {
		t.Errorf("got %v after %d writes", err, writes.Load())
	}
}

func TestDecode(t *testing.T) {
	zip := func(data []byte) []byte {
		var b bytes.Buffer
		w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
		_, _ = w.Write(data)
		check(t, w.Close())
		return b.Bytes()
	}
	if got, err := Decode("GZIP, identity,x-gzip", zip(zip([]byte("hello")))); err != nil || string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Decode("gzip", zip(make([]byte, MaxBody+1))); err == nil {
		t.Error("a body over the limit was decoded")
	}
}

// tlsServer starts an HTTPS server, and returns it with the file of its certificate.
func tlsServer(t *testing.T, auth tls.ClientAuthType) (*httptest.Server, TLSFiles) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{ClientAuth: auth}
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server, TLSFiles{CA: ca}
}

func TestTLSAndTheWrongServer(t *testing.T) {
	https, trust := tlsServer(t, tls.NoClientCert)
	mutual, _ := tlsServer(t, tls.RequireAnyClientCert)
	plain := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(plain.Close)
	answer := func(context.Context, string, [][]byte) ([][]byte, error) { return nil, nil }
	plainGRPC := capturetest.Serve(t, answer)
	secureGRPC := capturetest.Serve(t, answer, grpc.Creds(credentials.NewServerTLSFromCert(&https.TLS.Certificates[0])))
	gone := httptest.NewServer(nil)
	gone.Close()
	call := &request.Record{Protocol: request.GRPC, Method: capturetest.Get}
	for _, c := range []struct {
		name, addr string
		files      TLSFiles
		r          *request.Record
		kind       error
		text       string
	}{
		{"HTTPS", https.URL, trust, get("/"), nil, ""},
		{"gRPC over TLS", "https://" + secureGRPC, trust, call, nil, ""},
		{"nobody there", gone.URL, TLSFiles{}, get("/"), ErrUnreachable, "refused"},
		{"nobody there for gRPC", gone.URL, TLSFiles{}, call, ErrUnreachable, "refused"},
		{"an unknown authority", https.URL, TLSFiles{}, get("/"), ErrUnreachable, "--target-ca"},
		{"no client certificate", mutual.URL, trust, get("/"), ErrUnreachable, "--target-cert"},
		{"HTTP to HTTPS", https.Listener.Addr().String(), TLSFiles{}, get("/"), ErrWrongProtocol, "expects TLS"},
		{"HTTPS to HTTP", "https://" + plain.Listener.Addr().String(), TLSFiles{}, get("/"), ErrWrongProtocol, "does not use TLS"},
		{"HTTP to gRPC", plainGRPC, TLSFiles{}, get("/"), ErrWrongProtocol, "serves gRPC"},
		{"gRPC to HTTP", plain.URL, TLSFiles{}, call, ErrWrongProtocol, "serves HTTP/1.1"},
		{"gRPC to HTTPS", https.URL, trust, call, ErrWrongProtocol, "HTTP/1.1"},
		{"HTTPS to gRPC", "https://" + secureGRPC, trust, get("/"), ErrWrongProtocol, "gRPC"},
		{"plain gRPC to TLS", secureGRPC, TLSFiles{}, call, ErrWrongProtocol, "expects TLS"},
		{"HTTP to gRPC over TLS", secureGRPC, TLSFiles{}, get("/"), ErrWrongProtocol, "expects TLS"},
	} {
		_, err := newSender(t, c.addr, Config{TLS: c.files}).Send(c.r, false)
		if !errors.Is(err, c.kind) || err != nil && !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func TestParseTarget(t *testing.T) {
	type parsed struct {
		url, addr string
		loopback  bool
	}
	for text, want := range map[string]parsed{
		"localhost:9000":            {"http://localhost:9000", "localhost:9000", true},
		":9000":                     {"http://localhost:9000", "localhost:9000", true},
		"[::1]:80":                  {"http://[::1]", "[::1]:80", true},
		"HTTPS://staging.test/":     {"https://staging.test", "staging.test:443", false},
		"127.0.0.1.example.test:81": {"http://127.0.0.1.example.test:81", "127.0.0.1.example.test:81", false},
	} {
		target, err := ParseTarget(text)
		if got := (parsed{target.String(), target.Addr(), target.Loopback()}); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"staging", "ftp://a", "https://a/api", "http://", "a:0", "a:99999", "https://u:hunter@a", "a:b"} {
		if _, err := ParseTarget(text); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

package hostsdk_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/agent/agenttest"
)

// site is a server and a client that both use a host. Requests through it return once the handler has.
type site struct {
	t      *testing.T
	url    string
	client *http.Client
	served chan struct{}
}

func serveHTTP(t *testing.T, host *hostsdk.Host, handler http.Handler) *site {
	s := &site{t: t, served: make(chan struct{}, 100)}
	handler = host.HTTPHandler(handler)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { s.served <- struct{}{} }()
		handler.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	s.url, s.client = server.URL, &http.Client{Transport: host.HTTPTransport(&http.Transport{DisableKeepAlives: true})}
	return s
}

func (s *site) request(method, target string, body io.Reader, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+target, body)
	if err != nil {
		s.t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	return request
}

// do returns the status and the body, or "failed".
func (s *site) do(request *http.Request) string {
	defer func() { <-s.served }()
	response, err := s.client.Do(request)
	if err != nil {
		return "failed"
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.Request != request {
		s.t.Errorf("the response is to another request, or cannot be read: %v", err)
	}
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestHTTPColumns(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	mux := http.NewServeMux()
	mux.HandleFunc("POST /items/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, r.Body)
		_, _ = io.WriteString(w, r.PathValue("id"))
	})
	mux.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic("boom") })
	s := serveHTTP(t, host, mux)
	const columns = "SELECT method, route, path, query, status, request_size, response_size, headers['x-team'], headers['Referer'], error IS NULL FROM "
	server, client := fleet.Run("http.server", columns+"http.server"), fleet.Run("http.client", columns+"http.client")
	all := fleet.Run("http.server", "SELECT headers FROM http.server")

	unsized := struct{ io.Reader }{strings.NewReader("hello")}
	same(t, "the answer", s.do(s.request("POST", "/items/a%20b?n=1&api_key=hunter2", unsized,
		"X-Team", "red", "Referer", "https://shop.test/?token=hunter2", "Authorization", "hunter2")), "201 helloa b")
	same(t, "a panic", s.do(s.request("GET", "/panic", nil)), "failed")

	const rest = " /items/a b n=1&api_key=REDACTED 201 5 8 red https://shop.test/?token=REDACTED true"
	words := func(q *agenttest.Query) string {
		return strings.Join(strings.Fields(strings.NewReplacer("|", " ", `"`, "", ",", " ").Replace(strings.Join(q.Finish().Text, " / "))), " ")
	}
	same(t, "http.server", words(server), "POST POST /items/{id}"+rest+" / GET /panic /panic 500 0 0 NULL NULL false")
	same(t, "http.client", words(client), "POST"+rest+" / GET /panic 0 0 0 NULL NULL false")
	if text := words(all); strings.Contains(text, "hunter2") || !strings.Contains(text, "red") {
		t.Errorf("headers: %s", text)
	}
}

func TestHTTPPassesRequestIDsOn(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	s := serveHTTP(t, host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, hostsdk.RequestID(r.Context()))
	}))
	request := s.request("GET", "/", nil).WithContext(hostsdk.WithRequestID(ctx, "order-7"))
	same(t, "when idle", s.do(request), "200 ")
	fleet.Schema("http.client")
	fleet.SetFaults(agenttest.Faults{RequestIDs: true})
	agenttest.Eventually(t, "the id is passed on", func() bool { return s.do(request) == "200 order-7" })
	same(t, "headers added to the caller's request", len(request.Header), 0)
}

// A handler must be able to do the same whether or not a query or a capture is watching it.
func TestHTTPHandlerKeepsWhatWritersCanDo(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	heard := make(chan struct{})
	mux := http.NewServeMux()
	mux.HandleFunc("/stream", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour)); err != nil {
			t.Error(err)
		}
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, "[1,\n")
		w.(http.Flusher).Flush()
		<-heard
		_, _ = w.(io.ReaderFrom).ReadFrom(strings.NewReader("2]"))
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		line, _ := buffered.ReadString('\n')
		_, _ = io.WriteString(conn, line)
	})
	s := serveHTTP(t, host, mux)
	statuses := fleet.Run("http.server", "SELECT status FROM http.server")
	captured := runCapture(t, fleet, "http.server", "")
	runCapture(t, fleet, "http.client", "")

	hint := 0
	request := s.request("GET", "/stream", nil)
	response, err := s.client.Do(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(code int, _ textproto.MIMEHeader) error { hint = code; return nil },
	})))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	first, _ := lines.ReadString('\n')
	close(heard)
	second, _ := io.ReadAll(lines)
	same(t, "the stream", fmt.Sprint(hint, response.StatusCode, first, string(second)), "103 202[1,\n2]")
	<-s.served

	upgraded, err := s.client.Do(s.request("GET", "/echo", nil, "Connection", "Upgrade", "Upgrade", "echo"))
	if err != nil {
		t.Fatal(err)
	}
	defer upgraded.Body.Close()
	_, _ = io.WriteString(upgraded.Body.(io.Writer), "ping\n")
	echo, _ := io.ReadAll(upgraded.Body)
	same(t, "the echo", string(echo), "ping\n")
	<-s.served

	same(t, "the statuses", fmt.Sprint(statuses.Finish().Text), "[202 101]")
	calls := captured.calls(2)
	same(t, "the streamed body", calls[0].GetHttp().GetResponseBody().GetText(), "[1,\n2]")
	same(t, "the hijacked call is unanswered", calls[1].GetUnanswered(), true)

	host.HTTPHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, hijacks := w.(http.Hijacker)
		same(t, "a writer that cannot be hijacked claims to be", hijacks, false)
	})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
}

type cannedTransport struct{ response *http.Response }

func (c cannedTransport) RoundTrip(*http.Request) (*http.Response, error) { return c.response, nil }

func TestIdleHTTPAllocatesNothing(t *testing.T) {
	host, _ := start(t, hostsdk.Config{})
	handler := host.HTTPHandler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	transport := host.HTTPTransport(cannedTransport{&http.Response{Body: http.NoBody}})
	w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	same(t, "allocations", testing.AllocsPerRun(10000, func() {
		handler.ServeHTTP(w, request)
		response, _ := transport.RoundTrip(request)
		response.Body.Close()
	}), 0)
}

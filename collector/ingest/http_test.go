package ingest

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/event"
)

type memorySink struct {
	mu    sync.Mutex
	lines []byte
	err   error
}

func (m *memorySink) Append(_ context.Context, lines []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err == nil {
		m.lines = append(m.lines, lines...)
	}
	return m.err
}

func (m *memorySink) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = err
}

func (m *memorySink) events(t *testing.T) (events []event.Event) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	for line := range bytes.Lines(m.lines) {
		var e event.Event
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatalf("the sink got %q: %v", line, err)
		}
		events = append(events, e)
	}
	return events
}

// data returns each event's key and data.
func (m *memorySink) data(t *testing.T) (data []string) {
	t.Helper()
	for _, e := range m.events(t) {
		data = append(data, fmt.Sprintf("%s %s", e.Key, e.Data))
	}
	return data
}

func newServer() (*Server, *memorySink) {
	sink := new(memorySink)
	return New(sink, slog.New(slog.DiscardHandler)), sink
}

func gzipped(text string) string {
	var out strings.Builder
	z, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(z, text)
	z.Close()
	return out.String()
}

func post(s *Server, body string) (*httptest.ResponseRecorder, response) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, Path, strings.NewReader(body)))
	var r response
	_ = json.Unmarshal(w.Body.Bytes(), &r) // leaves r zero, which no test expects
	return w, r
}

func TestBodyForms(t *testing.T) {
	const a, b = `{"key":"a","data":{"n":12345678901234567890123}}`, `{"key":"b.é","data":"日本<>"}`
	want := []string{`a {"n":12345678901234567890123}`, `b.é "日本<>"`}
	for name, body := range map[string]string{
		"lines": a + "\n" + b, "array": "[" + a + "," + b + "]", "gzip": gzipped(a + "\n" + b + "\n"),
		"from Windows": "\ufeff" + a + "\r\n\r\n" + b + "\r\n",
		"indented":     "[\n {\n \"key\": \"a\",\n \"data\": {\n \"n\": 12345678901234567890123\n }\n },\n " + b + "\n]\n",
	} {
		s, sink := newServer()
		if w, r := post(s, body); w.Code != http.StatusOK || r.Accepted != 2 || !slices.Equal(sink.data(t), want) {
			t.Errorf("%s: %d %s, and the sink has %q", name, w.Code, w.Body, sink.data(t))
		}
	}
}

func TestEnvelopeIsKeptOrFilledIn(t *testing.T) {
	s, sink := newServer()
	const whole = `{"id":"x","key":"a","time":"2026-11-26T10:30:00.123Z","service":"web","host":"web-3","data":null}` + "\n"
	before := time.Now()
	post(s, whole+`{"key":"a","data":1}`)
	e := sink.events(t)[1]
	if !new(event.ID).Parse([]byte(e.ID)) || e.Time.Before(before.Add(-time.Minute)) || e.Service != "" || !bytes.HasPrefix(sink.lines, []byte(whole)) {
		t.Errorf("the sink has %s", sink.lines)
	}
}

func TestABadEventRefusesTheRequest(t *testing.T) {
	const good = `{"key":"a","data":1}` + "\n"
	s, sink := newServer()
	for _, c := range []struct {
		body         string
		status, line int
		cause        string
	}{
		{good + `{"key":"a","data":1` + "\n" + good, 400, 2, "malformed JSON"},
		{good + "\n" + `{"key":"a b","data":1}`, 400, 3, "bad key"},
		{"[" + good + "," + `{"key":"capture.x","data":1}]`, 400, 2, "reserved"},
		{"[" + good + good + "]", 400, 2, "comma"},
		{"[" + good, 400, 2, "comma"},
		{`{"key":"a","page":"/"}`, 400, 1, `unknown field "page"`},
		{`{"key":"a"}`, 400, 1, `no "data"`},
		{`{"key":"a","data":1,"time":"soon"}`, 400, 1, `"time" must be`},
		{"{\"key\":\"a\",\"data\":\"\xff\"}", 400, 1, "UTF-8"},
		{" \n", 400, 0, "empty"},
		{gzipped(good)[:20], 400, 0, "unexpected EOF"},
		{good + `{"key":"a","data":"` + strings.Repeat("x", 1<<20) + `"}`, 413, 2, "limit is 1 MiB"},
		{strings.Repeat(" ", 17<<20), 413, 0, "limit of 16 MiB"},
		{strings.Repeat(gzipped(strings.Repeat(" ", 8<<20)), 500), 413, 0, "limit of 16 MiB"},
	} {
		if w, r := post(s, c.body); w.Code != c.status || r.Line != c.line || !strings.Contains(r.Error, c.cause) {
			t.Errorf("%.60q: got %d %s; want %d, line %d, %s", c.body, w.Code, w.Body, c.status, c.line, c.cause)
		}
	}
	if sink.lines != nil || !s.budget.TryAcquire(budgetSize) {
		t.Errorf("refused requests left memory held, or events behind: %s", sink.lines)
	}
	if w, _ := post(s, good); w.Code != http.StatusOK {
		t.Errorf("with the budget spent, a small request got %d", w.Code)
	}
}

func TestAFailingSinkIsRetryable(t *testing.T) {
	s, sink := newServer()
	sink.fail(errors.New("the spool is full"))
	w, r := post(s, `{"key":"a","data":1}`)
	if w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") == "" || r.Accepted != 0 || !strings.Contains(r.Error, "full") {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func FuzzBody(f *testing.F) {
	f.Add(`[{"key":"a","data":{"b":[1]}},{"key":"a","time":1,"data":2}] {"key":"b","data":""}`)
	f.Fuzz(func(t *testing.T, body string) {
		s, sink := newServer()
		if _, r := post(s, body); len(sink.events(t)) != r.Accepted {
			t.Errorf("accepted %d, and the sink has %s", r.Accepted, sink.lines)
		}
	})
}

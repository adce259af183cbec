package ingest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/envelope"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/jsonscan"
)

// Path is where a Server belongs on an HTTP mux.
const Path = "/v1/events"

var (
	errMethod   = errors.New("send events with POST")
	errEncoding = errors.New("the Content-Encoding must be gzip or absent")
)

// A response is the body of every answer.
type response struct {
	Accepted int    `json:"accepted"`
	Error    string `json:"error,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// ServeHTTP takes one event, an array of them or JSON lines. It answers 200 once
// the sink has them all. Any bad event refuses the whole request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n, err := s.receive(w, r)
	status, body := http.StatusOK, response{Accepted: n}
	if err != nil {
		status, body = statusOf(err), response{Error: oneLine(err)}
		if at, ok := errors.AsType[*lineError](err); ok {
			body.Line = at.line
		}
	}
	switch status {
	case http.StatusOK:
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	default:
		s.refused.Add(1)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the sender has left
}

func statusOf(err error) int {
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case errors.Is(err, errRetry):
		return http.StatusServiceUnavailable
	case overLimit, errors.Is(err, errMessageTooLarge), errors.Is(err, errTooManyEvents), errors.Is(err, event.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errMethod):
		return http.StatusMethodNotAllowed
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	}
	return http.StatusBadRequest
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request) (int, error) {
	if r.Method != http.MethodPost {
		return 0, errMethod
	}
	b := s.newBatch()
	body := buffer{account: b.account}
	defer body.release()
	defer b.release()
	if err := readBody(w, r, &body); err != nil {
		return 0, err
	}
	p := bodyParser{batch: b, doc: bytes.TrimPrefix(body.bytes, []byte("\ufeff")), now: time.Now()}
	if err := p.parse(r.Context()); err != nil {
		return 0, err
	}
	n := b.events
	return n, b.store(r.Context())
}

func readBody(w http.ResponseWriter, r *http.Request, body *buffer) error {
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity", "gzip", "x-gzip":
	default:
		return errEncoding
	}
	if r.ContentLength > MaxMessageSize {
		return errMessageTooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // else the server's own timeouts hold
	in := bufio.NewReaderSize(http.MaxBytesReader(w, r.Body, MaxMessageSize+1), 512)
	read := body.readAll
	if head, _ := in.Peek(2); blob.Sniff(head) == blob.Gzip { // an error comes again below
		read = body.inflate
	}
	if err := read(r.Context(), in); err != nil {
		return fmt.Errorf("reading the body: %w", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return nil
}

// A lineError is a fault in the event that starts on some line of a body.
type lineError struct {
	line, event int
	err         error
}

func (e *lineError) Error() string {
	return fmt.Sprintf("line %d (event %d): %v", e.line, e.event, e.err)
}
func (e *lineError) Unwrap() error { return e.err }

// A bodyParser reads a series of events and arrays of events.
type bodyParser struct {
	*batch
	doc           []byte
	pos           int
	now           time.Time
	service, host string // the last seen, which saves copying them for each event
}

func (p *bodyParser) parse(ctx context.Context) error {
	if !p.more() {
		return errors.New(`the body is empty; send events such as {"key": "ui.click", "data": {}}`)
	}
	for p.more() {
		read := p.event
		if p.take('[') {
			read = p.array
		}
		if err := read(ctx); err != nil {
			return &lineError{p.lineAt(p.pos), p.events + 1, err}
		}
	}
	return nil
}

func (p *bodyParser) lineAt(pos int) int { return 1 + bytes.Count(p.doc[:pos], []byte("\n")) }

// more skips space, and reports whether anything follows it.
func (p *bodyParser) more() bool {
	for p.pos < len(p.doc) && strings.IndexByte(" \n\r\t", p.doc[p.pos]) >= 0 {
		p.pos++
	}
	return p.pos < len(p.doc)
}

func (p *bodyParser) take(c byte) bool {
	if !p.more() || p.doc[p.pos] != c {
		return false
	}
	p.pos++
	return true
}

func (p *bodyParser) array(ctx context.Context) error {
	for first := true; !p.take(']'); first = false {
		if !first && !p.take(',') {
			return errors.New("malformed JSON: a comma or ] must follow each event of an array")
		}
		p.more()
		if err := p.event(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *bodyParser) event(ctx context.Context) error {
	var v envelope.View
	n, err := v.Next(p.doc[p.pos:])
	if err != nil {
		if syntax, ok := errors.AsType[*jsonscan.SyntaxError](err); ok {
			if line := p.lineAt(p.pos + syntax.Offset); line != p.lineAt(p.pos) {
				return fmt.Errorf("%w, found on line %d", err, line)
			}
		}
		return err
	}
	switch {
	case v.Unknown != nil:
		return fmt.Errorf(`unknown field %.64q; put your own fields inside "data"`, v.Unknown)
	case v.Data == nil:
		return errors.New(`the event has no "data"`)
	}
	if err := p.setKey(v.Key); err != nil {
		return err
	}
	if p.service != string(v.Service) || p.host != string(v.Host) {
		p.service, p.host = string(v.Service), string(v.Host)
	}
	e := event.Event{ID: string(v.ID), Time: v.Time, Service: p.service, Host: p.host, Data: v.Data}
	if err := p.add(ctx, e, p.now); err != nil {
		return err
	}
	p.pos += n
	return nil
}

package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"time"

	"github.com/scrub/scrub/replay/request"
)

// A GoReplay record is "TYPE ID NANOS [LATENCY]", a raw HTTP message, and this line.
const gorSeparator = "\U0001F435\U0001F648\U0001F649"

var gorStart = regexp.MustCompile(`^\s*[123] \S+ \d{10,19}( -?\d+)?[ \t\r]*\n`)

func sniffGor(head []byte) bool { return gorStart.Match(head) }

// gorRecord is a request or a response, as it is in the file.
type gorRecord struct {
	at       request.Origin
	time     time.Time
	latency  time.Duration
	message  string
	oversize bool // message is only the start
}

// gorCall is a request and its response, which may be recorded in either order.
type gorCall struct{ request, response *gorRecord }

func readGor(_ context.Context, r *bufio.Reader, out *entries) error {
	var p parser
	calls := inFlight[string, gorCall]{finish: func(c *gorCall) {
		if c.request == nil {
			out.sink.Skip(request.NotRequest, c.response.at)
			return
		}
		p.record = request.Record{Origin: c.request.at, Time: c.request.time}
		out.emit(&p.record, p.gor(c))
	}}
	defer calls.endAll()
	out.at.Line = 1
	for {
		record, err := nextGorRecord(r, &out.at)
		if record.message != "" {
			pairGorRecord(&calls, record, out)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// nextGorRecord reads up to the next separator, and moves at past it.
func nextGorRecord(r *bufio.Reader, at *request.Origin) (*gorRecord, error) {
	record := &gorRecord{at: *at}
	var text []byte
	for {
		line, err := r.ReadSlice('\n')
		if err == nil {
			at.Line++
		}
		switch trimmed := bytes.TrimSpace(line); {
		case string(trimmed) == gorSeparator:
			record.message = string(bytes.TrimSuffix(text, []byte("\n")))
			return record, err
		case len(text) == 0 && len(trimmed) == 0:
			record.at = *at
		case len(text)+len(line) > maxEntry:
			record.oversize = true
		case !record.oversize:
			text = append(text, line...)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			record.message = string(text)
			return record, err
		}
	}
}

func pairGorRecord(calls *inFlight[string, gorCall], record *gorRecord, out *entries) {
	var meta string
	meta, record.message = cutByte(record.message, '\n')
	s := scanner{rest: trimLine(meta)}
	kind, id := s.word(), s.word()
	var ok bool
	record.time, ok = epoch(s.word())
	nanos, _ := number(s.word())
	record.latency = time.Duration(nanos)
	if ok && kind == "3" { // the answer to an earlier replay, not production's
		return
	} else if !ok || kind != "1" && kind != "2" {
		out.sink.Skip(request.Malformed, record.at)
		return
	}
	call := calls.find(id)
	if call == nil || kind == "1" && call.request != nil || kind == "2" && call.response != nil {
		call = calls.start(id)
	}
	if kind == "1" {
		call.request = record
	} else {
		call.response = record
	}
	if call.request != nil && call.response != nil {
		calls.end(id)
	}
	calls.grew(id, len(record.message))
}

func (p *parser) gor(c *gorCall) *request.Reason {
	if c.request.oversize {
		return tooLarge
	}
	start, headers, rest, whole := splitMessage(c.request.message)
	if why := p.requestLine(start); why != nil {
		return why
	}
	r := &p.record
	r.HeadersRecorded = true
	for _, h := range headers {
		addHeader(r, h.Name, h.Value)
	}
	body, framed, complete := messageBody(headers, rest)
	if !whole || framed && !complete {
		return truncated
	}
	r.Body = body
	if c.response != nil {
		r.Answer = gorAnswer(r.Method, c.response)
		// Versions differ on whether the latency field includes the wait for the first byte.
		r.Answer.Latency = max(c.response.latency, c.response.time.Sub(r.Time))
	}
	return nil
}

func gorAnswer(method string, response *gorRecord) (a request.Answer) {
	for rest := response.message; ; {
		var start string
		var whole bool
		start, a.Headers, rest, whole = splitMessage(rest)
		s := scanner{rest: start}
		protocol := s.word()
		status, ok := statusCode(s.word())
		switch {
		case !ok || !strings.HasPrefix(protocol, "HTTP/"):
			return request.Answer{}
		case status == http.StatusContinue || status == http.StatusEarlyHints:
			continue
		}
		a.Status, a.By = answer(status, true)
		if body, _, complete := messageBody(a.Headers, rest); whole && complete && !response.oversize && hasBody(method, status) {
			a.Body, a.BodyRecorded = body, true
		}
		return a
	}
}

// splitMessage splits an HTTP/1 message, and reports whether its headers ended.
// net/http's readers would refuse targets that the recorded server accepted.
func splitMessage(message string) (start string, headers []request.Header, rest string, whole bool) {
	start, rest = cutByte(strings.TrimLeft(message, "\r\n"), '\n')
	for rest != "" && !whole {
		var line string
		line, rest = cutByte(rest, '\n')
		if name, value, ok := strings.Cut(line, ":"); ok {
			headers = append(headers, request.Header{Name: name, Value: strings.Trim(value, " \t\r")})
		}
		whole = strings.TrimRight(line, "\r") == ""
	}
	return trimLine(start), headers, rest, whole
}

// messageBody returns the body that rest starts with, whether the headers gave
// its framing, and whether it is known to be all there.
func messageBody(headers []request.Header, rest string) (body []byte, framed, complete bool) {
	if coding, _ := request.Lookup(headers, "Transfer-Encoding"); strings.EqualFold(coding, "chunked") {
		body, err := io.ReadAll(httputil.NewChunkedReader(strings.NewReader(rest)))
		return body, true, err == nil
	}
	text, framed := request.Lookup(headers, "Content-Length")
	length, ok := number(text)
	if !ok || length > int64(len(rest)) {
		return nil, framed, false
	}
	return []byte(rest[:length]), true, true
}

package source

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/scrub/scrub/replay/request"
)

var harStart = regexp.MustCompile(`^\s*\{\s*"log"\s*:\s*\{`)

func sniffHAR(head []byte) bool { return harStart.Match(head) }

type harPair struct{ Name, Value string }

// harNumber is a number, which some exporters write as text. Anything else is
// 0, which stands for "not recorded" wherever one is used.
type harNumber float64

func (n *harNumber) UnmarshalJSON(text []byte) error {
	if f := gjson.ParseBytes(text).Float(); !math.IsNaN(f) {
		*n = harNumber(f)
	}
	return nil
}

// harContent is a request's postData or a response's content.
type harContent struct {
	MimeType string
	Text     *string
	Encoding string
	Size     harNumber
	Params   []harPair
}

type harEntry struct {
	StartedDateTime string
	Time            harNumber
	Timings         struct{ Wait, Receive harNumber }
	Request         struct {
		Method, URL string
		Headers     []harPair
		BodySize    harNumber
		PostData    harContent
	}
	Response struct {
		Status  harNumber
		Headers []harPair
		Content harContent
	}
}

// readHAR reads an HTTP Archive an entry at a time. Origins count entries.
func readHAR(_ context.Context, r *bufio.Reader, out *entries) error {
	dec := json.NewDecoder(r)
	for _, key := range []string{"log", "entries"} {
		if err := seekKey(dec, key); err != nil {
			return err
		}
	}
	if open, err := dec.Token(); err != nil || open != json.Delim('[') {
		return errors.New(`not a HAR file: "entries" is not a list`)
	}
	var p parser
	for dec.More() {
		out.at.Line++
		var entry harEntry
		err := dec.Decode(&entry)
		if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
			out.sink.Skip(request.Malformed, out.at)
			continue
		} else if err != nil {
			return err
		}
		p.record = request.Record{Origin: out.at}
		out.emit(&p.record, p.har(&entry))
	}
	if _, err := dec.Token(); err != io.EOF {
		return err
	}
	return errCut
}

// seekKey enters the next object, and stops before the value of key.
func seekKey(dec *json.Decoder, key string) error {
	open, err := dec.Token()
	for err == nil && open == json.Delim('{') && dec.More() {
		var name json.Token
		if name, err = dec.Token(); name == key {
			return nil
		} else if err == nil {
			err = dec.Decode(new(json.RawMessage))
		}
	}
	if err != nil && err != io.EOF {
		return fmt.Errorf("not a HAR file: %w", err)
	}
	return fmt.Errorf("not a HAR file: it has no %q", key)
}

func (p *parser) har(e *harEntry) *request.Reason {
	r := &p.record
	var ok bool
	if r.Time, ok = p.clock.parse(e.StartedDateTime); !ok {
		return malformed
	}
	address, _ := cutByte(e.Request.URL, '#') // a browser never sends the fragment
	if why := p.request(strings.ToUpper(e.Request.Method), address); why != nil {
		return why
	}
	r.HeadersRecorded = true
	for _, h := range e.Request.Headers {
		addHeader(r, h.Name, h.Value)
	}
	post := &e.Request.PostData
	r.Body, ok = post.body()
	switch {
	case len(r.Body) > maxEntry:
		return tooLarge
	case len(r.Body) == 0 && (e.Request.BodySize > 0 || len(post.Params) > 0), !ok && post.Text != nil:
		return truncated
	}
	if _, typed := r.Header("Content-Type"); !typed && len(r.Body) > 0 && post.MimeType != "" {
		addHeader(r, "Content-Type", post.MimeType)
	}
	r.Answer = e.answer()
	return nil
}

func (e *harEntry) answer() request.Answer {
	var a request.Answer
	a.Status, a.By = answer(int(min(max(e.Response.Status, 0), 999)), true)
	millis := max(e.Timings.Wait, 0) + max(e.Timings.Receive, 0) // without connecting and queueing
	if millis == 0 {
		millis = max(e.Time, 0)
	}
	a.Latency = time.Duration(min(millis, 1e12) * harNumber(time.Millisecond))
	for _, h := range e.Response.Headers {
		if !strings.EqualFold(h.Name, "Content-Encoding") && !strings.HasPrefix(h.Name, ":") { // the text is decompressed
			a.Headers = append(a.Headers, request.Header(h))
		}
	}
	content := &e.Response.Content
	body, ok := content.body()
	dropped := len(body) == 0 && content.Size != 0
	if ok && !dropped && !content.transcoded() && len(body) <= maxEntry && hasBody(e.Request.Method, a.Status) {
		a.Body, a.BodyRecorded = body, true
	}
	return a
}

// body returns the content's bytes, and whether they were recorded.
func (c *harContent) body() ([]byte, bool) {
	switch {
	case (c.Text == nil || *c.Text == "") && len(c.Params) > 0 && strings.HasPrefix(c.MimeType, "application/x-www-form-urlencoded"):
		pairs := make([]string, len(c.Params))
		for i, p := range c.Params {
			pairs[i] = url.QueryEscape(p.Name) + "=" + url.QueryEscape(p.Value)
		}
		return []byte(strings.Join(pairs, "&")), true
	case c.Text == nil:
		return nil, false
	case c.Encoding == "base64":
		body, err := base64.StdEncoding.DecodeString(*c.Text)
		return body, err == nil
	}
	return []byte(*c.Text), true
}

// transcoded reports whether the text is no longer the bytes that were sent,
// because a HAR file is UTF-8 and they were not.
func (c *harContent) transcoded() bool {
	if c.Text == nil || c.Encoding == "base64" {
		return false
	}
	_, charset, named := strings.Cut(strings.ToLower(c.MimeType), "charset=")
	foreign := named && !strings.Contains(charset, "utf-8")
	return strings.ContainsFunc(*c.Text, func(r rune) bool { return r == '\uFFFD' || foreign && r > 0x7f })
}

package hostsdk

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/redact"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// inflaterCost is the memory that decompressing takes besides its output.
const inflaterCost = 96 << 10

// recordHTTP begins to record a request, if a capture claims it.
func (h *Host) recordHTTP(ctx context.Context, s *Stream[httpCall], set *agent.Set, call *httpCall, request *http.Request, side scrubv1.CaptureSide) *recording {
	if !set.Captures() {
		return nil
	}
	r := record(ctx, h, s, set, call, side)
	r.do(func() {
		scheme, target := "http", request.RequestURI
		if side == scrubv1.CaptureSide_CAPTURE_SIDE_CLIENT || target == "" {
			scheme, target = cmp.Or(request.URL.Scheme, scheme), request.URL.RequestURI()
		}
		if request.TLS != nil {
			scheme = "https"
		}
		if len(target)+len(call.Host) > event.MaxSize/8 {
			r.failure = "a request's URL is too long to be captured"
			return
		}
		target, failure := h.redactor.Target(target, &r.query)
		if failure != redact.Kept {
			r.query = redact.Omissions{{Reason: failure}}
		}
		r.dropped = !r.hold(len(target) + len(call.Host))
		r.head = appendText(make([]byte, 0, 512), httpMethod, call.Method)
		r.head = appendText(appendText(r.head, httpScheme, scheme), httpHost, call.Host)
		r.head = append(appendOpening(r.head, textOrBinary(utf8.ValidString(target), httpTarget, httpBinaryTarget), len(target)), target...)
		r.addHeaders(httpRequestHeaders, request.Header, &r.requestHeaders, false)
	})
	if side == scrubv1.CaptureSide_CAPTURE_SIDE_CLIENT { // A response may never be closed.
		r.watch()
	}
	return r
}

func textOrBinary(valid bool, text, binary protowire.Number) protowire.Number {
	if valid {
		return text
	}
	return binary
}

// A bodyCopy copies one HTTP body into a recording as it is written to it. The zero one copies nothing.
type bodyCopy struct {
	recording *recording
	section   *section
	format    redact.Format
	// size is what the headers promise, if they do.
	size int64
}

// copyRequest returns the copy of the body of a request with these headers.
func (r *recording) copyRequest(header http.Header, size int64) bodyCopy {
	if r == nil {
		return bodyCopy{}
	}
	return bodyCopy{r, &r.request, formatOf(header), size}
}

// copyResponse records a response's headers, and returns the copy of its body.
func (r *recording) copyResponse(header http.Header, size int64) (c bodyCopy) {
	r.do(func() {
		r.addHeaders(httpResponseHeaders, header, &r.responseHeaders, false)
		c = bodyCopy{r, &r.response, formatOf(header), size}
	})
	return c
}

func formatOf(header http.Header) redact.Format {
	contentType := ""
	if values := header["Content-Type"]; len(values) > 0 {
		contentType = values[0]
	}
	return redact.FormatOf(contentType, header["Content-Encoding"])
}

// wanted reports whether the body's bytes may be kept. Those of any other need only be counted.
func (c *bodyCopy) wanted() bool { return c.recording != nil && c.format.Searchable(nil) }

// Write never fails: what cannot be kept is listed as left out.
func (c *bodyCopy) Write(p []byte) (int, error) {
	if r, s := c.recording, c.section; len(p) > 0 {
		r.do(func() {
			room := len(p)
			if len(s.data) == 0 && !c.format.Searchable(p) {
				r.lose(s, redact.Unparsed)
			} else if len(s.data) == 0 {
				// Room is made ahead for a small body only, or slow clients could hold all the memory with promises.
				room = max(room, int(min(c.size, 64<<10)))
			}
			if c.size > event.MaxCaptureSize {
				r.lose(s, redact.TooLarge)
			}
			if r.grow(s, room) {
				s.data = append(s.data, p...)
			}
		})
	}
	return len(p), nil
}

// seal redacts the body, and returns what must come before it to make it the given field.
func (c *bodyCopy) seal(field protowire.Number, whole, empty bool) (opening []byte) {
	r, s := c.recording, c.section
	switch {
	case r == nil || whole && empty:
		return nil
	case !c.wanted():
		r.lose(s, redact.Unparsed)
	case !whole:
		r.lose(s, redact.Unfinished)
	case c.format.Compressed(s.data) && s.lost == redact.Kept:
		c.inflate()
	}
	if s.lost == redact.Kept {
		kept, failure := r.host.redactor.Body(s.data, c.format, &s.omitted)
		if r.lose(s, failure); failure == redact.Kept {
			s.data = kept
		}
	}
	if len(s.data) == 0 {
		return nil
	}
	opening = appendOpening(make([]byte, 0, 16), field, 1+protowire.SizeBytes(len(s.data)))
	return appendOpening(opening, textOrBinary(utf8.Valid(s.data), bodyText, bodyBinary), len(s.data))
}

func (c *bodyCopy) inflate() {
	r, s := c.recording, c.section
	if !r.hold(inflaterCost) {
		r.lose(s, redact.TooLarge)
		return
	}
	compressed := s.data
	defer r.release(inflaterCost + cap(compressed))
	if s.data = nil; c.format.Inflate(inflated{r, s}, compressed) != nil {
		r.lose(s, redact.Unparsed)
	}
}

// inflated fills a section, and stops a body that expands past the limit.
type inflated struct {
	recording *recording
	section   *section
}

func (w inflated) Write(p []byte) (int, error) {
	if !w.recording.grow(w.section, len(p)) {
		return 0, errors.New("the body is too large")
	}
	w.section.data = append(w.section.data, p...)
	return len(p), nil
}

// endHTTP gives an exchange that has ended to the captures that still want it.
func (r *recording) endHTTP(ctx context.Context, x *exchange, call *httpCall, responseWhole, unanswered bool) {
	if !settle(ctx, r, x.stream, call) {
		return
	}
	r.finish(ctx, func() ending {
		r.head = appendNumber(appendText(r.head, httpRoute, call.Route), httpStatus, uint64(call.Status))
		return ending{
			kind: callHTTP, durationMs: call.DurationMs, unanswered: unanswered,
			beforeRequest:  x.body.copy.seal(httpRequestBody, x.body.whole(), x.body.read.Load() == 0),
			beforeResponse: x.response.seal(httpResponseBody, responseWhole, call.ResponseSize == 0),
		}
	})
}

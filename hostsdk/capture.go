package hostsdk

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/redact"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// recordingCost is the memory that a recording is charged besides its sections.
const recordingCost = 1024

// A recording is the copy of one call that captures have claimed. The goroutines of a call may use it
// at once, and after the call has ended, when it does nothing. So does a nil one.
type recording struct {
	host  *Host
	side  scrubv1.CaptureSide
	began time.Duration

	mu     sync.Mutex
	claims []agent.Claim
	// room is where claims usually are.
	room [2]agent.Claim
	// head is all of a CapturedGrpc or a CapturedHttp but its bodies.
	head              []byte
	request, response section
	// These are what head lacks.
	requestHeaders, query, responseHeaders redact.Omissions
	descriptors                            *agent.Descriptors

	held int
	// dropped is set if there was no room even for head, and failure if the call cannot be recorded.
	dropped bool
	failure string
	closed  bool
	// unwatch undoes watch.
	unwatch []func() bool
}

// A section is one direction's body or messages.
type section struct {
	data    []byte
	omitted redact.Omissions
	// lost is why all of it is left out, if it is.
	lost redact.Reason
}

// record returns the recording of a call that is beginning, or nil if no capture claims it.
func record[T any](ctx context.Context, h *Host, s *Stream[T], set *agent.Set, call *T, side scrubv1.CaptureSide) *recording {
	var room [2]agent.Claim
	frame := s.frames.Get(call)
	frame.Context = ctx
	claims := set.Claims(room[:0], &frame.Frame)
	s.frames.Put(frame)
	if len(claims) == 0 {
		return nil
	}
	r := &recording{host: h, side: side, began: now()}
	r.claims = append(r.room[:0], claims...)
	r.dropped = !r.hold(recordingCost)
	return r
}

// settle keeps the claims whose WHERE holds of a call that has ended, and reports whether there are any.
// If not, the recording is closed.
func settle[T any](ctx context.Context, r *recording, s *Stream[T], call *T) bool {
	if r == nil {
		return false
	}
	frame := s.frames.Get(call)
	defer s.frames.Put(frame)
	frame.Context = ctx
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.claims = slices.DeleteFunc(r.claims, func(c agent.Claim) bool { return !c.Holds(&frame.Frame) }); len(r.claims) == 0 {
		r.closeLocked()
	}
	return !r.closed
}

// do runs one step of the recording, and charges the captures for it.
func (r *recording) do(step func()) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.dropped || r.failure != "" {
		return
	}
	began := now()
	defer func() {
		if recover() != nil { // The panic's value may hold a secret.
			r.failure = "copying a call panicked"
		}
		took := (now() - began) / time.Duration(len(r.claims))
		for _, c := range r.claims {
			c.Charge(took)
		}
	}()
	step()
}

// watch frees the recording once its captures have ended, for a call that may go on long after.
func (r *recording) watch() {
	r.do(func() {
		for _, c := range r.claims[len(r.unwatch):] {
			r.unwatch = append(r.unwatch, context.AfterFunc(c.Running(), func() {
				r.mu.Lock()
				defer r.mu.Unlock()
				if !slices.ContainsFunc(r.claims, func(c agent.Claim) bool { return c.Running().Err() == nil }) {
					r.closeLocked()
				}
			}))
		}
	})
}

func (r *recording) hold(bytes int) bool {
	ok := r.host.agent.Hold(bytes)
	if ok {
		r.held += bytes
	}
	return ok
}

func (r *recording) release(bytes int) {
	r.host.agent.Release(bytes)
	r.held -= bytes
}

// grow makes room for n more bytes in s, or else leaves s out. The request has the first call on the
// limit, since without it nothing can be replayed.
func (r *recording) grow(s *section, n int) bool {
	need, most := len(s.data)+n, event.MaxCaptureSize-len(r.head)
	if s == &r.response {
		most -= len(r.request.data)
	} else if need <= most && need+len(r.response.data) > most {
		r.lose(&r.response, redact.TooLarge)
	}
	if s.lost != redact.Kept || need <= min(cap(s.data), most) {
		return s.lost == redact.Kept
	}
	size := max(need, min(2*cap(s.data), most))
	if need > most || !r.hold(size-cap(s.data)) {
		r.lose(s, redact.TooLarge)
		return false
	}
	s.data = append(make([]byte, 0, size), s.data...)
	return true
}

// lose leaves all of s out, unless why is Kept.
func (r *recording) lose(s *section, why redact.Reason) {
	if why != redact.Kept && s.lost == redact.Kept {
		r.release(cap(s.data))
		*s = section{lost: why}
	}
}

// addHeaders adds those that hold no secret to the head, as CapturedHeaders.
func (r *recording) addHeaders(field protowire.Number, headers map[string][]string, omitted *redact.Omissions, binarySuffix bool) {
	size := 0
	for name, values := range headers {
		for _, value := range values {
			size += len(name) + len(value) + 16
		}
	}
	if size > event.MaxSize/2 || !r.hold(size) {
		*omitted = redact.Omissions{{Reason: redact.TooLarge}}
		return
	}
	r.head = slices.Grow(r.head, size)
	failure := r.host.redactor.Headers(headers, omitted, func(name, value string) {
		valueField := protowire.Number(headerValue)
		if binarySuffix && strings.HasSuffix(name, "-bin") || !utf8.ValidString(value) {
			valueField = headerBinaryValue
		}
		name = validText(name)
		r.head = appendOpening(r.head, field, 2+protowire.SizeBytes(len(name))+protowire.SizeBytes(len(value)))
		r.head = append(appendOpening(r.head, headerName, len(name)), name...)
		r.head = append(appendOpening(r.head, valueField, len(value)), value...)
	})
	if failure != redact.Kept {
		*omitted = redact.Omissions{{Reason: failure}}
	}
}

// ending is how a call ended.
type ending struct {
	// kind is callGRPC or callHTTP.
	kind       protowire.Number
	durationMs float64
	unanswered bool
	// beforeRequest and beforeResponse lead into the sections, if those are not whole fields.
	beforeRequest, beforeResponse []byte
}

// finish has complete add the rest of a settled call, and gives the call to its captures.
func (r *recording) finish(ctx context.Context, complete func() ending) {
	added := false
	r.do(func() {
		end := complete()
		front := appendNumber(make([]byte, 0, 128), callSide, uint64(r.side))
		front = appendDouble(front, callDuration, end.durationMs)
		front = appendText(front, callRequestID, RequestID(ctx))
		front = r.appendOmissions(appendFlag(front, callUnanswered, end.unanswered))
		front = appendOpening(front, end.kind,
			len(r.head)+len(end.beforeRequest)+len(r.request.data)+len(end.beforeResponse)+len(r.response.data))
		parts := [][]byte{front, r.head, end.beforeRequest, r.request.data, end.beforeResponse, r.response.data}
		for _, c := range r.claims {
			c.Add(now()-r.began, r.descriptors, parts)
		}
		added = true
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.claims {
		if r.failure != "" {
			c.Fail(r.failure)
		} else if !added {
			c.Drop()
		}
	}
	r.closeLocked()
}

func (r *recording) closeLocked() {
	for _, stop := range r.unwatch {
		stop()
	}
	r.release(r.held)
	r.closed, r.claims, r.unwatch, r.head, r.request, r.response = true, nil, nil, nil, section{}, section{}
}

func (r *recording) appendOmissions(b []byte) []byte {
	for part, omitted := range [...]redact.Omissions{
		scrubv1.CapturePart_CAPTURE_PART_REQUEST_HEADER:  r.requestHeaders,
		scrubv1.CapturePart_CAPTURE_PART_REQUEST_QUERY:   r.query,
		scrubv1.CapturePart_CAPTURE_PART_REQUEST_BODY:    r.request.omissions(),
		scrubv1.CapturePart_CAPTURE_PART_RESPONSE_HEADER: r.responseHeaders,
		scrubv1.CapturePart_CAPTURE_PART_RESPONSE_BODY:   r.response.omissions(),
	} {
		for _, o := range omitted {
			entry := appendText(appendNumber(make([]byte, 0, 64), omissionPart, uint64(part)), omissionPath, o.Path)
			entry = appendNumber(entry, omissionReason, uint64(o.Reason))
			b = append(appendOpening(b, callOmissions, len(entry)), entry...)
		}
	}
	return b
}

func (s *section) omissions() redact.Omissions {
	if s.lost != redact.Kept {
		return redact.Omissions{{Reason: s.lost}}
	}
	return s.omitted
}

package hostsdk

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"
)

const (
	// requestIDHeader carries a request's id from one service to the next.
	requestIDHeader = "scrub-request-id"
	// maxRequestID is the length of the longest id that is taken from a header or sent in one.
	maxRequestID = 128
)

type requestIDKey struct{}

// WithRequestID returns a context whose events have id as their _request_id, and whose calls pass it
// on. Interceptors and handlers do this by themselves; work that starts elsewhere, as from a queue, needs it.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, id)
}

// RequestID returns the id in ctx. It is empty unless it was set by hand or a query needs ids.
func RequestID(ctx context.Context) string {
	if ctx == nil {
		return ""
	}
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

// withIncomingID gives ctx the id of the request whose headers header reads, or a new one. An id that
// was set by hand stays.
func withIncomingID(ctx context.Context, header func(name string) string) context.Context {
	if RequestID(ctx) != "" {
		return ctx
	}
	id := header(requestIDHeader)
	if !fitsHeader(id) {
		id = traceID(header("traceparent"))
	}
	if id == "" {
		id = header("x-request-id")
	}
	if !fitsHeader(id) {
		id = newRequestID()
	}
	return WithRequestID(ctx, id)
}

// outgoingID returns the id to send with a call, and a context that has it. The id is empty if it
// cannot be sent: a header with other bytes would fail the call.
func outgoingID(ctx context.Context) (context.Context, string) {
	id := RequestID(ctx)
	if id == "" {
		id = newRequestID()
		ctx = WithRequestID(ctx, id)
	}
	if !fitsHeader(id) {
		return ctx, ""
	}
	return ctx, id
}

func fitsHeader(id string) bool {
	return id != "" && len(id) <= maxRequestID && id == strings.TrimSpace(id) &&
		!strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' })
}

// traceID returns the trace id of a W3C traceparent, "00-TRACE-SPAN-FLAGS", or "" if it is not valid.
func traceID(traceparent string) string {
	if len(traceparent) < 55 || traceparent[2] != '-' || traceparent[35] != '-' {
		return ""
	}
	id := traceparent[3:35]
	if strings.Trim(id, "0123456789abcdef") != "" || strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

func newRequestID() string {
	var id [16]byte
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return hex.EncodeToString(id[:])
}

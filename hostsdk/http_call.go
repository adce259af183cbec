package hostsdk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	httpServerStream = "http.server"
	httpClientStream = "http.client"
)

// httpCall is an event of http.server or http.client.
type httpCall struct {
	Method       string  `doc:"GET, POST and so on"`
	Host         string  `doc:"The Host header"`
	Route        string  `doc:"The pattern that a ServeMux matched, as in GET /items/{id}, or empty"`
	Path         string  `doc:"The URL's path, decoded"`
	Status       int     `doc:"The final status, or 0 if none came"`
	DurationMs   float64 `doc:"From the request's start to the end of the response's body"`
	RequestSize  int64   `doc:"Bytes in the request's body: its Content-Length, or else as many as were read"`
	ResponseSize int64   `doc:"Bytes of the response's body that the program wrote or read"`

	query, peer string
	header      http.Header
	err         error
}

func (h *Host) httpSpec() streamSpec[httpCall] {
	return streamSpec[httpCall]{
		relay:   true,
		opening: []string{"method", "host", "path", "query", "headers", "peer"},
		computed: []computed[httpCall]{
			scalar("query", schema.String, "The URL's query as it was sent, with the values of secret parameters masked",
				func(_ context.Context, c *httpCall) engine.Value { return engine.String(h.redactor.MaskQuery(c.query)) }),
			{schema.TextMapColumn("headers", "The request's headers, by their names in lower case"), func(path []string) reader[httpCall] {
				return openHeaders(h, path, http.CanonicalHeaderKey, func(_ context.Context, c *httpCall) map[string][]string { return c.header })
			}},
			scalar("error", schema.String, "Why there was no whole response, or NULL. It is free text, so it is not checked for secrets",
				func(_ context.Context, c *httpCall) engine.Value {
					if c.err == nil {
						return engine.Value{}
					}
					return engine.String(h.secrets.RedactURL(c.err.Error()))
				}),
		},
	}
}

// exchange follows one request and its response, at either end, while a query reads them.
type exchange struct {
	stream *Stream[httpCall]
	set    *agent.Set
	ctx    context.Context
	began  time.Duration
	call   httpCall

	recording *recording
	body      requestBody
	response  bodyCopy
}

// begin notes the request as it is now, and reports whether its body must be read through x.body.
func (x *exchange) begin(ctx context.Context, h *Host, s *Stream[httpCall], set *agent.Set, request *http.Request, side scrubv1.CaptureSide) bool {
	x.stream, x.set, x.ctx = s, set, ctx
	x.call = httpCall{
		Method: cmp.Or(request.Method, http.MethodGet), Host: cmp.Or(request.Host, request.URL.Host),
		Path: h.redactor.Path(request.URL.Path), query: request.URL.RawQuery, peer: request.RemoteAddr, header: request.Header,
	}
	if side == scrubv1.CaptureSide_CAPTURE_SIDE_SERVER && set.Reads("headers") {
		x.call.header = request.Header.Clone() // A handler may change them, even from a goroutine that outlives it.
	}
	x.recording = h.recordHTTP(ctx, s, set, &x.call, request, side)

	size := request.ContentLength
	if request.Body == nil || request.Body == http.NoBody {
		size = 0
	} else if size == 0 && side == scrubv1.CaptureSide_CAPTURE_SIDE_CLIENT {
		size = -1 // This is how a client says that it does not know.
	}
	if x.body.ReadCloser, x.body.size = request.Body, size; size != 0 {
		x.body.copy = x.recording.copyRequest(request.Header, size)
	}
	x.began = now()
	return x.body.copy.wanted() || size < 0 && set.Reads("request_size")
}

// end logs the exchange.
func (x *exchange) end(responseWhole, unanswered bool) {
	x.call.DurationMs, x.call.RequestSize = millisecondsSince(x.began), max(x.body.size, x.body.read.Load())
	x.stream.log(x.ctx, x.set, &x.call)
	x.recording.endHTTP(x.ctx, x, &x.call, responseWhole, unanswered)
}

// requestBody sees what is read of a request's body, which may go on after the exchange has ended.
type requestBody struct {
	io.ReadCloser
	copy bodyCopy
	// size is -1 if it is unknown.
	size   int64
	read   atomic.Int64
	sawEOF atomic.Bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	_, _ = b.copy.Write(p[:n])
	if b.read.Add(int64(n)); errors.Is(err, io.EOF) {
		b.sawEOF.Store(true)
	}
	return n, err
}

func (b *requestBody) whole() bool { return b.sawEOF.Load() || b.read.Load() == b.size }

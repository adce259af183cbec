package hostsdk

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/scrub/scrub/internal/agent"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// HTTPTransport makes the requests that next sends queryable as the stream http.client, and passes
// request ids on while a query needs them. A request is logged when its response's body has been read
// or closed. A nil next is http.DefaultTransport.
func (h *Host) HTTPTransport(next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	if h == nil {
		return next
	}
	return &transport{host: h, stream: openStream(h, httpClientStream, h.httpSpec()), next: next}
}

type transport struct {
	host   *Host
	stream *Stream[httpCall]
	next   http.RoundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if set := t.stream.tap.Set.Load(); set != nil && request.URL != nil && request.Header != nil {
		return t.send(set, request)
	}
	return t.next.RoundTrip(request)
}

// CloseIdleConnections keeps the method of that name working on an http.Client.
func (t *transport) CloseIdleConnections() {
	if closer, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}

// send changes only copies of the request, as a RoundTripper must.
func (t *transport) send(set *agent.Set, original *http.Request) (response *http.Response, err error) {
	ctx, request := original.Context(), original
	if set.RequestIDs {
		var id string
		if ctx, id = outgoingID(ctx); id != "" {
			request = original.WithContext(ctx)
			request.Header = maps.Clone(original.Header)
			request.Header.Set(requestIDHeader, id)
		}
	}
	defer func() {
		if response != nil && response.Request == request {
			response.Request = original
		}
	}()
	if set.Empty() {
		return t.next.RoundTrip(request)
	}
	body := &responseBody{}
	if body.begin(ctx, t.host, t.stream, set, original, scrubv1.CaptureSide_CAPTURE_SIDE_CLIENT) {
		request = request.WithContext(ctx)
		request.Body = &body.body
	}
	if response, err = t.next.RoundTrip(request); err != nil || response == nil {
		body.call.err = err
		body.end(false, true)
		return response, err
	}
	body.follow(response)
	return response, nil
}

// responseBody ends an exchange when it has been read or closed. It may be closed during a read.
type responseBody struct {
	io.ReadCloser
	exchange
	// size is -1 if it is unknown.
	size int64

	mu    sync.Mutex
	ended bool
}

// follow takes the place of the response's body, if there is one to wait for.
func (b *responseBody) follow(response *http.Response) {
	b.call.Status, b.size = response.StatusCode, response.ContentLength
	b.response = b.recording.copyResponse(response.Header, b.size)
	// After a switch of protocols the body is the connection, which the caller also writes to.
	switched := response.StatusCode == http.StatusSwitchingProtocols
	if switched || response.Body == nil || response.Body == http.NoBody {
		b.end(true, switched)
		return
	}
	b.ReadCloser, response.Body = response.Body, b
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return n, err
	}
	_, _ = b.response.Write(p[:n])
	if b.call.ResponseSize += int64(n); err != nil {
		if b.ended = true; !errors.Is(err, io.EOF) {
			b.call.err = err
		}
		b.end(b.call.err == nil, b.call.err != nil)
	}
	return n, err
}

func (b *responseBody) Close() error {
	err := b.ReadCloser.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended {
		b.ended = true
		b.end(b.call.ResponseSize == b.size || b.call.Method == http.MethodHead, false)
	}
	return err
}

package hostsdk

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// HTTPHandler makes the requests that next serves queryable as the stream http.server. A request is
// logged when next returns, to the queries that were running when it began. A nil next is
// http.DefaultServeMux.
//
// The column route is the request's Pattern once next has returned, so wrap the ServeMux itself, or
// middleware that hands it the same *http.Request.
func (h *Host) HTTPHandler(next http.Handler) http.Handler {
	if next == nil {
		next = http.DefaultServeMux
	}
	if h == nil {
		return next
	}
	spec := h.httpSpec()
	spec.computed = append(spec.computed, scalar("peer", schema.String, "The address of the other end",
		func(_ context.Context, c *httpCall) engine.Value { return optionalText(c.peer) }))
	return &handler{host: h, stream: openStream(h, httpServerStream, spec), next: next}
}

type handler struct {
	host   *Host
	stream *Stream[httpCall]
	next   http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if set := h.stream.tap.Set.Load(); set != nil && request.URL != nil {
		h.serve(set, w, request)
		return
	}
	h.next.ServeHTTP(w, request)
}

var errHandlerPanicked = errors.New("the handler panicked")

func (h *handler) serve(set *agent.Set, w http.ResponseWriter, original *http.Request) {
	ctx, request := original.Context(), original
	if set.RequestIDs {
		ctx = withIncomingID(ctx, original.Header.Get)
		set.Began(RequestID(ctx))
		request = original.WithContext(ctx)
	}
	defer func() { handBack(original, request) }()
	if set.Empty() {
		h.next.ServeHTTP(w, request)
		return
	}
	writer := &responseWriter{ResponseWriter: w}
	if writer.begin(ctx, h.host, h.stream, set, request, scrubv1.CaptureSide_CAPTURE_SIDE_SERVER) {
		// The server looks at the body of its own request to decide whether to keep the connection.
		request = original.WithContext(ctx)
		request.Body = &writer.body
	}
	returned := false
	defer func() { writer.finish(request, returned) }()
	h.next.ServeHTTP(writer.withInterfaces(), request)
	returned = true
}

// handBack gives a request what a handler left in its copy: the pattern, which outer middleware
// reads, and the form, whose temporary files the server removes.
func handBack(original, served *http.Request) {
	if original.Pattern != served.Pattern {
		original.Pattern = served.Pattern
	}
	if original.MultipartForm != served.MultipartForm {
		original.MultipartForm = served.MultipartForm
	}
}

// responseWriter sees what a handler answers. Of the optional methods, it has those that can fall back
// or refuse. withInterfaces adds the others.
type responseWriter struct {
	http.ResponseWriter
	exchange
	hijacked bool
}

// withInterfaces returns a writer that is a Flusher or a Hijacker just if the one that it wraps is.
func (w *responseWriter) withInterfaces() http.ResponseWriter {
	_, flushes := w.ResponseWriter.(http.Flusher)
	_, hijacks := w.ResponseWriter.(http.Hijacker)
	switch {
	case flushes && hijacks:
		return flushingHijacker{flusher{w}}
	case flushes:
		return flusher{w}
	case hijacks:
		return hijacker{w}
	}
	return w
}

type (
	flusher          struct{ *responseWriter }
	hijacker         struct{ *responseWriter }
	flushingHijacker struct{ flusher }
)

func (w flusher) Flush() {
	w.recording.watch()
	w.answer(http.StatusOK)
	w.ResponseWriter.(http.Flusher).Flush()
}

func (w hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error)         { return w.hijack() }
func (w flushingHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.hijack() }

func (w *responseWriter) hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.recording.watch()
	conn, buffered, err := w.ResponseWriter.(http.Hijacker).Hijack()
	w.hijacked = w.hijacked || err == nil
	return conn, buffered, err
}

// answer notes the final status and the headers, unless they have been sent already.
func (w *responseWriter) answer(status int) {
	if w.call.Status != 0 || w.hijacked {
		return
	}
	if w.call.Status = status; w.recording != nil {
		if w.response = w.recording.copyResponse(w.Header(), -1); w.call.Method == http.MethodHead {
			w.response = bodyCopy{} // The server discards what is written.
		}
	}
}

func (w *responseWriter) WriteHeader(status int) {
	// Writers further out, such as one that compresses, may change the headers but not the bytes seen here.
	if status >= 200 && status <= 999 || status == http.StatusSwitchingProtocols {
		w.answer(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *responseWriter) Write(p []byte) (int, error) {
	w.answer(http.StatusOK)
	n, err := w.ResponseWriter.Write(p)
	_, _ = w.response.Write(p[:min(max(n, 0), len(p))])
	w.wrote(int64(n), err)
	return n, err
}

func (w *responseWriter) WriteString(s string) (int, error) {
	if w.answer(http.StatusOK); w.response.wanted() {
		return w.Write([]byte(s))
	}
	n, err := io.WriteString(w.ResponseWriter, s)
	w.wrote(int64(n), err)
	return n, err
}

// ReadFrom leaves the copying to the server, which may use sendfile, unless the bytes must be seen.
// An empty source sends no header, so the handler can still choose the status.
func (w *responseWriter) ReadFrom(source io.Reader) (int64, error) {
	from, ok := w.ResponseWriter.(io.ReaderFrom)
	if !ok || w.recording != nil && (w.call.Status == 0 || w.response.wanted()) {
		return io.Copy(struct{ io.Writer }{w}, source)
	}
	n, err := from.ReadFrom(source)
	if n > 0 {
		w.answer(http.StatusOK)
	}
	w.wrote(n, err)
	return n, err
}

func (w *responseWriter) wrote(n int64, err error) {
	if w.call.ResponseSize += n; err != nil && w.call.err == nil && !errors.Is(err, http.ErrBodyNotAllowed) {
		w.call.err = err
	}
}

// FlushError is what http.ResponseController calls.
func (w *responseWriter) FlushError() error {
	w.recording.watch()
	err := http.NewResponseController(w.ResponseWriter).Flush()
	if !errors.Is(err, http.ErrNotSupported) {
		w.answer(http.StatusOK)
	}
	return err
}

// Unwrap lets http.ResponseController reach the server's own writer.
func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *responseWriter) Push(target string, options *http.PushOptions) error {
	if pusher, ok := w.ResponseWriter.(http.Pusher); ok {
		return pusher.Push(target, options)
	}
	return http.ErrNotSupported
}

// CloseNotify is deprecated, but some routers assume it and would panic without it.
func (w *responseWriter) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// finish logs the request once its handler has returned, or is panicking.
func (w *responseWriter) finish(request *http.Request, returned bool) {
	switch {
	case !returned:
		w.call.err = errHandlerPanicked
		w.answer(http.StatusInternalServerError)
	case w.hijacked && w.call.Status == 0 && request.Header.Get("Upgrade") != "":
		w.call.Status = http.StatusSwitchingProtocols
	default:
		w.answer(http.StatusOK)
	}
	w.call.Route = request.Pattern
	w.end(w.call.err == nil, !returned || w.hijacked || w.recording != nil && w.ctx.Err() != nil)
}

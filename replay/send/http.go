package send

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"

	"github.com/scrub/scrub/replay/request"
)

const (
	// maxHeader bounds a response's status line and headers.
	maxHeader = 64 << 10
	// maxIdleForWrite is how long a connection may have rested and still carry a
	// write. Servers close idle connections, and a write is never sent twice.
	maxIdleForWrite = 500 * time.Millisecond
)

var errHungUp = errors.New("the connection was closed with no answer")

// httpConn is an HTTP/1.1 connection that is made, and made again, as needed.
// It writes requests itself, since HTTP libraries clean up the target.
type httpConn struct {
	client   *Client
	conn     net.Conn
	unwatch  func() bool
	reader   *bufio.Reader
	lastUsed time.Time

	out      []byte
	header   fasthttp.ResponseHeader
	body     limitedBuffer
	encoding [1]request.Header
}

func (h *httpConn) close() {
	if h.conn != nil {
		h.unwatch()
		h.conn.Close()
		h.conn = nil
	}
}

func (h *httpConn) open() error {
	conn, err := h.client.dial("http/1.1")
	if err != nil {
		return err
	}
	if h.reader == nil {
		h.reader = bufio.NewReaderSize(nil, maxHeader)
		h.header.DisableNormalizing()
	}
	h.reader.Reset(conn)
	h.conn, h.unwatch = conn, context.AfterFunc(h.client.ctx, func() { conn.Close() })
	return nil
}

func (h *httpConn) roundTrip(r *request.Record, keepBody bool) (request.Answer, error) {
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return request.Answer{}, fmt.Errorf("%.40q is not an HTTP method", r.Method)
	}
	h.out = h.client.config.appendRequest(h.out[:0], r)
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	if !isRead && time.Since(h.lastUsed) > maxIdleForWrite {
		h.close()
	}
	reused := h.conn != nil
	answer, err := h.exchange(r, keepBody)
	if reused && isRead && errors.Is(err, errHungUp) {
		return h.exchange(r, keepBody)
	}
	return answer, err
}

func (c *Config) appendRequest(b []byte, r *request.Record) []byte {
	b = AppendTarget(append(append(b, r.Method...), ' '), r.Target)
	b = append(append(b, " HTTP/1.1\r\nHost: "...), c.HostOf(r)...)
	c.eachHeader(r, func(h request.Header) bool {
		b = append(append(append(append(b, "\r\n"...), h.Name...), ": "...), h.Value...)
		return true
	})
	if len(r.Body) > 0 || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		b = strconv.AppendInt(append(b, "\r\nContent-Length: "...), int64(len(r.Body)), 10)
	}
	return append(append(b, "\r\n\r\n"...), r.Body...)
}

// exchange sends h.out and reads the answer. After an error the connection is closed.
func (h *httpConn) exchange(r *request.Record, keepBody bool) (request.Answer, error) {
	if h.conn == nil {
		if err := h.open(); err != nil {
			return request.Answer{}, err
		}
	}
	start := time.Now()
	// Both errors show in the read, and a server may answer before it has read all.
	_ = h.conn.SetDeadline(start.Add(h.client.config.Timeout))
	_, _ = h.conn.Write(h.out)
	answer, err := h.read(r, keepBody)
	if err != nil {
		h.close()
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, fasthttp.ErrTimeout) {
			err = h.client.timedOut()
		}
		return request.Answer{}, err
	}
	answer.Latency = time.Since(start)
	h.lastUsed = start.Add(answer.Latency)
	if h.header.ConnectionClose() || h.reader.Buffered() > 0 {
		h.close()
	}
	return answer, nil
}

func (h *httpConn) read(r *request.Record, keepBody bool) (request.Answer, error) {
	if err := h.readHeader(); err != nil {
		return request.Answer{}, err
	}
	status := h.header.StatusCode()
	// Go, nginx and Apache refuse plain text on a TLS port with a 400 that says so.
	suspect := status == http.StatusBadRequest && !h.client.config.Target.TLS && !h.client.answered.Load()
	h.body.reset(keepBody || suspect)
	switch {
	case r.Method == http.MethodHead, status == http.StatusNoContent, status == http.StatusNotModified:
	case status == http.StatusSwitchingProtocols, r.Method == http.MethodConnect && status < 300,
		bytes.HasPrefix(h.header.ContentType(), []byte("text/event-stream")):
		h.header.SetConnectionClose() // what follows has no end
		h.body.reset(false)
	default:
		if err := h.readBody(); err != nil {
			return request.Answer{}, fmt.Errorf("the answer (%d) broke off: %w", status, err)
		}
	}
	if suspect && slices.ContainsFunc([]string{"to an HTTPS server", "to HTTPS port", "to an SSL-enabled"},
		func(s string) bool { return bytes.Contains(h.body.data, []byte(s)) }) {
		return request.Answer{}, h.client.wrongProtocol(expectsTLS)
	}
	answer := request.Answer{By: request.Application, Status: status, Body: h.body.data, BodyRecorded: h.body.whole}
	if coding := h.header.ContentEncoding(); len(coding) > 0 && h.body.whole {
		h.encoding[0] = request.Header{Name: "Content-Encoding", Value: string(coding)}
		answer.Headers = h.encoding[:]
	}
	return answer, nil
}

// readHeader reads up to the body of the final response.
func (h *httpConn) readHeader() error {
	start, err := h.reader.Peek(len("HTTP/"))
	if string(start) != "HTTP/" {
		return h.notHTTP(start, err)
	}
	for {
		if err := h.header.Read(h.reader); err != nil {
			if errors.As(err, new(*fasthttp.ErrSmallBuffer)) {
				return fmt.Errorf("the answer's headers are over %d KiB", maxHeader>>10)
			}
			if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, fasthttp.ErrTimeout) {
				return err
			}
			// The library's message quotes the headers, cookies and all.
			return errors.New("the answer's headers are malformed or cut short")
		}
		if status := h.header.StatusCode(); status >= 200 || status == http.StatusSwitchingProtocols {
			return nil
		}
	}
}

func (h *httpConn) notHTTP(start []byte, err error) error {
	const settingsFrame = 4
	if len(start) > 3 && start[0] == 0 && start[3] == settingsFrame || len(start) == 0 && h.refusedInHandshake() {
		return h.client.wrongProtocol("it serves gRPC or HTTP/2 alone, and this request is HTTP/1.1" + chooseHint)
	}
	if known := h.client.diagnose(start, err); known != nil {
		return known
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return err
	case len(start) == 0:
		return errHungUp
	}
	return h.client.wrongProtocol(fmt.Sprintf("its answer starts with %q, which is not HTTP", start))
}

// refusedInHandshake reports whether the server would not agree to HTTP/1.1 over
// TLS, though it does to HTTP/2.
func (h *httpConn) refusedInHandshake() bool {
	if h.client.answered.Load() || !h.client.config.Target.TLS || negotiated(h.conn) != "" {
		return false
	}
	conn, err := h.client.dial("h2")
	if err != nil {
		return false
	}
	defer conn.Close()
	return negotiated(conn) == "h2"
}

func negotiated(conn net.Conn) string { return conn.(*tls.Conn).ConnectionState().NegotiatedProtocol }

func (h *httpConn) readBody() error {
	const chunked = -1
	switch length := h.header.ContentLength(); {
	case length >= 0:
		return h.body.readN(h.reader, length)
	case length == chunked:
		if _, err := io.Copy(&h.body, httputil.NewChunkedReader(h.reader)); err != nil {
			return err
		}
		for { // the trailers
			if line, err := h.reader.ReadSlice('\n'); err != nil || len(line) <= len("\r\n") {
				return err
			}
		}
	}
	h.header.SetConnectionClose()
	_, err := h.reader.WriteTo(&h.body)
	return err
}

// limitedBuffer holds a body if it is wanted and within MaxBody.
type limitedBuffer struct {
	data    []byte
	whole   bool
	scratch []byte
}

func (b *limitedBuffer) reset(wanted bool) { b.data, b.whole = b.data[:0], wanted }

// Write never fails.
func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.whole = b.whole && len(b.data)+len(p) <= MaxBody; b.whole {
		b.data = append(b.data, p...)
	}
	return len(p), nil
}

// ReadFrom spares io.Copy a new buffer for each answer.
func (b *limitedBuffer) ReadFrom(r io.Reader) (int64, error) {
	if b.scratch == nil {
		b.scratch = make([]byte, 32<<10)
	}
	return io.CopyBuffer(struct{ io.Writer }{b}, r, b.scratch)
}

func (b *limitedBuffer) readN(r *bufio.Reader, n int) (err error) {
	if b.whole = b.whole && n <= MaxBody; b.whole {
		b.data = slices.Grow(b.data, n)[:n]
		_, err = io.ReadFull(r, b.data)
	} else {
		_, err = r.Discard(n)
	}
	return err
}

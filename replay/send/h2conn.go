package send

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/scrub/scrub/replay/request"
)

// From RFC 9113.
const (
	initialWindow   = 65535
	frameSize       = 16384 // every peer takes frames this large
	headerTableSize = 4096
	maxStreamID     = 1<<31 - 1
	frameHeaderSize = 9
)

// receiveWindow is granted to the connection and to each call. Answers are
// taken as fast as they come, so there is no cause to hold a server back.
const receiveWindow = 1 << 30

var errConnClosed = errors.New("the connection was closed")

// h2conn is an HTTP/2 connection that carries many calls. Callers add frames to
// a buffer, which one goroutine writes out, so that calls share system calls.
// Another reads, and a third ends the calls that are overdue.
type h2conn struct {
	client *Client
	conn   net.Conn
	// retired is set when the connection takes no more calls.
	retired atomic.Bool
	flush   chan struct{}
	closed  chan struct{}

	mu sync.Mutex
	// changed is signalled when a call ends or a window or limit grows.
	changed    sync.Cond
	err        error // why it closed
	calls      map[uint32]*call
	nextID     uint32
	maxCalls   int
	window     int // bytes that may be sent on the connection
	callWindow int // and on a new call
	pending    *bytes.Buffer
	// framer writes to pending, so its write methods cannot fail.
	framer  *http2.Framer
	block   bytes.Buffer
	encoder *hpack.Encoder
}

func (c *Client) dialH2() (*h2conn, error) {
	conn, err := c.dial("h2")
	if err != nil {
		return nil, err
	}
	h := &h2conn{
		client: c, conn: conn, flush: make(chan struct{}, 1), closed: make(chan struct{}), pending: new(bytes.Buffer),
		calls: map[uint32]*call{}, nextID: 1, maxCalls: math.MaxInt32, window: initialWindow, callWindow: initialWindow,
	}
	h.changed.L = &h.mu
	h.framer, h.encoder = http2.NewFramer(h.pending, nil), hpack.NewEncoder(&h.block)
	reader := newH2Reader(h, bufio.NewReaderSize(conn, 64<<10))
	unwatch := context.AfterFunc(c.ctx, func() { h.close(c.ctx.Err()) })
	if err := h.greet(reader); err != nil {
		unwatch()
		conn.Close()
		return nil, err
	}
	c.loops.Go(func() { h.close(reader.run()) })
	c.loops.Go(h.writeLoop)
	c.loops.Go(func() {
		defer unwatch()
		h.expireLoop()
	})
	return h, nil
}

// greet exchanges settings, so that the server's limits hold from the first call.
func (h *h2conn) greet(reader *h2reader) error {
	h.pending.WriteString(http2.ClientPreface)
	_ = h.framer.WriteSettings(http2.Setting{ID: http2.SettingEnablePush}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow})
	_ = h.framer.WriteWindowUpdate(0, receiveWindow-initialWindow)
	// Errors in these show in the read.
	_ = h.conn.SetDeadline(time.Now().Add(h.client.config.Timeout))
	_, _ = h.pending.WriteTo(h.conn)
	h.pending.Reset()
	start, err := reader.in.Peek(frameHeaderSize)
	if err != nil || start[0] != 0 || http2.FrameType(start[3]) != http2.FrameSettings {
		if known := h.client.diagnose(start, err); known != nil {
			return known
		}
		if bytes.HasPrefix(start, []byte("HTTP/")) {
			return h.client.wrongProtocol("it serves HTTP/1.1, and this call is gRPC" + chooseHint)
		}
		return h.client.wrongProtocol("it did not answer gRPC's greeting" + chooseHint)
	}
	if err := reader.next(); err != nil {
		return fmt.Errorf("%s %w: %w", h.client.config.Target.Addr(), ErrUnreachable, err)
	}
	return h.conn.SetDeadline(time.Time{})
}

// roundTrip sends a call and waits for its end.
func (h *h2conn) roundTrip(call *call, r *request.Record) error {
	h.mu.Lock()
	err := h.start(call, r)
	if err == nil {
		h.sendData(call)
	}
	h.mu.Unlock()
	if err != nil {
		return err
	}
	<-call.done
	return call.err
}

func (h *h2conn) start(call *call, r *request.Record) error {
	for len(h.calls) >= h.maxCalls && !h.retired.Load() {
		if time.Now().After(call.deadline) {
			return h.client.timedOut()
		}
		h.changed.Wait()
	}
	if h.retired.Load() {
		return errUnprocessed
	}
	call.id, call.window = h.nextID, h.callWindow
	h.calls[call.id] = call
	if h.nextID += 2; h.nextID > maxStreamID {
		h.retired.Store(true)
	}
	h.block.Reset()
	h.client.config.encodeHeaders(h.encoder, r)
	first := h.block.Next(frameSize)
	_ = h.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: call.id, BlockFragment: first, EndHeaders: h.block.Len() == 0})
	for h.block.Len() > 0 {
		more := h.block.Next(frameSize)
		_ = h.framer.WriteContinuation(call.id, h.block.Len() == 0, more)
	}
	return nil
}

// sendData sends a call's messages as the windows allow, unless it ends first.
func (h *h2conn) sendData(call *call) {
	for rest := call.out; !call.sentAll && !call.finished; {
		n := max(0, min(len(rest), frameSize, h.window, call.window))
		if n == 0 && len(rest) > 0 {
			h.wake()
			h.changed.Wait()
			continue
		}
		call.sentAll = n == len(rest)
		_ = h.framer.WriteData(call.id, call.sentAll, rest[:n])
		rest, h.window, call.window = rest[n:], h.window-n, call.window-n
	}
	h.wake()
}

// wake has pending written out.
func (h *h2conn) wake() {
	select {
	case h.flush <- struct{}{}:
	default:
	}
}

// finish ends a call and hands it back to its sender. It needs the lock.
func (h *h2conn) finish(call *call, err error) {
	delete(h.calls, call.id)
	call.finished, call.err = true, err
	call.done <- struct{}{}
	h.changed.Broadcast()
}

// abandon ends a call that the server may still be working on.
func (h *h2conn) abandon(call *call, err error) {
	_ = h.framer.WriteRSTStream(call.id, http2.ErrCodeCancel)
	h.wake()
	h.finish(call, err)
}

// close ends the connection and its calls. Only the first reason counts.
func (h *h2conn) close(reason error) {
	h.retired.Store(true)
	h.conn.Close()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil {
		return
	}
	h.err = cmp.Or(reason, errConnClosed)
	close(h.closed)
	for _, call := range h.calls {
		h.finish(call, fmt.Errorf("the connection ended with no answer: %w", h.err))
	}
	h.changed.Broadcast()
}

// writeLoop does not close the connection when a write fails: what the server sent
// before it hung up may hold answers, or say which calls can be made again.
func (h *h2conn) writeLoop() {
	defer h.retired.Store(true)
	var out bytes.Buffer
	for {
		select {
		case <-h.closed:
			return
		case <-h.flush:
		}
		runtime.Gosched() // callers that are ready to run add to this write
		h.mu.Lock()
		out, *h.pending = *h.pending, out
		h.mu.Unlock()
		_ = h.conn.SetWriteDeadline(time.Now().Add(h.client.config.Timeout)) // an error shows in the write
		if _, err := out.WriteTo(h.conn); err != nil {
			return
		}
	}
}

// expireLoop stands in for a timer on each call. It also closes a retired
// connection once its last call has ended.
func (h *h2conn) expireLoop() {
	ticker := time.NewTicker(min(max(h.client.config.Timeout/16, time.Millisecond), 100*time.Millisecond))
	defer ticker.Stop()
	for drained := false; !drained; {
		select {
		case <-h.closed:
			return
		case <-ticker.C:
		}
		h.mu.Lock()
		now := time.Now()
		for _, call := range h.calls {
			if now.After(call.deadline) {
				h.abandon(call, h.client.timedOut())
			}
		}
		drained = h.retired.Load() && len(h.calls) == 0
		h.changed.Broadcast()
		h.mu.Unlock()
	}
	h.close(nil)
}

package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/scrub/scrub/internal/dial"
)

const (
	// readSize is the most that one read takes.
	readSize = allowance / 2
	// spillSize is the size at which a batch is stored early, so that it usually fits the allowance.
	spillSize = allowance - 64<<10
	// idleTime is how long a quiet connection keeps its buffers.
	idleTime = time.Second
	// stopGrace is how long a stopping server goes on reading. Senders that ask for
	// no acknowledgement count whatever they have written as delivered.
	stopGrace = 250 * time.Millisecond
	// stopTimeout is how long it then waits for the sink.
	stopTimeout = 5 * time.Second
)

// ServeFluent serves the Fluent Forward protocol on l until ctx ends. It closes l,
// and returns when every connection has stored what it received.
func (s *Server) ServeFluent(ctx context.Context, l net.Listener) error {
	var conns sync.WaitGroup
	defer conns.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { l.Close() })
	var backoff dial.Backoff
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			backoff.Reset()
			conns.Go(func() { s.serveConn(ctx, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("serving Fluent Forward: %w", err)
		default: // such as too many open files
			s.warn("cannot accept a Fluent connection", l.Addr(), err)
			backoff.Wait(ctx)
		}
	}
}

// warn logs at most once a second, so that a broken sender cannot flood the log.
func (s *Server) warn(msg string, peer net.Addr, err error) {
	if now := time.Now().Unix(); s.lastLog.Swap(now) != now {
		s.log.Warn(msg, "address", peer, "error", err, "refused_so_far", s.refused.Load())
	}
}

// A fluentConn stores, with one sync, all the messages that each read completes.
type fluentConn struct {
	decoder
	conn   net.Conn
	in     buffer
	framer framer
	acks   []byte // due once the batch is stored

	mu     sync.Mutex
	stopAt time.Time // once the server is stopping, the last deadline
}

func (s *Server) serveConn(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	c := &fluentConn{conn: conn, decoder: decoder{batch: s.newBatch()}}
	c.account.patient, c.in.account, c.spill = true, c.account, c.commitIfLarge
	defer c.account.settle()
	defer c.in.release()
	defer c.release()
	c.host, _, _ = net.SplitHostPort(conn.RemoteAddr().String())
	c.drop = func(err error) {
		s.refused.Add(1)
		s.warn("refusing Fluent input", conn.RemoteAddr(), err)
	}
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() {
		c.stop()
		time.AfterFunc(stopTimeout, abandon)
	})()
	if err := c.serve(work); errors.Is(err, errRetry) {
		s.warn("closing a Fluent connection whose events cannot be stored", conn.RemoteAddr(), err)
	} else if err != nil {
		c.drop(err)
	}
}

func (c *fluentConn) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopAt = time.Now().Add(stopGrace)
	_ = c.conn.SetReadDeadline(c.stopAt) // if the connection is closed, so will the read say
}

// setDeadline limits the next read. It reports false if the time for reading is over.
func (c *fluentConn) setDeadline() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var deadline time.Time
	switch {
	case !c.stopAt.IsZero():
		return time.Now().Before(c.stopAt)
	case len(c.in.bytes) > 0:
		deadline = time.Now().Add(readTimeout)
	case cap(c.in.bytes) > minBuffer:
		deadline = time.Now().Add(idleTime)
	}
	_ = c.conn.SetReadDeadline(deadline) // as in stop
	return true
}

func (c *fluentConn) serve(ctx context.Context) error {
	for size := 0; ; {
		if err := c.resize(ctx, size); err != nil {
			return err
		}
		if !c.setDeadline() && len(c.in.bytes) == 0 {
			return nil
		}
		readErr := c.in.readOnce(ctx, io.LimitReader(c.conn, readSize))
		size = len(c.in.bytes)
		err := c.takeMessages(ctx)
		if err = errors.Join(c.commit(ctx), err); err != nil {
			return err
		}
		switch partial, quiet := len(c.in.bytes) > 0, errors.Is(readErr, os.ErrDeadlineExceeded); {
		case partial && quiet:
			return errors.New("the sender stalled inside a message")
		case partial && readErr != nil:
			return fmt.Errorf("the connection ended inside a message: %w", readErr)
		case readErr != nil && !quiet:
			return nil
		}
	}
}

// resize fits the buffers to the sender's pace, given what the last read left in
// the input: the fuller each read, the more events share a sync.
func (c *fluentConn) resize(ctx context.Context, size int) error {
	if c.isLarge() || size < minBuffer {
		c.release()
		c.record = nil
	}
	rest, want := c.in.bytes, min(2*size, readSize)
	oversized := cap(rest) > max(8*want, minBuffer) || c.in.isLarge()
	if arriving := size > 0 && len(rest) == size; oversized && !arriving {
		old := c.in
		c.in = buffer{account: c.account}
		err := c.in.grow(ctx, max(want, len(rest))) // rest is from the last read, and so is small
		c.in.bytes = append(c.in.bytes, rest...)
		if old.release(); err != nil {
			return err
		}
	}
	if !c.in.isLarge() {
		c.account.settle()
	}
	return c.in.grow(ctx, max(want-len(rest), 1))
}

// takeMessages moves the whole messages in the input to the batch.
func (c *fluentConn) takeMessages(ctx context.Context) error {
	c.now = time.Now()
	b := c.in.bytes
	for len(b) > 0 {
		if c.framer.pos == 0 && msgp.NextType(b) != msgp.ArrayType && !msgp.IsNil(b) {
			return errNotForward
		}
		n, err := c.framer.scan(b)
		if err != nil {
			return err
		}
		if n > MaxMessageSize || n == 0 && len(b) > MaxMessageSize {
			return errMessageTooLarge
		}
		if n == 0 {
			break
		}
		if err := c.take(ctx, b[:n]); err != nil {
			return err
		}
		b = b[n:]
	}
	if len(b) < len(c.in.bytes) {
		c.in.bytes = append(c.in.bytes[:0], b...)
	}
	return nil
}

// take returns an error to close the connection, which is the protocol's only way
// to say no. A sender that is not listening would just lose its next events too.
func (c *fluentConn) take(ctx context.Context, raw []byte) error {
	if msgp.IsNil(raw) { // a heartbeat
		return nil
	}
	m, err := parseMessage(raw, c.framer.last)
	if err != nil {
		return err
	}
	switch err := c.decode(ctx, m); {
	case m.chunk != nil && err == nil:
		c.acks = append(msgp.AppendString(msgp.AppendMapHeader(c.acks, 1), "ack"), m.chunk...)
	case m.chunk != nil, errors.Is(err, errRetry):
		return err
	case err != nil:
		c.drop(err)
	}
	return c.commitIfLarge(ctx)
}

func (c *fluentConn) commitIfLarge(ctx context.Context) error {
	if len(c.bytes) < spillSize {
		return nil
	}
	return c.commit(ctx)
}

// commit stores the batch and acknowledges it. While the sink refuses, it holds on
// to events that nobody else has, and TCP holds back their sender.
func (c *fluentConn) commit(ctx context.Context) error {
	var backoff dial.Backoff
	for err := c.store(ctx); err != nil; err = c.store(ctx) {
		c.server.warn("cannot store Fluent events", c.conn.RemoteAddr(), err)
		if !c.unasked || !backoff.Wait(ctx) {
			c.bytes, c.events, c.acks = c.bytes[:0], 0, nil
			return err
		}
	}
	acks := c.acks
	if c.acks, c.unasked = c.acks[:0], false; len(acks) == 0 {
		return nil
	}
	_ = c.conn.SetWriteDeadline(time.Now().Add(stopTimeout)) // if the connection is closed, so will the write say
	if _, err := c.conn.Write(acks); err != nil {
		return errors.Join(errRetry, err)
	}
	return nil
}

package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

const (
	// maxAttempts is how many tries in a row may bring nothing.
	maxAttempts = 5
	// stallTimeout is how long a server may send nothing.
	stallTimeout = time.Minute
)

var errChanged = errors.New("it changed while it was being read")

// A fetcher requests a remote file from an offset on, with retries of its own.
type fetcher func(ctx context.Context, offset int64) (io.ReadCloser, error)

// A resumer reads a remote file across broken connections.
type resumer struct {
	ctx    context.Context
	name   string
	fetch  fetcher
	offset int64
	err    error // ends all further reads

	body  io.ReadCloser // nil between connections
	abort context.CancelFunc
}

func openResumer(ctx context.Context, name string, fetch fetcher) (*resumer, error) {
	r := &resumer{ctx: ctx, name: name, fetch: fetch}
	if err := r.connect(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}

func (r *resumer) connect() error {
	ctx, abort := context.WithCancel(r.ctx)
	body, err := r.fetch(ctx, r.offset)
	if err != nil {
		abort()
		return err
	}
	r.body, r.abort = body, abort
	return nil
}

func (r *resumer) Read(p []byte) (int, error) {
	for attempt := 1; r.err == nil; attempt++ {
		stall := time.AfterFunc(stallTimeout, r.abort)
		n, err := r.body.Read(p)
		stall.Stop()
		r.offset += int64(n)
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		if n > 0 {
			return n, nil // the next read meets the error again
		}
		r.disconnect()
		if err := r.reconnect(err, attempt); err != nil {
			r.err = &TransferError{Name: r.name, Offset: r.offset, Err: err}
		}
	}
	return 0, r.err
}

func (r *resumer) reconnect(cause error, attempt int) error {
	if attempt == maxAttempts {
		return cause
	}
	if err := pause(r.ctx, attempt); err != nil {
		return err
	}
	if err := r.connect(); err != nil {
		return fmt.Errorf("%w; then, on resuming: %w", cause, err)
	}
	return nil
}

func (r *resumer) disconnect() {
	if r.body != nil {
		r.abort()
		r.body.Close()
		r.body = nil
	}
}

func (r *resumer) Close() error {
	r.disconnect()
	r.err = io.ErrClosedPipe
	return nil
}

// A TransferError is a remote read that could not be resumed. It says nothing
// about the file's own health.
type TransferError struct {
	Name   string
	Offset int64
	Err    error
}

func (e *TransferError) Error() string {
	return fmt.Sprintf("reading %s broke off at byte %d: %v", e.Name, e.Offset, e.Err)
}

// Is matches only cancellation. Matching any cause would let a broken
// connection's io.ErrUnexpectedEOF pass for the end of a short file.
func (e *TransferError) Is(target error) bool {
	return (target == context.Canceled || target == context.DeadlineExceeded) && errors.Is(e.Err, target)
}

// pause waits before a retry, longer with each attempt.
func pause(ctx context.Context, attempt int) error {
	d := 25 * time.Millisecond << attempt
	select {
	case <-time.After(d + rand.N(d)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

package ingest

import (
	"context"
	"errors"
	"io"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/gzip"
)

const (
	// allowance is the largest buffer that does not draw on the budget, so that
	// senders of large messages cannot hold up the others.
	allowance = 1 << 20
	minBuffer = 4 << 10
)

// errRetry is wrapped by errors that are no fault of the message.
var errRetry = errors.New("try again later")

// pools hold the buffers within the allowance, by the power of two of their size.
var pools [21]sync.Pool

// A buffer is bytes that are paid for as they arrive, never on a sender's word.
type buffer struct {
	bytes   []byte
	account *account
	held    int64 // of the budget
}

// grow makes room for n more bytes.
func (b *buffer) grow(ctx context.Context, n int) error {
	need := len(b.bytes) + n
	if need <= cap(b.bytes) {
		return nil
	}
	var next []byte
	if need <= allowance {
		class := bits.Len(uint(max(need, minBuffer) - 1))
		if p, ok := pools[class].Get().(*[]byte); ok {
			next = *p
		} else {
			next = make([]byte, 0, 1<<class)
		}
	} else {
		size := int64(need + need/2)
		paid, err := b.account.take(ctx, size-b.held)
		if err != nil {
			return err
		}
		next, b.held = make([]byte, 0, size), b.held+paid
	}
	next = append(next, b.bytes...)
	recycle(b.bytes)
	b.bytes = next
	return nil
}

func (b *buffer) isLarge() bool { return cap(b.bytes) > allowance }

// release empties the buffer and gives back its memory.
func (b *buffer) release() {
	recycle(b.bytes)
	if b.held > 0 {
		b.account.budget.Release(b.held)
	}
	b.bytes, b.held = nil, 0
}

func recycle(b []byte) {
	if size := uint(cap(b)); size <= allowance && bits.OnesCount(size) == 1 {
		pools[bits.Len(size-1)].Put(new(b[:0]))
	}
}

// readOnce adds what one read of r gives.
func (b *buffer) readOnce(ctx context.Context, r io.Reader) error {
	if err := b.grow(ctx, 1); err != nil {
		return err
	}
	n, err := r.Read(b.bytes[len(b.bytes):cap(b.bytes)])
	b.bytes = b.bytes[:len(b.bytes)+n]
	return err
}

// readAll adds the rest of r, which may be no more than a message.
func (b *buffer) readAll(ctx context.Context, r io.Reader) error {
	r = io.LimitReader(r, MaxMessageSize+1)
	for {
		switch err := b.readOnce(ctx, r); {
		case len(b.bytes) > MaxMessageSize:
			return errMessageTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// inflate is readAll for a gzip stream. A bomb costs no more than the limit.
func (b *buffer) inflate(ctx context.Context, r io.Reader) error {
	z := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(z)
	if err := z.Reset(r); err != nil {
		return err
	}
	return b.readAll(ctx, z)
}

package dial

import (
	"context"
	"math/rand/v2"
	"time"
)

// MaxDelay is the longest wait between two attempts.
const MaxDelay = 5 * time.Second

const firstDelay = 50 * time.Millisecond

// Backoff spaces out the attempts of one retry loop. The zero value is ready to use.
type Backoff struct {
	ceiling time.Duration
}

// Next returns the time to wait before the next attempt: a random point in the upper half of a
// range that doubles up to MaxDelay, so that clients which failed together return apart.
func (b *Backoff) Next() time.Duration {
	b.ceiling = min(max(2*b.ceiling, firstDelay), MaxDelay)
	return b.ceiling - rand.N(b.ceiling/2)
}

// Wait sleeps for Next, and reports false if ctx ended first.
func (b *Backoff) Wait(ctx context.Context) bool {
	timer := time.NewTimer(b.Next())
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Reset starts again from the shortest wait. Call it after a message has arrived, not after a
// connection has opened, since a sick server may accept connections and then drop them.
func (b *Backoff) Reset() { b.ceiling = 0 }

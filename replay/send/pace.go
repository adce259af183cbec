package send

import (
	"sync"
	"time"
)

// Limiter spaces requests out. It has no clock and never waits, and must be
// safe for concurrent use.
type Limiter interface {
	// Reserve takes the next free turn, and returns how long after now it is.
	Reserve(now time.Time) time.Duration
}

// catchUp is how far a limiter makes up for turns that were missed. It absorbs
// late wake-ups, but lets no burst follow a stall.
const catchUp = 5 * time.Millisecond

// Rate is a [Limiter] that gives turns at even intervals.
type Rate struct {
	interval time.Duration
	mu       sync.Mutex
	next     time.Time
}

// NewRate returns a limiter for the given positive number of turns a second.
func NewRate(perSecond float64) *Rate {
	return &Rate{interval: scale(time.Second, perSecond)}
}

// Reserve implements [Limiter].
func (r *Rate) Reserve(now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	turn := r.next
	if turn.IsZero() {
		turn = now
	} else if earliest := now.Add(-catchUp); turn.Before(earliest) {
		turn = earliest
	}
	r.next = turn.Add(r.interval)
	return max(0, turn.Sub(now))
}

// Schedule maps recorded times to times in a run. Each is reckoned from the
// start, so lateness does not add up.
type Schedule struct {
	// First is the earliest recorded time, and Start is when it is due.
	First, Start time.Time
	// Speed is positive; 2 is twice as fast as recorded.
	Speed float64
}

// Due returns when to send a request. One with no time is due at the start.
func (s Schedule) Due(recorded time.Time) time.Time {
	return s.Start.Add(scale(max(0, recorded.Sub(s.First)), s.Speed))
}

// scale divides d, and stops at a century rather than overflow.
func scale(d time.Duration, divisor float64) time.Duration {
	return time.Duration(min(float64(d)/divisor, float64(100*365*24*time.Hour)))
}

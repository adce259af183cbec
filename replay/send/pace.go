package send

import (
	"context"
	"time"
)

// Limiter spaces requests out. It must be safe for concurrent use.
type Limiter interface {
	// Wait returns at the caller's turn, or when ctx ends.
	Wait(ctx context.Context)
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

package shm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

const (
	ratePrefix = "rate1-" // The digit is the version of the layout.
	// horizon is how far ahead a turn can be taken, and so the most that a dead process's turns cost.
	horizon = 100 * time.Millisecond
	// catchUp is how far missed turns are made up for. It absorbs late wake-ups, but lets no burst
	// follow a stall.
	catchUp = 10 * time.Millisecond
	// claimSeconds is how long a process's rate binds the others after it last asked for a turn.
	claimSeconds = 3
	// longestNap keeps a waiting process's claim fresh, and lets it notice when another's lapses.
	longestNap      = 250 * time.Millisecond
	longestInterval = 10 * 365 * 24 * time.Hour
)

// A schedule gives out one server's turns. Any values are valid, so no half-done change can spoil it.
type schedule struct {
	// last is when the latest turn was, in Unix nanoseconds.
	last *atomic.Int64
	// claim is the longest interval that a live process wants, as a float32 of nanoseconds, under 32 bits
	// of the Unix second in which that lapses.
	claim *atomic.Int64
}

// interval renews the claim of a process that wants own between turns, and returns the longest wanted.
func (s schedule) interval(own float32, now time.Time) time.Duration {
	claim := s.claim.Load()
	claimed, left := math.Float32frombits(uint32(claim)), uint32(claim>>32)-uint32(now.Unix())
	if claimed > own && claimed <= float32(longestInterval) && left > 0 && left <= claimSeconds+1 {
		return time.Duration(claimed)
	}
	s.claim.CompareAndSwap(claim, (now.Unix()+claimSeconds)<<32|int64(math.Float32bits(own)))
	return time.Duration(own)
}

// take returns the next turn, which it has taken if that is within the horizon.
func (s schedule) take(own float32) (turn time.Time, taken bool) {
	for {
		last := s.last.Load()
		now := time.Now() // Read second, so that only a clock set back can put last beyond the horizon.
		turn = time.Unix(0, last).Add(s.interval(own, now))
		switch {
		case last == 0 || last > now.Add(horizon).UnixNano():
			turn = now
		case turn.Before(now.Add(-catchUp)):
			turn = now.Add(-catchUp)
		case turn.After(now.Add(horizon)):
			return turn, false
		}
		if s.last.CompareAndSwap(last, turn.UnixNano()) {
			return turn, true
		}
	}
}

// Rate gives turns at even intervals. It is safe for concurrent use.
type Rate struct {
	interval  float32 // in nanoseconds
	schedules []schedule
	regions   []*region
	// polling is held by the one goroutine that looks for a turn, however many want one.
	polling chan struct{}
}

func newRate(perSecond float64) *Rate {
	return &Rate{interval: float32(min(float64(time.Second)/perSecond, float64(longestInterval))), polling: make(chan struct{}, 1)}
}

// PrivateRate returns a rate that no other process has a part in. perSecond is positive.
func PrivateRate(perSecond float64) *Rate {
	r := newRate(perSecond)
	r.schedules = []schedule{{new(atomic.Int64), new(atomic.Int64)}}
	return r
}

// SharedRate returns a rate whose every turn counts against each of the keys. All the processes that
// have a key together keep to the lowest of their rates. perSecond is positive.
func SharedRate(perSecond float64, keys ...string) (*Rate, error) {
	r := newRate(perSecond)
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		region, err := attach(fmt.Sprintf("%s%.16x", ratePrefix, sha256.Sum256([]byte(key))), 2*wordBytes)
		if err != nil {
			r.Close()
			return nil, err
		}
		r.regions, r.schedules = append(r.regions, region), append(r.schedules, schedule{region.word(0), region.word(1)})
	}
	return r, nil
}

// Wait returns at the caller's turn, or when ctx ends.
func (r *Rate) Wait(ctx context.Context) { sleep(ctx, time.Until(r.reserve(ctx))) }

func (r *Rate) reserve(ctx context.Context) (latest time.Time) {
	r.polling <- struct{}{}
	defer func() { <-r.polling }()
	for _, s := range r.schedules {
		turn, taken := s.take(r.interval)
		for ; !taken && ctx.Err() == nil; turn, taken = s.take(r.interval) {
			// The jitter gives each waiting process the same chance.
			sleep(ctx, min(time.Until(turn)-horizon, longestNap)+rand.N(horizon/4))
		}
		if turn.After(latest) {
			latest = turn
		}
	}
	return latest
}

// Close leaves the other processes to their own rates. No Wait may be under way.
func (r *Rate) Close() {
	for _, s := range r.schedules {
		if claim := s.claim.Load(); uint32(claim) == math.Float32bits(r.interval) {
			s.claim.CompareAndSwap(claim, 0)
		}
	}
	for _, region := range r.regions {
		region.close()
	}
	r.schedules, r.regions = nil, nil
}

func sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
}

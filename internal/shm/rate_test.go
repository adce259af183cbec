//go:build linux || darwin

package shm

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, so a starved CPU cannot change what they measure. Each Rate has
// its own mapping of the real files, as it would in a process of its own.

func share(t *testing.T, perSecond float64, keys ...string) *Rate {
	r, err := SharedRate(perSecond, keys...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// race has 16 goroutines take turns from each rate for d, and returns the times of each rate's turns.
func race(t *testing.T, d time.Duration, rates ...*Rate) [][]time.Time {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	var mu sync.Mutex
	var workers sync.WaitGroup
	turns := make([][]time.Time, len(rates))
	for i, r := range rates {
		for range 16 {
			workers.Go(func() {
				for r.Wait(ctx); ctx.Err() == nil; r.Wait(ctx) {
					mu.Lock()
					turns[i] = append(turns[i], time.Now())
					mu.Unlock()
				}
			})
		}
	}
	workers.Wait()
	return turns
}

func bubble(t *testing.T, test func(*testing.T)) {
	t.Setenv(DirVariable, t.TempDir())
	synctest.Test(t, test)
}

func near(t *testing.T, what string, got int, want float64) {
	t.Helper()
	if math.Abs(float64(got)-want) > want*0.05 {
		t.Errorf("%s: %d turns, want %g within 5%%", what, got, want)
	}
}

func TestThreeReplaysKeepToOneRate(t *testing.T) {
	for _, rate := range []float64{0.5, 20, 100, 5000} {
		bubble(t, func(t *testing.T) {
			const total = 600
			turns := race(t, time.Duration(total/rate*1e9), share(t, rate, "a"), share(t, rate, "a"), share(t, rate, "a"))
			all := slices.SortedFunc(slices.Values(slices.Concat(turns...)), time.Time.Compare)
			near(t, "together", len(all), total)
			for i := 100; i < len(all); i++ {
				if span := all[i].Sub(all[i-100]).Seconds(); span < 0.95*100/rate {
					t.Fatalf("at %g a second, 100 turns took only %g s", rate, span)
				}
			}
			for _, own := range turns {
				if len(own) < total/10 {
					t.Errorf("at %g a second, one of three got only %d of %d turns", rate, len(own), total)
				}
			}
		})
	}
}

func TestAnyCommonKeyBindsAndNoOtherDoes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		turns := race(t, 10*time.Second, share(t, 50, "name", "address"), share(t, 50, "address", "address"), share(t, 50, "other"), PrivateRate(50))
		near(t, "one server by two names", len(turns[0])+len(turns[1]), 500)
		near(t, "another server", len(turns[2]), 500)
		near(t, "a private rate", len(turns[3]), 500)
	})
}

func TestTheLowestRateHoldsWhileItsProcessLives(t *testing.T) {
	bubble(t, func(t *testing.T) {
		slow, fast := share(t, 10, "a"), share(t, 200, "a")
		slow.Wait(t.Context())
		near(t, "with the slow one", len(slices.Concat(race(t, 30*time.Second, slow, fast)...)), 300)
		slow.Close()
		near(t, "without it", len(race(t, 10*time.Second, fast)[0]), 2000)
	})
}

// Whatever a killed process has left in the two words, the next gets its rate within seconds.
func TestNoStateWedgesARate(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := share(t, 100, "a")
		for _, last := range []int64{0, 1, -1, math.MinInt64, math.MaxInt64, time.Now().Add(24 * time.Hour).UnixNano()} {
			for _, interval := range []float64{0, 1e15, math.Inf(1), math.NaN(), -1} {
				for _, lapse := range []int64{0, claimSeconds, 1e6} {
					r.schedules[0].last.Store(last)
					r.schedules[0].claim.Store((time.Now().Unix()+lapse)<<32 | int64(math.Float32bits(float32(interval))))
					if got := len(race(t, (claimSeconds+1)*time.Second+longestNap, r)[0]); got < 95 || got > 430 {
						t.Fatalf("after last %d and a claim of %g for %d s: %d turns", last, interval, lapse, got)
					}
				}
			}
		}
	})
}

func TestNoBurstFollowsAStall(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := PrivateRate(100)
		race(t, time.Second, r)
		time.Sleep(time.Minute)
		near(t, "after a minute's rest", len(race(t, time.Second, r)[0]), 100)
	})
}

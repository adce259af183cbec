package agent

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Work that is too quick to time is charged at these prices, which are on the high side for a current server.
const (
	eventCost = 20 * time.Nanosecond // to add an event to a buffer
	valueCost = 8 * time.Nanosecond  // and for each key, aggregate or column
	byteCost  = 1 * time.Nanosecond  // to encode and send a byte
	// billEvery is how many events are charged for at once.
	billEvery = 256
)

const (
	// burst is how much of its allowance a host may save up, so that a short spike is counted exactly.
	burst = time.Second
	// maxLevel is the most times that a rate is halved.
	maxLevel = 24
)

// governor holds the queries of one host to its share of CPU, by halving the sampling rates of the
// costliest. A rate depends only on events already seen, so estimates stay unbiased. It has no
// goroutine: whoever spends a slice of the allowance reviews the rates, as does each flush.
type governor struct {
	cores float64
	now   func() int64
	// slice is how much may be spent between reviews, and unreviewed how much has been.
	slice      int64
	unreviewed atomic.Int64

	mu       sync.Mutex
	spenders []*spender
	// balance is the allowance saved or, if negative, owed, in nanoseconds.
	balance    float64
	reviewedAt int64
}

// spender is one query's account with the governor.
type spender struct {
	governor *governor
	// level is how many times the query's rate is halved, and highest its peak since the last batch.
	level, highest atomic.Uint32
	// cheap is set while evaluating an event takes too little time for each to be timed.
	cheap atomic.Bool
	spent atomic.Int64
	// peak is the longest time lately believed for one event.
	peak atomic.Int64

	// These are guarded by the governor's lock. They decay together, and their ratio is the cores that
	// the query would use at its full rate.
	work, span float64
	loweredAt  int64
}

func (g *governor) init(cores float64, now func() int64) {
	g.cores, g.now, g.balance = cores, now, cores*float64(burst)
	g.slice = int64(min(g.balance/8, math.MaxInt32))
}

func (g *governor) unlimited() bool { return math.IsInf(g.cores, 1) }

func (g *governor) add(s *spender) {
	g.review()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.spenders = append(g.spenders, s)
}

func (g *governor) remove(s *spender) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.spenders = slices.DeleteFunc(g.spenders, func(other *spender) bool { return other == s })
}

// timing returns how many events the time of the next one should stand for, or 0 not to time it.
func (s *spender) timing() time.Duration {
	const oneIn = 8
	switch {
	case s.governor.unlimited():
		return 0
	case !s.cheap.Load():
		return 1
	case rand.Uint32()%oneIn == 0:
		return oneIn
	}
	return 0
}

// chargeTimed charges for an event that took took. A goroutine that lost its core meanwhile looks
// costly and is not, so a time far above all recent ones is believed only when it recurs.
func (s *spender) chargeTimed(took, weight time.Duration) {
	peak := time.Duration(s.peak.Load())
	if took = min(took, 200*time.Microsecond+4*peak); took > peak {
		s.peak.Store(int64(took))
	}
	if cheap := took < 2*time.Microsecond; cheap != s.cheap.Load() && (!cheap || peak < 50*time.Microsecond) {
		s.cheap.Store(cheap)
	}
	s.charge(took * weight)
}

func (s *spender) charge(cost time.Duration) {
	g := s.governor
	if g.unlimited() {
		return
	}
	s.spent.Add(int64(cost))
	if g.unreviewed.Add(int64(cost)) >= g.slice {
		g.review()
	}
}

// review settles the account and sets every query's level. It never waits for another review.
func (g *governor) review() {
	if g.unlimited() || !g.mu.TryLock() {
		return
	}
	defer g.mu.Unlock()
	now := g.now()
	elapsed := float64(now - g.reviewedAt)
	g.reviewedAt = now
	g.unreviewed.Store(0)
	full := g.cores * float64(burst)
	g.balance = min(g.balance+g.cores*elapsed, full)
	for _, s := range g.spenders {
		spent := float64(s.spent.Swap(0))
		g.balance -= spent
		// The past fades with time, and faster with spending, so that a surge shows at once.
		keep := math.Exp(-elapsed/float64(burst) - spent/float64(g.slice))
		s.work = s.work*keep + spent*float64(uint64(1)<<s.level.Load())
		s.span = s.span*keep + elapsed
		s.peak.Store(int64(float64(s.peak.Load()) * math.Exp(-elapsed/float64(2*burst))))
	}
	g.balance = max(g.balance, -4*full)
	// A host that owes spends less than its share until it has paid.
	g.divide(g.cores*math.Exp2(min(g.balance/full, 0)), now)
}

// divide shares out cores: queries that need less than an equal part keep their rates, and the
// others split what is left. While there are savings, no rate is lowered.
func (g *governor) divide(cores float64, now int64) {
	demand := func(s *spender) float64 { return s.work / max(s.span, 1) }
	slices.SortFunc(g.spenders, func(a, b *spender) int { return cmp.Compare(demand(a), demand(b)) })
	for i, s := range g.spenders {
		part := cores / float64(len(g.spenders)-i)
		cores -= min(demand(s), part)
		level, fits := s.level.Load(), uint32(min(max(math.Ceil(math.Log2(demand(s)/part)), 0), maxLevel))
		switch {
		case fits > level && g.balance < 0:
			s.level.Store(fits)
			s.highest.Store(max(s.highest.Load(), fits))
			s.loweredAt = now
		case fits < level && g.balance > 0 && now-s.loweredAt > int64(burst/2):
			s.level.Store(max(fits, level-min(level, 2)))
		}
	}
}

package agent

import (
	"math/rand/v2"
	"testing"
	"time"
)

// workload is a query whose events come at a steady rate and each cost the same.
type workload struct {
	spender
	every, cost time.Duration
	used        time.Duration
}

// simulate runs workloads against g on a clock of its own, reviewing each second as flushes do.
func simulate(g *governor, clock *int64, span time.Duration, loads ...*workload) {
	const tick = 10 * time.Microsecond
	random := rand.New(rand.NewPCG(1, 2))
	for end := *clock + int64(span); *clock < end; *clock += int64(tick) {
		for _, w := range loads {
			if *clock%int64(w.every) == 0 && random.Uint64N(1<<w.level.Load()) == 0 {
				w.used += w.cost
				w.chargeTimed(w.cost, 1)
			}
		}
		if *clock%int64(time.Second) == 0 {
			g.review()
		}
	}
}

func newGovernor(cores float64, loads ...*workload) (*governor, *int64) {
	g, clock := &governor{}, new(int64)
	g.init(cores, func() int64 { return *clock })
	for _, w := range loads {
		w.governor = g
		g.add(&w.spender)
	}
	return g, clock
}

func TestACostlyQueryIsHeldToTheShareAndACheapOneIsLeftAlone(t *testing.T) {
	const cores, span = 0.04, 10 * time.Second
	for _, cost := range []time.Duration{5 * time.Microsecond, 200 * time.Microsecond, 5 * time.Millisecond} {
		costly := &workload{every: 20 * time.Microsecond, cost: cost}
		cheap := &workload{every: time.Millisecond, cost: 2 * time.Microsecond}
		g, clock := newGovernor(cores, costly, cheap)
		simulate(g, clock, span, costly, cheap)
		if used := float64(costly.used+cheap.used) / float64(span) / cores; used > 1.5 || used < 0.4 {
			t.Errorf("at %v an event, the queries used %.2f times the share", cost, used)
		}
		if cheap.highest.Load() > 0 {
			t.Errorf("at %v an event, the cheap query was sampled", cost)
		}
		costly.every = time.Second
		if simulate(g, clock, 3*span, costly, cheap); costly.level.Load() > 0 {
			t.Errorf("at %v an event, the rate is still halved %d times after the load fell", cost, costly.level.Load())
		}
	}
}

func TestASpikeOrALostCoreLowersNoRate(t *testing.T) {
	w := &workload{every: 10 * time.Microsecond, cost: 5 * time.Microsecond}
	g, clock := newGovernor(0.04, w)
	simulate(g, clock, 50*time.Millisecond, w)
	if w.chargeTimed(300*time.Millisecond, 8); w.highest.Load() > 0 {
		t.Errorf("the rate was halved %d times", w.highest.Load())
	}
}

func TestTheClockIsNeverBehindTheControlPlanes(t *testing.T) {
	random, offset := rand.New(rand.NewPCG(3, 4)), int64(time.Hour)
	var c clock
	for i := range int64(1000) {
		if i%100 == 99 {
			offset += random.Int64N(2*int64(time.Hour)) - int64(time.Hour) // The control plane's clock steps.
		}
		sent, there, back := i*int64(15*time.Second), random.Int64N(1e9), random.Int64N(1e9)
		if c.observe(sent, sent+there+offset, sent+there+back); c.offset < offset || c.offset > offset+min(there, c.doubt) {
			t.Fatalf("ping %d: the offset is %d, and the estimate is %+v", i, offset, c)
		}
	}
}

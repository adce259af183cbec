package engine

import (
	"math"
	"slices"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// sample is one group's cells in one stratum.
type sample struct {
	Stratum
	cells []cell
}

// design is how all the events of a window were sampled.
type design struct {
	// chosen hosts were asked, out of population. Both are 1 if there is no host sample.
	population, chosen float64
	// unseen is the most events that one draw could have left out unnoticed.
	unseen float64
}

func newDesign(sampling *scrubv1.Sampling, strata []*stratumTable) design {
	d := design{population: 1, chosen: 1, unseen: Stratum{Rate: sampling.GetEvents()}.weight() - 1}
	if hosts := sampling.GetHosts(); hosts.GetChosen() > 0 && hosts.GetChosen() < hosts.GetPopulation() {
		d.population, d.chosen = float64(hosts.GetPopulation()), float64(hosts.GetChosen())
	}
	for _, s := range strata {
		d.unseen = max(d.unseen, s.weight()-1)
	}
	return d
}

func (d design) exact() bool { return d.unseen == 0 && d.population == 1 }

// measure returns the aggregate a, which is the i-th, of one group. samples are in order of host.
func (d design) measure(a *aggregate, i int, samples []sample) measure {
	if d.exact() && len(samples) == 1 {
		return samples[0].cells[i].result(a)
	}
	// all has the number and the kind of the values seen.
	var all cell
	var parts []part
	for _, s := range samples {
		if c := &s.cells[i]; c.n > 0 {
			all.n, all.kind = all.n+c.n, widest(all.kind, c.kind)
			parts = append(parts, part{s.Stratum, c})
		}
	}
	switch {
	case d.exact():
		return pooled(a, parts)
	case a.function == fnCount:
		return d.count(parts, &all)
	case a.function == fnMin:
		return bounded(pooled(a, parts), scrubv1.Bound_BOUND_AT_MOST)
	case a.function == fnMax, a.function == fnDistinct:
		return bounded(pooled(a, parts), scrubv1.Bound_BOUND_AT_LEAST)
	case all.n == 0:
		return roughly(Value{})
	case a.function == fnSum:
		return d.sum(parts, &all)
	case a.function == fnAvg:
		return d.avg(parts, &all)
	case a.function == fnPercentile:
		return d.percentile(a.parameter/100, parts, &all)
	case a.function == fnStddev:
		return roughly(weighMoments(parts).result(a, &all).value)
	}
	return roughly(d.weighFrequent(parts).result(a, &all).value)
}

// part is one aggregate of one group in one stratum. It has at least one value.
type part struct {
	Stratum
	*cell
}

// pooled is the aggregate of all the values seen, unweighted.
func pooled(a *aggregate, parts []part) measure {
	aggregates, all := []aggregate{*a}, make([]cell, 1)
	for _, p := range parts {
		d := newDecoder(appendCells(nil, aggregates, []cell{*p.cell}))
		mergeCells(&d, aggregates, all, &meter{})
	}
	return all[0].result(a)
}

func bounded(m measure, bound scrubv1.Bound) measure {
	return measure{m.value, &scrubv1.Estimate{Bound: bound}}
}

// roughly is an estimate with no interval.
func roughly(v Value) measure { return measure{v, &scrubv1.Estimate{}} }

func between(v Value, low, high float64) measure {
	if math.IsNaN(low+high) || math.IsInf(high-low, 0) {
		return roughly(v)
	}
	return within(v, low, high)
}

// rounded returns an estimate of a whole number as one.
func rounded(f float64) Value {
	if f = math.Round(f); f >= math.MinInt64 && f < 1<<64 {
		return wholeFloat(f)
	}
	return Float(f)
}

// ones is the spread of n values that are all 1.
func ones(p part) moments { return moments{weight: float64(p.n), mean: 1, least: 1, most: 1} }

// values is the spread of the values of a sum or an average. Events that were not sampled add no
// variance, so for them the mean is enough.
func values(p part) moments {
	if m, ok := p.state.(*moments); ok {
		return *m
	}
	mean := p.total() / float64(p.n)
	return moments{weight: float64(p.n), mean: mean, least: mean, most: mean}
}

func (d design) count(parts []part, all *cell) measure {
	t := d.total(parts, ones, 0)
	t.above = max(t.above, d.unseen*d.population/d.chosen)
	low, high := t.interval(math.Inf(1))
	if all.n == 0 && d.population > 1 { // The hosts that were not asked could hold any number.
		return roughly(Int(0))
	}
	return between(rounded(t.value), max(math.Floor(low), float64(all.n)), math.Ceil(high))
}

func (d design) sum(parts []part, all *cell) measure {
	t := d.total(parts, values, 0)
	v := all.quantity(t.value)
	if all.kind == schema.Int {
		v = rounded(t.value)
	}
	if t.draws < minDraws && d.unseen > 0 {
		return roughly(v)
	}
	low, high := t.interval(math.Inf(1))
	if !slices.ContainsFunc(parts, func(p part) bool { return values(p).least < 0 }) {
		seen := 0.0
		for _, p := range parts {
			seen += values(p).mean * float64(p.n)
		}
		low = max(low, min(seen, t.value))
	}
	return between(v, low, high)
}

// avg is a ratio of two totals. Its error is that of the total of the distances from it.
func (d design) avg(parts []part, all *cell) measure {
	count := d.total(parts, ones, 0).value
	mean := d.total(parts, values, 0).value / count
	t := d.total(parts, values, mean)
	if t.draws < minDraws && d.unseen > 0 {
		return roughly(all.quantity(mean))
	}
	low, high := t.interval(float64(all.n) - 1)
	return between(all.quantity(mean), mean+low/count, mean+high/count)
}

// percentile finds an interval for the share of events that lie below the estimate, and reads its
// ends off the distribution (Woodruff's method).
func (d design) percentile(share float64, parts []part, all *cell) measure {
	var points []point
	byPart := map[*cell][]point{}
	for _, p := range parts {
		byPart[p.cell] = p.state.(*quantiles).points()
		for _, pt := range byPart[p.cell] {
			points = append(points, point{pt.value, pt.weight * p.weight()})
		}
	}
	dist := newDistribution(points)
	value := dist.at(share)
	above := func(p part) moments {
		n := 0.0
		for _, pt := range byPart[p.cell] {
			if pt.value > value {
				n += pt.weight
			}
		}
		// The variance is that of the true percentile, which ties and small samples would hide.
		return moments{weight: float64(p.n), mean: n / float64(p.n), squares: float64(p.n) * share * (1 - share), most: 1}
	}
	count := d.total(parts, ones, 0).value
	t := d.total(parts, above, d.total(parts, above, 0).value/count)
	if d.population == 1 {
		t.above, t.below = t.above/2, t.below/2 // Among events, a share has no long tail.
	}
	low, high := t.interval(math.Inf(1))
	if low, high = share-high/count, share-low/count; !(low > 0 && high < 1) {
		return roughly(all.quantity(value))
	}
	low, high = dist.at(low), dist.at(high)
	return between(all.quantity(value), low-math.Abs(low)*percentileError, high+math.Abs(high)*percentileError)
}

func weighMoments(parts []part) *moments {
	var all moments
	for _, p := range parts {
		m := values(p)
		m.weight, m.squares = m.weight*p.weight(), m.squares*p.weight()
		all.combine(m)
	}
	return &all
}

func (d design) weighFrequent(parts []part) *frequent {
	var all frequent
	for _, p := range parts {
		for key, n := range p.state.(*frequent).counters {
			all.count(key, *n*p.weight()*d.population/d.chosen, &meter{})
		}
	}
	return &all
}

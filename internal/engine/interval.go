package engine

import "math"

// These allow for amounts, and for hosts, that are larger than any in the sample. They were chosen so that
// intervals hold their coverage on log-normal data, down to minDraws events or ten hosts.
const (
	amountTail = 1.75
	hostTail   = 1.5
	// minDraws is the fewest sampled amounts that say anything of the sizes of the others.
	minDraws = 4
)

// total is the estimate of a sum over all the events of all the hosts, with what its error depends on.
type total struct {
	value float64
	// The variance has a part from the choice of events and a part from the choice of hosts.
	withinHosts, betweenHosts float64
	// above and below are the most that one event or host in the sample moves the estimate each way.
	above, below float64
	// draws is how many sampled events there are, and hosts how many sampled hosts, or infinity.
	draws, hosts float64
}

// total estimates the sum of y-shift over all events, where spread describes the y of each part.
// Each event counts for the inverse of its chance (Horvitz and Thompson), in two stages if hosts were
// sampled too. parts are in order of host.
func (d design) total(parts []part, spread func(part) moments, shift float64) total {
	scale := d.population / d.chosen
	t := total{hosts: math.Inf(1)}
	var hosts moments
	hostSum := 0.0
	for i, p := range parts {
		m, w := spread(p), p.weight()
		m.mean -= shift
		hostSum += w * m.weight * m.mean
		if p.sampled() {
			t.withinHosts += scale * p.clump() * w * (w - 1) * (m.squares + m.weight*m.mean*m.mean)
			reach := scale * p.clump() * (w - 1)
			if p.state != nil && m.most > m.least {
				reach *= amountTail
			}
			t.above, t.below = max(t.above, reach*(m.most-shift)), max(t.below, reach*(shift-m.least))
			t.draws += m.weight
		}
		if i == len(parts)-1 || parts[i+1].Host != p.Host {
			hosts.add(Float(hostSum), nil)
			t.value, hostSum = t.value+scale*hostSum, 0
		}
	}
	if d.population > 1 {
		hosts.combine(moments{weight: max(d.chosen-hosts.weight, 0)}) // The hosts that had nothing.
		t.hosts = d.chosen
		t.betweenHosts = d.population * (scale - 1) * hosts.squares / (d.chosen - 1)
		tailAbove, tailBelow := hostTail, hostTail
		if hosts.least >= 0 && hosts.mean > 0 {
			// Sizes have a tail only upwards, and the more they vary the longer it is.
			variation := math.Sqrt(hosts.squares/(d.chosen-1)) / hosts.mean
			tailAbove, tailBelow = 1+hostTail*min(variation, 1), 1
		}
		t.above = max(t.above, tailAbove*(scale-1)*(hosts.most-hosts.mean))
		t.below = max(t.below, tailBelow*(scale-1)*(hosts.mean-hosts.least))
	}
	return t
}

// interval returns a 95% interval, given the degrees of freedom of the events' variance. It is NaN if
// there are none.
//
// A plain normal interval fails on small counts and skewed values, because a sample that missed the
// large contributions also looks precise. So each end is reckoned as if the sample held one more
// contribution as large as its largest that way, as Fay and Feuer's interval for weighted counts does.
// For an unweighted count this is close to the exact Poisson interval.
func (t total) interval(freedom float64) (low, high float64) {
	variance := t.withinHosts + t.betweenHosts
	q := studentT95(min(freedom, t.hosts-1))
	margin := func(extra float64) float64 {
		if extra == 0 {
			return q * math.Sqrt(variance)
		}
		v := variance + extra*extra
		skew := (q*q - 1) / 3 * extra * extra * extra / v
		return extra + q*math.Sqrt(v) + skew
	}
	return t.value - margin(t.below), t.value + margin(t.above)
}

// studentT95 returns how many standard errors either side hold 95% of Student's distribution.
func studentT95(freedom float64) float64 {
	switch {
	case freedom < 1:
		return math.NaN()
	case freedom < 4:
		return [...]float64{12.706, 4.303, 3.182}[int(freedom)-1]
	}
	// Fisher's expansion, which is within 0.2% from here on.
	const z, z3, z5, z7 = z95, z95 * z95 * z95, z95 * z95 * z95 * z95 * z95, z95 * z95 * z95 * z95 * z95 * z95 * z95
	return z + ((z3+z)/4+((5*z5+16*z3+3*z)/96+(3*z7+19*z5+17*z3-15*z)/384/freedom)/freedom)/freedom
}

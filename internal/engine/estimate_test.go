package engine_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/engine/enginetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

var seed = flag.Uint64("seed", 7, "for the fleets and the samples of TestIntervalsCoverTheTruth")

func covers(e *scrubv1.Estimate, truth float64) bool {
	return e != nil && e.Low != nil && e.High != nil && e.GetLow() <= truth && truth <= e.GetHigh()
}

// trial is a fleet and a way to sample it.
type trial struct {
	name string
	// A host has about events events. skew is the deviation of the logarithm of that number.
	hosts, events int
	skew          float64
	// chosen hosts are asked, or all if it is 0. A host's events are kept at each of rates in turn.
	chosen int
	rates  []float64
	// clump events in a row are kept or left out together.
	clump int
}

// fleet makes log-normal values, which also differ from host to host, and are alike within a clump.
func (c trial) fleet(random *rand.Rand) [][]event {
	fleet := make([][]event, c.hosts)
	for h := range fleet {
		slowness := math.Exp(c.skew / 3 * random.NormFloat64())
		fleet[h] = make([]event, int(float64(c.events)*math.Exp(c.skew*random.NormFloat64())))
		for i := range fleet[h] {
			if fleet[h][i].F = slowness * math.Exp(random.NormFloat64()); i%max(c.clump, 1) > 0 {
				fleet[h][i].F = fleet[h][i-1].F * math.Exp(random.NormFloat64()/3)
			}
		}
	}
	return fleet
}

func (c trial) draw(random *rand.Rand, q query, fleet [][]event) (chunks []engine.Chunk) {
	for _, h := range random.Perm(c.hosts)[:cmp.Or(c.chosen, c.hosts)] {
		for i, rate := range c.rates {
			var kept []event
			span := fleet[h][len(fleet[h])*i/len(c.rates) : len(fleet[h])*(i+1)/len(c.rates)]
			for clump := range slices.Chunk(span, max(c.clump, 1)) {
				if random.Float64() < rate {
					kept = append(kept, clump...)
				}
			}
			s := engine.Stratum{Rate: rate, Clump: uint32(c.clump)}
			if c.chosen > 0 {
				s.Host = fmt.Sprint(h)
			}
			chunks = append(chunks, q.gather(s, kept)...)
		}
	}
	return chunks
}

// An interval must hold the truth in 93% of 1,000 trials, and typically be under twice as wide as the
// range in which 95% of the estimates fall, or three times for a sample of hosts. docs/sampling.md gives the figures that this logs.
func TestIntervalsCoverTheTruth(t *testing.T) {
	const trials = 1000
	for _, c := range []trial{
		{name: "10% of events", hosts: 2, events: 2500, rates: []float64{0.1}},
		{name: "1% of events", hosts: 1, events: 10_000, rates: []float64{0.01}},
		{name: "1% of 100 events", hosts: 1, events: 100, rates: []float64{0.01}},
		{name: "1% of 600 events", hosts: 1, events: 600, rates: []float64{0.01}},
		{name: "a rate that changes", hosts: 1, events: 2000, rates: []float64{1, 0.25, 1. / 32, 0.5}},
		{name: "10% of requests of 4 rows", hosts: 1, events: 4000, rates: []float64{0.1}, clump: 4},
		{name: "10 of 100 like hosts", hosts: 100, events: 40, skew: 0.2, chosen: 10, rates: []float64{1}},
		{name: "10 of 100 skewed hosts", hosts: 100, events: 30, skew: 1, chosen: 10, rates: []float64{1}},
		{name: "30 of 200 skewed hosts", hosts: 200, events: 12, skew: 1, chosen: 30, rates: []float64{1}},
		{name: "20 of 100 skewed hosts, 10% of events", hosts: 100, events: 100, skew: 1, chosen: 20, rates: []float64{0.1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(*seed, 8))
			fleet := c.fleet(random)
			var values []float64
			sum := 0.0
			for _, e := range slices.Concat(fleet...) {
				values, sum = append(values, e.F), sum+e.F
			}
			slices.Sort(values)
			n := float64(len(values))
			truths := map[string]float64{"count": n, "sum": sum, "avg": sum / n, "p90": values[int(math.Ceil(0.9*n))-1]}

			q := compile(t, `SELECT count(*) AS count, sum(f) AS sum, avg(f) AS avg, percentile(f, 90) AS p90 FROM e`)
			q.plan.Sampling = &scrubv1.Sampling{Events: c.rates[0], Hosts: &scrubv1.HostSample{Population: uint32(c.hosts), Chosen: uint32(c.chosen)}}
			estimates, widths, covered := map[string][]float64{}, map[string][]float64{}, map[string]float64{}
			for range trials {
				row := enginetest.Finish(t, q.plan, engine.Limits{}, c.draw(random, q, fleet))[0]
				for name, truth := range truths {
					e := row.GetEstimates()[name]
					if e == nil {
						t.Fatalf("%s is not marked as an estimate in %v", name, row)
					}
					if e.Low != nil {
						estimates[name] = append(estimates[name], engine.FromProto(row.GetValues()[name]).Float())
						widths[name] = append(widths[name], e.GetHigh()-e.GetLow())
					}
					if covers(e, truth) {
						covered[name]++
					}
				}
			}
			for _, name := range []string{"count", "sum", "avg", "p90"} {
				given := len(widths[name])
				if name == "count" && given < trials {
					t.Errorf("only %d counts have an interval", given)
				}
				if given < trials/5 {
					t.Logf("%-5s has an interval in %d trials", name, given)
					continue
				}
				slices.Sort(estimates[name])
				slices.Sort(widths[name])
				coverage := covered[name] / float64(given)
				width := widths[name][given/2] / (estimates[name][given*975/1000] - estimates[name][given*25/1000])
				t.Logf("%-5s has an interval in %d trials, which covers %.1f%% and is %.2f times the spread", name, given, 100*coverage, width)
				if coverage < 0.93 || width > 2+min(float64(c.chosen), 1) {
					t.Errorf("%s covers %.1f%% and is %.2f times the spread", name, 100*coverage, width)
				}
			}
		})
	}
}

func TestWhatCannotBeScaledIsMarked(t *testing.T) {
	q := compile(t, `SELECT min(i) AS least, max(i) AS most, count(DISTINCT i) AS kinds, count(*) AS n, sum(i) AS total FROM e`)
	q.plan.Sampling = &scrubv1.Sampling{Hosts: &scrubv1.HostSample{Population: 5, Chosen: 1}}
	rows := enginetest.Finish(t, q.plan, engine.Limits{}, q.gather(engine.Stratum{Host: "a"}, []event{{I: 2}, {I: 5}, {I: 5}}))
	if got, want := enginetest.Text(q.plan, rows)[0], "2 | 5 | 2 | 15 | 60"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for name, want := range map[string]scrubv1.Bound{
		"least": scrubv1.Bound_BOUND_AT_MOST, "most": scrubv1.Bound_BOUND_AT_LEAST, "kinds": scrubv1.Bound_BOUND_AT_LEAST, "n": 0, "total": 0,
	} {
		if e := rows[0].GetEstimates()[name]; e == nil || e.GetBound() != want || e.Low != nil {
			t.Errorf("with one host, the estimate of %s is %v", name, e)
		}
	}
}

package engine

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
)

const (
	// percentileError is how far a percentile may be from the true one, as a share of it.
	percentileError = 0.01
	// exactQuantiles is how many values are kept as they are. Most groups of a large table stay
	// below it, and so never pay for a sketch.
	exactQuantiles = 32
)

// binOf maps magnitudes to bins. It is a little finer than promised, to leave room for rounding.
var binOf, _ = mapping.NewCubicallyInterpolatedMapping(percentileError * 0.99)

// quantiles is the state of percentile: the values themselves while they are few, then a DDSketch.
type quantiles struct {
	values []float64
	sketch *sketch
}

// sketch counts values in bins whose bounds grow geometrically.
type sketch struct {
	// sides holds the magnitudes of the positive and of the negative values.
	sides [2]side
	// specials counts the values that have no bin, in the order of specialValues.
	specials [len(specialValues)]float64
	// least and most are the extremes of the values in bins.
	least, most float64
}

var specialValues = [...]float64{0, math.Inf(-1), math.Inf(1), math.NaN()}

type side struct {
	bins *store.DenseStore
	// The bins in [low, high) are paid for.
	low, high int
}

func (q *quantiles) add(v Value, m *meter) bool { return q.addFloat(v.Float(), m) }

func (q *quantiles) addFloat(f float64, m *meter) bool {
	if q.sketch == nil && len(q.values) < exactQuantiles {
		if !m.take(16) { // A slice may have twice the room that it uses.
			return false
		}
		q.values = append(q.values, f)
		return true
	}
	return (q.sketch != nil || q.toSketch(m)) && q.sketch.add(f, 1, m)
}

func (q *quantiles) toSketch(m *meter) bool {
	used := m.used
	s := newSketch()
	ok := m.take(stateBytes)
	for _, f := range q.values {
		ok = ok && s.add(f, 1, m)
	}
	if !ok {
		m.give(m.used - used)
		return false
	}
	m.give(16 * len(q.values))
	q.values, q.sketch = nil, s
	return true
}

func newSketch() *sketch { return &sketch{least: math.Inf(1), most: math.Inf(-1)} }

func (s *sketch) add(f, weight float64, m *meter) bool {
	switch magnitude := math.Abs(f); {
	case magnitude < binOf.MinIndexableValue():
		s.specials[0] += weight
	case math.IsInf(f, -1):
		s.specials[1] += weight
	case math.IsInf(f, 1):
		s.specials[2] += weight
	case math.IsNaN(f):
		s.specials[3] += weight
	default:
		if magnitude > binOf.MaxIndexableValue() {
			magnitude = binOf.MaxIndexableValue()
		}
		if !s.sides[math.Float64bits(f)>>63].add(binOf.Index(magnitude), weight, m) {
			return false
		}
		if f < s.least {
			s.least = f
		}
		if f > s.most {
			s.most = f
		}
	}
	return true
}

func (s *side) add(bin int, weight float64, m *meter) bool {
	if (bin < s.low || bin >= s.high) && !s.extend(bin, m) {
		return false
	}
	s.bins.AddWithCount(bin, weight)
	return true
}

// extend pays for the bins up to bin. The store keeps a float for each, with some to spare, in a
// slice that may have twice the room that it uses.
func (s *side) extend(bin int, m *meter) bool {
	const spare, binBytes = 80, 16
	low, high, paid := bin, bin+1, 0
	if s.bins != nil {
		low, high, paid = min(s.low, low), max(s.high, high), s.high-s.low+spare
	}
	if !m.take((high - low + spare - paid) * binBytes) {
		return false
	}
	if s.low, s.high = low, high; s.bins == nil {
		s.bins = store.NewDenseStore()
	}
	return true
}

// point is a value and how many times it occurs.
type point struct{ value, weight float64 }

// points returns the distribution, in no order. A bin is represented by the value nearest to all of it.
func (q *quantiles) points() (points []point) {
	for _, f := range q.values {
		points = append(points, point{f, 1})
	}
	if q.sketch == nil {
		return points
	}
	for i, weight := range q.sketch.specials {
		if weight > 0 {
			points = append(points, point{specialValues[i], weight})
		}
	}
	for i, sign := range [...]float64{1, -1} {
		if bins := q.sketch.sides[i].bins; bins != nil {
			bins.ForEach(func(bin int, weight float64) bool {
				points = append(points, point{min(max(sign*binOf.Value(bin), q.sketch.least), q.sketch.most), weight})
				return false
			})
		}
	}
	return points
}

// append writes the number of values and then each, or 0 and then the sketch.
func (q *quantiles) append(b []byte) []byte {
	b = appendFloats(binary.AppendUvarint(b, uint64(len(q.values))), q.values...)
	if q.sketch == nil {
		return b
	}
	b = appendFloats(b, q.sketch.least, q.sketch.most)
	for _, weight := range q.sketch.specials {
		b = binary.AppendUvarint(b, uint64(weight))
	}
	for _, s := range q.sketch.sides {
		if previous := 0; s.bins != nil {
			s.bins.ForEach(func(bin int, weight float64) bool {
				b = binary.AppendVarint(binary.AppendUvarint(b, uint64(weight)), int64(bin-previous))
				previous = bin
				return false
			})
		}
		b = append(b, 0)
	}
	return b
}

func (q *quantiles) merge(d *decoder, m *meter) {
	n := d.uvarint()
	for i := uint64(0); i < n && d.err == nil; i++ {
		q.addFloat(d.float(), m)
	}
	if n > 0 {
		return
	}
	if q.sketch == nil {
		q.toSketch(m)
	}
	s := q.sketch
	s.least, s.most = min(s.least, d.float()), max(s.most, d.float())
	for i := range s.specials {
		s.specials[i] += float64(d.uvarint())
	}
	const binLimit = 1 << 16 // beyond the bin of any float
	for i := range s.sides {
		for bin, weight := int64(0), d.uvarint(); weight > 0; weight = d.uvarint() {
			if bin += d.varint(); bin < -binLimit || bin > binLimit {
				d.fail()
				return
			}
			s.sides[i].add(int(bin), float64(weight), m)
		}
	}
}

func (q *quantiles) result(a *aggregate, c *cell) measure {
	return measure{value: c.quantity(newDistribution(q.points()).at(a.parameter / 100))}
}

// distribution is points in order of value, and the sum of their weights.
type distribution struct {
	points []point
	weight float64
}

func newDistribution(points []point) distribution {
	slices.SortFunc(points, func(a, b point) int { return Compare(Float(a.value), Float(b.value)) })
	d := distribution{points: points}
	for _, p := range points {
		d.weight += p.weight
	}
	return d
}

// at returns the least value that has at least share of the weight at or below it.
func (d distribution) at(share float64) (value float64) {
	// The factor keeps 7% of 100, which is a little over 7 in floats, from reaching the eighth value.
	rank := share * d.weight * (1 - 1e-14)
	for _, p := range d.points {
		if value, rank = p.value, rank-p.weight; rank <= 0 {
			break
		}
	}
	return value
}

package engine

import "math"

// moments is the state of stddev, and of sum and avg over a sample: a weight, a mean and the sum of
// squared distances from it. Unlike a sum of squares, this keeps its precision when the spread is
// small beside the mean.
type moments struct {
	weight, mean, squares float64
	least, most           float64
}

func (s *moments) combine(o moments) {
	switch {
	case o.weight == 0:
		return
	case s.weight == 0:
		*s = o
		return
	}
	weight := s.weight + o.weight
	distance, share := o.mean-s.mean, o.weight/weight
	s.squares += o.squares + distance*s.weight*share*distance
	s.mean += distance * share
	s.weight, s.least, s.most = weight, min(s.least, o.least), max(s.most, o.most)
}

func (s *moments) add(v Value, _ *meter) bool {
	f := v.Float()
	s.combine(moments{weight: 1, mean: f, least: f, most: f})
	return true
}

func (s *moments) append(b []byte) []byte {
	return appendFloats(b, s.weight, s.mean, s.squares, s.least, s.most)
}

func (s *moments) merge(d *decoder, _ *meter) {
	s.combine(moments{d.float(), d.float(), d.float(), d.float(), d.float()})
}

// result is the standard deviation.
func (s *moments) result(_ *aggregate, c *cell) measure {
	if c.n < 2 {
		return measure{}
	}
	n := float64(c.n)
	return measure{value: c.quantity(math.Sqrt(s.squares / s.weight * n / (n - 1)))}
}

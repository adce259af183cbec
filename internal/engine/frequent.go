package engine

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/scrub/scrub/internal/bind/raw"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// exactFrequent is how many different values topk counts exactly.
	exactFrequent = 10_000
	// counterBytes is what a counter takes, apart from its value's text.
	counterBytes = 96
)

// frequent is the state of topk: a counter for each value, and past exactFrequent a Misra-Gries
// summary. When it is full, the median count is taken off every counter, and those left with nothing
// go. No count is then too high, nor too low by more than a 5,000th of all the values.
type frequent struct {
	counters map[string]*float64 // by encoded value
	// shed is what has been taken off.
	shed float64
}

func (s *frequent) add(v Value, m *meter) bool {
	var buf [64]byte
	return s.count(raw.String(appendValue(buf[:0], canonical(v))), 1, m)
}

func (s *frequent) count(key string, n float64, m *meter) bool {
	if counter := s.counters[key]; counter != nil {
		*counter += n
		return true
	}
	if !m.take(counterBytes + textBytes(key) + counterBytes*int(Bool(s.counters == nil).num)) {
		return false
	}
	if s.counters == nil {
		s.counters = map[string]*float64{}
	}
	if s.counters[string([]byte(key))] = new(n); len(s.counters) > exactFrequent {
		s.shrink(m)
	}
	return true
}

func (s *frequent) shrink(m *meter) {
	counts := make([]float64, 0, len(s.counters))
	for _, n := range s.counters {
		counts = append(counts, *n)
	}
	slices.Sort(counts)
	median := counts[len(counts)/2]
	s.shed += median
	for key, n := range s.counters {
		if *n -= median; *n <= 0 {
			delete(s.counters, key)
			m.give(counterBytes + textBytes(key))
		}
	}
}

func (s *frequent) append(b []byte) []byte {
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(s.shed)), uint64(len(s.counters)))
	for key, n := range s.counters {
		b = binary.AppendUvarint(appendText(b, key), uint64(*n))
	}
	return b
}

func (s *frequent) merge(d *decoder, m *meter) {
	s.shed += float64(d.uvarint())
	for n := d.uvarint(); n > 0 && d.err == nil; n-- {
		s.count(d.text(), float64(d.uvarint()), m)
	}
}

func (s *frequent) result(a *aggregate, _ *cell) measure {
	value := func(key string) Value { return (&decoder{data: key}).value() }
	keys := slices.SortedFunc(maps.Keys(s.counters), func(x, y string) int {
		return cmp.Or(cmp.Compare(*s.counters[y], *s.counters[x]), Compare(value(x), value(y)))
	})
	var top ListBuilder
	for _, key := range keys[:min(len(keys), max(int(a.parameter), 0))] {
		top.Add(Map([]Entry{{"value", value(key)}, {"count", wholeFloat(math.Round(*s.counters[key]))}}))
	}
	if s.shed > 0 {
		return measure{top.Value(), &scrubv1.Estimate{Bound: scrubv1.Bound_BOUND_AT_LEAST}}
	}
	return measure{value: top.Value()}
}

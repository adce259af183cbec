package engine

import (
	"encoding/binary"
	"math"

	"github.com/axiomhq/hyperloglog"
	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/internal/schema"
)

const (
	// exactDistinct is how many values count(DISTINCT) counts one by one.
	exactDistinct = 10_000
	// A sketch has 2^14 registers of a byte, which gives this standard error.
	sketchBytes = 1 << 14
	sketchError = 1.04 / (1 << 7)
	// hashBytes is what a Go map takes for each hash, at its emptiest.
	hashBytes = 40
	// z95 is how many standard errors either side of a normal estimate hold 95%.
	z95 = 1.959964
)

// distinct is the state of count(DISTINCT): a set of 64-bit hashes, and past exactDistinct a
// HyperLogLog sketch. Two of 10,000 values share a hash with a chance of 3 in 10^12.
type distinct struct {
	hashes map[uint64]struct{}
	sketch *hyperloglog.Sketch
}

// fingerprint hashes v alike in every process, and alike for all values that are equal.
func fingerprint(seed uint64, v Value) uint64 {
	v = canonical(v)
	seed = mix(seed+1, uint64(v.kind))
	switch v.kind {
	case schema.String, schema.Bytes:
		return xxh3.HashStringSeed(v.str, seed)
	case schema.List, schema.Map:
		for element := range v.Elements() {
			seed = fingerprint(seed, element)
		}
		return seed
	}
	var word [9]byte
	binary.LittleEndian.PutUint64(word[:], v.num)
	word[8] = byte(Bool(v.big).num)
	return xxh3.HashSeed(word[:], seed)
}

func (s *distinct) add(v Value, m *meter) bool { return s.addHash(fingerprint(0, v), m) }

func (s *distinct) addHash(hash uint64, m *meter) bool {
	if s.sketch == nil {
		if _, seen := s.hashes[hash]; seen {
			return true
		}
		if len(s.hashes) < exactDistinct {
			return s.remember(hash, m)
		}
		s.toSketch(m)
	}
	s.sketch.InsertHash(hash)
	return true
}

func (s *distinct) remember(hash uint64, m *meter) bool {
	if s.hashes == nil {
		if !m.take(4 * hashBytes) { // The smallest map has room for eight.
			return false
		}
		s.hashes = map[uint64]struct{}{}
	}
	if !m.take(hashBytes) {
		return false
	}
	s.hashes[hash] = struct{}{}
	return true
}

// toSketch cannot lack room: on a host it frees more than it takes, and elsewhere there is no limit.
func (s *distinct) toSketch(m *meter) {
	m.give(len(s.hashes) * hashBytes)
	m.take(sketchBytes)
	s.sketch = hyperloglog.NewNoSparse()
	for hash := range s.hashes {
		s.sketch.InsertHash(hash)
	}
	s.hashes = nil
}

// append writes the number of hashes and then each, or 0 and then the sketch.
func (s *distinct) append(b []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(s.hashes)))
	for hash := range s.hashes {
		b = binary.LittleEndian.AppendUint64(b, hash)
	}
	if s.sketch != nil {
		data, _ := s.sketch.MarshalBinary() // Only a sparse sketch can fail.
		b = appendText(b, string(data))
	}
	return b
}

func (s *distinct) merge(d *decoder, m *meter) {
	n := d.uvarint()
	for i := uint64(0); i < n && d.err == nil; i++ {
		s.addHash(d.uint64(), m)
	}
	if n > 0 {
		return
	}
	if s.sketch == nil {
		s.toSketch(m)
	}
	other := hyperloglog.NewNoSparse()
	if other.UnmarshalBinary([]byte(d.text())) != nil || s.sketch.Merge(other) != nil {
		d.fail()
	}
}

func (s *distinct) result(*aggregate, *cell) measure {
	if s.sketch == nil {
		return measure{value: Int(int64(len(s.hashes)))}
	}
	count := max(s.sketch.Estimate(), exactDistinct+1)
	margin := z95 * sketchError * float64(count)
	return within(Uint(count), max(math.Floor(float64(count)-margin), exactDistinct+1), math.Ceil(float64(count)+margin))
}

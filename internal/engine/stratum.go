package engine

import (
	"cmp"
	"encoding/binary"
)

// Stratum says how some events were sampled. Aggregates are kept apart for each stratum, unweighted,
// and weighed only when an answer is finished. The zero Stratum is every event.
type Stratum struct {
	// Rate is the chance that each event had of being kept. Zero means 1.
	Rate float64
	// Host tells apart the hosts of a host sample. It is empty if every host was asked.
	Host string
	// Clump is the most events that were kept or left out by one draw, as the rows of one request in
	// a join are. Zero means 1.
	Clump uint32
}

func (s Stratum) sampled() bool { return s.Rate > 0 && s.Rate < 1 }

// weight is how many events each kept one stands for.
func (s Stratum) weight() float64 { return 1 / cmp.Or(s.Rate, 1) }

func (s Stratum) clump() float64 { return float64(max(s.Clump, 1)) }

func (s Stratum) compare(o Stratum) int {
	return cmp.Or(cmp.Compare(s.Host, o.Host), cmp.Compare(s.Rate, o.Rate), cmp.Compare(s.Clump, o.Clump))
}

func (s Stratum) append(b []byte) []byte {
	if !s.sampled() {
		s.Rate, s.Clump = 0, 0
	}
	return binary.AppendUvarint(appendText(appendFloats(append(b, tagStratum), s.Rate), s.Host), uint64(s.Clump))
}

// stratum reads what follows tagStratum.
func (d *decoder) stratum() Stratum {
	s := Stratum{Rate: d.float(), Host: d.text(), Clump: uint32(d.uvarint())}
	if s.Rate != 0 && !s.sampled() {
		d.fail()
		return Stratum{}
	}
	return s
}

func (p *Program) newGroups(s Stratum) groups {
	if s.sampled() {
		return newGroups(len(p.values), p.sampled)
	}
	return newGroups(len(p.values), p.aggregates)
}

package engine

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/scrub/scrub/internal/bind/raw"
)

// A pass stops early once its buffers hold passBytes, and refuses rows past maxPassBytes.
const passBytes, maxPassBytes = 16 << 20, 128 << 20

// JoinSpan asks for the rows of the first stream from From up to To to be joined.
type JoinSpan struct {
	From, To int64
	// Effort is about how many rows may be looked at, and MaxRows how many may be made.
	Effort  int
	MaxRows uint64
	// Rate returns the lowest rate at which any host sampled requests in a span of time, ends included.
	// Only requests that every host kept are joined.
	Rate func(first, last int64) float64
	// Blind reports whether an event in a span of time could have gone unseen, and why.
	Blind func(first, last int64) Blindness
}

// Blindness is why a LEFT JOIN may have missed a match.
type Blindness uint8

const (
	// Sighted means that it cannot have.
	Sighted Blindness = iota
	// OutsideLife means that the match could lie where the query did not run. The unmatched row is true
	// of the query's life, so it is kept, and counted as Undecided.
	OutsideLife
	// RowsLost means that the match could be among rows that were lost. The unmatched row is left out.
	RowsLost
)

// Joined is what came of a JoinSpan.
type Joined struct {
	// To is where it stopped, which is short of the span's end if the effort ran out.
	To     int64
	Effort int
	// Chunks are as a Buffer of the plan encodes them, and took in Rows joined rows.
	Chunks []Chunk
	Rows   uint64
	// Unmatched and WithoutID are by side. They and Undecided are as EventCounts describes.
	Unmatched, WithoutID []uint64
	Undecided            uint64
	// Flooded is set if a request was left out for being over the limit.
	Flooded bool
	// Failure is the first reason for which a joined row could not be evaluated, if there is any.
	Failure string
}

// pass is one call of Join.
type pass struct {
	*Joiner
	Joined
	span    JoinSpan
	frame   Frame
	buffers map[Stratum]*Buffer
	bytes   int

	// These are about the row of the first stream that is being joined.
	queued
	// buffer takes the joined rows. While it is nil they are only counted, in counted.
	buffer  *Buffer
	counted int
	// whole is set once every side has had a match.
	whole bool
}

// Join joins the next span. All the rows within reach of it must have been added. Rows from before it
// that have not been joined never will be.
func (j *Joiner) Join(span JoinSpan) Joined {
	p := &pass{Joiner: j, span: span, buffers: map[Stratum]*Buffer{}}
	p.To, p.Unmatched, p.WithoutID = span.To, make([]uint64, len(j.sides)), make([]uint64, len(j.sides))
	for _, side := range j.sides {
		p.frame.Row = append(p.frame.Row, make([]Value, len(side.inputs))...)
	}
	for last := int64(math.MaxInt64); j.Next() < span.To; j.next++ {
		row := j.queue[j.next]
		// Rows of one instant go together, since a time is all that marks where to resume.
		if row.at > last && (p.Effort >= span.Effort || p.bytes >= passBytes || p.Rows >= span.MaxRows) {
			p.To = row.at
			break
		}
		if row.at >= span.From {
			p.take(row)
			last = row.at
		}
	}
	j.evict(p.To - j.reach)
	for _, s := range slices.SortedFunc(maps.Keys(p.buffers), Stratum.compare) {
		p.Chunks = append(p.Chunks, p.buffers[s].Encode()...)
	}
	return p.Joined
}

func (p *pass) take(row queued) {
	p.Effort++
	p.queued = row
	rate := p.span.Rate(row.at-p.reach, row.at+p.reach)
	switch {
	case rate < 1 && rowKey{row.request.id, row.at}.draw() >= rate:
		if row.side == 0 {
			p.bufferFor(Stratum{Rate: rate}) // The answer must say that it is an estimate even if no row is kept.
		}
		return
	case !p.settle(row.request):
		p.Flooded = p.Flooded || row.side == 0
		return
	case row.side == 0 && p.joinFirst(rate), row.side > 0 && p.matchesFirst():
		return
	}
	if p.Unmatched[row.side]++; row.request.id == "" {
		p.WithoutID[row.side]++
	}
}

// joinFirst makes the joined rows of a row of the first stream, and reports whether every side had a match.
func (p *pass) joinFirst(rate float64) bool {
	p.bind(p.heldRow)
	stratum := Stratum{}
	if rate < 1 {
		p.buffer, p.counted = nil, 0
		p.extend(1, true, Sighted)
		// The request's other rows of the first stream are taken to be like this one.
		stratum = Stratum{Rate: rate, Clump: clumpClass(p.counted * len(p.request.between(0, math.MinInt64, math.MaxInt64)))}
	}
	p.buffer, p.whole = p.bufferFor(stratum), false
	p.extend(1, true, Sighted)
	return p.whole
}

// clumpClass rounds a number of rows up by at most a quarter, so that there are few strata.
func clumpClass(rows int) uint32 {
	step := 1 << max(bits.Len(uint(rows))-3, 0)
	return uint32(max((rows+step-1)/step*step, 1))
}

func (p *pass) bufferFor(s Stratum) *Buffer {
	if p.buffer != nil && p.buffer.stratum == s {
		return p.buffer
	}
	if p.buffers[s] == nil {
		p.buffers[s] = p.program.NewBuffer(s, func(n int) bool {
			p.bytes += n
			return p.bytes <= maxPassBytes
		})
	}
	return p.buffers[s]
}

// bind puts a row's values in the frame. A row with no data is all NULL.
func (p *pass) bind(row heldRow) {
	d := decoder{data: row.data}
	for _, input := range p.sides[row.side].inputs {
		var v Value
		if d.more() {
			v = d.value()
		}
		if input >= 0 {
			p.frame.Row[input] = v
		}
	}
}

// extend tries each way to add the given side, and those after it, to the rows in the frame. whole says
// that all of those are matches, and blind whether one of them stands for a match that may have gone unseen.
func (p *pass) extend(side int, whole bool, blind Blindness) {
	if side == len(p.sides) {
		p.whole = p.whole || whole
		p.emit(blind)
		return
	}
	s, matched := &p.sides[side], false
	for _, row := range p.request.near(side, p.at, s.within) {
		p.Effort++
		p.bind(row)
		switch verdict := s.on.eval(raw.Ptr{}, &p.frame); {
		case verdict.Failed():
			matched, p.Failure = true, cmp.Or(p.Failure, verdict.Text())
		case verdict.IsTrue():
			matched = true
			p.extend(side+1, whole, blind)
		}
	}
	if !matched && s.optional {
		last := p.at + s.within
		if p.request.id == "" {
			last = p.at // Nothing later can match it, but it may lack an id only because it began before the query.
		}
		p.bind(heldRow{side: side})
		p.extend(side+1, false, max(blind, p.span.Blind(p.at-s.within, last)))
	}
}

func (p *pass) emit(blind Blindness) {
	passes, err := p.program.Passes(&p.frame)
	switch {
	case err != nil:
		p.Failure = cmp.Or(p.Failure, err.Error())
	case !passes:
	case p.buffer == nil:
		p.counted++
	case blind == RowsLost:
	case p.Rows < p.span.MaxRows:
		switch outcome := p.buffer.Add(raw.Ptr{}, &p.frame); outcome {
		case Added:
			if p.Rows++; blind == OutsideLife {
				p.Undecided++
			}
		case NoRoom:
			p.Failure = cmp.Or(p.Failure, "one request's joined rows take too much memory")
		default:
			p.Failure = cmp.Or(p.Failure, outcome.Failure())
		}
	}
}

// matchesFirst reports whether a row of a later side matches some row of the first. A condition that
// also reads a third side is taken to hold.
func (p *pass) matchesFirst() bool {
	s := &p.sides[p.side]
	firsts := p.request.near(0, p.at, s.within)
	if len(firsts) == 0 || !s.pairwise || s.on.value.IsTrue() {
		return len(firsts) > 0
	}
	p.bind(p.heldRow)
	return slices.ContainsFunc(firsts, func(first heldRow) bool {
		p.Effort++
		p.bind(first)
		return s.on.eval(raw.Ptr{}, &p.frame).IsTrue()
	})
}

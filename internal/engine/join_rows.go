package engine

import (
	"math"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// JoinKeyOutputs is how many outputs begin every row of a join's side: _request_id, then _time.
const JoinKeyOutputs = 2

// rowKey is what a join needs of a row to place it. The id is empty if the row has none.
type rowKey struct {
	id string
	at int64
}

// hash is the same for all of a request's rows, on every host. A row with no request stands alone.
func (k rowKey) hash() uint64 {
	if k.id == "" {
		return xxh3.HashSeed(nil, uint64(k.at))
	}
	return xxh3.HashString(k.id)
}

// draw uses the hash's high bits, and buckets its low ones, so that a sample spreads over all buckets.
func (k rowKey) draw() float64 { return float64(k.hash()>>11) / (1 << 53) }

func keyOf(id, at Value) rowKey { return rowKey{id.str, at.Int() * int64(time.Microsecond)} }

// RequestDraw returns a number from 0 up to 1 that is the same for all events of a request, whose id
// is the given input. Keeping the events that draw below a rate keeps that share of requests, whole,
// and a lower rate keeps a subset of them. f.Now must be set.
func RequestDraw(id *Input, f *Frame) float64 {
	return keyOf(id.Read(f), UnixNano(f.Now)).draw()
}

// sideRow reads a row of a side that has the given number of outputs, and returns it still encoded.
func (d *decoder) sideRow(outputs int) (key rowKey, row string) {
	before := d.data
	id, at := d.value(), d.value()
	if at.kind != schema.Time || !id.IsNull() && id.kind != schema.String {
		d.fail()
	}
	for range outputs - JoinKeyOutputs {
		d.value()
	}
	return keyOf(id, at), before[:len(before)-len(d.data)]
}

// Split is the rows of one side of a join, divided by a hash of their request ids.
type Split struct {
	// Buckets are encoded like the data that they came from. Some may be empty.
	Buckets [][]byte
	Rows    uint64
	// First and Last are the times of the earliest and the latest row.
	First, Last int64
}

// SplitRows divides the data of a Chunk of a side's plan between some buckets.
func SplitRows(side *scrubv1.Plan, data []byte, buckets int) (Split, error) {
	s := Split{Buckets: make([][]byte, buckets), First: math.MaxInt64}
	d := newDecoder(data)
	for d.more() {
		key, row := d.sideRow(len(side.GetOutputs()))
		bucket := &s.Buckets[key.hash()%uint64(buckets)]
		if *bucket == nil {
			*bucket = make([]byte, 0, len(data)/buckets*9/8)
		}
		*bucket = append(*bucket, row...)
		s.Rows, s.First, s.Last = s.Rows+1, min(s.First, key.at), max(s.Last, key.at)
	}
	return s, d.err
}

// JoinReach returns the longest WITHIN of a plan, which is zero if it joins nothing.
func JoinReach(plan *scrubv1.Plan) (reach time.Duration) {
	for _, side := range plan.GetSides() {
		reach = max(reach, side.GetWithin().AsDuration())
	}
	return reach
}

package engine

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A Joiner holds the rows of a join's sides, and joins them in order of time. What it gives for a span
// depends only on the rows within reach of that span, so another Joiner that is given those rows can
// carry on from any point. One goroutine uses it at a time.
type Joiner struct {
	program *Program
	sides   []joinSide
	reach   int64
	// maxRows bounds the rows of one request, and the combinations of them.
	maxRows int

	requests map[string]*request
	// queue has an entry for each row that is held. Those before next have been joined, and those
	// from there up to sorted are in order of time.
	queue        []queued
	next, sorted int
	// evicted is the time before which rows are of no more use.
	evicted int64
}

// joinSide is a compiled JoinSide.
type joinSide struct {
	optional bool
	within   int64
	on       node
	// pairwise is set if on reads only this side and the first.
	pairwise bool
	// inputs gives, for each output of the side, the join's input that it is, or -1.
	inputs []int
}

// request is the rows that share an id.
type request struct {
	id   string
	rows []heldRow
	// live counts its entries in the queue. rows may have more, which are out of anyone's reach.
	live int32
	// While settled is set, rows are in order of side and time unless the request is flooded.
	settled, flooded bool
	inline           [2]heldRow
}

type heldRow struct {
	side int
	at   int64
	data string
}

type queued struct {
	heldRow
	request *request
}

// NewJoiner returns an empty joiner for plan. A request with more than maxRows rows, or whose rows
// combine in more ways than that, is left out.
func NewJoiner(plan *scrubv1.Plan, maxRows int) (*Joiner, error) {
	inputs := RowInputs(len(plan.GetInputs()))
	program, err := NewProgram(plan, inputs)
	if err != nil {
		return nil, err
	}
	j := &Joiner{program: program, reach: int64(JoinReach(plan)), maxRows: maxRows, requests: map[string]*request{}}
	c := newCompiler(inputs)
	for i, side := range plan.GetSides() {
		s := joinSide{
			optional: side.GetOptional(), within: int64(side.GetWithin().AsDuration()), on: c.condition(side.GetOn()),
			inputs: slices.Repeat([]int{-1}, len(side.GetPlan().GetOutputs())),
		}
		s.pairwise = c.err == nil && !slices.ContainsFunc(inputsOf(nil, side.GetOn()), func(in int) bool {
			other := int(plan.GetInputs()[in].GetSide())
			return other != 0 && other != i
		})
		j.sides = append(j.sides, s)
	}
	for i, in := range plan.GetInputs() {
		if int(in.GetSide()) >= len(j.sides) || int(in.GetOutput()) >= len(j.sides[in.GetSide()].inputs) {
			return nil, errors.New("the plan reads a column that no side of its join has")
		}
		j.sides[in.GetSide()].inputs[in.GetOutput()] = i
	}
	return j, c.err
}

// Add takes encoded rows of a side, and keeps data. After an error it may hold some of them.
func (j *Joiner) Add(side int, data string) error {
	if side >= len(j.sides) {
		return errDamaged
	}
	d := decoder{data: data}
	for d.more() {
		key, encoded := d.sideRow(len(j.sides[side].inputs))
		if d.err != nil {
			break
		}
		r, row := j.requestOf(key.id), heldRow{side, key.at, encoded}
		r.rows, r.live, r.settled = append(r.rows, row), r.live+1, false
		j.queue = append(j.queue, queued{row, r})
	}
	return d.err
}

// requestOf finds or makes the request with an id. Each row that has no id is a request of its own.
func (j *Joiner) requestOf(id string) *request {
	r := j.requests[id]
	if r == nil {
		r = &request{id: id}
		if r.rows = r.inline[:0]; id != "" {
			j.requests[id] = r
		}
	}
	return r
}

// Next returns the time of the earliest row that Join has not come to, or the greatest time.
func (j *Joiner) Next() int64 {
	if j.sorted < len(j.queue) {
		// New rows are mostly the latest, so only the end of the queue is sorted again.
		byTime := func(a, b queued) int { return cmp.Compare(a.at, b.at) }
		from, _ := slices.BinarySearchFunc(j.queue[j.next:j.sorted], slices.MinFunc(j.queue[j.sorted:], byTime), byTime)
		slices.SortFunc(j.queue[j.next+from:], byTime)
		j.sorted = len(j.queue)
	}
	if j.next == len(j.queue) {
		return math.MaxInt64
	}
	return j.queue[j.next].at
}

// evict forgets the rows that have been joined and are from before the given time.
func (j *Joiner) evict(before int64) {
	j.evicted = max(j.evicted, before)
	n := 0
	for ; n < j.next && j.queue[n].at < j.evicted; n++ {
		r := j.queue[n].request
		if r.live, r.settled = r.live-1, false; r.live == 0 {
			delete(j.requests, r.id)
		}
	}
	clear(j.queue[:n])
	j.queue, j.next, j.sorted = j.queue[n:], j.next-n, j.sorted-n
}

// settle makes a request ready to be joined, and reports whether it is within the limit.
func (j *Joiner) settle(r *request) bool {
	if r.settled {
		return !r.flooded
	}
	r.settled, r.flooded = true, int(r.live) > j.maxRows
	if len(r.rows) > 2*int(r.live) || len(r.rows) > int(r.live) && !r.flooded {
		r.rows = slices.DeleteFunc(r.rows, func(row heldRow) bool { return row.at < j.evicted })
	}
	if !r.flooded {
		slices.SortFunc(r.rows, func(a, b heldRow) int { return cmp.Or(a.side-b.side, cmp.Compare(a.at, b.at)) })
		r.flooded = len(r.rows) > 2 && j.tooManyCombinations(r)
	}
	return !r.flooded
}

func (j *Joiner) tooManyCombinations(r *request) bool {
	total := 0
	for _, first := range r.between(0, math.MinInt64, math.MaxInt64) {
		product := 1
		for side := 1; side < len(j.sides) && product <= j.maxRows; side++ {
			product *= max(len(r.near(side, first.at, j.sides[side].within)), 1)
		}
		if total += product; total > j.maxRows {
			return true
		}
	}
	return false
}

// near returns a settled request's rows of one side that are within some time of another.
func (r *request) near(side int, at, within int64) []heldRow {
	return r.between(side, at-within, at+within)
}

func (r *request) between(side int, first, last int64) []heldRow {
	rows := r.rows[sort.Search(len(r.rows), func(i int) bool {
		return r.rows[i].side > side || r.rows[i].side == side && r.rows[i].at >= first
	}):]
	return rows[:sort.Search(len(rows), func(i int) bool { return rows[i].side > side || rows[i].at > last })]
}

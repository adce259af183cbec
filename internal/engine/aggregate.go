package engine

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"time"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	fnCount      = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_COUNT
	fnDistinct   = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_COUNT_DISTINCT
	fnSum        = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_SUM
	fnAvg        = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_AVG
	fnStddev     = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_STDDEV
	fnPercentile = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_PERCENTILE
	fnMin        = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_MIN
	fnMax        = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_MAX
	fnTopK       = scrubv1.AggregateFunction_AGGREGATE_FUNCTION_TOPK
)

// aggregate is one compiled call of an aggregate function.
type aggregate struct {
	shortcut shortcut
	function scrubv1.AggregateFunction
	// numeric is set if the function takes only quantities.
	numeric bool
	// argument is NULL for events that the aggregate's FILTER leaves out.
	argument  node
	parameter float64
	// newState is nil for the functions that a cell's count and sum serve.
	newState func() state
}

// A shortcut is a common aggregate whose argument needs no evaluating.
type shortcut uint8

const (
	noShortcut shortcut = iota
	countAll
	sumFloats
	sumInts
)

func shortcutFor(a aggregate) shortcut {
	switch {
	case a.function == fnCount && a.argument.op == opConstant && !a.argument.value.IsNull():
		return countAll
	case (a.function == fnSum || a.function == fnAvg) && a.argument.field == layoutFloat64:
		return sumFloats
	case (a.function == fnSum || a.function == fnAvg) && a.argument.field == layoutInt64:
		return sumInts
	}
	return noShortcut
}

// state is what an aggregate keeps for one group, where a count and a sum are not enough.
type state interface {
	// add takes a value that is not NULL. It reports false, and changes nothing, if m has no room.
	add(v Value, m *meter) bool
	append(b []byte) []byte
	// merge takes what append wrote. m has no limit.
	merge(d *decoder, m *meter)
	// result is the aggregate of c, the cell that holds the state, which has at least one value.
	result(a *aggregate, c *cell) measure
}

// stateBytes bounds the size of any new state.
const stateBytes = 128

var states = map[scrubv1.AggregateFunction]func() state{
	fnCount:      nil,
	fnSum:        nil,
	fnAvg:        nil,
	fnDistinct:   func() state { return &distinct{} },
	fnStddev:     func() state { return &moments{} },
	fnPercentile: func() state { return &quantiles{} },
	fnMin:        func() state { return &extreme{sign: -1} },
	fnMax:        func() state { return &extreme{sign: 1} },
	fnTopK:       func() state { return &frequent{} },
}

func (c *compiler) aggregate(a *scrubv1.Aggregate) aggregate {
	newState, ok := states[a.GetFunction()]
	if !ok {
		c.fail(fmt.Errorf("this build of Scrub does not know the aggregate %v", a.GetFunction()))
	}
	argument := c.condition(a.GetArgument()) // count(*) counts TRUE.
	if a.GetFilter() != nil {
		argument = simplify(node{op: opCase, args: []node{c.compile(a.GetFilter()), argument, {}}})
	}
	fn := a.GetFunction()
	numeric := fn == fnSum || fn == fnAvg || fn == fnStddev || fn == fnPercentile
	return aggregate{function: fn, numeric: numeric, argument: argument, parameter: a.GetParameter(), newState: newState}
}

// forSample returns the aggregate in the form that keeps the spread of its values.
func (a aggregate) forSample() aggregate {
	if a.function == fnSum || a.function == fnAvg {
		a.shortcut, a.newState = noShortcut, states[fnStddev]
	}
	return a
}

// isQuantity reports whether v is a number or a duration.
func (v Value) isQuantity() bool { return v.IsNumber() || v.kind == schema.Duration }

// cell is one aggregate of one group.
type cell struct {
	// n counts the values.
	n uint64
	// Floats are summed in float, and integers and durations in the 128 bits of high and low.
	float     float64
	low, high uint64
	// kind is the widest kind of quantity seen.
	kind  schema.Kind
	state state
}

func (c *cell) addFloat(f float64) {
	c.n++
	c.float += f
	c.kind = max(c.kind, schema.Float)
}

func (c *cell) addInt(i int64) {
	c.n++
	c.addWide(uint64(i), uint64(i>>63))
	c.kind = max(c.kind, schema.Int)
}

func (c *cell) addWide(low, high uint64) {
	var carry uint64
	c.low, carry = bits.Add64(c.low, low, 0)
	c.high += high + carry
}

func (c *cell) add(a *aggregate, v Value, m *meter) Outcome {
	switch {
	case v.IsNull():
		return Added
	case a.numeric && !v.isQuantity():
		return NotNumeric
	case a.newState != nil:
		if len(v.str) > MaxValueBytes {
			return OverSize
		}
		if !c.makeState(a, m) || !c.state.add(v, m) {
			return NoRoom
		}
	case a.function == fnCount:
	case v.kind == schema.Float:
		c.float += v.Float()
	case v.big:
		c.addWide(v.num, 0)
	default:
		c.addWide(v.num, uint64(v.Int()>>63))
	}
	if c.n++; c.kind != v.kind {
		c.kind = widest(c.kind, v.kind)
	}
	return Added
}

// mixedUnits is the kind of a cell that has had both durations and numbers, as a dynamic column can give it.
const mixedUnits schema.Kind = math.MaxInt8

func widest(a, b schema.Kind) schema.Kind {
	if min(a, b) != schema.Null && (a == schema.Duration) != (b == schema.Duration) {
		return mixedUnits
	}
	return max(a, b)
}

func (c *cell) makeState(a *aggregate, m *meter) bool {
	if c.state == nil && m.take(stateBytes) {
		c.state = a.newState()
	}
	return c.state != nil
}

func appendCells(b []byte, aggregates []aggregate, cells []cell) []byte {
	for i := range cells {
		a, c := &aggregates[i], &cells[i]
		if b = binary.AppendUvarint(b, c.n); c.n == 0 || a.function == fnCount {
			continue
		}
		if b = append(b, byte(c.kind)); a.newState != nil {
			b = c.state.append(b)
			continue
		}
		b = binary.AppendVarint(binary.AppendVarint(b, int64(c.low)), int64(c.high))
		if c.kind != schema.Int {
			b = appendFloats(b, c.float)
		}
	}
	return b
}

func mergeCells(d *decoder, aggregates []aggregate, cells []cell, m *meter) {
	for i := range cells {
		a, c := &aggregates[i], &cells[i]
		n := d.uvarint()
		if c.n += n; n == 0 || a.function == fnCount {
			continue
		}
		kind := schema.Kind(d.byte())
		if c.kind = widest(c.kind, kind); a.newState != nil {
			c.makeState(a, m)
			c.state.merge(d, m)
			continue
		}
		c.addWide(uint64(d.varint()), uint64(d.varint()))
		if kind != schema.Int {
			c.float += d.float()
		}
	}
}

// measure is an aggregate's value, and if that is not exact, how good it is.
type measure struct {
	value    Value
	estimate *scrubv1.Estimate
}

func within(value Value, low, high float64) measure {
	return measure{value, &scrubv1.Estimate{Low: &low, High: &high}}
}

func (c *cell) result(a *aggregate) measure {
	switch {
	case a.function == fnCount, a.function == fnDistinct && c.n == 0:
		return measure{value: Uint(c.n)}
	case c.n == 0:
		return measure{}
	case a.newState != nil:
		return c.state.result(a, c)
	case a.function == fnAvg:
		return measure{value: c.quantity(c.total() / float64(c.n))}
	case c.kind == schema.Float, c.kind == mixedUnits:
		return measure{value: c.quantity(c.total())}
	case c.high == uint64(int64(c.low)>>63):
		return measure{value: Value{kind: c.kind, num: c.low}}
	case c.high == 0 && c.kind == schema.Int:
		return measure{value: Uint(c.low)}
	}
	// The exact sum needs more than 64 bits.
	sum := c.total()
	return within(c.quantity(sum), math.Nextafter(sum, math.Inf(-1)), math.Nextafter(sum, math.Inf(1)))
}

// total returns the sum as the nearest float.
func (c *cell) total() float64 {
	if c.high == uint64(int64(c.low)>>63) {
		return c.float + float64(int64(c.low))
	}
	wide := big.NewInt(int64(c.high))
	sum, _ := wide.Lsh(wide, 64).Add(wide, new(big.Int).SetUint64(c.low)).Float64()
	return c.float + sum
}

// quantity returns f as a duration if the cell holds durations, and otherwise as a float.
func (c *cell) quantity(f float64) Value {
	switch {
	case c.kind == mixedUnits:
		return Fail("an aggregate was given both durations and numbers; choose one with FILTER and typeof")
	case c.kind != schema.Duration:
		return Float(f)
	case math.Abs(f) < math.MaxInt64:
		return Duration(time.Duration(math.Round(f)))
	}
	return Fail("a duration is over 292 years")
}

// extreme is the state of min and max.
type extreme struct {
	sign int
	best Value
}

func (e *extreme) add(v Value, m *meter) bool {
	if !e.best.IsNull() && Compare(v, e.best) != e.sign {
		return true
	}
	if !m.take(textBytes(v.str)) {
		return false
	}
	m.give(textBytes(e.best.str))
	e.best = v.Clone()
	return true
}

func (e *extreme) append(b []byte) []byte           { return appendValue(b, e.best) }
func (e *extreme) merge(d *decoder, m *meter)       { e.add(d.value(), m) }
func (e *extreme) result(*aggregate, *cell) measure { return measure{value: e.best} }

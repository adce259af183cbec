package engine_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/engine/enginetest"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type event struct {
	S string
	I int64
	U uint64
	F float64
	D time.Duration
}

// query is a plan and its program over events.
type query struct {
	plan *scrubv1.Plan
	*engine.Program
}

func compile(t testing.TB, text string) query {
	t.Helper()
	host := schema.Host{Info: &scrubv1.HostInfo{}, Streams: map[string]*scrubv1.StreamSchema{"e": bind.Describe[event]("e")}}
	plan, err := sql.Compile(text, []schema.Host{host}, sql.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return bindPlan(t, plan)
}

func bindPlan(t testing.TB, plan *scrubv1.Plan) query {
	t.Helper()
	var inputs []engine.Input
	for _, in := range plan.GetInputs() {
		inputs = append(inputs, bind.New(schema.Secrets{}).Input(reflect.TypeFor[event](), in.GetPath()))
	}
	program, err := engine.NewProgram(plan, inputs)
	if err != nil {
		t.Fatal(err)
	}
	return query{plan, program}
}

func (q query) gather(s engine.Stratum, events []event) []engine.Chunk {
	buffer, frame := q.NewBuffer(s, nil), &engine.Frame{}
	for i := range events {
		frame.Event = raw.To(&events[i])
		if passes, _ := q.Passes(frame); passes {
			buffer.Add(frame.Event, frame)
		}
	}
	return buffer.Encode()
}

func (q query) answer(t testing.TB, limits engine.Limits, events []event) []string {
	t.Helper()
	return enginetest.Text(q.plan, enginetest.Finish(t, q.plan, limits, q.gather(engine.Stratum{}, events)))
}

// exactly returns a number as a big.Float, with NaN as nil.
func exactly(v engine.Value) *big.Float {
	switch f := new(big.Float).SetPrec(128); {
	case v.IsBig():
		return f.SetUint64(v.Uint())
	case v.Kind() == schema.Int:
		return f.SetInt64(v.Int())
	case !math.IsNaN(v.Float()):
		return f.SetFloat64(v.Float())
	}
	return nil
}

// Every comparison of a field with a constant, whether or not it has a fast path, agrees with math/big.
func TestComparisonsAreExactAtTheEdges(t *testing.T) {
	var numbers []engine.Value
	for _, i := range []int64{math.MinInt64, math.MinInt64 + 1, -1<<53 - 1, -1, 0, 1, 1<<53 + 1, math.MaxInt64 - 1, math.MaxInt64} {
		numbers = append(numbers, engine.Int(i), engine.Float(float64(i)), engine.Uint(uint64(i)))
	}
	for _, f := range []float64{math.Inf(-1), -0.5, math.Copysign(0, -1), 5e-324, 0.5, 1 << 64, math.MaxFloat64, math.Inf(1), math.NaN()} {
		numbers = append(numbers, engine.Float(f))
	}
	accepts := map[scrubv1.Op][]int{
		scrubv1.Op_OP_EQ: {0}, scrubv1.Op_OP_NE: {-1, 1}, scrubv1.Op_OP_IN: {0},
		scrubv1.Op_OP_LT: {-1}, scrubv1.Op_OP_LE: {-1, 0}, scrubv1.Op_OP_GT: {1}, scrubv1.Op_OP_GE: {0, 1},
	}
	for _, field := range numbers {
		ev, column := event{I: field.Int(), U: field.Uint(), F: field.Float()}, "i"
		if field.Kind() == schema.Float {
			column = "f"
		} else if field.IsBig() {
			column = "u"
		}
		for _, constant := range numbers {
			var order int
			switch a, b := exactly(field), exactly(constant); {
			case a != nil && b != nil:
				order = a.Cmp(b)
			case a != nil:
				order = -1
			case b != nil:
				order = 1
			}
			for op, orders := range accepts {
				args := []*scrubv1.Expr{{Op: scrubv1.Op_OP_INPUT}, {Op: scrubv1.Op_OP_LITERAL, Literal: constant.Proto()}}
				for _, order := range []int{order, -order} {
					plan := &scrubv1.Plan{Version: scrubv1.PlanVersion, Inputs: []*scrubv1.Input{{Path: []string{column}}}, Filter: &scrubv1.Expr{Op: op, Args: args}}
					if got := bindPlan(t, plan).Screen(raw.To(&ev)); got != slices.Contains(orders, order) {
						t.Errorf("%v of the field %s and the constant %s, in the order %v, is %v", op, enginetest.Format(field), enginetest.Format(constant), args, got)
					}
					args = []*scrubv1.Expr{args[1], args[0]}
				}
			}
		}
	}
}

func TestTheAnswerDoesNotDependOnBatching(t *testing.T) {
	for _, text := range []string{
		`SELECT s, count(*), sum(i), avg(i), min(f), max(s), count(DISTINCT i), percentile(f, 90), topk(i % 7, 3), sum(d) FROM e GROUP BY 1`,
		`SELECT count(*) FILTER (WHERE f > 0), round(stddev(f), 6), count(DISTINCT u) FROM e`,
		`SELECT s, i FROM e WHERE i > 0 ORDER BY f DESC LIMIT 5`,
	} {
		q, random := compile(t, text), rand.New(rand.NewPCG(1, 2))
		events := make([]event, 15_000)
		for i := range events {
			events[i] = event{fmt.Sprint("k", random.IntN(1+random.IntN(400))), random.Int64N(100) - 30, random.Uint64(), random.NormFloat64(), time.Duration(i)}
		}
		want := q.answer(t, engine.Limits{}, events)
		for _, size := range []int{1 + random.IntN(20), 500, 11_000} {
			random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
			var state []engine.Chunk
			for round := range slices.Chunk(events, 4000) { // The merged table is stored and loaded between rounds.
				for batch := range slices.Chunk(round, size) {
					state = append(state, q.gather(engine.Stratum{}, batch)...)
				}
				table, _ := engine.NewTable(q.plan, engine.Limits{})
				for _, c := range state {
					if err := table.Merge(c.Data); err != nil {
						t.Fatal(err)
					}
				}
				state = []engine.Chunk{{Data: table.Encode()}}
			}
			if got := enginetest.Text(q.plan, enginetest.Finish(t, q.plan, engine.Limits{}, state)); !slices.Equal(got, want) {
				t.Errorf("%s in batches of %d starts with %v, want %v", text, size, got[0], want[0])
			}
		}
	}
}

func TestSumsOfIntegersAreExactOrMarked(t *testing.T) {
	q := compile(t, `SELECT sum(i), sum(u) FROM e`)
	events := []event{{I: math.MaxInt64, U: math.MaxUint64 - 1}, {I: math.MaxInt64, U: 1}, {I: -math.MaxInt64}}
	if got, want := q.answer(t, engine.Limits{}, events)[0], "9223372036854775807 | 18446744073709551615"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	q = compile(t, `SELECT sum(u) AS total FROM e`)
	row := enginetest.Finish(t, q.plan, engine.Limits{}, q.gather(engine.Stratum{}, append(events, event{U: 2})))[0]
	if row.GetValues()["total"].GetFloat() != 1<<64 || row.GetEstimates()["total"] == nil {
		t.Errorf("a sum past 64 bits is %v", row)
	}
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{1, 2, 32, 33, 100, 20_000} {
		events, sorted := make([]event, n), make([]float64, n)
		for i := range events {
			sorted[i] = math.Exp(8*random.NormFloat64()) * float64(random.IntN(4)-1)
			events[i].F = sorted[i]
		}
		slices.Sort(sorted)
		for _, p := range []int{0, 1, 7, 25, 50, 99, 100} {
			q := compile(t, fmt.Sprintf(`SELECT percentile(f, %d) AS p FROM e`, p))
			got := enginetest.Finish(t, q.plan, engine.Limits{}, q.gather(engine.Stratum{}, events))[0].GetValues()["p"].GetFloat()
			if want := sorted[max((p*n+99)/100-1, 0)]; math.Abs(got-want) > 0.01*math.Abs(want) {
				t.Errorf("percentile %d of %d values is %g, want %g", p, n, got, want)
			}
		}
	}
	events := append(make([]event, 96), event{F: math.Inf(-1)}, event{F: math.MaxFloat64}, event{F: math.Inf(1)}, event{F: math.NaN()})
	q := compile(t, `SELECT percentile(f, 1), percentile(f, 50), percentile(f, 98), percentile(f, 99), percentile(f, 100) FROM e`)
	if got, want := q.answer(t, engine.Limits{}, events)[0], "-Inf | 0 | 1.7976931348623157e+308 | +Inf | NaN"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDistinctCountsAreExactThenMarked(t *testing.T) {
	q := compile(t, `SELECT count(DISTINCT i) AS n, 2 * count(DISTINCT i) AS twice FROM e`)
	for _, n := range []int{10_000, 10_001, 300_000} {
		events := make([]event, 2*n)
		for i := range events {
			events[i].I = int64(i % n)
		}
		row := enginetest.Finish(t, q.plan, engine.Limits{}, q.gather(engine.Stratum{}, events))[0]
		got, estimate := row.GetValues()["n"].GetInt(), row.GetEstimates()["n"]
		if n == 10_000 && (got != 10_000 || estimate != nil) || n > 10_000 && !covers(estimate, float64(n)) {
			t.Errorf("%d values gave %v", n, row)
		}
		if twice := row.GetEstimates()["twice"]; twice.GetHigh() != 2*estimate.GetHigh() {
			t.Errorf("twice %v is %v", estimate, twice)
		}
	}
}

func TestTopKFindsHeavyValuesAmongMany(t *testing.T) {
	events := make([]event, 100_000)
	for i := range events {
		if events[i].I = int64(i); i%10 < 3 {
			events[i].I = int64(-1 - i%10/2)
		}
	}
	q := compile(t, `SELECT topk(i, 2) AS top FROM e`)
	if got, want := q.answer(t, engine.Limits{}, events[:1000])[0], "[{count:200 value:-1} {count:100 value:-2}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	row := enginetest.Finish(t, q.plan, engine.Limits{}, q.gather(engine.Stratum{}, events))[0]
	top := row.GetValues()["top"].GetList().GetValues()[0].GetMap().GetValues()
	if n := top["count"].GetInt(); top["value"].GetInt() != -1 || n > 20_000 || n < 20_000-100_000/5000 || row.GetEstimates()["top"] == nil {
		t.Errorf("got %v", row)
	}
}

func TestGroupsPastTheLimitGoToOneRow(t *testing.T) {
	events := []event{{S: "a"}, {S: "b"}, {S: "c"}, {S: "d"}, {S: "a"}, {S: "d"}}
	got := compile(t, `SELECT s, count(*) FROM e GROUP BY 1`).answer(t, engine.Limits{Groups: 2}, events)
	if want := []string{"a | 2", "b | 1", "(overflow) | 3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestABufferReservesAllThatItAllocates(t *testing.T) {
	const limit = 4 << 20
	for _, text := range []string{
		`SELECT s, i FROM e`, `SELECT s, count(*) FROM e GROUP BY 1`, `SELECT i % 5000, max(s), stddev(f) FROM e GROUP BY 1`,
		`SELECT i % 40, count(DISTINCT s) FROM e GROUP BY 1`, `SELECT i, count(DISTINCT s), topk(s, 1) FROM e GROUP BY 1`,
		`SELECT i % 40, topk(s, 1) FROM e GROUP BY 1`, `SELECT i % 500, percentile(f, 50) FROM e GROUP BY 1`,
		`SELECT i % 8000, percentile(f, 50) FROM e GROUP BY 1`,
	} {
		q, random, reserved := compile(t, text), rand.New(rand.NewPCG(5, 6)), 0
		before := liveHeap()
		buffer := q.NewBuffer(engine.Stratum{}, func(n int) bool {
			if reserved+n > limit {
				return false
			}
			reserved += n
			return true
		})
		for i := range int64(150_000) {
			frame := &engine.Frame{Event: raw.To(&event{S: fmt.Sprint(i, strings.Repeat("x", random.IntN(60))), I: i, F: math.Exp(3 * random.NormFloat64())})}
			q.Stage(frame.Event, frame)
			buffer.Add(frame.Event, frame)
		}
		if used := liveHeap() - before; used > buffer.Reserved()+64<<10 || buffer.Reserved() != reserved {
			t.Errorf("%s: the buffer holds %d bytes and reserved %d", text, used, buffer.Reserved())
		}
	}
}

// Whatever bytes a host sends, a collector does not panic.
func FuzzMerge(f *testing.F) {
	queries := []query{
		compile(f, `SELECT s, count(*), sum(i), avg(f), stddev(f), min(s), count(DISTINCT i), percentile(f, 50), topk(s, 2) FROM e GROUP BY 1`),
		compile(f, `SELECT s, d FROM e ORDER BY f LIMIT 3`),
	}
	for _, q := range queries {
		for _, rate := range []float64{1, 0.5} {
			f.Add(q.gather(engine.Stratum{Rate: rate}, slices.Repeat([]event{{S: "a", I: 1, F: 2}, {S: "a", F: -3}}, 20))[0].Data)
		}
	}
	f.Fuzz(func(_ *testing.T, data []byte) {
		for _, q := range queries {
			table, _ := engine.NewTable(q.plan, engine.Limits{})
			_ = table.Merge(data)
			_ = table.Merge(table.Encode())
			for _, rows := range [][]byte{data, table.Finish(time.Now(), time.Now()).Data} {
				for range engine.Rows(q.plan, rows) { //nolint:errcheck // Only a panic is a fault.
					continue
				}
			}
		}
	})
}

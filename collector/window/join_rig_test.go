package window

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// logged is an event of the stream a, b or c. Each has one host, which is named after it.
type logged struct {
	stream, request string
	ms, id, v       int
}

// joinRig runs a join from 0 to joinLife with no servers. It keeps what Redis would, so that its merger
// can be replaced at any point.
type joinRig struct {
	t      *testing.T
	query  *scrubv1.QueryRecord
	cfg    Config
	merger *Merger
	// rate is what a stream's host samples at, in the batch from a time. hold keeps such a batch back.
	rate func(stream string, ms int) float64
	hold func(stream string, ms int) bool
	held []*scrubv1.InboxEntry

	ledger  *scrubv1.Ledger
	inbox   []*scrubv1.InboxEntry // since the ledger
	tables  map[int64][]byte
	parcels map[[2]uint64]string
	answers map[int64]*scrubv1.StoredResult
	rows    []byte
	end     *scrubv1.Completeness
}

const joinLife, batchMillis = 20_000, 500

func newJoinRig(t *testing.T, text string) *joinRig {
	t.Helper()
	var fleet []schema.Host
	for _, name := range []string{"a", "b", "c"} {
		columns := []*scrubv1.Field{schema.Column("id", schema.Int, ""), schema.Column("v", schema.Int, "")}
		fleet = append(fleet, schema.Host{Info: host(name), Streams: map[string]*scrubv1.StreamSchema{name: {Name: name, Columns: columns}}})
	}
	plan, err := sql.Compile(text, fleet, sql.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	r := &joinRig{
		t: t, query: &scrubv1.QueryRecord{Plan: plan, Start: at(0), Deadline: at(joinLife), State: scrubv1.QueryState_QUERY_STATE_RUNNING},
		cfg:    Config{Grace: 2 * time.Second, Join: JoinLimits{RequestRows: 10_000, Bytes: 256 << 20}},
		rate:   func(string, int) float64 { return cmp.Or(plan.GetSampling().GetEvents(), 1) },
		hold:   func(string, int) bool { return false },
		tables: map[int64][]byte{}, parcels: map[[2]uint64]string{}, answers: map[int64]*scrubv1.StoredResult{},
	}
	seal := &scrubv1.RosterChange{At: at(0), Seals: true}
	for i := range plan.GetSides() {
		seal.Entries = append(seal.Entries, &scrubv1.RosterEntry{Action: join, Host: r.member(i)})
	}
	r.inbox = append(r.inbox, &scrubv1.InboxEntry{Roster: seal})
	return r
}

func (r *joinRig) check(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *joinRig) member(side int) *scrubv1.HostInfo {
	return host(r.query.GetPlan().GetSides()[side].GetPlan().GetStream()).Member(scrubv1.WithSide("q", side))
}

// crash replaces the merger with one that has only what was stored.
func (r *joinRig) crash() {
	r.merger = New(r.query, proto.CloneOf(r.ledger), 0, r.cfg, func(start int64) ([]byte, error) { return r.tables[start], nil })
	for _, entry := range r.inbox {
		r.check(r.merger.Apply(entry))
	}
}

// batch does a host's part for one side and the batchMillis from a time, and stores the rows.
func (r *joinRig) batch(side, from int, events []logged) *scrubv1.InboxEntry {
	plan := r.query.GetPlan().GetSides()[side].GetPlan()
	program, err := engine.NewProgram(plan, engine.RowInputs(len(plan.GetInputs())))
	r.check(err)
	batch := &scrubv1.Batch{Sequence: uint64(from/batchMillis + 1), From: at(from), To: at(from + batchMillis), Counters: &scrubv1.Counters{}}
	buffer, rate := program.NewBuffer(engine.Stratum{}, nil), r.rate(plan.GetStream(), from)
	if rate < cmp.Or(plan.GetSampling().GetEvents(), 1) {
		batch.Counters.ThrottledRate = rate
	}
	frame := &engine.Frame{}
	for _, e := range events {
		if e.stream != plan.GetStream() {
			continue
		}
		var id engine.Value
		if e.request != "" {
			id = engine.String(e.request)
		}
		frame.Now, frame.Row = at(e.ms), frame.Row[:0]
		for _, in := range plan.GetInputs() {
			at := slices.Index([]string{"_request_id", "_time", "id", "v"}, in.GetPath()[0])
			frame.Row = append(frame.Row, []engine.Value{id, engine.UnixNano(frame.Now), engine.Int(int64(e.id)), engine.Int(int64(e.v))}[at])
		}
		if passes, _ := program.Passes(frame); passes && engine.RequestDraw(new(engine.Constant(id)), frame) < rate {
			buffer.Add(raw.Ptr{}, frame)
		}
	}
	entry := &scrubv1.InboxEntry{Host: r.member(side), Batch: batch}
	var data []byte
	for _, chunk := range buffer.Encode() {
		data = append(data, chunk.Data...)
	}
	if split, err := engine.SplitRows(plan, data, 1); err == nil && split.Rows > 0 {
		entry.Parcel = &scrubv1.Parcel{Side: uint32(side), Sequence: batch.GetSequence(), Rows: split.Rows, Bytes: uint64(len(data)), First: split.First, Last: split.Last}
		r.parcels[parcelName(entry.GetParcel())] = string(data)
	}
	return entry
}

func parcelName(p *scrubv1.Parcel) [2]uint64 { return [2]uint64{uint64(p.GetSide()), p.GetSequence()} }

func (r *joinRig) deliver(entries ...*scrubv1.InboxEntry) {
	for _, entry := range entries {
		r.inbox = append(r.inbox, entry)
		r.check(r.merger.Apply(entry))
	}
}

// step does what a collector does. Unless stored is set, it dies before it can store the outcome.
func (r *joinRig) step(ms int, stored bool) {
	for _, p := range r.merger.Unloaded(16 << 20) {
		r.check(r.merger.Load([]string{r.parcels[parcelName(p)]}))
	}
	step, err := r.merger.Step(r.query, time.Unix(0, at(ms)))
	if r.check(err); !stored {
		r.crash()
		return
	}
	r.ledger, r.inbox, r.end = proto.CloneOf(step.Ledger), nil, step.End.GetCompleteness()
	maps.Copy(r.tables, step.Tables)
	for _, result := range step.Results {
		if result.GetKind() == scrubv1.ResultKind_RESULT_KIND_ROWS {
			r.rows = append(r.rows, result.GetData()...)
		} else {
			r.answers[(result.GetWindowStart()-at(0))/1e6] = result
		}
	}
	for _, p := range r.merger.Spent() {
		delete(r.parcels, parcelName(p))
	}
}

// run takes events through the query's life. If crashes is set, mergers die at random. after is called
// after each round of batches.
func (r *joinRig) run(events []logged, crashes *rand.Rand, after func(ms int)) *joinRig {
	byBatch := map[int][]logged{}
	for _, e := range events {
		byBatch[e.ms/batchMillis] = append(byBatch[e.ms/batchMillis], e)
	}
	r.crash()
	for from := 0; from < joinLife && r.end == nil; from += batchMillis {
		for side := range r.query.GetPlan().GetSides() {
			if entry := r.batch(side, from, byBatch[from/batchMillis]); r.hold(entry.GetHost().GetName(), from) {
				r.held = append(r.held, entry)
			} else {
				r.deliver(entry)
			}
			if crashes != nil && crashes.IntN(3) == 0 {
				r.step(from+batchMillis, crashes.IntN(3) > 0)
			}
		}
		if after != nil {
			after(from + batchMillis)
		}
		r.step(from+batchMillis, true)
	}
	r.query.State = scrubv1.QueryState_QUERY_STATE_EXPIRED
	for ms := joinLife; r.end == nil; ms += 100 {
		if r.step(ms, true); ms > 2*joinLife {
			r.t.Fatal("the query does not end")
		}
	}
	return r
}

// result returns every row, of all windows.
func (r *joinRig) result() (rows []*scrubv1.Row) {
	data := slices.Clone(r.rows)
	for _, start := range slices.Sorted(maps.Keys(r.answers)) {
		data = append(data, r.answers[start].GetData()...)
	}
	for row, err := range engine.Rows(r.query.GetPlan(), data) {
		r.check(err)
		rows = append(rows, row)
	}
	return rows
}

func (r *joinRig) count() (n int64) {
	for _, row := range r.result() {
		n += row.GetValues()["n"].GetInt()
	}
	return n
}

// incomplete returns the starts of the windows that are.
func (r *joinRig) incomplete() (starts []int64) {
	for _, start := range slices.Sorted(maps.Keys(r.answers)) {
		if !r.answers[start].GetCompleteness().GetComplete() {
			starts = append(starts, start)
		}
	}
	return starts
}

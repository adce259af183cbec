package agent

import (
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// This file is the part of a trace that runs on its callers' goroutines.

const (
	// A trace keeps this many columns of an event, and about this many bytes of each.
	maxTracedColumns, maxTracedBytes = 32, 1 << 10
	// maxShownID is how much of a request's id is sent. Requests are told apart by their keys.
	maxShownID = 256
)

// feed takes one stream's events into a trace's ring.
type feed struct {
	*trace
	ring   *ring
	number uint16
	stream *stream
	// reader stands for the feed among the stream's queries.
	reader *query
	// ends is callEnded if the stream's events are calls that the host has served.
	ends byte

	id      engine.Input
	names   []string
	columns []engine.Input
	// condition is set on the stream that the trace's condition is about.
	condition *engine.Program
}

// tracedColumns lists what a trace keeps of a stream's events. Whatever could be a whole message, as
// a struct, a map or bytes could, is left out, and so is what is costly to work out for every call.
func tracedColumns(s *scrubv1.StreamSchema) (names []string) {
	only := builtInColumns[s.GetName()]
	for _, column := range s.GetColumns() {
		t := column.GetType()
		if t.GetKind() == schema.List {
			t = t.GetElement()
		}
		kept := slices.Contains(tracedKinds, t.GetKind())
		if only != nil {
			kept = slices.Contains(only, column.GetName())
		}
		if kept && !column.GetSecret() && len(names) < maxTracedColumns {
			names = append(names, column.GetName())
		}
	}
	return names
}

var (
	tracedKinds    = []schema.Kind{schema.Bool, schema.Int, schema.Float, schema.String, schema.Time, schema.Duration}
	grpcColumns    = []string{"method", "code", "duration_ms", "error"}
	httpColumns    = []string{"method", "route", "path", "status", "duration_ms", "error"}
	builtInColumns = map[string][]string{
		"grpc.server": grpcColumns, "grpc.client": grpcColumns, "http.server": httpColumns,
		"http.client": append([]string{"host"}, httpColumns...), "log": {"level", "message", "attrs"},
	}
)

// newFeed prepares to keep the events of s. If the condition cannot be compiled, it says why, and the
// feed works without it.
func (t *trace) newFeed(s *stream) (*feed, error) {
	f := &feed{trace: t, ring: t.ring, number: uint16(len(t.feeds)), stream: s}
	if name := s.schema.GetName(); name == "grpc.server" || name == "http.server" {
		f.ends = callEnded
	}
	reads := &scrubv1.Plan{}
	bind := func(name string) (engine.Input, error) {
		in := &scrubv1.Input{Path: []string{name}}
		reads.Inputs = append(reads.Inputs, in)
		return s.bind(in)
	}
	f.id, _ = bind(schema.RequestIDColumn) // Every stream has it.
	for _, name := range tracedColumns(s.schema) {
		if column, err := bind(name); err == nil {
			f.names, f.columns = append(f.names, name), append(f.columns, column)
		}
	}
	f.reader = &query{plan: reads, program: t.q.program, feed: f}
	if plan := t.q.plan; s.schema.GetName() == plan.GetStream() && engine.ChoosesHost(plan, t.q.agent.cfg.Host) {
		matcher := &query{agent: t.q.agent, plan: plan}
		if err := matcher.compile(s.bind); err != nil {
			return f, err
		}
		f.condition, reads.Inputs = matcher.program, append(reads.Inputs, plan.GetInputs()...)
	}
	return f, nil
}

// Began tells any trace that the host has begun to serve a call of a request, so that the trace waits
// for its end. The call must then be logged to this set.
func (s *Set) Began(requestID string) {
	for _, q := range s.queries[s.inPlace:] {
		if f := q.feed; f != nil && f.q.window.Load() != closed {
			if key := xxh3.HashStringSeed(requestID, f.seed); f.keeps(key) {
				f.ring.add(uint(key>>32), header{key: key, flags: callBegan}, nil)
			}
		}
	}
}

// keeps reports whether the CPU share allows for a request. Going by the key keeps requests whole.
func (t *trace) keeps(key uint64) bool {
	level := t.q.spend.level.Load()
	if uint32(bits.TrailingZeros64(key)) >= level {
		return true
	}
	if t.thinned.Load() < level {
		t.thinned.Store(level)
	}
	return false
}

// offer takes an event of the feed's stream.
func (f *feed) offer(frame *engine.Frame, processor uint) {
	q := f.q
	if q.window.Load() == closed {
		return
	}
	if f.condition != nil {
		q.tap.seen.Add()
	}
	id := f.id.Read(frame).Text()
	if id == "" {
		return
	}
	key := xxh3.HashStringSeed(id, f.seed)
	if !f.keeps(key) {
		if f.condition != nil {
			q.sampledOut.Add()
		}
		return
	}
	if frame.Now = q.now(); frame.Now >= q.until.Load() {
		return
	}
	h := header{key: key, at: frame.Now, feed: f.number, flags: f.ends}
	holds := f.holds(frame)
	if holds {
		h.flags |= matched
	}
	var space [8]engine.Value
	row := space[:0]
	for len(row) < len(f.columns) {
		row = f.readFrom(frame, row)
	}
	f.ring.add(processor, h, row)
	if holds {
		f.announce(h, id, processor)
	}
	if weight := q.spend.timing(); weight != 0 {
		q.spend.chargeTimed(time.Duration(q.now()-h.at)+eventCost, weight)
	}
}

// holds runs the condition, if the stream has it.
func (f *feed) holds(frame *engine.Frame) bool {
	if f.condition == nil || !f.condition.Screen(frame.Event) {
		return false
	}
	verdict := stageSafely(f.condition, frame.Event, frame)
	if verdict.Failed() {
		f.fail(verdict.Text())
	}
	return verdict.IsTrue()
}

// readFrom adds the columns that row lacks. If one panics it stops there, with that in its place.
func (f *feed) readFrom(frame *engine.Frame, row []engine.Value) (longer []engine.Value) {
	longer = row
	defer func() {
		if recover() != nil {
			longer = append(longer, engine.Clip(panicked, maxTracedBytes))
		}
	}()
	for i := len(row); i < len(f.columns); i++ {
		longer = append(longer, engine.Clip(f.columns[i].Read(frame), maxTracedBytes))
	}
	return longer
}

// announce tells the control plane of a match, unless it has just been told, or could not follow more.
func (t *trace) announce(h header, id string, processor uint) {
	if t.announced[h.key>>56].Swap(h.key) == h.key {
		return
	}
	if second := h.at / int64(time.Second); t.second.Swap(second) != second {
		t.matches.Store(0)
	}
	if t.matches.Add(1) > t.maxMatches {
		t.q.sampledOut.Add()
		return
	}
	match := &scrubv1.TraceMatch{Key: h.key, At: h.at, RequestId: strings.ToValidUTF8(id[:min(len(id), maxShownID)], "\uFFFD")}
	frame := &engine.Frame{}
	t.frame(frame, &scrubv1.TraceNote{News: &scrubv1.TraceNote_Match{Match: match}})
	t.q.add(frame.Event, frame, processor, 0)
}

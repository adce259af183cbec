package agent

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A capture differs from other queries in that a call must be copied before it is known how it ends.
// So that only calls with a chance are copied, the capture samples them, and applies as much of WHERE
// as it can, when they begin.

// capture is the state of a query that records whole calls.
type capture struct {
	// opening is the part of WHERE that is settled when a call begins. The query's program has the rest.
	opening *engine.Program
	// running ends when the query stops taking calls.
	running atomic.Pointer[run]
	// described lists the descriptors that are on their way to the archive. It is replaced, not changed.
	described atomic.Pointer[[]described]
}

type run struct {
	ctx  context.Context
	stop context.CancelFunc
}

// described names one service's descriptors in one hour.
type described struct {
	descriptors *Descriptors
	hour        int64
}

// Descriptors is an encoded scrubv1.CapturedDescriptors. Each has one address.
type Descriptors struct{ Encoded []byte }

// AllowCaptures lets a stream's calls be captured, and names the columns that are known when one
// begins. It must be called before Register.
func (t *Tap) AllowCaptures(opening []string) { t.opening = opening }

// compileCapture compiles the two parts of a capture's filter.
func (q *query) compileCapture(inputs []engine.Input) (err error) {
	if q.tap.opening == nil {
		return errors.New("only gRPC calls and HTTP requests can be captured")
	}
	early := &scrubv1.Expr{Op: scrubv1.Op_OP_AND, Kind: scrubv1.Kind_KIND_BOOL}
	late := &scrubv1.Expr{Op: scrubv1.Op_OP_AND, Kind: scrubv1.Kind_KIND_BOOL}
	for _, term := range conjuncts(q.plan.GetFilter()) {
		if q.settledAtStart(term) {
			early.Args = append(early.Args, term)
		} else {
			late.Args = append(late.Args, term)
		}
	}
	compile := func(filter *scrubv1.Expr) (*engine.Program, error) {
		if len(filter.GetArgs()) == 0 {
			filter = nil
		}
		return engine.NewProgram(&scrubv1.Plan{Version: q.plan.GetVersion(), Filter: filter}, inputs)
	}
	q.capture = &capture{}
	if q.capture.opening, err = compile(early); err == nil {
		q.program, err = compile(late)
	}
	return err
}

func conjuncts(e *scrubv1.Expr) (terms []*scrubv1.Expr) {
	if e != nil && e.GetOp() != scrubv1.Op_OP_AND {
		return []*scrubv1.Expr{e}
	}
	for _, arg := range e.GetArgs() {
		terms = append(terms, conjuncts(arg)...)
	}
	return terms
}

func (q *query) settledAtStart(e *scrubv1.Expr) bool {
	if e.GetOp() != scrubv1.Op_OP_INPUT {
		return !slices.ContainsFunc(e.GetArgs(), func(arg *scrubv1.Expr) bool { return !q.settledAtStart(arg) })
	}
	path := q.plan.GetInputs()[e.GetInput()].GetPath()
	_, constant := engine.HostColumn(path, q.agent.cfg.Host)
	return constant || slices.Contains(q.tap.opening, strings.ToLower(path[0]))
}

// setRunning notes that a query has begun or stopped taking events. c is nil unless it is a capture.
func (c *capture) setRunning(running bool) {
	if c != nil && running {
		ctx, stop := context.WithCancel(context.Background())
		c.running.Store(&run{ctx, stop})
	} else if c != nil {
		c.running.Load().stop()
	}
}

// lostBatch has descriptors sent again, as they may have been in a batch that was dropped.
func (c *capture) lostBatch() {
	if c != nil {
		c.described.Store(nil)
	}
}

// Captures reports whether any of the set's queries is a capture.
func (s *Set) Captures() bool { return len(s.captures) > 0 }

// A Claim is one capture's interest in one call.
type Claim struct {
	query *query
	level uint32
}

// Claims appends the claims on a call that is beginning. Of its columns, f need have only those that
// AllowCaptures named.
func (s *Set) Claims(claims []Claim, f *engine.Frame) []Claim {
	for _, q := range s.captures {
		c := Claim{q, q.spend.level.Load()}
		if q.capture.opening.Screen(f.Event) && (c.level == 0 && q.rate == 1 || q.sample(c.level)) && c.stage(q.capture.opening, f) {
			claims = append(claims, c)
		}
	}
	return claims
}

// Holds reports whether the capture still wants the call, now that it has ended.
func (c Claim) Holds(f *engine.Frame) bool {
	q := c.query
	if q.readsTime {
		f.Now = q.now()
	}
	return q.window.Load() != closed && q.program.Screen(f.Event) && c.stage(q.program, f)
}

// stage runs the part of a filter that needs a frame, and counts a failure.
func (c Claim) stage(filter *engine.Program, f *engine.Frame) bool {
	if filter.Needs() == engine.NoFrame {
		return true
	}
	q, began, weight := c.query, int64(0), c.query.spend.timing()
	if weight > 0 {
		began = q.agent.now()
	}
	verdict := stageSafely(filter, f.Event, f)
	if weight > 0 {
		q.spend.chargeTimed(time.Duration(q.agent.now()-began), weight)
	}
	if verdict.Failed() {
		c.Fail(verdict.Text())
	}
	return verdict.IsTrue()
}

// Running returns a context that ends when the capture does.
func (c Claim) Running() context.Context { return c.query.capture.running.Load().ctx }

// Charge counts time that was spent on the call against the host's CPU share.
func (c Claim) Charge(took time.Duration) { c.query.spend.chargeTimed(took, 1) }

// Drop counts a call for which there was no memory.
func (c Claim) Drop() { c.query.inPart(c.level, func(p *part) { p.dropped++ }) }

// Fail counts a call that could not be recorded. The reason leaves the host.
func (c Claim) Fail(reason string) { c.query.fail(c.level, reason) }

// Add records a call that began age ago. call is an encoded scrubv1.CapturedCall in parts, which are
// copied. descriptors may be nil.
func (c Claim) Add(age time.Duration, descriptors *Descriptors, call [][]byte) {
	const timeField, weightField, descriptorsField, callField = 1, 2, 3, 4 // of scrubv1.CaptureRecord
	q := c.query
	began, size := q.now()-int64(age), 0
	for _, part := range call {
		size += len(part)
	}
	head := protowire.AppendTag(make([]byte, 0, 64), timeField, protowire.Fixed64Type)
	head = protowire.AppendFixed64(head, uint64(began))
	if rate := q.rateAt(c.level); rate < 1 {
		head = protowire.AppendFixed64(protowire.AppendTag(head, weightField, protowire.Fixed64Type), math.Float64bits(1/rate))
	}
	key, known := described{descriptors, began / int64(time.Hour)}, q.capture.described.Load()
	due := descriptors != nil && (known == nil || !slices.Contains(*known, key))
	if due {
		head = protowire.AppendBytes(protowire.AppendTag(head, descriptorsField, protowire.BytesType), descriptors.Encoded)
	}
	head = protowire.AppendVarint(protowire.AppendTag(head, callField, protowire.BytesType), uint64(size))
	parts := append(append(make([][]byte, 0, 12), head), call...)
	c.query.inPart(c.level, func(p *part) {
		if p.buffer.AddRecord(parts...) != engine.Added {
			p.dropped++
		} else if due {
			list := []described{key}
			if known != nil {
				list = append(list, *known...)
			}
			q.capture.described.CompareAndSwap(known, new(list)) // If this loses a race, they are sent once more.
		}
	})
}

package agent

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// minWindow keeps a plan from making the host cut batches without pause.
const minWindow = 10 * time.Millisecond

func (a *Agent) setCollectors(addrs []string) {
	if old := a.collectors.Load(); old == nil || !slices.Equal(*old, addrs) {
		a.collectors.Store(&addrs)
		a.outbox.ready.send()
	}
}

// applyLocked makes the running queries those of set, each until expiry on the agent's clock at the
// latest. It returns a verdict on each lease that has a plan.
func (a *Agent) applyLocked(set *scrubv1.LeaseSet, c clock, expiry int64) (verdicts []*scrubv1.Verdict) {
	leased := map[string]bool{}
	for _, lease := range set.GetLeases() {
		leased[lease.GetQueryId()] = true
	}
	for id, q := range a.queries {
		if !leased[id] {
			t := *q.terms.Load()
			t.revoked, t.overtaken = true, a.now()+c.offset >= t.deadline
			q.setTerms(t)
			delete(a.queries, id)
		}
	}
	for id, h := range a.history {
		if !leased[id] && a.now()+h.offset > h.deadline+linger {
			delete(a.history, id)
		}
	}
	if a.requestIDs != set.GetRequestIds() {
		a.requestIDs = set.GetRequestIds()
		for _, s := range a.streams {
			s.tap.forwardIDs(a.requestIDs)
		}
	}
	for _, lease := range set.GetLeases() {
		err := a.renewLocked(lease, c, expiry)
		if lease.GetPlan() == nil {
			continue
		}
		verdict := &scrubv1.Verdict{QueryId: lease.GetQueryId()}
		if err != nil {
			verdict.Rejection = err.Error()
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

// renewLocked gives a query its new terms, and starts it if it is new.
func (a *Agent) renewLocked(lease *scrubv1.Lease, c clock, expiry int64) (err error) {
	id := lease.GetQueryId()
	q, running := a.queries[id]
	if !running {
		if lease.GetPlan() == nil {
			return nil // It was rejected, or is waiting for the clock.
		}
		if q, err = a.admitLocked(lease); err != nil {
			return err
		}
		q.history = cmp.Or(a.history[id], &history{offset: c.offset})
		a.queries[id], a.history[id] = q, q.history
	}
	q.history.deadline = lease.GetDeadline()
	t := terms{deadline: lease.GetDeadline(), expiry: expiry + q.history.offset}
	if !running || t != *q.terms.Load() {
		q.setTerms(t)
	}
	if !running {
		a.flushers.Go(q.run)
	}
	return nil
}

// admitLocked compiles a lease's plan, or says why this host will not run it.
func (a *Agent) admitLocked(lease *scrubv1.Lease) (*query, error) {
	plan := lease.GetPlan()
	s := a.streams[plan.GetStream()]
	if plan.GetTrace() != nil {
		s = &stream{tap: &Tap{}} // A trace reads every stream, through its feeds.
	}
	switch {
	case len(a.queries) >= a.cfg.MaxQueries:
		return nil, fmt.Errorf("it already runs %d queries, which is its limit (Config.MaxQueries)", len(a.queries))
	case s == nil:
		return nil, fmt.Errorf("it has no stream %q", plan.GetStream())
	case s.schema.GetError() != "":
		return nil, errors.New(s.schema.GetError())
	case hasUnknownFields(plan.ProtoReflect()):
		return nil, errors.New("its SDK is too old for this query")
	case plan.GetWindow() != nil && plan.GetWindow().AsDuration() < minWindow:
		return nil, fmt.Errorf("a window must be at least %v", minWindow)
	}
	q := &query{
		agent: a, id: lease.GetQueryId(), plan: plan, tap: s.tap, start: lease.GetStart(),
		width:      int64(plan.GetWindow().AsDuration()),
		rate:       cmp.Or(plan.GetSampling().GetEvents(), 1),
		streams:    engine.Streams(plan),
		addCost:    eventCost + valueCost*time.Duration(len(plan.GetOutputs())),
		shards:     make([]shard, min(2*runtime.GOMAXPROCS(0), maxShards)),
		sampledOut: raw.NewCounter(),
		wake:       newSignal(),
	}
	if hosts := plan.GetSampling().GetHosts(); hosts.GetChosen() < hosts.GetPopulation() {
		q.sampledHost = a.cfg.Host.GetIncarnation()
	}
	q.window.Store(closed)
	q.spend.governor, q.account.memory = &a.governor, &a.memory
	q.queue = queue{id: q.id, account: &q.account}
	if plan.GetTrace() != nil {
		return q, q.compileTraceLocked()
	}
	return q, q.compile(s.bind)
}

func (q *query) compile(bind Binding) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("it could not compile the query: %v", p)
		}
	}()
	inputs := make([]engine.Input, len(q.plan.GetInputs()))
	for i, in := range q.plan.GetInputs() {
		if len(in.GetPath()) == 0 {
			return errors.New("the plan has an input with no name")
		}
		own := q.plan.GetStream() != schema.EventsStream // A collector's events are their senders'.
		if v, ok := engine.HostColumn(in.GetPath(), q.agent.cfg.Host); ok && own {
			inputs[i] = engine.Constant(v)
		} else if in.GetPath()[0] == schema.TimeColumn && own {
			q.readsTime = true
			inputs[i] = engine.Now()
		} else if inputs[i], err = bind(in); err != nil {
			return err
		}
		if q.plan.GetByRequest() && in.GetPath()[0] == schema.RequestIDColumn {
			q.requestID = &inputs[i]
		}
	}
	if q.plan.GetCapture() {
		return q.compileCapture(inputs)
	}
	q.program, err = engine.NewProgram(q.plan, inputs)
	return err
}

// hasUnknownFields reports whether a newer control plane has put in the plan something that this build would ignore.
func hasUnknownFields(m protoreflect.Message) bool {
	found := len(m.GetUnknown()) > 0
	visit := func(v protoreflect.Value) bool {
		found = found || hasUnknownFields(v.Message())
		return !found
	}
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.Message() == nil, field.IsMap() && field.MapValue().Message() == nil:
		case field.IsMap():
			v.Map().Range(func(_ protoreflect.MapKey, item protoreflect.Value) bool { return visit(item) })
		case field.IsList():
			for i := range v.List().Len() {
				visit(v.List().Get(i))
			}
		default:
			visit(v)
		}
		return !found
	})
	return found
}

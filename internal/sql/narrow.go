package sql

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// methodColumn chooses among a schema's variants.
	methodColumn = "method"
)

// narrow finds the columns of the hosts and methods that a query can read.
func narrow(r *report, q *query, fleet []schema.Host) *scope {
	if q.joins != nil {
		return narrowJoin(r, q, fleet)
	}
	s := newScope(r, q, q.from, fleet)
	if !r.failed() {
		s.fill(r, q.from, q.where, fleet)
	}
	return s
}

// newScope returns the scope of one stream of a query, with only the columns that every stream has.
func newScope(r *report, q *query, from source, fleet []schema.Host) *scope {
	s := &scope{stream: findStream(r, from.stream, fleet), qualifier: from.stream.text}
	if r.failed() {
		return s
	}
	if from.alias != nil {
		s.qualifier, s.aliased = from.alias.text, true
	}
	for _, it := range q.items {
		if it.alias != nil {
			s.selected = append(s.selected, it.alias.text)
		}
	}
	s.tables = []*table{{columns: schema.SystemColumns()}}
	return s
}

// fill adds the columns of the hosts and methods on which an event could meet where.
func (s *scope) fill(r *report, from source, where *node, fleet []schema.Host) {
	chooser := newChooser(r.text, *s, where)
	builds, running := chooser.choose(s.stream, fleet)
	switch {
	case len(running) == 0:
		r.fail(from.stream.span, inertStream(s.stream, fleet), "")
	case len(builds) == 0:
		chooser.explain(r, s.stream, running)
	}
	for _, b := range builds {
		var variants []*scrubv1.Variant
		for i, v := range b.schema.GetVariants() {
			if b.methods[i] {
				variants = append(variants, v)
			} else {
				s.ruledOut = append(s.ruledOut, v)
			}
		}
		s.add(b.schema, variants, b.host)
	}
}

// findStream returns a stream's name as the hosts spell it.
func findStream(r *report, stream name, fleet []schema.Host) string {
	known := map[string]bool{}
	for _, h := range fleet {
		if h.Streams[stream.text] != nil {
			return stream.text
		}
		for name := range h.Streams {
			known[name] = true
		}
	}
	names := slices.Sorted(maps.Keys(known))
	if i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, stream.text) }); i >= 0 {
		return names[i]
	}
	hint := suggest(stream.text, "streams", names)
	if !slices.ContainsFunc(fleet, func(h schema.Host) bool { return h.Streams[schema.EventsStream] == nil }) { // Collectors do not count.
		hint = "no host is attached; start a service that uses the SDK, or try scrub dev --demo"
	}
	r.fail(stream.span, "no host has a stream named "+shorten(stream.text), hint)
	return ""
}

func inertStream(stream string, fleet []schema.Host) string {
	i := slices.IndexFunc(fleet, func(h schema.Host) bool { return h.Streams[stream] != nil })
	return fmt.Sprintf("the stream %s cannot be queried: %s", stream, fleet[i].Streams[stream].GetError())
}

// chooser holds WHERE with only what is known before any event: the host, and a variant's method.
type chooser struct {
	filter *scrubv1.Expr
	inputs []*scrubv1.Input
	// terms are the conditions that were kept.
	terms []*expr
	// probes are expressions of a host. Hosts on which they all agree are chosen alike.
	probes []*engine.Expr
}

func newChooser(text string, s scope, where *node) *chooser {
	if where == nil {
		return &chooser{}
	}
	s.tables = []*table{{columns: append(schema.SystemColumns(), schema.Column(methodColumn, schema.String, ""))}}
	p := newPlanner(newChecker(&report{text: text}, &s), Limits{})
	ch := &chooser{}
	filter := p.overEvent(ch.outline(p.checker, where))
	if p.failed() { // The same error comes again when the whole query is checked.
		return &chooser{}
	}
	ch.filter, ch.inputs = filter, p.plan.GetInputs()
	if ch.addProbes(filter) {
		ch.addProbe(filter)
	}
	return ch
}

// addProbes reports whether e depends on the host alone. If not, it adds the largest parts that do.
func (ch *chooser) addProbes(e *scrubv1.Expr) bool {
	if e.GetOp() == opInput {
		return isHostColumn(ch.inputs[e.GetInput()].GetPath())
	}
	parts := slices.DeleteFunc(slices.Clone(e.GetArgs()), func(arg *scrubv1.Expr) bool { return !ch.addProbes(arg) })
	if len(parts) == len(e.GetArgs()) {
		return true
	}
	for _, part := range parts {
		ch.addProbe(part)
	}
	return false
}

func (ch *chooser) addProbe(e *scrubv1.Expr) {
	if probe, err := engine.NewExpr(e); err == nil && e.GetOp() != opLiteral {
		ch.probes = append(ch.probes, probe)
	}
}

func isHostColumn(path []string) bool {
	_, known := engine.HostColumn(path, nil)
	return known
}

// outline keeps the logic of n and the conditions that c can check. The others become unknown inputs.
func (ch *chooser) outline(c *checker, n *node) *expr {
	if n.isOperator("AND") || n.isOperator("OR") || n.isOperator("NOT") {
		args := make([]*expr, len(n.args))
		for i, arg := range n.args {
			args[i] = ch.outline(c, arg)
		}
		return c.logic(n.span, n.name.text, args)
	}
	var e *expr
	if !n.isOpen() && c.succeeds(func() { e = c.condition(c.perEvent(n, "WHERE"), "WHERE") }) {
		ch.terms = append(ch.terms, e)
		return e
	}
	return c.intern(&expr{span: n.span, op: opInput, kind: schema.Bool, path: []string{""}})
}

// hostValue returns an input's value, if the host alone settles it.
func hostValue(path []string, host *scrubv1.HostInfo) (v engine.Value, known bool) {
	if host == nil {
		return v, false
	}
	return engine.HostColumn(path, host)
}

// admits reports whether an event can pass, on a host and of a variant. Either may be nil, for any.
func (ch *chooser) admits(host *scrubv1.HostInfo, variant *scrubv1.Variant) bool {
	return ch.filter == nil || engine.MayPass(ch.filter, func(input int) (engine.Value, bool) {
		path := ch.inputs[input].GetPath()
		if path[0] == methodColumn {
			return engine.String(variant.GetMethod()), variant != nil
		}
		return hostValue(path, host)
	})
}

// likeness is the same for hosts that the conditions cannot tell apart.
func (ch *chooser) likeness(host *scrubv1.HostInfo) string {
	if host == nil || len(ch.probes) == 0 {
		return ""
	}
	row := make([]engine.Value, len(ch.inputs))
	for i, input := range ch.inputs {
		row[i], _ = engine.HostColumn(input.GetPath(), host)
	}
	var key []byte
	for _, probe := range ch.probes {
		v := probe.Eval(row)
		key = strconv.AppendQuote(append(key, byte(v.Kind())), engine.Cast(v, schema.String).Text())
	}
	return string(key)
}

// build is a schema that a chosen host has.
type build struct {
	schema *scrubv1.StreamSchema
	host   *scrubv1.HostInfo
	// methods says of each variant whether it can pass on some such host.
	methods []bool
}

// choose returns the builds of the chosen hosts, and all the hosts that can run the stream.
func (ch *chooser) choose(stream string, fleet []schema.Host) (builds []*build, running []*scrubv1.HostInfo) {
	type class struct {
		schema   *scrubv1.StreamSchema
		likeness string
	}
	seen, bySchema := map[class]bool{}, map[*scrubv1.StreamSchema]*build{}
	for _, h := range fleet {
		s, info := h.Streams[stream], h.Info
		if s == nil || s.GetError() != "" {
			continue
		}
		if running = append(running, info); stream == schema.EventsStream {
			info = nil
		}
		key := class{s, ch.likeness(info)}
		if seen[key] {
			continue
		}
		// A condition that no host could meet, such as FALSE, is no reason to refuse the query.
		if seen[key] = true; !ch.admits(info, nil) && ch.admits(nil, nil) {
			continue
		}
		b := bySchema[s]
		if b == nil {
			b = &build{schema: s, host: h.Info, methods: make([]bool, len(s.GetVariants()))}
			builds, bySchema[s] = append(builds, b), b
		}
		for i, v := range s.GetVariants() {
			b.methods[i] = b.methods[i] || ch.admits(info, v)
		}
	}
	return builds, running
}

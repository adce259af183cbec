package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// maxSides is the most streams in a join.
const maxSides = 8

// narrowJoin finds the columns of each stream of a join, as narrow does for a query with one.
func narrowJoin(r *report, q *query, fleet []schema.Host) *scope {
	sources := []source{q.from}
	for _, j := range q.joins {
		sources = append(sources, j.source)
	}
	if len(sources) > maxSides {
		r.fail(sources[maxSides].stream.span, fmt.Sprintf("a join has at most %d streams", maxSides), "")
		return nil
	}
	var sides []*scope
	for i, from := range sources {
		s := newScope(r, q, from, fleet)
		if r.failed() {
			return nil
		}
		if s.stream == schema.EventsStream {
			r.fail(from.stream.span, "published events have no request id, so they cannot be joined", "log them to a stream instead")
		}
		if slices.ContainsFunc(sides, func(other *scope) bool { return strings.EqualFold(other.qualifier, s.qualifier) }) {
			r.fail(from.place(), "two streams of the join are named "+shorten(s.qualifier), "give each an alias of its own, as in FROM grpc.server a JOIN grpc.server b")
		}
		s.joined, sides = true, append(sides, s)
		s.fill(r, from, sideCondition(r.text, q, i, *s), fleet)
		for _, t := range s.tables {
			t.side, t.prefix = i, s.qualifier+"."
		}
	}
	return unite(sides)
}

// place is where a stream gets the name that qualifies its columns.
func (s source) place() span {
	if s.alias != nil {
		return s.alias.span
	}
	return s.stream.span
}

// sideCondition gathers the conditions that any row of a side must meet to matter, which may be none.
func sideCondition(text string, q *query, side int, s scope) *node {
	var own, others []*node
	for i, j := range q.joins {
		if i+1 == side {
			own = conjuncts(j.on)
		} else if !j.left {
			others = append(others, conjuncts(j.on)...)
		}
	}
	others = append(others, conjuncts(q.where)...)
	if side > 0 && q.joins[side-1].left {
		// A row that these conditions refuse still keeps its request from being unmatched, which matters
		// unless they refuse unmatched rows too.
		ch := newChooser(text, s, conjunction(others))
		if engine.MayPass(ch.filter, func(i int) (engine.Value, bool) { return engine.Value{}, ch.inputs[i].GetPath()[0] != "" }) {
			others = nil
		}
	}
	return conjunction(append(own, others...))
}

// conjuncts returns the terms that AND joins in n, which may be nil.
func conjuncts(n *node) (terms []*node) {
	if n == nil {
		return nil
	}
	if !n.isOperator("AND") {
		return []*node{n}
	}
	for _, arg := range n.args {
		terms = append(terms, conjuncts(arg)...)
	}
	return terms
}

func conjunction(terms []*node) *node {
	if len(terms) == 0 {
		return nil
	}
	return &node{span: terms[0].span, kind: operatorNode, name: name{text: "AND"}, args: terms}
}

// unite returns the scope that has the columns of all the sides.
func unite(sides []*scope) *scope {
	all := &scope{sides: sides, joined: true, selected: sides[0].selected}
	var streams []string
	for _, s := range sides {
		all.tables, all.ruledOut = append(all.tables, s.tables...), append(all.ruledOut, s.ruledOut...)
		all.secretNames = append(all.secretNames, s.secretNames...)
		if !slices.Contains(streams, s.stream) {
			streams = append(streams, s.stream)
		}
	}
	all.stream = strings.Join(streams, " or ")
	return all
}

// qualified returns the scope of the stream that n names, or nil. A column of the same name comes
// before a stream that has no alias.
func (s *scope) qualified(n *node) *scope {
	sides := s.sides
	if sides == nil {
		sides = []*scope{s}
	}
	text := dotted(n)
	for _, side := range sides {
		if q := side.qualifier; q != "" && strings.EqualFold(text, q) && (side.aliased || len(s.column(q).shapes) == 0) {
			return side
		}
	}
	return nil
}

// lookup finds the column that n names, and the scope in which it was sought. rival is set if the name
// is bare and more than one stream could be meant.
func (s *scope) lookup(n *node) (m match, in *scope, rival bool) {
	switch {
	case n.kind == fieldNode:
		in = s.qualified(n.args[0])
		return in.column(n.name.text), in, false
	case s.sides != nil && strings.EqualFold(n.name.text, schema.RequestIDColumn):
		return s.sides[0].column(n.name.text), s, false // It is the same on every side that has a row.
	}
	m = s.column(n.name.text)
	rival = slices.ContainsFunc(m.shapes, func(sh shape) bool {
		return sh.table.side != m.shapes[0].table.side || s.joined && sh.table.schema == nil && m.name != methodColumn
	})
	return m, s, rival
}

func (c *checker) ambiguous(n *node, m match) *expr {
	var choices []string
	for _, s := range m.shapes {
		choices = append(choices, s.table.prefix+m.name)
	}
	return c.reject(n.span, "more than one stream of the join has "+c.source(n.span), "write "+strings.Join(slices.Compact(choices), " or "))
}

// joinStar expands * or alias.* in a join.
func (c *checker) joinStar(n *node) (outputs []output) {
	all, sides := c.scope, c.scope.sides
	defer func() { c.scope = all }()
	if len(n.args) > 0 {
		sides = []*scope{all.qualified(n.args[0])}
	}
	for _, side := range sides {
		alone := *side
		alone.joined, c.scope = false, &alone
		for _, o := range c.star(&node{kind: starNode, span: n.span}) {
			o.long = side.qualifier + "." + o.long
			outputs = append(outputs, o)
		}
	}
	return outputs
}

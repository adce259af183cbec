package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// The columns that results have besides the selected ones.
const (
	windowStartColumn = "_window_start"
	windowEndColumn   = "_window_end"
	completeColumn    = "_complete"
)

// reference checks a column, or a path from one. Only the whole path must have one type everywhere.
func (c *checker) reference(n *node) *expr {
	e := c.walk(n)
	if len(e.shapes) > 0 {
		if message, hint := conflict(c.source(n.span), e.shapes); message != "" {
			return c.reject(n.span, message, hint)
		}
	}
	return e
}

func (c *checker) walk(n *node) *expr {
	switch {
	case c.failed():
		return c.null(n.span)
	case n.kind == columnNode, n.kind == fieldNode && c.isQualifier(n.args[0]):
		return c.column(n)
	case n.kind == fieldNode:
		return c.step(n.span, c.walk(n.args[0]), n.name)
	case n.kind != subscriptNode:
		return c.check(n)
	}
	parent, index := c.walk(n.args[0]), c.check(n.args[1])
	if index.op == opLiteral && index.value.Kind() == schema.String {
		return c.step(n.span, parent, name{index.span, index.value.Text(), true})
	}
	return c.subscript(n, parent, index)
}

// dotted returns the text of a node that is only names and dots, or "".
func dotted(n *node) string {
	if n.kind == columnNode {
		return n.name.text
	}
	if n.kind == fieldNode {
		if parent := dotted(n.args[0]); parent != "" {
			return parent + "." + n.name.text
		}
	}
	return ""
}

// isQualifier reports whether n names a stream.
func (c *checker) isQualifier(n *node) bool { return c.scope.qualified(n) != nil }

func (c *checker) column(n *node) *expr {
	m, in, rival := c.scope.lookup(n)
	if n.kind == columnNode && (c.aliasesFirst || len(m.shapes) == 0 || rival) {
		if o := findOutput(c.aliases, n.name); o != nil {
			e := *o.expr
			e.span = n.span
			return c.allowed(n.span, &e)
		}
	}
	if rival {
		return c.ambiguous(n, m)
	}
	if len(m.shapes) > 0 {
		return c.input(n.span, n.name.span, nil, m)
	}
	if edge := strings.ToLower(n.name.text); edge == windowStartColumn || edge == windowEndColumn {
		return c.allowed(n.span, c.intern(&expr{span: n.span, op: opWindowEdge, kind: schema.Time, function: edge}))
	}
	message := "unknown column " + c.source(n.name.span)
	if in.stream != "" {
		message += " in " + in.stream
	}
	defer func(all *scope) { c.scope = all }(c.scope)
	c.scope = in
	return c.reject(n.name.span, message, c.columnHint(n.name))
}

func (c *checker) columnHint(n name) string {
	if c.trying {
		return ""
	}
	if hint := c.ruledOutHint(n.text); hint != "" {
		return hint
	}
	names := c.scope.columnNames(func(*table) bool { return true })
	for _, o := range c.aliases {
		names = append(names, o.name)
	}
	for _, alias := range c.scope.selected {
		if strings.EqualFold(alias, n.text) {
			return "an alias can be used only in GROUP BY, HAVING and ORDER BY; repeat its expression here"
		}
	}
	switch lower := strings.ToLower(n.text); {
	case foreignFunctions[lower] == clockHint:
		return clockHint
	case Nearest(n.text, names) != "":
	case n.quoted:
		return "double quotes make a name; text goes in single quotes: " + quote(shorten(n.text))
	default:
		for _, parent := range names {
			if slices.ContainsFunc(fieldNames(c.scope.column(parent).shapes), func(f string) bool { return strings.EqualFold(f, lower) }) {
				return didYouMean(parent + "." + n.text)
			}
		}
	}
	return suggest(n.text, "columns", names)
}

// ruledOutHint explains a column that only methods excluded by WHERE have.
func (c *checker) ruledOutHint(column string) string {
	var methods []string
	for _, v := range c.scope.ruledOut {
		if slices.ContainsFunc(v.GetColumns(), func(f *scrubv1.Field) bool { return strings.EqualFold(f.GetName(), column) }) {
			methods = append(methods, v.GetMethod())
		}
	}
	if len(methods) == 0 {
		return ""
	}
	const most = 3 // Their names are long.
	if len(methods) > most {
		return "WHERE rules out every method that has it, such as " + list(methods[:most])
	}
	return "WHERE rules out every method that has it: " + list(methods)
}

// input makes the input for a step after path.
func (c *checker) input(at, step span, path []string, m match) *expr {
	if m.secret {
		return c.secret(step)
	}
	return c.intern(&expr{span: at, op: opInput, kind: m.shapes[0].GetKind(), path: append(slices.Clip(path), m.name), shapes: m.shapes, side: m.shapes[0].table.side})
}

func (c *checker) secret(at span) *expr {
	return c.reject(at, c.source(at)+" is a secret, and no query may read it", "")
}

// contents returns the shapes of e, which are dynamic if no schema describes it.
func contents(e *expr) []shape {
	if len(e.shapes) > 0 {
		return e.shapes
	}
	t := &scrubv1.Type{Kind: e.kind, Element: &scrubv1.Type{Kind: schema.Dynamic}}
	if e.kind == schema.Struct {
		t.Kind = schema.Dynamic
	}
	return []shape{{t, &table{}}}
}

// step takes a field or a constant key. From an input it makes a longer path, so that the host
// reads only what is named.
func (c *checker) step(at span, parent *expr, field name) *expr {
	m := c.scope.step(contents(parent), field.text)
	switch names := fieldNames(parent.shapes); {
	case c.failed():
		return c.null(at)
	case len(m.shapes) == 0 && len(names) == 0:
		return c.reject(field.span, c.describe(parent)+", which has no fields", "")
	case len(m.shapes) == 0:
		return c.reject(field.span, fmt.Sprintf("%s has no field %s", c.source(parent.span), c.source(field.span)),
			suggest(field.text, "fields", names))
	case parent.op == opInput:
		return c.input(at, field.span, parent.path, m)
	case m.secret:
		return c.secret(field.span)
	}
	return c.part(at, ".", m.shapes, parent, c.literal(field.span, engine.String(m.name)))
}

// subscript takes an element of a list, or the value of a key that is not constant text.
func (c *checker) subscript(n *node, parent, index *expr) *expr {
	var shapes []shape
	for _, s := range contents(parent) {
		switch s.GetKind() {
		case schema.List, schema.Map:
			shapes = append(shapes, shape{s.GetElement(), s.table})
		case schema.Dynamic:
			shapes = append(shapes, s)
		}
	}
	if message, hint := conflict(c.source(parent.span), contents(parent)); message != "" {
		return c.reject(parent.span, message, hint)
	}
	switch {
	case len(shapes) == 0:
		return c.reject(n.name.span, c.describe(parent)+", which takes no subscript", "")
	case parent.kind == schema.List && !converts(index, schema.Int):
		return c.reject(index.span, "a list's subscript is an int, but "+c.describe(index), "")
	case parent.kind == schema.List:
		index = c.coerce(index, schema.Int)
	case parent.kind == schema.Map:
		if index = c.coerce(index, schema.String); index.op == opLiteral && !index.value.IsNull() {
			return c.step(n.span, parent, name{index.span, index.value.Text(), true})
		}
	}
	if index.op == opLiteral && index.value.Kind() == schema.Int && index.value.Int() == 0 {
		return c.reject(index.span, "lists count from 1", "the first element is [1]")
	}
	return c.part(n.span, "[]", shapes, parent, index)
}

// part calls a function that picks a part of a value, whose shapes are known.
func (c *checker) part(at span, function string, shapes []shape, args ...*expr) *expr {
	e := *c.invoke(at, function, shapes[0].GetKind(), args...)
	e.shapes = shapes
	return &e
}

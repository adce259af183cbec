package sql

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// types has the names that CAST takes: Scrub's own, and PostgreSQL's.
var types = map[string]schema.Kind{
	"bool": schema.Bool, "boolean": schema.Bool,
	"int": schema.Int, "integer": schema.Int, "bigint": schema.Int, "smallint": schema.Int, "int4": schema.Int, "int8": schema.Int,
	"float": schema.Float, "double": schema.Float, "real": schema.Float, "float8": schema.Float,
	"numeric": schema.Float, "decimal": schema.Float,
	"text": schema.String, "varchar": schema.String, "string": schema.String,
	"bytes": schema.Bytes, "bytea": schema.Bytes,
	"time": schema.Time, "timestamp": schema.Time, "timestamptz": schema.Time, "date": schema.Time,
	"duration": schema.Duration, "interval": schema.Duration,
}

func isNumber(k schema.Kind) bool { return k == schema.Int || k == schema.Float }

func isScalar(k schema.Kind) bool { return schema.Bool <= k && k <= schema.Duration }

// converts reports whether e may stand, without a CAST, where a value of the given kind is needed.
func converts(e *expr, kind schema.Kind) bool {
	return e.kind == kind || e.kind == schema.Null || e.kind == schema.Dynamic || kind == schema.Dynamic ||
		e.kind == schema.Int && kind == schema.Float || e.untyped && isScalar(kind)
}

// coerce converts e to a scalar kind. For any other kind it leaves e as it is.
func (c *checker) coerce(e *expr, kind schema.Kind) *expr {
	switch {
	case e.kind == kind || !isScalar(kind):
		return e
	case e.untyped && e.parameter != nil:
		return c.intern(&expr{span: e.span, op: opLiteral, kind: kind, value: c.convert(e.span, e.parameter.as(kind), kind)})
	case e.op == opLiteral:
		return c.intern(&expr{span: e.span, op: opLiteral, kind: kind, value: c.convert(e.span, e.value, kind)})
	}
	return c.invoke(e.span, engine.CastFunction(kind), kind, e)
}

func (c *checker) explicitCast(n *node) *expr {
	kind, known := types[n.name.folded()]
	if !known {
		hint := "the types are bool, int, float, text, bytes, time and duration"
		if best := Nearest(n.name.text, slices.Collect(maps.Keys(types))); best != "" {
			hint = didYouMean(best)
		}
		return c.reject(n.name.span, "unknown type "+c.source(n.name.span), hint)
	}
	e := c.check(n.args[0])
	if !converts(e, kind) && len(matching(engine.CastFunction(kind), []*expr{e})) == 0 {
		return c.reject(n.span, fmt.Sprintf("%s, which cannot be cast to %s", c.describe(e), schema.KindName(kind)), castHint(e.kind, kind))
	}
	if kind == schema.Int {
		e = c.roundDecimal(e)
	}
	out := *c.coerce(e, kind)
	out.span, out.untyped = n.span, false
	if n.name.folded() == "date" {
		return c.invoke(n.span, "date_trunc", kind, c.literal(n.span, engine.String("day")), &out)
	}
	return &out
}

// roundDecimal rounds a constant float with halves away from zero. In PostgreSQL a constant such as
// 2.5 is a decimal, which rounds that way, while a float rounds to even.
func (c *checker) roundDecimal(e *expr) *expr {
	written := strings.Trim(c.text[e.start:e.end], "()+-.0123456789 ") == ""
	if e.op != opLiteral || e.kind != schema.Float || !written {
		return e
	}
	return c.invoke(e.span, "round", schema.Float, e, c.literal(e.span, engine.Int(0)))
}

func castHint(from, to schema.Kind) string {
	switch {
	case isNumber(to) && (from == schema.Time || from == schema.Duration):
		return "extract(epoch FROM x) gives seconds, and x / 1ms gives a duration's milliseconds"
	case isNumber(from) && to == schema.Time:
		return "to_timestamp(x) reads seconds since 1970"
	case isNumber(from) && to == schema.Duration:
		return "multiply by the unit: x * 1ms"
	}
	return ""
}

// leader returns the expression whose kind the others must take: the first of a definite kind, or a
// float after an integer. If two are at odds, it returns the second as well.
func leader(exprs []*expr) (lead, odd *expr) {
	for _, e := range exprs {
		switch {
		case e.untyped || e.kind == schema.Null || e.kind == schema.Dynamic:
		case lead == nil || lead.kind == schema.Int && e.kind == schema.Float:
			lead = e
		case !converts(e, lead.kind):
			return lead, e
		}
	}
	for _, e := range exprs {
		if lead != nil && !converts(e, lead.kind) {
			return lead, e
		}
	}
	return lead, nil
}

// commonKind is the kind that holds each of exprs, which are the alternatives of user.
func (c *checker) commonKind(exprs []*expr, user string) schema.Kind {
	lead, odd := leader(exprs)
	dynamic := slices.ContainsFunc(exprs, func(e *expr) bool { return e.kind == schema.Dynamic })
	switch {
	case odd != nil:
		c.fail(odd.span, fmt.Sprintf("%s needs values of one type, but %s and %s", user, c.describe(lead), c.describe(odd)),
			"CAST one of them")
	case dynamic && (lead == nil || !travelsAsText(lead.kind)):
		return schema.Dynamic
	case lead != nil:
		return lead.kind
	case slices.ContainsFunc(exprs, func(e *expr) bool { return e.untyped }):
		return schema.String
	}
	return schema.Null
}

// travelsAsText reports whether JSON has only text for a kind. A dynamic value is cast before it
// meets one, since otherwise the two would never be equal.
func travelsAsText(k schema.Kind) bool {
	return k == schema.Time || k == schema.Duration || k == schema.Bytes
}

// comparable readies exprs to be compared with one another. Integers and floats stay as they are,
// because they compare exactly.
func (c *checker) comparable(exprs ...*expr) []*expr {
	lead, odd := leader(exprs)
	if odd != nil {
		c.fail(odd.span, fmt.Sprintf("cannot compare %s with %s: %s and %s",
			schema.KindName(lead.kind), schema.KindName(odd.kind), c.describe(lead), c.describe(odd)), c.compareHint(lead, odd))
	}
	if lead == nil {
		c.refuseGuess(exprs)
	}
	if lead == nil || odd != nil {
		return exprs
	}
	out := slices.Clone(exprs)
	for i, e := range exprs {
		exact := e.op == opLiteral && e.kind == schema.Int && engine.Compare(e.value, engine.Float(e.value.Float())) == 0
		if e.untyped || exact || e.kind == schema.Dynamic && travelsAsText(lead.kind) {
			out[i] = c.coerce(e, lead.kind)
		}
	}
	return out
}

func (c *checker) compareHint(a, b *expr) string {
	if a.op == opLiteral {
		a, b = b, a
	}
	constant := b.op == opLiteral
	switch {
	case a.kind == schema.List || b.kind == schema.List:
		return "to look in a list, write x = ANY(list)"
	case !isScalar(a.kind) || !isScalar(b.kind):
		return "compare one of its fields"
	case constant && isNumber(a.kind) && b.kind == schema.Duration && strings.HasSuffix(c.source(a.span), "_ms"):
		return fmt.Sprintf("%s counts milliseconds, so write %v", c.source(a.span), b.value.Float()/float64(time.Millisecond))
	case constant && a.kind == schema.Duration && isNumber(b.kind):
		return fmt.Sprintf("give a unit, as in %sms", c.source(b.span))
	case constant && a.kind == schema.String:
		return fmt.Sprintf("put it in quotes, '%s', or CAST %s", c.source(b.span), c.source(a.span))
	case a.kind == schema.Time && isNumber(b.kind):
		return "write a time as '2026-11-26 10:30:00', or use to_timestamp(seconds)"
	}
	return "CAST one of them"
}

package sql

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Arguments are the values of a query's parameters, by name without the colon. Text takes the kind
// that its place needs, as text in quotes does. A value is only ever a constant of the plan: it is
// never lexed or parsed.
type Arguments map[string]*scrubv1.Value

// parameter is shared by all the uses of one :name.
type parameter struct {
	name  name
	value engine.Value
	// given is set once it has a value.
	given bool
	// open is set while there is no value, and a stand-in is checked in its place.
	open bool
	// kind is what text was last converted to.
	kind schema.Kind
}

// standIns are values that suit nearly every place where their kind does.
var standIns = map[schema.Kind]engine.Value{
	schema.Time:     engine.String("2000-01-01"),
	schema.Duration: engine.Duration(time.Second),
}

// parameterUse reads the name after a colon.
func (p *parser) parameterUse(colon span) *node {
	n := p.node(parameterNode, colon, p.name("a parameter's name"))
	i := slices.IndexFunc(p.parameters, func(old *parameter) bool { return old.name.text == n.name.folded() })
	if i < 0 {
		i = len(p.parameters)
		p.parameters = append(p.parameters, &parameter{name: name{span: n.span, text: n.name.folded()}})
	}
	if n.parameter = p.parameters[i]; i == maxParameters {
		p.fail(n.span, fmt.Sprintf("a query has at most %d parameters", maxParameters), "")
	}
	return n
}

const maxParameters = 100

// bind gives each parameter its value. Those that have none are left open, if they may be.
func (p *parser) bind(args Arguments, mayBeOpen bool, limits Limits) {
	for _, key := range slices.Sorted(maps.Keys(args)) {
		param := p.parameterNamed(key)
		if param == nil {
			return
		}
		value := engine.FromProto(args[key])
		switch {
		case param.given:
			p.fail(param.name.span, p.source(param.name.span)+" is given two values", "")
		case value.Failed() || !value.IsNull() && !isScalar(value.Kind()):
			p.fail(param.name.span, "the value of "+p.source(param.name.span)+" must be text, a number, a bool, bytes, a time or a duration", "")
		case len(value.Text()) > limits.TextBytes:
			p.fail(param.name.span, fmt.Sprintf("the value of %s is %d bytes long, and the limit is %d", p.source(param.name.span), len(value.Text()), limits.TextBytes), "")
		}
		param.value, param.given = value, true
	}
	for _, param := range p.parameters {
		if param.open = mayBeOpen && !param.given; param.open {
			param.value = engine.String("1")
		}
	}
}

// parameterNamed prefers the exact spelling, which only a quoted name needs.
func (p *parser) parameterNamed(key string) *parameter {
	var names []string
	for _, param := range p.parameters {
		names = append(names, param.name.text)
	}
	for _, spelling := range []string{key, name{text: key}.folded()} {
		if i := slices.Index(names, spelling); i >= 0 {
			return p.parameters[i]
		}
	}
	hint := "it takes none"
	if len(names) > 0 {
		hint = suggest(key, "parameters", names)
	}
	p.fail(span{}, "the query has no parameter :"+shorten(key), hint)
	return nil
}

func (c *checker) parameterValue(n *node) *expr {
	if !n.parameter.given && !n.parameter.open {
		return c.reject(n.span, c.source(n.span)+" has no value", "a saved query takes one as "+n.parameter.name.text+"=VALUE; elsewhere, write the value in its place")
	}
	e := c.literal(n.span, n.parameter.value)
	if n.parameter.kind == schema.Null {
		n.parameter.kind = e.kind
	}
	if e.kind == schema.String {
		e.untyped, e.parameter = true, n.parameter
	}
	return e
}

// constant checks an argument that must be a constant of the given kind, which a parameter then takes.
func (c *checker) constant(n *node, kind schema.Kind) *expr {
	e := c.check(n)
	if e.untyped && e.parameter != nil {
		return c.coerce(e, kind)
	}
	return e
}

// as notes the kind that the parameter is needed as, and returns the value to convert to it.
func (p *parameter) as(kind schema.Kind) engine.Value {
	p.kind = kind
	if v, ok := standIns[kind]; ok && p.open {
		return v
	}
	return p.value
}

// refuseGuess refuses to compare a parameter's text with what has no type until an event comes: 42
// would quietly match only "42", or only 42.
func (c *checker) refuseGuess(exprs []*expr) {
	dynamic := slices.ContainsFunc(exprs, func(e *expr) bool { return e.kind == schema.Dynamic })
	for _, e := range exprs {
		if dynamic && e.untyped && e.parameter != nil {
			c.fail(e.span, c.source(e.span)+" is compared with a dynamic value, so its type must be written",
				fmt.Sprintf("write %s::text, %[1]s::int or %[1]s::float", c.source(e.span)))
		}
	}
}

// isOpen reports whether n depends on a parameter that has no value.
func (n *node) isOpen() bool {
	return n.parameter != nil && n.parameter.open || slices.ContainsFunc(n.args, (*node).isOpen)
}

func (p *parser) describeParameters() []*scrubv1.Parameter {
	described := make([]*scrubv1.Parameter, len(p.parameters))
	for i, param := range p.parameters {
		described[i] = &scrubv1.Parameter{Name: param.name.text, Kind: param.kind}
	}
	return described
}

// Parameters parses a query, and lists its parameters without their kinds. Any error is an *Error.
func Parameters(text string, limits Limits) ([]*scrubv1.Parameter, error) {
	p := newParser(&report{text: text}, limits.WithDefaults())
	p.query()
	return p.describeParameters(), p.result()
}

// CompileWith is Compile for a query with parameters, each of which must have a value.
func CompileWith(text string, args Arguments, fleet []schema.Host, limits Limits) (*scrubv1.Plan, error) {
	p, q := parseWith(text, args, false, limits)
	return planQuery(p.report, q, fleet, limits.WithDefaults())
}

// Check finds what CompileWith would refuse, though parameters may lack values. Even beside an error,
// which is an *Error, it returns the parameters that it met.
func Check(text string, args Arguments, fleet []schema.Host, limits Limits) ([]*scrubv1.Parameter, error) {
	p, q := parseWith(text, args, true, limits)
	_, err := planQuery(p.report, q, fleet, limits.WithDefaults())
	return p.describeParameters(), err
}

func parseWith(text string, args Arguments, mayBeOpen bool, limits Limits) (*parser, *query) {
	limits = limits.WithDefaults()
	p := newParser(&report{text: text}, limits)
	q := p.query()
	p.bind(args, mayBeOpen, limits)
	return p, q
}

// FunctionNames lists, in order, the functions and aggregates that a query can call.
func FunctionNames() []string { return slices.Compact(slices.Sorted(slices.Values(functionNames()))) }

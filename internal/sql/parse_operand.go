package sql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

var constantWords = map[string]engine.Value{"NULL": {}, "TRUE": engine.Bool(true), "FALSE": engine.Bool(false)}

// prefix reads what an expression can begin with.
func (p *parser) prefix() *node {
	t := p.peek(0)
	own := name{t.span, t.key, false}
	if value, ok := constantWords[t.key]; ok {
		return p.literal(p.next().span, value)
	}
	switch {
	case t.kind == numberToken:
		return p.literal(t.span, p.number(p.next()))
	case t.kind == stringToken:
		return p.literal(t.span, engine.String(p.next().text))
	case p.accept("NOT"):
		return p.node(operatorNode, t.span, own, p.exprAbove(notPower))
	case p.accept("-"), p.accept("+"):
		return p.node(operatorNode, t.span, own, p.exprAbove(signPower))
	case p.accept("("):
		n := p.expr()
		p.expect(")")
		n.span = p.since(t.span)
		return n
	case p.accept(":"):
		return p.parameterUse(t.span)
	case p.accept("CASE"):
		return p.caseExpr(own)
	case p.accept("ARRAY", "["):
		return p.node(arrayNode, t.span, own, p.arguments("]")...)
	case t.isName() && !p.atClause():
		return p.named()
	}
	if slices.Contains(reserved, t.key) && infixPowers[p.peek(1).key] == comparePower {
		p.fail(t.span, t.key+" is a keyword", fmt.Sprintf("a column of that name needs quotes: %q", t.text))
	}
	p.unexpected("an expression")
	return p.literal(t.span, engine.Value{})
}

// atClause reports whether the next word begins a clause, where it might have named a column.
func (p *parser) atClause() bool {
	next := p.peek(1)
	return slices.Contains(clauseWords, p.peek(0).key) && (next.key == "BY" || next.kind == numberToken)
}

func (p *parser) literal(at span, value engine.Value) *node {
	return &node{kind: literalNode, span: at, value: value, depth: 1}
}

// number reads an integer, a float or a duration.
func (p *parser) number(t token) engine.Value {
	text := strings.ToLower(strings.ReplaceAll(t.text, "_", ""))
	digits, base := text, 10
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		digits, base = hex, 16
	}
	if u, err := strconv.ParseUint(digits, base, 64); err == nil {
		return engine.Uint(u)
	}
	switch {
	case strings.Trim(text, "0123456789") == "":
		p.fail(t.span, "this integer does not fit in 64 bits", "add .0 to make it a float")
	case isDigit(text[len(text)-1]) || strings.HasSuffix(text, "."):
		return p.convert(t.span, engine.String(text), schema.Float)
	default:
		return p.convert(t.span, engine.String(text), schema.Duration)
	}
	return engine.Value{}
}

// convert casts a constant, and fails with the reason if it cannot.
func (r *report) convert(at span, v engine.Value, kind schema.Kind) engine.Value {
	if v = engine.Cast(v, kind); v.Failed() {
		r.fail(at, fmt.Sprintf("%s is not a valid %s", r.source(at), schema.KindName(kind)), v.Text())
		return engine.Value{}
	}
	return v
}

// named reads a column, a call, or a literal that follows the name of its type.
func (p *parser) named() *node {
	n := p.name("a name")
	_, isType := types[n.folded()]
	switch t := p.peek(0); {
	case p.accept("("):
		return p.call(n)
	case isType && t.kind == stringToken:
		text := p.next().text
		if types[n.folded()] == schema.Duration {
			text = p.withUnit(text)
		}
		return p.node(castNode, n.span, n, p.literal(p.since(t.span), engine.String(text)))
	case n.folded() == "interval" && t.kind == numberToken:
		return p.literal(p.since(n.span), engine.Duration(p.period().length))
	}
	return p.node(columnNode, n.span, n)
}

func (p *parser) typeName() name {
	n := p.name("a type")
	switch n.folded() {
	case "double":
		p.accept("PRECISION")
	case "timestamp":
		_ = p.accept("WITH", "TIME", "ZONE") || p.accept("WITHOUT", "TIME", "ZONE")
	}
	if p.peek(0).key == "(" {
		p.fail(p.peek(0).span, "a type takes no size", "use round(x, 2) or left(x, 10)")
	}
	return n
}

func (p *parser) caseExpr(keyword name) *node {
	kind, args := caseNode, []*node(nil)
	if p.peek(0).key != "WHEN" {
		kind, args = simpleCaseNode, append(args, p.expr())
	}
	for p.expect("WHEN"); ; {
		args = append(args, p.expr())
		p.expect("THEN")
		if args = append(args, p.expr()); !p.accept("WHEN") {
			break
		}
	}
	otherwise := p.literal(keyword.span, engine.Value{})
	if p.accept("ELSE") {
		otherwise = p.expr()
	}
	p.expect("END")
	return p.node(kind, keyword.span, keyword, append(args, otherwise)...)
}

func (p *parser) arguments(closing string) (args []*node) {
	if !p.accept(closing) {
		p.commas(func() { args = append(args, p.expr()) })
		p.expect(closing)
	}
	return args
}

// call reads what follows a function's name and the opening parenthesis.
func (p *parser) call(function name) *node {
	function.text = strings.ToLower(function.text)
	var args []*node
	distinct := p.accept("DISTINCT")
	switch at := p.peek(0).span; {
	case function.text == "cast":
		value := p.expr()
		p.expect("AS")
		to := p.typeName()
		p.expect(")")
		return p.node(castNode, function.span, to, value)
	case p.accept("*", ")"):
		args = []*node{{kind: starNode, span: at}}
	case keywordCalls[function.text]:
		args = p.keywordArguments(&function)
		p.expect(")")
	default:
		args = p.arguments(")")
	}
	var filter *node
	if p.accept("FILTER", "(") {
		p.expect("WHERE")
		filter = p.expr()
		p.expect(")")
	}
	if t := p.peek(0); t.key == "OVER" && p.peek(1).key == "(" {
		p.fail(t.span, "OVER is not supported", absentSQL[t.key])
	} else if t.key == "WITHIN" && p.peek(1).key == "GROUP" {
		p.fail(t.span, "WITHIN GROUP is not supported", percentileHint)
	}
	n := p.node(callNode, function.span, function, args...)
	if n.distinct, n.filter = distinct, filter; filter != nil {
		n.depth = max(n.depth, filter.depth+1)
	}
	return n
}

// keywordCalls are the functions whose arguments the SQL standard separates with keywords.
var keywordCalls = map[string]bool{"extract": true, "position": true, "substring": true, "trim": true}

// keywordArguments reads the arguments of one of keywordCalls, and renames it to the plain function.
func (p *parser) keywordArguments(function *name) []*node {
	switch function.text {
	case "extract":
		field := p.next()
		p.expect("FROM")
		function.text = "date_part"
		return []*node{p.literal(field.span, engine.String(field.text)), p.expr()}
	case "position":
		part := p.exprAbove(matchPower)
		p.expect("IN")
		function.text = "strpos"
		return []*node{p.expr(), part}
	case "trim":
		return p.trimArguments(function)
	}
	args := []*node{p.expr()}
	if p.accept("FROM") || p.accept(",") {
		args = append(args, p.expr())
	} else if at := p.peek(0); at.key == "FOR" {
		args = append(args, p.literal(at.span, engine.Int(1)))
	}
	if p.accept("FOR") || p.accept(",") {
		args = append(args, p.expr())
	}
	return args
}

func (p *parser) trimArguments(function *name) []*node {
	sides := map[string]string{"LEADING": "ltrim", "TRAILING": "rtrim", "BOTH": "trim"}
	if side, ok := sides[p.peek(0).key]; ok && p.peek(1).key != ")" && p.peek(1).key != "," {
		p.next()
		function.text = side
	}
	if p.accept("FROM") {
		return []*node{p.expr()}
	}
	first := p.expr()
	switch {
	case p.accept("FROM"):
		return []*node{p.expr(), first}
	case p.accept(","):
		return []*node{first, p.expr()}
	}
	return []*node{first}
}

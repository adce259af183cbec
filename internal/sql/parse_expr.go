package sql

import (
	"fmt"
	"slices"
)

// Binding powers, as in PostgreSQL.
const (
	orPower = iota + 1
	andPower
	notPower
	isPower
	comparePower
	matchPower
	otherPower
	addPower
	multiplyPower
	exponentPower
	signPower
	postfixPower
)

var infixPowers = map[string]int{
	"OR": orPower, "AND": andPower, "IS": isPower,
	"=": comparePower, "<>": comparePower, "!=": comparePower,
	"<": comparePower, "<=": comparePower, ">": comparePower, ">=": comparePower,
	"NOT": matchPower, "IN": matchPower, "BETWEEN": matchPower, "LIKE": matchPower, "ILIKE": matchPower, "MATCHES": matchPower,
	"||": otherPower, "~": otherPower, "~*": otherPower, "!~": otherPower, "!~*": otherPower,
	"+": addPower, "-": addPower, "*": multiplyPower, "/": multiplyPower, "%": multiplyPower, "^": exponentPower,
	"::": postfixPower, ".": postfixPower, "[": postfixPower,
}

func (p *parser) expr() *node { return p.exprAbove(0) }

// exprAbove reads an expression whose operators all bind more tightly than power.
func (p *parser) exprAbove(power int) *node {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > p.maxDepth {
		p.tooDeep(p.peek(0).span)
	}
	left := p.prefix()
	for infixPowers[p.peek(0).key] > power {
		left = p.infix(left)
	}
	return left
}

func (p *parser) tooDeep(at span) {
	p.fail(at, fmt.Sprintf("this expression is nested more than %d deep", p.maxDepth), "")
}

// node makes a node that runs from start to the last token read. A chain of operators is read in a
// loop but makes a deep tree, so depth is limited here too.
func (p *parser) node(kind nodeKind, start span, name name, args ...*node) *node {
	n := &node{kind: kind, span: p.since(start), name: name, args: args, depth: 1}
	for _, arg := range args {
		n.depth = max(n.depth, arg.depth+1)
	}
	if n.depth > p.maxDepth {
		p.tooDeep(name.span)
	}
	return n
}

// operator makes the node of the operator op, which was written at t, after args[0].
func (p *parser) operator(t token, op string, args ...*node) *node {
	return p.node(operatorNode, args[0].span, name{span: t.span, text: op}, args...)
}

func (p *parser) negatedIf(not bool, t token, n *node) *node {
	if not {
		return p.operator(t, "NOT", n)
	}
	return n
}

func (p *parser) infix(left *node) *node {
	t := p.next()
	switch power := infixPowers[t.key]; {
	case power == postfixPower:
		return p.postfix(t, left)
	case power == orPower, power == andPower:
		args := []*node{left, p.exprAbove(power)}
		for p.accept(t.key) {
			args = append(args, p.exprAbove(power))
		}
		return p.operator(t, t.key, args...)
	case power == isPower:
		not := p.accept("NOT")
		return p.negatedIf(not, t, p.is(t, left))
	case power == comparePower:
		return p.comparison(t, left)
	case t.key == "NOT":
		if infixPowers[p.peek(0).key] != matchPower || p.peek(0).key == "NOT" {
			p.unexpected("IN, BETWEEN, LIKE or ILIKE", "BETWEEN", "LIKE")
		}
		return p.operator(t, "NOT", p.match(p.next(), left))
	case power == matchPower:
		return p.match(t, left)
	case t.key[0] == '!':
		return p.operator(t, "NOT", p.operator(t, t.key[1:], left, p.exprAbove(power)))
	default:
		return p.operator(t, t.key, left, p.exprAbove(power))
	}
}

func (p *parser) postfix(t token, left *node) *node {
	switch {
	case t.key == "::":
		return p.node(castNode, left.span, p.typeName(), left)
	case t.key == "[":
		index := p.expr()
		p.expect("]")
		return p.node(subscriptNode, left.span, name{span: t.span}, left, index)
	case p.accept("*"):
		return p.node(starNode, left.span, name{span: t.span}, left)
	}
	return p.node(fieldNode, left.span, p.name("a field"), left)
}

func (p *parser) is(t token, left *node) *node {
	switch {
	case p.accept("NULL"), p.accept("UNKNOWN"):
		return p.operator(t, "IS NULL", left)
	case p.accept("TRUE"):
		return p.operator(t, "IS TRUE", left)
	case p.accept("FALSE"):
		return p.operator(t, "IS FALSE", left)
	case p.accept("DISTINCT"):
		p.expect("FROM")
		return p.operator(t, "IS DISTINCT FROM", left, p.exprAbove(isPower))
	}
	p.unexpected("NULL, TRUE, FALSE or DISTINCT FROM", "NULL", "TRUE", "FALSE", "DISTINCT")
	return left
}

func (p *parser) comparison(t token, left *node) *node {
	if t.key == "!=" {
		t.key = "<>"
	}
	if all := p.accept("ALL", "("); all || p.accept("ANY", "(") || p.accept("SOME", "(") {
		elements := p.expr()
		p.expect(")")
		n := p.operator(t, t.key, left, elements)
		n.kind, n.all = quantifiedNode, all
		return n
	}
	n := p.operator(t, t.key, left, p.exprAbove(comparePower))
	if next := p.peek(0); infixPowers[next.key] == comparePower {
		p.fail(next.span, "comparisons cannot be chained", "join them with AND, or use BETWEEN")
	}
	return n
}

func (p *parser) match(t token, left *node) *node {
	args := []*node{left}
	switch t.key {
	case "IN":
		if next := p.peek(0); next.isName() {
			p.fail(next.span, "IN takes values in parentheses", "to look in a list, write x = ANY(list)")
		}
		p.expect("(")
		p.commas(func() { args = append(args, p.expr()) })
		p.expect(")")
	case "BETWEEN":
		args = append(args, p.exprAbove(matchPower))
		p.expect("AND")
		args = append(args, p.exprAbove(matchPower))
	default:
		args = append(args, p.exprAbove(matchPower))
		if slices.Contains([]string{"LIKE", "ILIKE"}, t.key) && p.accept("ESCAPE") {
			args = append(args, p.exprAbove(matchPower))
		}
	}
	return p.operator(t, t.key, args...)
}

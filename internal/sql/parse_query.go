package sql

import (
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

func (p *parser) query() *query {
	q := &query{clauses: map[string]span{}}
	p.clause(q, "EXPLAIN")
	p.expect("SELECT")
	if q.distinct = p.clause(q, "DISTINCT"); p.peek(0).key == "ON" && p.peek(1).key == "(" {
		p.fail(p.peek(0).span, "there is no DISTINCT ON", "use GROUP BY")
	}
	p.commas(func() { q.items = append(q.items, p.item()) })
	p.expect("FROM")
	q.from = p.streamSource()
	for p.join(q) {
	}
	if p.clause(q, "WHERE") {
		q.where = p.expr()
	}
	if p.clause(q, "GROUP") {
		p.expect("BY")
		p.commas(func() { q.groupBy = append(q.groupBy, p.expr()) })
	}
	if p.clause(q, "HAVING") {
		q.having = p.expr()
	}
	for p.lastClause(q) {
	}
	p.end()
	return q
}

// clause reads a clause's keyword if it comes next, and notes its place.
func (p *parser) clause(q *query, keyword string) bool {
	at := p.peek(0).span
	if !p.accept(keyword) {
		return false
	}
	if _, repeated := q.clauses[keyword]; repeated {
		p.fail(at, keyword+" is given twice", "")
	}
	q.clauses[keyword] = at
	return true
}

func (p *parser) end() {
	for p.accept(";") {
	}
	switch t := p.peek(0); {
	case t.kind == endToken:
	case t.key == "WHERE", t.key == "GROUP", t.key == "HAVING":
		p.fail(t.span, t.key+" is out of place", "the order is SELECT, FROM, WHERE, GROUP BY, HAVING, and then the rest")
	default:
		p.unexpected("the end of the query", append([]string{"AND", "LIKE", "BETWEEN", "DESC"}, clauseWords...)...)
	}
}

func (p *parser) item() item {
	if at := p.peek(0).span; p.accept("*") {
		return item{expr: &node{kind: starNode, span: at}}
	}
	return item{expr: p.expr(), alias: p.alias(",", "FROM")}
}

// alias reads an alias, if there is one. A word that could begin a clause is one only before an ending.
func (p *parser) alias(endings ...string) *name {
	t := p.peek(0)
	bare := t.isName() && (!slices.Contains(clauseWords, t.key) || slices.Contains(endings, p.peek(1).key))
	if !p.accept("AS") && !bare {
		return nil
	}
	if p.peek(0).key == "FROM" && p.peek(1).key != "FROM" && p.peek(1).key != "," {
		p.unexpected("a name")
	}
	return new(p.name("a name"))
}

func (p *parser) streamSource() source {
	if p.peek(0).key == "(" {
		p.fail(p.peek(0).span, "expected a stream, found (", absentSQL["SELECT"])
	} else if !p.peek(0).isName() {
		p.unexpected("a stream")
	}
	stream := p.name("a stream")
	parts := []string{stream.text}
	for p.peek(0).key == "." || p.peek(0).key == "-" && p.peek(0).start == p.since(stream.span).end {
		parts = append(parts, p.next().text, p.name("the rest of the stream's name").text)
	}
	stream.span, stream.text = p.since(stream.span), strings.Join(parts, "")
	return source{stream, p.alias()}
}

func (p *parser) join(q *query) bool {
	start := p.peek(0).span
	left := p.accept("LEFT", "JOIN") || p.accept("LEFT", "OUTER", "JOIN")
	if !left && !p.accept("JOIN") && !p.accept("INNER", "JOIN") {
		return false
	}
	if len(q.joins) == 0 {
		q.clauses["JOIN"] = p.since(start)
	}
	j := join{left: left, source: p.streamSource()}
	switch {
	case p.accept("USING"):
		p.expect("(")
		j.using = new(p.name("a column"))
		p.expect(")")
	case p.accept("ON"):
		j.on = p.expr()
	default:
		p.unexpected("USING or ON", "USING", "ON")
	}
	if p.accept("WITHIN") {
		j.within = p.period()
	}
	q.joins = append(q.joins, j)
	return true
}

// lastClause reads one of the clauses that come in any order.
func (p *parser) lastClause(q *query) bool {
	switch {
	case p.clause(q, "ORDER"):
		p.expect("BY")
		p.commas(func() { q.orderBy = append(q.orderBy, p.sortKey()) })
	case p.clause(q, "LIMIT"):
		if !p.accept("ALL") {
			q.limit = new(p.rowCount())
		}
	case p.clause(q, "WINDOW"):
		if q.window = p.period(); p.clause(q, "EVERY") {
			q.every = p.period()
		}
	case p.clause(q, "SAMPLE"):
		p.commas(func() { q.samples = append(q.samples, p.sample()) })
	case p.clause(q, "INTO"):
		if p.peek(0).kind != stringToken {
			p.unexpected("a key in single quotes")
		}
		q.into = p.next().text
	case p.clause(q, "START"):
		p.expect("IN")
		q.startIn = p.period()
	case p.clause(q, "FOR"):
		q.lifetime = p.period()
	default:
		return false
	}
	return true
}

func (p *parser) sortKey() sortKey {
	key := sortKey{expr: p.expr()}
	key.descending = !p.accept("ASC") && p.accept("DESC")
	key.nullsFirst = key.descending
	if p.accept("NULLS") {
		if key.nullsFirst = p.accept("FIRST"); !key.nullsFirst && !p.accept("LAST") {
			p.unexpected("FIRST or LAST", "FIRST", "LAST")
		}
	}
	return key
}

func (p *parser) rowCount() uint64 {
	if t := p.peek(0); t.kind == numberToken {
		if n := p.number(t); n.Kind() == schema.Int {
			p.next()
			return n.Uint()
		}
	}
	p.unexpected("a whole number of rows")
	return 0
}

// period reads a clause's duration: 10s, 10 seconds, '10s' or INTERVAL '10 seconds'.
func (p *parser) period() *period {
	start := p.peek(0).span
	p.accept("INTERVAL")
	t := p.peek(0)
	if t.kind != numberToken && t.kind != stringToken {
		p.unexpected("a duration such as 30s or 5m")
	}
	p.next()
	text := p.withUnit(t.text)
	if t.kind == numberToken && isDigit(text[len(text)-1]) {
		p.fail(t.span, "this duration has no unit", "write "+text+"s for seconds, or "+text+"m for minutes")
	}
	at := p.since(start)
	return &period{at, p.convert(at, engine.String(text), schema.Duration).Duration()}
}

// withUnit appends to a bare amount the unit that comes next, if one does.
func (p *parser) withUnit(amount string) string {
	t := p.peek(0)
	if t.kind != wordToken || strings.Trim(amount, "+-.0123456789") != "" {
		return amount
	}
	calendar := slices.Contains([]string{"MONTH", "YEAR"}, strings.TrimSuffix(t.key, "S"))
	if !calendar && engine.Cast(engine.String("1 "+t.text), schema.Duration).Failed() {
		return amount
	}
	return amount + " " + p.next().text
}

func (p *parser) sample() sample {
	t := p.peek(0)
	if t.kind != numberToken || !p.number(t).IsNumber() {
		p.unexpected("a share, such as 10% EVENTS")
		return sample{}
	}
	s := sample{amount: p.number(p.next()).Float(), percent: p.accept("%")}
	if s.hosts = p.accept("HOSTS") || p.accept("HOST"); !s.hosts && !p.accept("EVENTS") {
		p.unexpected("HOSTS or EVENTS", "HOSTS", "EVENTS")
	}
	s.span = p.since(t.span)
	return s
}

package sql

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// parser reads tokens. After an error it sees only the end, so every loop stops.
type parser struct {
	*report
	tokens   []token
	pos      int
	depth    int
	maxDepth int
	// parameters are in the order of their first use.
	parameters []*parameter
}

// reserved words are never a name unless quoted or after a dot.
var reserved = strings.Fields("SELECT FROM WHERE HAVING AND OR NOT AS CASE WHEN THEN ELSE NULL TRUE FALSE DISTINCT")

// clauseWords may name a column, but are an alias only after AS.
var clauseWords = strings.Fields(`WHERE GROUP HAVING ORDER LIMIT WINDOW EVERY SAMPLE INTO START FOR
	JOIN LEFT INNER RIGHT FULL CROSS USING ON WITHIN UNION INTERSECT EXCEPT OFFSET`)

// absentSQL explains the parts of standard SQL that a live query cannot have.
var absentSQL = map[string]string{
	"UNION": "run each SELECT as a query of its own", "INTERSECT": "run each SELECT as a query of its own",
	"EXCEPT": "run each SELECT as a query of its own", "SELECT": "a query has one SELECT, and no subqueries",
	"WITH": "a query has one SELECT, and no subqueries", "OFFSET": "there is no OFFSET; raise the LIMIT instead",
	"RIGHT": "the joins are JOIN and LEFT JOIN", "FULL": "the joins are JOIN and LEFT JOIN",
	"CROSS": "the joins are JOIN and LEFT JOIN", "OVER": "there are no window functions; WINDOW 10s groups by time",
	"EVERY": "EVERY follows WINDOW, as in WINDOW 1m EVERY 10s",
	"SHOW":  `"scrub streams" lists the streams`, "DESCRIBE": `"scrub streams NAME" lists a stream's columns`,
}

func newParser(r *report, limits Limits) *parser {
	p := &parser{report: r, maxDepth: limits.Depth, tokens: []token{{}}}
	switch {
	case len(r.text) > limits.TextBytes:
		r.fail(span{}, fmt.Sprintf("the query is %d bytes long, and the limit is %d", len(r.text), limits.TextBytes), "")
	case !utf8.ValidString(r.text):
		at := 0
		for valid := strings.ToValidUTF8(r.text, "\x00"); r.text[at] == valid[at]; {
			at++
		}
		r.fail(span{at, at + 1}, "the query is not valid UTF-8", "save it as UTF-8")
	default:
		p.tokens = lex(r)
	}
	return p
}

func (p *parser) peek(ahead int) token {
	if last := len(p.tokens) - 1; p.failed() || p.pos+ahead > last {
		return p.tokens[last]
	}
	return p.tokens[p.pos+ahead]
}

func (p *parser) next() token {
	t := p.peek(0)
	if t.kind != endToken {
		p.pos++
	}
	return t
}

// since is the place from start to the last token read.
func (p *parser) since(start span) span { return start.to(p.tokens[max(0, p.pos-1)].span) }

// accept reads the keys if they all come next.
func (p *parser) accept(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	p.pos += len(keys)
	return true
}

func (p *parser) expect(key string) {
	if !p.accept(key) {
		p.unexpected(key, key)
	}
}

// unexpected fails at the next token. The hint may suggest one of the keywords for it.
func (p *parser) unexpected(wanted string, keywords ...string) {
	t := p.peek(0)
	if t.kind == endToken {
		p.fail(t.span, "expected "+wanted+", but the query ends here", "")
		return
	}
	hint := absentSQL[t.key]
	if hint == "" && t.kind == wordToken {
		hint = keywordHint(t.key, keywords)
	}
	// A misspelt keyword reads as an alias, and the trouble shows one token later.
	if p.pos > 1 && hint == "" && p.tokens[p.pos-1].kind == wordToken {
		if hint = keywordHint(p.tokens[p.pos-1].key, keywords); hint != "" {
			t = p.tokens[p.pos-1]
		}
	}
	p.fail(t.span, fmt.Sprintf("expected %s, found %s", wanted, p.source(t.span)), hint)
}

func keywordHint(word string, keywords []string) string {
	if best := Nearest(word, keywords); best != "" && best != word {
		return didYouMean(best)
	}
	return ""
}

func (t token) isName() bool {
	return t.kind == quotedToken || t.kind == wordToken && !slices.Contains(reserved, t.key)
}

// name reads any word, reserved or not, or a quoted name.
func (p *parser) name(wanted string) name {
	t := p.peek(0)
	if t.kind != wordToken && t.kind != quotedToken {
		p.unexpected(wanted)
	} else if t.text == "" {
		p.fail(t.span, "a name cannot be empty", "text goes in single quotes: ''")
	}
	p.next()
	return name{t.span, t.text, t.kind == quotedToken}
}

// commas calls read for each item of a list that has at least one.
func (p *parser) commas(read func()) {
	for read(); p.accept(","); {
		read()
	}
}

// condition reads a text that is one expression.
func (p *parser) condition() *node {
	n := p.expr()
	if p.peek(0).kind != endToken {
		p.unexpected("the end of the condition", "AND", "OR", "LIKE", "BETWEEN")
	}
	return n
}

package sql

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken    tokenKind = iota
	wordToken             // a keyword or a name
	quotedToken           // a name in double quotes
	stringToken
	numberToken // with any letters that follow, as in 250ms
	symbolToken
)

type token struct {
	span
	kind tokenKind
	// text is as written, less any quoting.
	text string
	// key is what the grammar matches: a word in upper case, or a symbol.
	key string
}

const byteOrderMark = "\uFEFF"

// symbols lists each symbol before those that begin it.
var symbols = strings.Fields(`!~* !~ ~* <> != <= >= || :: ( ) [ ] , . ; : + - * / % ^ = < > ~`)

// foreignSymbols are what other languages, and word processors, have where SQL has something else.
var foreignSymbols = []struct{ symbol, hint string }{
	{"==", "use ="}, {"&&", "use AND"}, {"=~", "use ~"}, {"->", "write a path, such as data.user.id"},
	{"`", `quote a name as "name"`}, {"‘", "use straight quotes: 'text'"}, {"’", "use straight quotes: 'text'"},
	{"“", `use straight quotes: 'text' or "name"`}, {"”", `use straight quotes: 'text' or "name"`},
}

var numberPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[0-9_]*\.?[0-9_]*([eE][+-][0-9]+)?([\pL_][\pL0-9_.]*|[0-9]*)`)
})

type lexer struct {
	*report
	pos int
}

// lex returns the tokens of the query, the last of which is an endToken just after the one before.
func lex(r *report) []token {
	l := lexer{report: r}
	var tokens []token
	last := token{}
	for l.skipSpace(); l.pos < len(l.text) && !l.failed(); l.skipSpace() {
		start := l.pos
		last = l.token(last)
		last.span = span{start, l.pos}
		tokens = append(tokens, last)
	}
	return append(tokens, token{span: span{last.end, last.end}})
}

func (l *lexer) rest() string { return l.text[l.pos:] }

func (l *lexer) takeWhile(ok func(rune) bool) string {
	rest := l.rest()
	n := len(rest) - len(strings.TrimLeftFunc(rest, ok))
	l.pos += n
	return rest[:n]
}

func (l *lexer) skipSpace() {
	for {
		l.takeWhile(func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		switch {
		case strings.HasPrefix(l.rest(), "--"):
			l.takeWhile(func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(l.rest(), "/*"):
			l.skipBlockComment()
		default:
			return
		}
	}
}

func (l *lexer) skipBlockComment() {
	start := l.pos
	for depth := 0; l.pos < len(l.text); {
		switch {
		case strings.HasPrefix(l.rest(), "/*"):
			depth, l.pos = depth+1, l.pos+2
		case strings.HasPrefix(l.rest(), "*/"):
			if depth, l.pos = depth-1, l.pos+2; depth == 0 {
				return
			}
		default:
			l.pos++
		}
	}
	l.fail(span{start, start + 2}, "this comment is never closed", "end it with */")
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordRune(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

func (l *lexer) token(previous token) token {
	rest := l.rest()
	r, size := utf8.DecodeRuneInString(rest)
	followsName := previous.end == l.pos && (previous.kind == wordToken || previous.kind == quotedToken || previous.key == "]")
	switch {
	case r == '\'':
		return token{kind: stringToken, text: l.quoted('\'', false)}
	case r == '"':
		return token{kind: quotedToken, text: l.quoted('"', false)}
	case strings.HasPrefix(rest, "E'"), strings.HasPrefix(rest, "e'"):
		l.pos++
		return token{kind: stringToken, text: l.quoted('\'', true)}
	case isDigit(rest[0]) && previous.key != ".", r == '.' && len(rest) > 1 && isDigit(rest[1]) && !followsName:
		text := numberPattern().FindString(rest)
		l.pos += len(text)
		return token{kind: numberToken, text: text}
	case isWordRune(r):
		word := l.takeWhile(isWordRune)
		return token{kind: wordToken, text: word, key: strings.ToUpper(word)}
	}
	for _, f := range foreignSymbols {
		if strings.HasPrefix(rest, f.symbol) {
			l.fail(span{l.pos, l.pos + len(f.symbol)}, "unexpected "+f.symbol, f.hint)
		}
	}
	for _, s := range symbols {
		if strings.HasPrefix(rest, s) {
			l.pos += len(s)
			return token{kind: symbolToken, text: s, key: s}
		}
	}
	l.fail(span{l.pos, l.pos + size}, fmt.Sprintf("unexpected character %q", r), "")
	return token{}
}

// quoted reads up to the closing quote. Two quotes stand for one.
func (l *lexer) quoted(quote byte, escapes bool) string {
	start := l.pos
	var out []byte
	for l.pos++; l.pos < len(l.text); {
		switch rest := l.rest(); {
		case escapes && rest[0] == '\\':
			out = l.appendEscape(out)
		case rest[0] != quote:
			out, l.pos = append(out, rest[0]), l.pos+1
		case len(rest) > 1 && rest[1] == quote:
			out, l.pos = append(out, quote), l.pos+2
		default:
			l.pos++
			if !utf8.Valid(out) {
				l.fail(span{start, l.pos}, "this text is not valid UTF-8", "")
			}
			return string(out)
		}
	}
	l.fail(span{start, start + 1}, "this quote is never closed", fmt.Sprintf("a %c inside quotes is written twice", quote))
	return ""
}

func (l *lexer) appendEscape(out []byte) []byte {
	r, multibyte, tail, err := strconv.UnquoteChar(l.rest(), '\'')
	if err != nil {
		l.fail(span{l.pos, l.pos + 1}, "unknown escape", `write a backslash as \\`)
		l.pos++
		return out
	}
	l.pos = len(l.text) - len(tail)
	if multibyte {
		return utf8.AppendRune(out, r)
	}
	return append(out, byte(r))
}

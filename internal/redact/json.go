package redact

import (
	"encoding/json"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// JSON cuts each secret member out of a JSON document, key and all, and each pair with a
// secret label. One whose value is null or empty stays.
func (r *Redactor) JSON(data []byte, omitted *Omissions) (kept []byte, failure Reason) {
	s := scanner{search: r.begin(*omitted), data: raw.String(data)}
	s.document()
	if *omitted, failure = s.end(); failure != Kept || len(s.cuts) == 0 {
		return data, failure
	}
	kept, from := data[:0], 0
	for _, cut := range s.cuts {
		kept, from = append(kept, data[from:cut.from]...), cut.to
	}
	return append(kept, data[from:]...), Kept
}

// opensJSON reports whether text begins as a JSON object or array does.
func opensJSON(text string) bool {
	s := scanner{data: text}
	c := s.peek()
	return c == '{' || c == '['
}

// scanner checks a JSON document, and finds what to cut from it.
type scanner struct {
	*search
	data string
	at   int
	// cuts are in order, and do not overlap.
	cuts []span
	// inSecret is set inside a value that is to be cut whole.
	inSecret bool
	// last is the latest string that was read as a value.
	last string
}

type span struct{ from, to int }

func (s *scanner) document() {
	if s.value() {
		s.fail(Secret)
	}
	if s.peek(); s.at < len(s.data) {
		s.fail(Unparsed)
	}
}

// peek passes over white space, and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// accept passes over the next byte if it is c.
func (s *scanner) accept(c byte) bool {
	ok := s.at < len(s.data) && s.data[s.at] == c
	if ok {
		s.at++
	}
	return ok
}

func (s *scanner) expect(c byte) bool {
	if s.peek() != c {
		s.fail(Unparsed)
		return false
	}
	s.at++
	return true
}

// value reads any value, and reports whether it is a string or a pair that hides a secret.
func (s *scanner) value() (hides bool) {
	switch c := s.peek(); c {
	case '"':
		text, plain := s.text()
		s.last = text
		return !plain && !s.inSecret && s.hides(text)
	case '{', '[':
		s.at++
		cuts := len(s.cuts)
		// Each bracket's partner is two further on in ASCII.
		if hides = s.descend() && s.members(c+2) && !s.inSecret; hides {
			s.cuts = s.cuts[:cuts]
		}
		s.depth--
	default:
		s.scalar()
	}
	return hides
}

// pair is what the members so far say of whether an object or an array is a pair with a secret label.
type pair struct {
	// label is judged last, since most objects with a name have no value.
	label          string
	secret, valued bool
	members        int
}

// members reads the rest of an object or an array. One that is cut takes a comma with it.
// It reports whether they make a secret pair, which an array does only inside another.
func (s *scanner) members(closer byte) bool {
	if s.peek() == closer {
		s.at++
		return false
	}
	var p pair
	for anyKept, previous := false, 0; s.failure == Kept; {
		from := s.at
		cut := s.member(closer == '}', &p)
		to, last := s.at, s.peek() == closer
		if last {
			s.at++
		} else {
			s.expect(',')
		}
		switch {
		case !cut:
			anyKept = true
		case anyKept:
			s.cuts = append(s.cuts, span{previous, to})
		case last:
			s.cuts = append(s.cuts, span{from, to})
		default:
			s.cuts = append(s.cuts, span{from, s.at})
		}
		if previous = to; last {
			break
		}
	}
	if closer == ']' && (p.members != 2 || len(s.path) == 0 || !s.path[len(s.path)-1].element) {
		return false
	}
	return p.valued && (p.secret || p.label != "" && s.secretLabel(p.label))
}

// member reads a key and its value, or an element, and reports whether it is to be cut.
func (s *scanner) member(keyed bool, p *pair) (cut bool) {
	at, role := step{element: !keyed}, schema.Role(0)
	if keyed {
		at.name, _ = s.text()
		s.expect(':')
		cut, role = s.judge(at.name)
	}
	isText := s.peek() == '"'
	if p.members++; !keyed && isText && p.members <= 2 {
		role = [...]schema.Role{schema.Label, schema.Labelled}[p.members-1]
	}
	cut = cut && !s.inSecret && !s.atNothing()
	p.valued = p.valued || role == schema.Labelled && !s.atNothing()
	outer := s.inSecret
	s.inSecret = outer || cut
	s.push(at)
	if cut = s.value() || cut; cut {
		s.omit(Secret)
	}
	s.pop()
	s.inSecret = outer
	if role == schema.Label && isText {
		p.secret, p.label = p.secret || p.label != "" && s.secretLabel(p.label), s.last
	}
	return cut
}

// atNothing reports whether the next value is null or an empty string.
func (s *scanner) atNothing() bool {
	return strings.HasPrefix(s.data[s.at:], "null") || strings.HasPrefix(s.data[s.at:], `""`)
}

// ordinary marks the bytes that neither end or escape a string, nor show that it may hide a secret.
var ordinary = func() (t [256]bool) {
	for c := ' '; c < 256; c++ {
		t[c] = !strings.ContainsRune(`"\=@{[`, c)
	}
	return t
}()

// text reads a string, and returns it unescaped, and whether all of its bytes are ordinary.
func (s *scanner) text() (text string, plain bool) {
	if !s.expect('"') {
		return "", true
	}
	data, escaped, plain := s.data, false, true
	for i := s.at; i < len(data); i++ {
		switch c := data[i]; {
		case ordinary[c]:
		case c == '"':
			quoted := data[s.at-1 : i+1]
			if s.at = i + 1; escaped {
				return s.unescape(quoted), false
			}
			return quoted[1 : len(quoted)-1], plain
		case c == '\\':
			i, escaped = i+1, true
		case c < ' ':
			i = len(data)
		default:
			plain = false
		}
	}
	s.fail(Unparsed)
	return "", true
}

func (s *scanner) unescape(quoted string) (text string) {
	if json.Unmarshal([]byte(quoted), &text) != nil {
		s.fail(Unparsed)
	}
	return text
}

func (s *scanner) scalar() {
	if s.peek() > '9' {
		for _, word := range [...]string{"true", "false", "null"} {
			if strings.HasPrefix(s.data[s.at:], word) {
				s.at += len(word)
				return
			}
		}
	}
	if s.accept('-'); !s.accept('0') {
		s.digits()
	}
	if s.accept('.') {
		s.digits()
	}
	if s.accept('e') || s.accept('E') {
		if !s.accept('+') {
			s.accept('-')
		}
		s.digits()
	}
}

func (s *scanner) digits() {
	from := s.at
	for s.at < len(s.data) && s.data[s.at]-'0' <= 9 {
		s.at++
	}
	if s.at == from {
		s.fail(Unparsed)
	}
}

package engine

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxMatchSteps bounds the work of one match: about the text's length times the pattern's size.
const maxMatchSteps = 1 << 25

const maxPatternBytes = 4096

var errLongPattern = errors.New("the pattern is over the limit of 4 KiB")

var tooCostly = Fail("matching this pattern against this much text is over the limit of work for one event")

// likePattern is a LIKE pattern, cut at each %.
type likePattern []likeRun

// likeRun is the text between two %, cut at each _. It matches a fixed number of characters.
type likeRun []string

func parseLike(pattern string, escape Value, fold bool) (likePattern, error) {
	if len(pattern) > maxPatternBytes {
		return nil, errLongPattern
	}
	escapeRune := '\\'
	if !escape.IsNull() {
		var size int
		if escapeRune, size = utf8.DecodeRuneInString(escape.str); size < len(escape.str) {
			return nil, errors.New("ESCAPE takes one character")
		} else if size == 0 {
			escapeRune = -1
		}
	}
	var (
		p       likePattern
		run     likeRun
		piece   []byte
		escaped bool
	)
	endPiece := func() {
		text := string(piece)
		if fold {
			text = strings.ToLower(text)
		}
		run, piece = append(run, text), piece[:0]
	}
	for _, r := range pattern {
		switch {
		case escaped || r != escapeRune && r != '_' && r != '%':
			piece, escaped = utf8.AppendRune(piece, r), false
		case r == escapeRune:
			escaped = true
		case r == '_':
			endPiece()
		default:
			endPiece()
			p, run = append(p, run), nil
		}
	}
	if escaped {
		return nil, errors.New("a LIKE pattern cannot end with its escape character")
	}
	endPiece()
	return append(p, run), nil
}

// cutPrefix removes the run from the start of s.
func (r likeRun) cutPrefix(s string) (rest string, ok bool) {
	for i, piece := range r {
		if i > 0 {
			if s == "" {
				return "", false
			}
			s = s[boundary(s, 1):]
		}
		if s, ok = strings.CutPrefix(s, piece); !ok {
			return "", false
		}
	}
	return s, true
}

// cutSuffix removes the run from the end of s.
func (r likeRun) cutSuffix(s string) (rest string, ok bool) {
	for i, piece := range slices.Backward(r) {
		if s, ok = strings.CutSuffix(s, piece); !ok || i > 0 && s == "" {
			return "", false
		}
		if i > 0 {
			s = s[:boundary(s, -1)]
		}
	}
	return s, true
}

// cutFirst removes s up to the end of the first place where the run matches. It spends steps.
func (r likeRun) cutFirst(s string, steps *int) (rest string, ok bool) {
	for ; *steps > 0; s = s[boundary(s, 1):] {
		i := strings.Index(s, r[0])
		if i < 0 {
			break
		}
		s = s[i:]
		if rest, ok := r.cutPrefix(s); ok || s == "" {
			return rest, ok
		}
		for _, piece := range r {
			*steps -= 1 + len(piece)
		}
	}
	return "", false
}

// match takes the earliest place for each run, which is never worse than a later one, so it does not backtrack.
func (p likePattern) match(s string) Value {
	s, ok := p[0].cutPrefix(s)
	if !ok || len(p) == 1 {
		return Bool(ok && s == "")
	}
	s, ok = p[len(p)-1].cutSuffix(s)
	steps := maxMatchSteps
	for i := 1; ok && i < len(p)-1; i++ {
		s, ok = p[i].cutFirst(s, &steps)
	}
	if steps <= 0 {
		return tooCostly
	}
	return Bool(ok)
}

// matcher returns match, or something quicker for 'text', 'text%', '%text' and '%text%'.
func (p likePattern) matcher() scalar {
	first, last := p[0][0], p[len(p)-1][0]
	switch plain := !slices.ContainsFunc(p, func(r likeRun) bool { return len(r) > 1 }); {
	case !plain:
	case len(p) == 1:
		return func(s, _, _ Value) Value { return Bool(s.str == first) }
	case len(p) == 2 && last == "":
		return func(s, _, _ Value) Value { return Bool(strings.HasPrefix(s.str, first)) }
	case len(p) == 2 && first == "":
		return func(s, _, _ Value) Value { return Bool(strings.HasSuffix(s.str, last)) }
	case len(p) == 3 && first == "" && last == "":
		middle := p[1][0]
		return func(s, _, _ Value) Value { return Bool(strings.Contains(s.str, middle)) }
	}
	return func(s, _, _ Value) Value { return p.match(s.str) }
}

// constantLike returns the pattern of a call, or nil if it may differ between events.
func constantLike(constants []*Value, fold bool) (likePattern, error) {
	pattern, fixed := constantAt(constants, 1)
	escape, fixedEscape := constantAt(constants, 2)
	if !fixed || !fixedEscape && len(constants) > 2 {
		return nil, nil
	}
	return parseLike(pattern.str, escape, fold)
}

func longestLikePiece(constants []*Value) (longest string) {
	p, _ := constantLike(constants, false)
	for _, piece := range slices.Concat(p...) {
		if len(piece) > len(longest) {
			longest = piece
		}
	}
	return longest
}

func like(fold bool) function {
	build := func(constants []*Value) (scalar, error) {
		match := func(s, pattern, escape Value) Value {
			p, err := parseLike(pattern.str, escape, fold)
			if err != nil {
				return Fail(err.Error())
			}
			return p.match(s.str)
		}
		if p, err := constantLike(constants, fold); err != nil {
			return nil, err
		} else if p != nil {
			match = p.matcher()
		}
		if !fold {
			return match, nil
		}
		return func(s, pattern, escape Value) Value { return match(String(strings.ToLower(s.str)), pattern, escape) }, nil
	}
	weigh := func(constants []*Value) int {
		pattern, _ := constantAt(constants, 1)
		return 48 * (strings.Count(pattern.str, "%") + strings.Count(pattern.str, "_"))
	}
	return function{build: build, weigh: weigh, signatures: []Signature{textTest, {tText, tText, tText, tBool}}}
}

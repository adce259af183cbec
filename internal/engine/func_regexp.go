package engine

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

var patternFunctions = map[string]function{
	"LIKE":  like(false).requiring(longestLikePiece),
	"ILIKE": like(true),
	"~":     withRegexp("", regexpMatches, textTest).requiring(longestLiteral),
	"~*":    withRegexp("i", regexpMatches, textTest),

	"MATCHES": keyMatches,

	"regexp_like":        withRegexp("", regexpMatches, textTest).requiring(longestLiteral),
	"regexp_substr":      withRegexp("", regexpSubstring(false), twoTexts),
	"regexp_extract":     withRegexp("", regexpSubstring(true), twoTexts),
	"regexp_replace":     withRegexp("", regexpReplace(1), Signature{tText, tText, tText, tText}),
	"regexp_replace_all": withRegexp("", regexpReplace(maxReplacements), Signature{tText, tText, tText, tText}),
}

const (
	// maxRegexpSize bounds the instructions of a regular expression, and so its memory.
	maxRegexpSize   = 5000
	maxReplacements = 1000
)

// pattern is a regular expression, with the most steps that it takes for a byte of text.
type pattern struct {
	*regexp.Regexp
	size int
}

func (p pattern) affords(s string, passes int) bool {
	return int64(len(s))*int64(p.size)*int64(passes) <= maxMatchSteps
}

// compilePattern compiles RE2 syntax. As in PostgreSQL, a dot matches a newline too.
func compilePattern(text, flags string) (pattern, error) {
	if len(text) > maxPatternBytes {
		return pattern{}, errLongPattern
	}
	if _, err := syntax.Parse(text, syntax.Perl); err != nil {
		if e, ok := errors.AsType[*syntax.Error](err); ok {
			err = errors.New(e.Code.String())
		}
		return pattern{}, fmt.Errorf("the regular expression is not valid RE2: %w", err)
	}
	text = "(?s" + flags + ")" + text
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return pattern{}, err
	}
	size := regexpSize(tree)
	if size > maxRegexpSize {
		return pattern{}, fmt.Errorf("the regular expression is over the limit of %d steps, counting repeats", maxRegexpSize)
	}
	re, err := regexp.Compile(text)
	if err != nil {
		return pattern{}, err
	}
	// Each thread of a match carries the places of all the groups.
	return pattern{re, size * (1 + re.NumSubexp()/16)}, nil
}

// regexpSize estimates the instructions that tree compiles to, without making them.
func regexpSize(tree *syntax.Regexp) int {
	size := 1 + len(tree.Rune)/32 // A class such as \pL is a large table.
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += regexpSize(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(1, tree.Min, tree.Max)
	}
	return min(size, maxRegexpSize+1)
}

// withRegexp makes a function of text, a constant pattern and perhaps one more argument.
func withRegexp(flags string, call func(p pattern, s, extra string) Value, signature Signature) function {
	build := func(constants []*Value) (scalar, error) {
		if len(constants) < 2 || constants[1] == nil {
			return nil, errors.New("a regular expression must be a constant")
		}
		p, err := compilePattern(constants[1].str, flags)
		return func(s, _, extra Value) Value {
			if !p.affords(s.str, 1) {
				return tooCostly
			}
			return call(p, s.str, extra.str)
		}, err
	}
	weigh := func(constants []*Value) int {
		p, _ := compilePattern(constants[1].str, flags)
		return 1024 + 128*p.size
	}
	return function{build: build, weigh: weigh, signatures: []Signature{signature}}
}

// longestLiteral returns the longest text that every match of a call's regular expression contains.
func longestLiteral(constants []*Value) string {
	text, _ := constantAt(constants, 1)
	tree, err := syntax.Parse(text.str, syntax.Perl)
	if err != nil {
		return ""
	}
	return literalIn(tree)
}

func literalIn(tree *syntax.Regexp) (longest string) {
	switch tree.Op {
	case syntax.OpLiteral:
		// The replacement character also matches bytes that are not UTF-8.
		if text := string(tree.Rune); tree.Flags&syntax.FoldCase == 0 && !strings.Contains(text, "\uFFFD") {
			return text
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range tree.Sub {
			if text := literalIn(sub); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}

func regexpMatches(p pattern, s, _ string) Value { return Bool(p.MatchString(s)) }

// regexpSubstring gives the first match or, if firstGroup is set and there is one, its first group.
func regexpSubstring(firstGroup bool) func(pattern, string, string) Value {
	return func(p pattern, s, _ string) Value {
		at := p.FindStringSubmatchIndex(s)
		if firstGroup && len(at) > 2 {
			at = at[2:]
		}
		if at == nil || at[0] < 0 {
			return Value{}
		}
		return String(s[at[0]:at[1]])
	}
}

// regexpReplace replaces the first match or, if most is more than 1, all of up to that many.
func regexpReplace(most int) func(pattern, string, string) Value {
	return func(p pattern, s, replacement string) Value {
		limit := 1
		if most > 1 { // The search for each match may read all the rest of the text.
			limit = min(most, maxMatchSteps/max(1, len(s)*p.size)) + 1
		}
		matches := p.FindAllStringSubmatchIndex(s, limit)
		if most > 1 && len(matches) == limit || len(matches)*len(replacement) > maxMatchSteps {
			return tooCostly
		}
		var out strings.Builder
		copied := 0
		for _, at := range matches {
			out.WriteString(s[copied:at[0]])
			if !expandReplacement(&out, replacement, s, at) {
				return TooLarge
			}
			copied = at[1]
		}
		return sized(out.String() + s[copied:])
	}
}

// expandReplacement writes replacement with \1 to \9 for groups and \& for the match, if it fits.
func expandReplacement(out *strings.Builder, replacement, s string, at []int) bool {
	for out.Len() <= MaxValueBytes {
		before, after, _ := strings.Cut(replacement, `\`)
		if after == "" {
			out.WriteString(replacement)
			return true
		}
		out.WriteString(before)
		switch c, group := after[0], 2*int(after[0]-'0'); {
		case c == '&':
			out.WriteString(s[at[0]:at[1]])
		case c == '\\':
			out.WriteByte(c)
		case c < '1' || c > '9':
			out.Write([]byte{'\\', c})
		case group < len(at) && at[group] >= 0:
			out.WriteString(s[at[group]:at[group+1]])
		}
		replacement = after[1:]
	}
	return false
}

package event

import (
	"fmt"
	"strings"
)

// A Pattern selects keys as an AMQP topic binding does: * stands for one word
// and # for zero or more. It is safe for concurrent use.
type Pattern struct{ words []string }

// ParsePattern parses a pattern such as "ui.*.click" or "errors.#".
func ParsePattern(s string) (Pattern, error) {
	if err := checkWords(s, true); err != nil {
		return Pattern{}, fmt.Errorf("bad key pattern %.64q: %w", s, err)
	}
	return Pattern{strings.Split(s, ".")}, nil
}

// String returns the text that p was parsed from.
func (p Pattern) String() string { return strings.Join(p.words, ".") }

// Match reports whether p selects key. It does not allocate.
func (p Pattern) Match(key string) bool { return match(p.words, key) }

// MatchBytes is Match for a key held as bytes.
func (p Pattern) MatchBytes(key []byte) bool { return match(p.words, key) }

// match backtracks only to the latest #, which keeps it to words × words steps.
func match[S string | []byte](words []string, key S) bool {
	w, pos := 0, 0 // the next pattern word, and where the next key word starts
	retryW, retryPos := -1, 0
	for pos < len(key) {
		if w < len(words) && words[w] == "#" {
			if w++; w == len(words) {
				return true
			}
			retryW, retryPos = w, pos
			continue
		}
		end := wordEnd(key, pos)
		switch {
		case w < len(words) && (words[w] == "*" || words[w] == string(key[pos:end])):
			w, pos = w+1, end+1
		case retryW >= 0:
			retryPos = wordEnd(key, retryPos) + 1
			w, pos = retryW, retryPos
		default:
			return false
		}
	}
	for w < len(words) && words[w] == "#" {
		w++
	}
	return w == len(words)
}

func wordEnd[S string | []byte](key S, pos int) int {
	for pos < len(key) && key[pos] != '.' {
		pos++
	}
	return pos
}

// Patterns selects the keys that any member selects; with no members, all keys.
type Patterns []Pattern

// ParsePatterns parses each of texts.
func ParsePatterns(texts ...string) (Patterns, error) {
	ps := make(Patterns, len(texts))
	for i, s := range texts {
		var err error
		if ps[i], err = ParsePattern(s); err != nil {
			return nil, err
		}
	}
	return ps, nil
}

// Match reports whether ps selects key.
func (ps Patterns) Match(key string) bool { return matchAny(ps, key) }

// MatchBytes is Match for a key held as bytes.
func (ps Patterns) MatchBytes(key []byte) bool { return matchAny(ps, key) }

func matchAny[S string | []byte](ps Patterns, key S) bool {
	for _, p := range ps {
		if match(p.words, key) {
			return true
		}
	}
	return len(ps) == 0
}

// Package jsonscan checks JSON and finds its parts, in place and without allocating. It serves those that
// handle events in bulk, for whom encoding/json is several times too slow.
//
// The SDK imports it, so it and its tests use the standard library alone.
package jsonscan

import (
	"encoding/json"
	"fmt"
	"math/bits"
)

// A SyntaxError is JSON that is malformed at Offset. That is the length of the text if it ends too soon.
type SyntaxError struct {
	Offset int
	Cause  string
}

func (e *SyntaxError) Error() string { return "malformed JSON: " + e.Cause }

// result turns what a scanner's method returned into a length or an error.
func result(doc []byte, n int) (int, error) {
	switch {
	case n >= 0:
		return n, nil
	case ^n == len(doc):
		return 0, &SyntaxError{^n, "it ends too soon"}
	}
	// The standard library finds the same fault, and has the words for it.
	return 0, &SyntaxError{^n, fmt.Sprint(json.Unmarshal(doc[:^n+1], new(json.RawMessage)))}
}

// Check returns a [SyntaxError] for just the texts that json.Valid rejects.
func Check(doc []byte) error {
	s := scanner(doc)
	n := s.value(s.space(0), 1)
	if n >= 0 && s.space(n) < len(doc) {
		n = ^s.space(n)
	}
	_, err := result(doc, n)
	return err
}

// ValueLen checks the value that doc starts with, and returns its length. An error is a [SyntaxError].
func ValueLen(doc []byte) (int, error) { return result(doc, scanner(doc).value(0, 1)) }

// ObjectLen is ValueLen for a doc that starts with a brace. It shows visit each member, with the name still
// quoted, and lets each be nested as deep as a whole document may.
func ObjectLen(doc []byte, visit func(name, value []byte)) (int, error) {
	return result(doc, scanner(doc).container(0, 0, '}', visit))
}

// TextEnd returns the index of the first quote, backslash or control character of s from i on: where a
// run of plain text in a JSON string ends. If there is none it returns len(s), or i if that is more. All
// that read JSON in bulk spend their time here, so it tests eight bytes at once.
func TextEnd[S string | []byte](s S, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// Flipping one bit puts the quote next to the control characters. A borrow can flag a wrong byte,
		// but only after a right one.
		if found := (((w ^ 2*ones) - '!'*ones) | ((w ^ '\\'*ones) - ones)) &^ w & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// Unquote returns the text of a well-formed string. It allocates only if there is an escape.
func Unquote[S string | []byte](quoted S) S {
	if end := len(quoted) - 1; end > 0 && TextEnd(quoted, 1) == end {
		return quoted[1:end]
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // It is well-formed.
	return S(text)
}

package source

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

// scanner is the tokenizer of the formats whose fields are separated by spaces.
// Past the end of the line, every field is empty.
type scanner struct {
	rest string
	// literal says that a backslash does not escape a quote.
	literal bool
}

// word returns the next field, taking no notice of quotes.
func (s *scanner) word() (field string) {
	text := s.rest
	if len(text) >= 8 {
		if found := spaces(text); found != 0 {
			i := bits.TrailingZeros64(found) / 8
			s.rest = text[i+1:]
			return text[:i]
		}
	}
	field, s.rest = cutByte(text, ' ')
	return field
}

// skip passes over n words, where n is positive.
func (s *scanner) skip(n int) {
	text := s.rest
	for ; len(text) >= 8; text = text[8:] {
		found := spaces(text)
		if count := bits.OnesCount64(found); count < n {
			n -= count
			continue
		}
		for ; n > 1; n-- {
			found &= found - 1
		}
		s.rest = text[bits.TrailingZeros64(found)/8+1:]
		return
	}
	for range n {
		_, text = cutByte(text, ' ')
	}
	s.rest = text
}

// spaces returns the first 8 bytes of s as one word, with only the top bit of
// each space set. Most fields are too short to be worth a call to IndexByte.
func spaces(s string) uint64 {
	const low7 = 0x7f7f7f7f7f7f7f7f
	x := binary.LittleEndian.Uint64([]byte(s[:8])) ^ 0x2020202020202020
	return ^(x&low7 + low7 | x | low7)
}

// quoted returns the inside of the next field, still escaped, and whether both
// its quotes were there. If the line ends first, it returns what there is.
//
// Some writers leave quotes unescaped, so one closes a field only before a
// space or the end, and not between a request's target and its protocol.
func (s *scanner) quoted() (field string, closed bool) {
	if s.rest == "" || s.rest[0] != '"' {
		return "", false
	}
	text := s.rest[1:]
	for i := 0; ; i++ {
		n := strings.IndexByte(text[i:], '"')
		if n < 0 {
			s.rest = ""
			return text, false
		}
		i += n
		switch after := text[i+1:]; {
		case after == "":
			s.rest = ""
			return text[:i], true
		case after[0] == ' ' && !strings.HasPrefix(after, " HTTP/") && (s.literal || !endsInEscape(text[:i])):
			s.rest = after[1:]
			return text[:i], true
		}
	}
}

// field returns the next field, quoted or not.
func (s *scanner) field() string {
	if s.rest != "" && s.rest[0] == '"' {
		field, _ := s.quoted()
		return field
	}
	return s.word()
}

func endsInEscape(s string) bool {
	odd := false
	for i := len(s) - 1; i >= 0 && s[i] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

// cutByte is strings.Cut for one byte, which is measurably quicker.
func cutByte(s string, sep byte) (before, after string) {
	if i := strings.IndexByte(s, sep); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, ""
}

// The letters that a writer puts after a backslash, besides the x of \xHH.
const (
	hexEscapes    = ""
	quoteEscapes  = `"\`
	apacheEscapes = `"\bnrtv`
)

// unescape undoes \xHH and the escapes in letters. Any other backslash is itself.
func (p *parser) unescape(s, letters string) string {
	if !p.mayEscape {
		return s
	}
	return unescape(s, letters)
}

func unescape(s, letters string) string {
	i := strings.IndexByte(s, '\\')
	if i < 0 {
		return s
	}
	out := append(make([]byte, 0, len(s)), s[:i]...)
	for ; i < len(s); i++ {
		c := s[i]
		if c == '\\' && i+1 < len(s) {
			if b, ok := hexByte(s[i+2:]); ok && s[i+1] == 'x' {
				c, i = b, i+3
			} else if n := strings.IndexByte(letters, s[i+1]); n >= 0 {
				c, i = "\"\\\b\n\r\t\v"[n], i+1
			}
		}
		out = append(out, c)
	}
	return string(out)
}

// hexByte decodes the two hex digits that s starts with.
func hexByte(s string) (byte, bool) {
	if len(s) < 2 {
		return 0, false
	}
	b, err := strconv.ParseUint(s[:2], 16, 8)
	return byte(b), err == nil
}

// optional returns field, or nothing for the "-" that logs write in its absence.
func optional(field string) string {
	if field == "-" {
		return ""
	}
	return field
}

// number parses up to 18 decimal digits.
func number(s string) (int64, bool) {
	var n int64
	for i := range len(s) {
		digit := s[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, s != "" && len(s) <= 18
}

// statusCode parses an HTTP status, or the zero that stands for none.
func statusCode(s string) (int, bool) {
	n, ok := number(s)
	return int(n), ok && (len(s) == 3 || n == 0)
}

// fraction parses the digits after a decimal point as a part of a second.
func fraction(digits string) (time.Duration, bool) {
	if len(digits) > 9 && strings.Trim(digits[9:], "0123456789") == "" {
		digits = digits[:9]
	} else if len(digits) > 9 {
		return 0, false
	}
	n, ok := number(digits)
	return time.Duration(n * [...]int64{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1}[len(digits)]), ok
}

// seconds parses a duration such as 0.048. Anything else, such as the -1 of a
// request that was never forwarded, is zero.
func seconds(s string) time.Duration {
	point := 0
	for point < len(s) && s[point] != '.' {
		point++
	}
	whole, ok := number(s[:point])
	if !ok || whole > 1e9 {
		return 0
	}
	part, _ := fraction(s[min(point+1, len(s)):])
	return time.Duration(whole)*time.Second + part
}

package diff

import (
	"fmt"
	"strconv"
	"strings"
)

// WholeBody is the path and the pattern of a body as a whole, and of the
// series of messages in a stream.
const WholeBody = "(body)"

// UnknownFields is the step of a pattern that picks the protobuf fields that are
// known only by number.
const UnknownFields = "#*"

// step is one move down a tree.
type step struct {
	name    string
	index   int // of a list's element or a stream's message; else -1
	message bool
	hidden  bool
	// start is the length of the pattern before this step.
	start int
}

func (m member) step() step { return step{name: m.name, index: -1, hidden: m.hidden} }

func itemStep(of shape, i int) step { return step{index: i, message: of == shapeStream} }

// path is a place in a tree. Patterns leave out the step to a stream's message,
// so a field has the same pattern in a unary and in a streaming answer.
type path struct {
	steps []step
	buf   []byte
}

func (p *path) push(s step) {
	s.start = len(p.buf)
	p.steps = append(p.steps, s)
	if s.message {
		return
	}
	if len(p.fieldSteps()) > 1 {
		p.buf = append(p.buf, '.')
	}
	if s.index >= 0 || LooksLikeID(s.name) {
		p.buf = append(p.buf, '*')
	} else {
		p.buf = appendName(p.buf, s.name)
	}
}

func (p *path) pop() {
	last := len(p.steps) - 1
	p.buf, p.steps = p.buf[:p.steps[last].start], p.steps[:last]
}

func (p *path) fieldSteps() []step {
	if len(p.steps) > 0 && p.steps[0].message {
		return p.steps[1:]
	}
	return p.steps
}

var wholeBody = []byte(WholeBody)

// pattern is valid until the next push.
func (p *path) pattern() []byte {
	if len(p.fieldSteps()) == 0 {
		return wholeBody
	}
	return p.buf
}

func (p *path) String() string {
	if len(p.steps) == 0 {
		return WholeBody
	}
	var b []byte
	for i, s := range p.steps {
		if i > 0 {
			b = append(b, '.')
		}
		switch {
		case s.message:
			b = fmt.Appendf(b, "[%d]", s.index)
		case s.index >= 0:
			b = strconv.AppendInt(b, int64(s.index), 10)
		default:
			b = appendName(b, s.name)
		}
	}
	return string(b)
}

func appendName(b []byte, name string) []byte {
	for i := range len(name) {
		if c := name[i]; c == '.' || c == '*' || c == '\\' {
			b = append(b, '\\')
		}
		b = append(b, name[i])
	}
	return b
}

// LooksLikeID reports whether a key or a segment of a URL's path is data rather
// than a name: a number, a date, a UUID, a hash or a long mix of letters and
// digits.
func LooksLikeID(s string) bool {
	var digits, letters, nonHex, word, wordDigits int
	for i := range len(s) {
		switch c := s[i]; {
		case '0' <= c && c <= '9':
			digits, wordDigits = digits+1, wordDigits+1
		case 'a' <= c|0x20 && c|0x20 <= 'f':
			letters++
		case 'g' <= c|0x20 && c|0x20 <= 'z' || c >= 0x80:
			letters, nonHex = letters+1, nonHex+1
		default:
			word, wordDigits = -1, 0
		}
		if word++; word >= 12 && wordDigits >= 4 {
			return true
		}
	}
	return digits > 0 && (letters == 0 && s[0] != '#' || nonHex == 0 && len(s) >= 8)
}

// Pattern picks fields, along with all that is inside them.
type Pattern struct {
	text  string
	parts []part
}

// part is one step of a pattern: a name, or one of the wildcards.
type part struct {
	name       string
	anyStep    bool
	anyDepth   bool
	anyUnknown bool
}

// ParsePattern reads names joined by dots, from the top of a body or message:
// "items.*.id". A "*" stands for any one key or index, "**" for any number of
// them, and a backslash makes the next character ordinary. [WholeBody] picks
// everything.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern{text: text}
	if text == WholeBody {
		return p, nil
	}
	var name strings.Builder
	start := 0
	for i := 0; i <= len(text); i++ {
		switch {
		case i == len(text) || text[i] == '.':
			raw := text[start:i]
			if raw == "" {
				return Pattern{}, fmt.Errorf("the path %q has an empty name; write it like items.*.id", text)
			}
			p.parts = append(p.parts, part{name.String(), raw == "*", raw == "**", raw == UnknownFields})
			name.Reset()
			start = i + 1
		case text[i] == '\\' && i+1 < len(text):
			i++
			fallthrough
		default:
			name.WriteByte(text[i])
		}
	}
	return p, nil
}

func (p Pattern) String() string { return p.text }

// matches reports whether parts match the start of steps. Like a glob matcher
// it backs up to the last "**" only, so it takes quadratic time at worst.
func matches(parts []part, steps []step) bool {
	p, s, retryP, retryS := 0, 0, -1, 0
	for p < len(parts) {
		switch {
		case parts[p].anyDepth:
			p++
			retryP, retryS = p, s
		case s < len(steps) && parts[p].matches(steps[s]):
			p, s = p+1, s+1
		case retryP >= 0 && retryS < len(steps):
			retryS++
			p, s = retryP, retryS
		default:
			return false
		}
	}
	return true
}

func (p part) matches(s step) bool {
	if s.index >= 0 {
		return p.anyStep || p.name == strconv.Itoa(s.index)
	}
	return p.anyStep || p.name == s.name || p.anyUnknown && s.hidden && strings.HasPrefix(s.name, "#")
}

package jsonscan

// maxDepth is one object around the deepest value that encoding/json accepts.
const maxDepth = 10_001

// A scanner checks JSON and finds where values end, in one pass that copies
// nothing. Each method is given the index at which its syntax should start, and
// returns the index after it, or the complement (^i) of the index at fault.
type scanner []byte

// at returns 0, which is valid nowhere, past the end.
func (s scanner) at(i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func (s scanner) space(i int) int {
	for i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\n' || s[i] == '\t' || s[i] == '\r') {
		i++
	}
	return i
}

func (s scanner) value(i, depth int) int {
	switch s.at(i) {
	case '"':
		return s.text(i)
	case '{':
		return s.container(i, depth, '}', nil)
	case '[':
		return s.container(i, depth, ']', nil)
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	}
	return s.number(i)
}

// container scans an object or an array. It shows each member of an object, with
// its name still quoted, to visit, unless that is nil.
func (s scanner) container(i, depth int, closer byte, visit func(name, value []byte)) int {
	if depth == maxDepth {
		return ^i
	}
	if i = s.space(i + 1); s.at(i) == closer {
		return i + 1
	}
	for {
		var name []byte
		if closer == '}' {
			end := s.text(i)
			if end < 0 {
				return end
			}
			name = s[i:end]
			if i = s.space(end); s.at(i) != ':' {
				return ^i
			}
			i = s.space(i + 1)
		}
		end := s.value(i, depth+1)
		if end < 0 {
			return end
		}
		if visit != nil {
			visit(name, s[i:end])
		}
		switch i = s.space(end); s.at(i) {
		case closer:
			return i + 1
		case ',':
			i = s.space(i + 1)
		default:
			return ^i
		}
	}
}

func (s scanner) text(i int) int {
	if s.at(i) != '"' {
		return ^i
	}
	for i++; i >= 0; i = s.escape(i + 1) {
		if i = TextEnd([]byte(s), i); s.at(i) == '"' {
			return i + 1
		} else if s.at(i) != '\\' {
			return ^i
		}
	}
	return i
}

func (s scanner) escape(i int) int {
	switch s.at(i) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		for j := i + 1; j <= i+4; j++ {
			if c := s.at(j); c-'0' > 9 && (c|0x20)-'a' > 5 {
				return ^j
			}
		}
		return i + 5
	}
	return ^i
}

func (s scanner) word(i int, w string) int {
	for j := range len(w) {
		if s.at(i+j) != w[j] {
			return ^(i + j)
		}
	}
	return i + len(w)
}

func (s scanner) number(i int) int {
	if s.at(i) == '-' {
		i++
	}
	if s.at(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.at(i)|0x20 == 'e' {
		if i++; s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s scanner) digits(i int) int {
	start := i
	for s.at(i)-'0' <= 9 {
		i++
	}
	if i == start {
		return ^i
	}
	return i
}

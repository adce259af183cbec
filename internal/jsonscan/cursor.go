package jsonscan

import "strings"

// This file finds the parts of JSON that is known to be well-formed. Given anything else, it still
// stays within the text and comes to an end.

// Trim returns a document without the space around it.
func Trim(doc string) string {
	for doc != "" && doc[len(doc)-1] <= ' ' {
		doc = doc[:len(doc)-1]
	}
	return doc[skipSpace(doc, 0):]
}

func skipSpace(s string, i int) int {
	for i < len(s) && s[i] <= ' ' {
		i++
	}
	return i
}

// textEnd returns the index after the string that starts at i.
func textEnd(s string, i int) int {
	for i++; i < len(s); i += 2 { // past an escape
		if i = TextEnd(s, i); i < len(s) && s[i] == '"' {
			return i + 1
		}
	}
	return len(s)
}

// valueEnd returns the index after the value that starts at i, which is within s.
func valueEnd(s string, i int) int {
	switch s[i] {
	case '"':
		return textEnd(s, i)
	case '{', '[':
		return containerEnd(s, i)
	}
	for i++; i < len(s) && s[i] > ' ' && s[i] != ',' && s[i]|0x20 != '}'; {
		i++
	}
	return i
}

func containerEnd(s string, i int) int {
	for depth := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			i = textEnd(s, i) - 1
		case c|0x20 == '{': // or [
			depth++
		case c|0x20 == '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// A Cursor steps through the members of an object or the elements of an array.
type Cursor struct {
	doc string
	// at is the index of the opening bracket, or else the one after the last value read.
	at int
}

// In returns a cursor before the first part of an object or an array.
func In(container string) Cursor { return Cursor{doc: container} }

// advance returns where the next member or element starts, or false at the end.
func (c *Cursor) advance() (int, bool) {
	i := skipSpace(c.doc, c.at)
	if i >= len(c.doc) || c.doc[i]|0x20 == '}' {
		return 0, false
	}
	i = skipSpace(c.doc, i+1)
	return i, i < len(c.doc) && c.doc[i]|0x20 != '}'
}

// Element returns the next element of an array.
func (c *Cursor) Element() (value string, ok bool) {
	i, ok := c.advance()
	if !ok {
		return "", false
	}
	c.at = valueEnd(c.doc, i)
	return c.doc[i:c.at], true
}

// Member returns the next member of an object, with its name unquoted.
func (c *Cursor) Member() (name, value string, ok bool) {
	i, ok := c.advance()
	if !ok {
		return "", "", false
	}
	end := TextEnd(c.doc, i+1) + 1
	if end <= len(c.doc) && c.doc[end-1] == '"' {
		name = c.doc[i+1 : end-1]
	} else {
		end = textEnd(c.doc, i)
		name = Unquote(c.doc[i:end])
	}
	if i = skipSpace(c.doc, skipSpace(c.doc, end)+1); i >= len(c.doc) {
		return "", "", false
	}
	c.at = valueEnd(c.doc, i)
	return name, c.doc[i:c.at], true
}

// Find returns the first member of an object with exactly this name, or else the first with it in any
// case. If there is neither, the value is empty.
func Find(object, want string) (name, value string) {
	for c := (Cursor{doc: object}); ; {
		switch n, v, ok := c.Member(); {
		case !ok:
			return name, value
		case n == want:
			return n, v
		case value == "" && strings.EqualFold(n, want):
			name, value = n, v
		}
	}
}

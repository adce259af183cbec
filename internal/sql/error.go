package sql

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Error is a fault in a query, with its place.
type Error struct {
	// Message says what is wrong, and Hint, if set, what to do. Neither holds control characters.
	Message, Hint string
	// Offset and Length are the place in bytes. Length is zero where something is missing.
	Offset, Length int
	// Line and Column are the same place in characters, counted from 1.
	Line, Column int
	// Excerpt is two lines: the query around the place, and carets under it.
	Excerpt string
}

// Error gives the message, the excerpt and the hint, on lines of their own, safe for a terminal.
func (e *Error) Error() string {
	text := fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
	if e.Excerpt != "" {
		text += "\n  " + strings.ReplaceAll(e.Excerpt, "\n", "\n  ")
	}
	if e.Hint != "" {
		text += "\nhint: " + e.Hint
	}
	return text
}

// span is a range of bytes in the query.
type span struct{ start, end int }

func (s span) to(last span) span { return span{s.start, max(s.start, last.end)} }

// report holds a query's first error. Each stage carries on after one with harmless stand-ins, so
// that only the callers that would do real work need to look.
type report struct {
	text string
	err  *Error
	// trying is set while errors are going to be forgotten, so that they cost little.
	trying bool
}

func (r *report) failed() bool { return r.err != nil }

func (r *report) result() error {
	if r.err == nil {
		return nil
	}
	return r.err
}

// fail records an error, unless there is one already.
func (r *report) fail(at span, message, hint string) {
	switch {
	case r.failed():
	case r.trying:
		r.err = &Error{}
	default:
		r.err = locate(r.text, at)
		r.err.Message, r.err.Hint = printable(message), printable(hint)
	}
}

// succeeds runs try, and forgets its error.
func (r *report) succeeds(try func()) bool {
	if r.failed() {
		return false
	}
	r.trying = true
	try()
	ok := !r.failed()
	r.err, r.trying = nil, false
	return ok
}

// source is the text at a place, on one line and short enough for a message.
func (r *report) source(at span) string {
	return shorten(strings.Join(strings.Fields(r.text[at.start:at.end]), " "))
}

func shorten(s string) string {
	const most = 60
	if utf8.RuneCountInString(s) <= most {
		return s
	}
	return string([]rune(s)[:most]) + "..."
}

func locate(text string, at span) *Error {
	lineStart := strings.LastIndexAny(text[:at.start], "\r\n") + 1
	before, after := strings.TrimPrefix(text[lineStart:at.start], byteOrderMark), text[at.start:]
	if end := strings.IndexAny(after, "\r\n"); end >= 0 {
		after = after[:end]
	}
	above := text[:lineStart]
	return &Error{
		Offset:  at.start,
		Length:  at.end - at.start,
		Line:    1 + strings.Count(above, "\n") + strings.Count(above, "\r") - strings.Count(above, "\r\n"),
		Column:  1 + utf8.RuneCountInString(before),
		Excerpt: excerpt(before, after, at.end-at.start),
	}
}

// excerpt shows the line before+after, with carets under the first length bytes of after. A long
// line is cut on both sides, since carets under a line that has wrapped would mislead.
func excerpt(before, after string, length int) string {
	const room, leastAfter = 72, 24
	marked := cells(printable(after[:min(length, len(after), 4*room)]))
	left := []rune(printable(before[max(0, len(before)-8*room):]))
	right := []rune(printable(after[:min(len(after), 8*room)]))

	start, used := len(left), 0
	for leftRoom := room - min(leastAfter, cells(string(right))); start > 0 && used < leftRoom; start-- {
		used += runeCells(left[start-1])
	}
	head := string(left[start:])
	if start > 0 {
		head = "..." + head
	}
	end := 0
	for ; end < len(right) && used < room; end++ {
		used += runeCells(right[end])
	}
	tail := string(right[:end])
	carets := strings.Repeat("^", max(1, min(marked, cells(tail))))
	if end < len(right) {
		tail += "..."
	}
	return strings.TrimRight(head+tail, " ") + "\n" + strings.Repeat(" ", cells(head)) + carets
}

// printable replaces what could move a terminal's cursor or reorder its text.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return utf8.RuneError
		}
		return r
	}, s)
}

// cells is the width of s on a terminal.
func cells(s string) (n int) {
	for _, r := range s {
		n += runeCells(r)
	}
	return n
}

func runeCells(r rune) int {
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if k := width.LookupRune(r).Kind(); k == width.EastAsianWide || k == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

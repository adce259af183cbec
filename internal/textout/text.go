// Package textout writes text that came from outside (an event, a log line, a
// URL) so that it stays text: on a terminal, in a spreadsheet and in an aligned
// table. It is the last step of every command and report.
package textout

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// Safe returns s as one line that cannot move the cursor, restyle a terminal or
// reorder the text around it. Control characters, direction overrides and
// invalid UTF-8 are spelled as Go escapes. Safe text is returned unchanged,
// without allocating.
func Safe(s string) string {
	if strings.IndexFunc(s, NeedsEscape) < 0 {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case r != utf8.RuneError && NeedsEscape(r):
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// SafeLines is [Safe] for a message of several lines: it keeps line feeds and tabs.
func SafeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		parts := strings.Split(line, "\t")
		for j, part := range parts {
			parts[j] = Safe(part)
		}
		lines[i] = strings.Join(parts, "\t")
	}
	return strings.Join(lines, "\n")
}

// NeedsEscape reports whether r could act on a terminal, or may stand for invalid UTF-8.
func NeedsEscape(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Width returns the number of terminal cells that safe text takes.
func Width(s string) int { return displaywidth.String(s) }

// Truncate cuts safe text to at most width cells, and ends what it cut with an ellipsis.
func Truncate(s string, width int) string {
	if width <= 0 {
		return ""
	}
	return displaywidth.TruncateString(s, width, "…")
}

package render

import (
	"fmt"
	"io"
	"strings"
)

// ANSI text styles.
const (
	bold  = "\x1b[1m"
	faint = "\x1b[2m"
)

func styled(style, s string) string { return style + s + "\x1b[m" }

// A footer is the lines at the bottom of a terminal that are redrawn in place.
//
// The cursor rests on an empty line above them. Erasing is then "from here
// down", which stays right when the terminal rewraps its lines or echoes ^C.
// Write errors are ignored: the footer is only a courtesy.
type footer struct {
	out   io.Writer
	shown bool
}

// eraseDown clears the cursor's line and those below. It takes two steps since
// clearing from the top left corner makes some terminals save the screen to scrollback.
const eraseDown = "\r\x1b[K\x1b[B\x1b[J\x1b[A"

// draw replaces the footer. The lines must fit the terminal.
func (f *footer) draw(lines []string) {
	erase := ""
	if f.shown {
		erase = eraseDown
	}
	_, _ = fmt.Fprintf(f.out, "%s\n%s\r\x1b[%dA", erase, strings.Join(lines, "\n"), len(lines))
	f.shown = true
}

// erase makes way for lasting output.
func (f *footer) erase() {
	if f.shown {
		_, _ = io.WriteString(f.out, eraseDown)
		f.shown = false
	}
}

package textout

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
)

// CSV writes records that a spreadsheet can open without running any of them.
type CSV struct {
	w     *csv.Writer
	cells []string
}

// NewCSV returns a buffered CSV writer. Call Flush at the end.
func NewCSV(w io.Writer) *CSV { return &CSV{w: csv.NewWriter(w)} }

// Write writes one record. A cell that a spreadsheet would take for a formula
// gets a leading apostrophe; numbers keep their sign. Control characters other
// than line breaks and tabs are escaped, since CSV is often printed.
func (c *CSV) Write(cells ...string) error {
	c.cells = c.cells[:0]
	for _, cell := range cells {
		c.cells = append(c.cells, csvCell(cell))
	}
	return c.w.Write(c.cells)
}

// Flush writes what is buffered and returns the first error of any write.
func (c *CSV) Flush() error {
	c.w.Flush()
	return c.w.Error()
}

var signedNumber = regexp.MustCompile(`^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func csvCell(s string) string {
	plain := 0
	for plain < len(s) && s[plain]-' ' < 0x7f-' ' {
		plain++
	}
	if strings.ContainsFunc(s[plain:], NeedsEscape) {
		s = SafeLines(strings.ReplaceAll(s, "\r\n", "\n"))
	}
	lead := strings.TrimLeft(s, " \t\n")
	if lead != "" && strings.IndexByte("=+-@", lead[0]) >= 0 && !signedNumber.MatchString(s) {
		return "'" + s
	}
	return s
}

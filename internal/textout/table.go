package textout

import (
	"io"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

const (
	gap = "  "
	// minCut is the narrowest that a column is cut to make a table fit.
	minCut = 8
	// maxPad is the widest that a column is padded, so that one huge cell does
	// not add its length to every other row.
	maxPad = 120
)

// A Column is a table's heading for the cells below it.
type Column struct {
	Name string
	// Number aligns the column to the right. Its cells are never shortened.
	Number bool
	// Whole keeps cells from being shortened, as for names that people must type.
	Whole bool
	// MinWidth leaves room for cells that are yet to come.
	MinWidth int
}

func (c Column) mayCut() bool { return !c.Number && !c.Whole }

// Left returns text columns with the given names.
func Left(names ...string) []Column {
	columns := make([]Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}

// A Table aligns rows under a heading. It passes every cell through [Safe].
type Table struct {
	Columns []Column
	// MaxWidth, if positive, is the width to fit by shortening the widest text
	// columns. A table of many columns may still exceed it.
	MaxWidth int

	rows   [][]string
	widths []int
}

// Add appends a row, which has a cell for each column.
func (t *Table) Add(cells ...string) {
	t.measureHeading()
	row := make([]string, len(t.Columns))
	for i, cell := range cells {
		row[i] = Safe(cell)
		t.widths[i] = max(t.widths[i], Width(row[i]))
	}
	t.rows = append(t.rows, row)
}

// Lines returns the heading and then the rows, without line feeds.
func (t *Table) Lines() []string {
	t.measureHeading()
	widths := t.fit()
	heading := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		heading[i] = Safe(c.Name)
	}
	lines := make([]string, 0, len(t.rows)+1)
	lines = append(lines, t.line(heading, widths))
	for _, row := range t.rows {
		lines = append(lines, t.line(row, widths))
	}
	return lines
}

// Clear drops the rows and keeps the columns' widths, so that a table printed
// in parts stays aligned.
func (t *Table) Clear() { t.rows = nil }

// Write prints the table.
func (t *Table) Write(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(t.Lines(), "\n")+"\n")
	return err
}

func (t *Table) measureHeading() {
	for _, c := range t.Columns[len(t.widths):] {
		t.widths = append(t.widths, max(c.MinWidth, Width(Safe(c.Name))))
	}
}

// fit takes cells from the widest text column until the table fits.
func (t *Table) fit() []int {
	widths := slices.Clone(t.widths)
	excess := len(gap)*(len(widths)-1) - t.MaxWidth
	for i := range widths {
		if t.MaxWidth <= 0 {
			widths[i] = min(widths[i], maxPad)
		} else if t.Columns[i].mayCut() {
			widths[i] = min(widths[i], t.MaxWidth)
		}
		excess += widths[i]
	}
	for ; t.MaxWidth > 0 && excess > 0; excess-- {
		widest := -1
		for i, w := range widths {
			if t.Columns[i].mayCut() && w > minCut && (widest < 0 || w > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

func (t *Table) line(cells []string, widths []int) string {
	var b strings.Builder
	for i, cell := range cells {
		if t.MaxWidth > 0 {
			cell = elide(cell, widths[i])
		}
		pad := strings.Repeat(" ", max(0, widths[i]-Width(cell)))
		if t.Columns[i].Number {
			b.WriteString(pad + cell + gap)
		} else {
			b.WriteString(cell + pad + gap)
		}
	}
	return strings.TrimRight(b.String(), " ")
}

// elide cuts the middle out of a cell that is too wide. It keeps more of the
// end, which is where methods, paths and host names differ.
func elide(cell string, width int) string {
	if Width(cell) <= width {
		return cell
	}
	head := Truncate(cell, width/3+1)
	var graphemes []string
	for g := displaywidth.StringGraphemes(cell); g.Next(); {
		graphemes = append(graphemes, g.Value())
	}
	start := len(graphemes)
	for room := width - Width(head); start > 0 && Width(graphemes[start-1]) <= room; start-- {
		room -= Width(graphemes[start-1])
	}
	return head + strings.Join(graphemes[start:], "")
}

package textout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/textout"
)

func TestSafe(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 東京 \ufffd":   "plain é 東京 \ufffd",
		"\x1b[2Jwipe":         `\x1b[2Jwipe`,
		"a\r\nb\tc\x7f":       `a\r\nb\tc\x7f`,
		"\u009b31m":           `\u009b31m`,
		"evil\u202egpj.exe":   `evil\u202egpj.exe`,
		"bad\xff\ufffd\x9b's": `bad\xff` + "\ufffd" + `\x9b's`,
	} {
		if got := textout.Safe(in); got != want {
			t.Errorf("Safe(%q) = %q, want %q", in, got, want)
		}
	}
	if got, want := textout.SafeLines("a\tb\n\x1b^"), "a\tb\n\\x1b^"; got != want {
		t.Errorf("SafeLines = %q, want %q", got, want)
	}
}

func TestCSVKeepsFormulasAsText(t *testing.T) {
	var b strings.Builder
	w := textout.NewCSV(&b)
	if err := w.Write("=1+1", "-12.5e3", "-2+3", "@SUM(A1)", "\t=A1", "a,b\r\nc", "\x1b[0m", ""); err != nil {
		t.Fatal(err)
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	want := "'=1+1,-12.5e3,'-2+3,'@SUM(A1),'\t=A1,\"a,b\nc\",\\x1b[0m,\n"
	if b.String() != want {
		t.Errorf("got %q, want %q", b.String(), want)
	}
}

func TestTable(t *testing.T) {
	table := textout.Table{Columns: []textout.Column{{Name: "city"}, {Name: "n", Number: true}, {Name: "note"}}}
	table.Add("東京", "5", "a\nb")
	table.Add("Rio de Janeiro", "1234567890", "")
	for width, want := range map[int][]string{
		0: {
			"city                     n  note",
			`東京                     5  a\nb`,
			"Rio de Janeiro  1234567890",
		},
		27: {
			"city                n  note",
			`東京                5  a\nb`,
			"Rio…neiro  1234567890",
		},
	} {
		table.MaxWidth = width
		if got := table.Lines(); !slices.Equal(got, want) {
			t.Errorf("width %d:\n%s\nwant:\n%s", width, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

package sql

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestDocsListEveryFunction(t *testing.T) {
	page, err := os.ReadFile("../../docs/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAll(page, -1) {
		for _, m := range regexp.MustCompile("`([a-z0-9_]+)\\(").FindAllSubmatch(cell, -1) {
			listed = append(listed, string(m[1]))
		}
	}
	names := append(functionNames(), "extract", "position")
	for _, name := range names {
		if !slices.Contains(listed, name) {
			t.Errorf("docs/sql.md lacks %s", name)
		}
	}
	for _, name := range listed {
		if !slices.Contains(names, name) {
			t.Errorf("docs/sql.md lists %s, which is no function", name)
		}
	}
}

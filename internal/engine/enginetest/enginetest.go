// Package enginetest finishes and prints answers for tests.
package enginetest

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Finish returns the answer that chunks make as one window.
func Finish(t testing.TB, plan *scrubv1.Plan, limits engine.Limits, chunks []engine.Chunk) (rows []*scrubv1.Row) {
	t.Helper()
	var data []byte
	for _, c := range chunks {
		data = append(data, c.Data...)
	}
	if !engine.Streams(plan) {
		table, err := engine.NewTable(plan, limits)
		if err == nil {
			err = table.Merge(data)
		}
		if err != nil {
			t.Fatal(err)
		}
		data = table.Finish(time.Unix(0, 0), time.Unix(1, 0)).Data
	}
	for row, err := range engine.Rows(plan, data) {
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

// Text writes each row as its columns, in order, with " | " between.
func Text(plan *scrubv1.Plan, rows []*scrubv1.Row) (lines []string) {
	for _, row := range rows {
		var cells []string
		for _, out := range plan.GetOutputs() {
			if !out.GetHidden() {
				cells = append(cells, Format(engine.FromProto(row.GetValues()[out.GetName()])))
			}
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return lines
}

// Format writes a value briefly: NULL, 1.5, text, 0x0a, [a b] or {k:v}.
func Format(v engine.Value) string {
	var parts []string
	switch kind := v.Kind(); {
	case v.Failed():
		return "failed: " + v.Text()
	case v.IsNull():
		return "NULL"
	case v.IsBig():
		return strconv.FormatUint(v.Uint(), 10)
	case kind == schema.Int:
		return strconv.FormatInt(v.Int(), 10)
	case kind == schema.Float:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case kind == schema.Bool:
		return strconv.FormatBool(v.IsTrue())
	case kind == schema.Bytes:
		return fmt.Sprintf("0x%x", v.Text())
	case kind == schema.Time:
		return v.Time().Format(time.RFC3339Nano)
	case kind == schema.Duration:
		return v.Duration().String()
	case kind == schema.List:
		for element := range v.Elements() {
			parts = append(parts, Format(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case kind == schema.Map:
		for key, value := range v.Entries() {
			parts = append(parts, key+":"+Format(value))
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return v.Text()
}

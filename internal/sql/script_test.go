package sql_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A script is blocks with blank lines between them. Lines that begin with # are comments.
//
//	query SQL      on one or more lines, then a line "----", then the rows or the error
//	inputs SQL     the same, but expects the paths that hosts would read
//	sides SQL      the same, but expects how a join is divided between hosts and collectors
//	filter EXPR    the same, for a bare condition over the stream bid
//
// All scripts share the fleet in fleet_test.go.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.test")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			for _, b := range readBlocks(t, file) {
				if got := b.run(); got != b.want {
					t.Errorf("%s:%d: %s\ngot:\n%s\nwant:\n%s", file, b.line, b.text, got, b.want)
				}
			}
		})
	}
}

type block struct {
	line                int
	command, text, want string
}

func readLines(t testing.TB, file string) []string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
}

func readBlocks(t testing.TB, file string) (blocks []block) {
	t.Helper()
	var lines []string
	for i, line := range append(readLines(t, file), "") {
		switch {
		case strings.HasPrefix(line, "#"):
		case line != "":
			lines = append(lines, line)
		case lines != nil:
			head, want, ok := strings.Cut(strings.Join(lines, "\n"), "\n----\n")
			if !ok {
				t.Fatalf("%s:%d: the block has no ---- line", file, i)
			}
			command, text, _ := strings.Cut(head, " ")
			blocks, lines = append(blocks, block{i + 1 - len(lines), command, text, want}), nil
		}
	}
	return blocks
}

func (b block) run() string {
	plan, err := sql.Compile(b.text, fleet, sql.Limits{})
	if b.command == "filter" {
		plan, err = sql.CompileFilter(b.text, bidSchema)
	}
	if err != nil {
		return err.Error()
	}
	if b.command == "sides" {
		return showSides(plan)
	}
	if b.command != "query" {
		var inputs []string
		for _, in := range plan.GetInputs() {
			inputs = append(inputs, strings.Join(in.GetPath(), "/")+" "+schema.KindName(in.GetKind()))
		}
		return strings.Join(inputs, "\n")
	}
	rows, err := run(plan)
	if err != nil {
		return "failed: " + err.Error()
	}
	return render(plan, rows)
}

var (
	windowStart = time.Date(2026, 11, 26, 10, 30, 0, 0, time.UTC)
	windowEnd   = windowStart.Add(time.Minute)
)

// run takes the fleet's events through a program on each chosen host, and then through one window.
func run(plan *scrubv1.Plan) (rows []*scrubv1.Row, err error) {
	var data []byte
	for _, host := range fleet {
		if host.Streams[plan.GetStream()] != nil && (plan.GetStream() == "events" || engine.ChoosesHost(plan, host.Info)) {
			encoded, err := runHost(plan, host.Info)
			if err != nil {
				return nil, err
			}
			data = append(data, encoded...)
		}
	}
	if !engine.Streams(plan) {
		table, err := engine.NewTable(plan, engine.Limits{})
		if err != nil {
			return nil, err
		}
		if err := table.Merge(data); err != nil {
			return nil, err
		}
		answer := table.Finish(windowStart, windowEnd)
		if answer.Failed > 0 {
			return nil, errors.New(answer.Failure)
		}
		data = answer.Data
	}
	for row, err := range engine.Rows(plan, data) {
		if err != nil {
			return nil, err
		}
		if plan.Limit == nil || uint64(len(rows)) < plan.GetLimit() {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func runHost(plan *scrubv1.Plan, host *scrubv1.HostInfo) (data []byte, err error) {
	program, err := engine.NewProgram(plan, engine.RowInputs(len(plan.GetInputs())))
	if err != nil {
		return nil, err
	}
	buffer := program.NewBuffer(engine.Stratum{}, nil)
	for _, event := range events[host.GetName()+" "+plan.GetStream()] {
		frame := &engine.Frame{}
		for _, in := range plan.GetInputs() {
			v, isHost := engine.HostColumn(in.GetPath(), host)
			if !isHost {
				v = read(event, in.GetPath())
			}
			frame.Row = append(frame.Row, v)
		}
		if passes, err := program.Passes(frame); err != nil {
			return nil, err
		} else if passes && buffer.Add(raw.Ptr{}, frame) != engine.Added {
			return nil, errors.New("the event was not added")
		}
	}
	for _, chunk := range buffer.Encode() {
		data = append(data, chunk.Data...)
	}
	return data, nil
}

// read follows a path as Input describes.
func read(v any, path []string) engine.Value {
	if len(path) == 0 {
		return valueOf(v)
	}
	switch v := v.(type) {
	case object:
		return read(v[path[0]], path[1:])
	case []any:
		var out engine.ListBuilder
		for _, element := range v {
			if part := read(element, path); part.Kind() == schema.List {
				part.Elements()(out.Add)
			} else {
				out.Add(part)
			}
		}
		return out.Value()
	}
	return engine.Value{}
}

func render(plan *scrubv1.Plan, rows []*scrubv1.Row) string {
	var names []string
	for _, out := range plan.GetOutputs() {
		if !out.GetHidden() {
			names = append(names, out.GetName())
		}
	}
	lines := []string{strings.Join(names, " | ")}
	for _, row := range rows {
		var cells []string
		for _, name := range names {
			cells = append(cells, show(engine.FromProto(row.GetValues()[name])))
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return strings.Join(lines, "\n")
}

// show writes a scalar without the engine's help. Floats always have a point, and keep 14 digits.
func show(v engine.Value) string {
	switch v.Kind() {
	case schema.Null:
		return "NULL"
	case schema.Bool:
		return fmt.Sprint(v.IsTrue())
	case schema.Int:
		if v.IsBig() {
			return fmt.Sprint(v.Uint())
		}
		return fmt.Sprint(v.Int())
	case schema.Float:
		text := fmt.Sprintf("%.14g", v.Float())
		if strings.Trim(text, "-0123456789") == "" {
			text += ".0"
		}
		return text
	case schema.String:
		return "'" + v.Text() + "'"
	case schema.Bytes:
		return fmt.Sprintf(`\x%x`, v.Text())
	case schema.Time:
		return v.Time().Format("2006-01-02 15:04:05.999999")
	case schema.Duration:
		return v.Duration().String()
	}
	var compact json.RawMessage = []byte(engine.Cast(v, schema.String).Text())
	if !json.Valid(compact) {
		return "invalid JSON: " + string(compact)
	}
	return string(compact)
}

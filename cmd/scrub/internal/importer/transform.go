package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
)

// A Transform reshapes and filters records by SQL. One goroutine uses it at a time.
type Transform struct {
	record  bind.Document
	inputs  []func(*bind.Document) engine.Value
	row     []engine.Value
	filter  *engine.Expr // nil without WHERE
	star    bool
	names   []string
	outputs []*engine.Expr
	data    []byte
}

// NewTransform compiles SELECT items [WHERE condition], whose columns are a record's fields.
func NewTransform(text string) (*Transform, error) {
	plan, star, err := sql.CompileTransform(text)
	if err != nil {
		return nil, err
	}
	t, binder := &Transform{star: star, row: make([]engine.Value, len(plan.GetInputs()))}, bind.New(schema.Secrets{})
	for _, in := range plan.GetInputs() {
		t.inputs = append(t.inputs, input(binder, in.GetPath()))
	}
	if plan.GetFilter() != nil {
		if t.filter, err = engine.NewExpr(plan.GetFilter()); err != nil {
			return nil, err
		}
	}
	for _, output := range plan.GetOutputs() {
		expr, err := engine.NewExpr(output.GetExpr())
		if err != nil {
			return nil, err
		}
		t.names, t.outputs = append(t.names, output.GetName()), append(t.outputs, expr)
	}
	return t, nil
}

// input reads a field. As in a query of events, data is the whole record, unless it has a field of that name.
func input(binder *bind.Binder, path []string) func(*bind.Document) engine.Value {
	field := binder.JSONPath(path)
	if !strings.EqualFold(path[0], "data") {
		return field
	}
	whole := binder.JSONPath(path[1:])
	return func(record *bind.Document) engine.Value {
		if record.Has(path[0]) {
			return field(record)
		}
		return whole(record)
	}
}

// Apply returns what a well-formed record becomes, which is valid until the next call, or nil if WHERE
// leaves it out. The time is that of the column _time, and zero if there is none.
func (t *Transform) Apply(record []byte) (data []byte, at time.Time, err error) {
	t.record.Reset(record)
	for i, read := range t.inputs {
		t.row[i] = read(&t.record)
	}
	if t.filter != nil {
		if verdict := t.filter.Eval(t.row); verdict.Failed() {
			return nil, at, errors.New("WHERE failed: " + verdict.Text())
		} else if !verdict.IsTrue() {
			return nil, at, nil
		}
	}
	switch {
	case t.star && len(t.outputs) == 0:
		return record, at, nil
	case t.star && !t.record.IsObject():
		return nil, at, errors.New("the record is not an object, so * cannot go with other columns")
	}
	t.data = append(t.data[:0], '{')
	if t.star {
		for name, value := range t.record.Members() {
			if !slices.ContainsFunc(t.names, func(own string) bool { return strings.EqualFold(own, name) }) {
				t.data = append(t.member(name), value...)
			}
		}
	}
	for i, name := range t.names {
		value := t.outputs[i].Eval(t.row)
		if name == schema.TimeColumn && !value.IsNull() {
			value = engine.Cast(value, schema.Time)
		}
		switch {
		case value.Failed():
			return nil, at, fmt.Errorf("the column %s failed: %s", name, value.Text())
		case name != schema.TimeColumn:
			t.data = engine.AppendJSON(t.member(name), value)
		case !value.IsNull():
			at = value.Time()
		}
	}
	if t.data = append(t.data, '}'); len(t.data) > engine.MaxValueBytes { // It may have been cut short.
		return nil, at, fmt.Errorf("%w: the limit is %d MiB", event.ErrTooLarge, event.MaxSize>>20)
	}
	return t.data, at, nil
}

// member returns the data with the start of another member.
func (t *Transform) member(name string) []byte {
	if len(t.data) > 1 {
		t.data = append(t.data, ',')
	}
	return append(event.AppendString(t.data, name), ':')
}

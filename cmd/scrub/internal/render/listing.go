package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scrub/scrub/internal/rowjson"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A Listing is a list of things, such as hosts, that prints in every format as a query's rows do.
type Listing struct {
	columns []*scrubv1.ResultColumn
	rows    []*scrubv1.Row
	// mostShown, if set, is how many of a list's elements a table shows.
	mostShown int
}

// NewListing returns an empty listing with the given columns.
func NewListing(columns ...string) *Listing {
	l := &Listing{}
	for _, name := range columns {
		l.columns = append(l.columns, &scrubv1.ResultColumn{Name: name})
	}
	return l
}

// Add appends a row, which has a value for each column. Nil is NULL.
func (l *Listing) Add(values ...*scrubv1.Value) {
	row := &scrubv1.Row{Values: make(map[string]*scrubv1.Value, len(values))}
	for i, v := range values {
		row.Values[l.columns[i].GetName()] = v
		switch v.GetKind().(type) {
		case *scrubv1.Value_Int:
			l.columns[i].Kind = schema.Int
		case *scrubv1.Value_Time:
			l.columns[i].Kind = schema.Time
		}
	}
	l.rows = append(l.rows, row)
}

// Len returns the number of rows.
func (l *Listing) Len() int { return len(l.rows) }

// Write prints the listing.
func (l *Listing) Write(out Output, format Format) error {
	rows := l.rows
	if format == Table {
		rows = make([]*scrubv1.Row, len(l.rows))
		for i, row := range l.rows {
			rows[i] = &scrubv1.Row{Values: map[string]*scrubv1.Value{}}
			for name, v := range row.GetValues() {
				rows[i].Values[name] = Text(l.brief(v))
			}
		}
	}
	return newRowWriter(out, format, layout{columns: l.columns, named: true}).write(&scrubv1.Result{Rows: rows})
}

func (l *Listing) brief(v *scrubv1.Value) string {
	all := v.GetList().GetValues()
	if l.mostShown == 0 || len(all) <= l.mostShown {
		return informal(v)
	}
	shown := &scrubv1.Value{Kind: &scrubv1.Value_List{List: &scrubv1.ValueList{Values: all[:l.mostShown]}}}
	return fmt.Sprintf("%s and %d more", informal(shown), len(all)-l.mostShown)
}

// informal drops what a query's table must keep: quotes, fractions of seconds, the word NULL.
func informal(v *scrubv1.Value) string {
	var parts []string
	switch k := v.GetKind().(type) {
	case nil:
	case *scrubv1.Value_List:
		for _, element := range k.List.GetValues() {
			parts = append(parts, informal(element))
		}
	case *scrubv1.Value_Map:
		for _, key := range slices.Sorted(maps.Keys(k.Map.GetValues())) {
			parts = append(parts, key+"="+informal(k.Map.GetValues()[key]))
		}
	case *scrubv1.Value_Time:
		return readable(Time(&timestamppb.Timestamp{Seconds: k.Time.GetSeconds()}), floatDigits)
	case *scrubv1.Value_Duration:
		return Span(k.Duration.AsDuration())
	default:
		return strings.Join(strings.Fields(rowjson.Text(v)), " ")
	}
	return strings.Join(parts, ", ")
}

// Text returns s as a value.
func Text(s string) *scrubv1.Value { return &scrubv1.Value{Kind: &scrubv1.Value_String_{String_: s}} }

// Int returns n as a value.
func Int(n int64) *scrubv1.Value { return &scrubv1.Value{Kind: &scrubv1.Value_Int{Int: n}} }

// Time returns t as a value, which is NULL if t is nil.
func Time(t *timestamppb.Timestamp) *scrubv1.Value {
	if t == nil {
		return nil
	}
	return &scrubv1.Value{Kind: &scrubv1.Value_Time{Time: t}}
}

// Duration returns d as a value, which is NULL if d is nil.
func Duration(d *durationpb.Duration) *scrubv1.Value {
	if d == nil {
		return nil
	}
	return &scrubv1.Value{Kind: &scrubv1.Value_Duration{Duration: d}}
}

// TextList returns texts as a value.
func TextList(texts []string) *scrubv1.Value {
	list := &scrubv1.ValueList{}
	for _, s := range texts {
		list.Values = append(list.Values, Text(s))
	}
	return &scrubv1.Value{Kind: &scrubv1.Value_List{List: list}}
}

// TextMap returns texts as a value.
func TextMap(texts map[string]string) *scrubv1.Value {
	m := &scrubv1.ValueMap{Values: map[string]*scrubv1.Value{}}
	for key, s := range texts {
		m.Values[key] = Text(s)
	}
	return &scrubv1.Value{Kind: &scrubv1.Value_Map{Map: m}}
}

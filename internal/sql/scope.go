package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// scope holds the columns that a query may name: those of every build and method that it can read.
type scope struct {
	stream string
	// qualifier is the stream's alias or else its name, which may come before a column.
	qualifier string
	aliased   bool
	// selected lists the aliases in the SELECT list, for messages.
	selected []string
	tables   []*table
	// secretNames are the names that any of the hosts adds to the default ones.
	secretNames []string
	// ruledOut lists the methods whose columns the conditions on method exclude.
	ruledOut []*scrubv1.Variant
	// joined is set for a join, and for each of its streams. sides are the scopes of those streams.
	joined bool
	sides  []*scope
}

// table is a set of columns that come and go together.
type table struct {
	columns []*scrubv1.Field
	schema  *scrubv1.StreamSchema // nil for the columns that every stream has
	method  string                // of a variant
	host    *scrubv1.HostInfo     // one that has these columns, for messages
	// In a join, side is the stream that the columns belong to, and prefix is how to say so.
	side   int
	prefix string
}

// add brings in the columns of a schema and of some of its variants.
func (s *scope) add(stream *scrubv1.StreamSchema, variants []*scrubv1.Variant, host *scrubv1.HostInfo) {
	s.tables = append(s.tables, &table{columns: stream.GetColumns(), schema: stream, host: host})
	for _, v := range variants {
		s.tables = append(s.tables, &table{columns: v.GetColumns(), schema: stream, method: v.GetMethod(), host: host})
	}
	for _, name := range stream.GetSecretNames() {
		if !slices.Contains(s.secretNames, name) {
			s.secretNames = append(s.secretNames, name)
		}
	}
}

func (s *scope) isSecret(key string) bool { return schema.NewSecrets(s.secretNames).Has(key) }

// shape is the type that a path has in one table.
type shape struct {
	*scrubv1.Type
	table *table
}

// innermost is the type inside any number of lists.
func (s shape) innermost() *scrubv1.Type {
	t := s.Type
	for t.GetKind() == schema.List {
		t = t.GetElement()
	}
	return t
}

// fields returns the fields of a struct, or of the structs in a list.
func (s shape) fields() []*scrubv1.Field {
	t, structs := s.innermost(), s.table.schema.GetStructs()
	if t.GetKind() != schema.Struct || int(t.GetStructIndex()) >= len(structs) {
		return nil
	}
	return structs[t.GetStructIndex()].GetFields()
}

// String names the type as far as two tables must agree on it.
func (s shape) String() string {
	if s.GetKind() == schema.List {
		return "list of " + schema.KindName(s.innermost().GetKind())
	}
	return schema.KindName(s.GetKind())
}

// match is the outcome of looking up one step of a path.
type match struct {
	// name is the step as the schemas spell it.
	name   string
	shapes []shape
	secret bool
}

func (m *match) addField(fields []*scrubv1.Field, name string, in *table, wrap func(*scrubv1.Type) *scrubv1.Type) {
	i := slices.IndexFunc(fields, func(f *scrubv1.Field) bool { return f.GetName() == name })
	if i < 0 {
		i = slices.IndexFunc(fields, func(f *scrubv1.Field) bool { return strings.EqualFold(f.GetName(), name) })
	}
	if i < 0 {
		return
	}
	if len(m.shapes) == 0 {
		m.name = fields[i].GetName()
	}
	m.shapes = append(m.shapes, shape{wrap(fields[i].GetType()), in})
	m.secret = m.secret || fields[i].GetSecret()
}

func same(t *scrubv1.Type) *scrubv1.Type { return t }

// listOf is the type of a step through a list, which gives one flat list.
func listOf(t *scrubv1.Type) *scrubv1.Type {
	return &scrubv1.Type{Kind: schema.List, Element: shape{Type: t}.innermost()}
}

func (s *scope) column(name string) (m match) {
	for _, t := range s.tables {
		m.addField(t.columns, name, t, same)
	}
	return m
}

// step looks up a field or a key in each of parents. In a list it looks in the elements.
func (s *scope) step(parents []shape, name string) match {
	m := match{name: name}
	keyed := false
	for _, parent := range parents {
		wrap := same
		if parent.GetKind() == schema.List {
			wrap = listOf
		}
		switch t := parent.innermost(); t.GetKind() {
		case schema.Struct:
			m.addField(parent.fields(), name, parent.table, wrap)
		case schema.Map:
			m.shapes, keyed = append(m.shapes, shape{wrap(t.GetElement()), parent.table}), true
		case schema.Dynamic:
			m.shapes, keyed = append(m.shapes, shape{wrap(t), parent.table}), true
		}
	}
	if keyed {
		m.name, m.secret = name, m.secret || s.isSecret(name)
	}
	return m
}

// visible lists the names of the fields that are not secret in any of the sets, in order, once each.
func visible(sets [][]*scrubv1.Field) (names []string) {
	skip := map[string]bool{}
	fields := slices.Concat(sets...)
	for _, f := range fields {
		if f.GetSecret() {
			skip[strings.ToLower(f.GetName())] = true
		}
	}
	for _, f := range fields {
		if lower := strings.ToLower(f.GetName()); !skip[lower] {
			names, skip[lower] = append(names, f.GetName()), true
		}
	}
	return names
}

// columnNames lists the columns of the tables that keep accepts.
func (s *scope) columnNames(keep func(*table) bool) []string {
	var sets [][]*scrubv1.Field
	for _, t := range s.tables {
		if keep(t) {
			sets = append(sets, t.columns)
		}
	}
	return visible(sets)
}

func fieldNames(shapes []shape) []string {
	sets := make([][]*scrubv1.Field, len(shapes))
	for i, s := range shapes {
		sets[i] = s.fields()
	}
	return visible(sets)
}

// conflict explains two shapes of one path that disagree, if there are any, and how to keep only one.
func conflict(path string, shapes []shape) (message, hint string) {
	a := shapes[0]
	i := slices.IndexFunc(shapes, func(b shape) bool { return a.String() != b.String() })
	if i < 0 {
		return "", ""
	}
	b := shapes[i]
	column, here, there := schema.HostColumn, a.table.host.GetName(), shapes[i].table.host.GetName()
	switch {
	case a.table.method != b.table.method && a.table.method != "" && b.table.method != "":
		column, here, there = methodColumn, a.table.method, b.table.method
	case a.table.host.GetService() != b.table.host.GetService():
		column, here, there = schema.ServiceColumn, a.table.host.GetService(), b.table.host.GetService()
	default:
		if label := differingLabel(a.table.host, b.table.host); label != "" {
			column = schema.LabelsColumn + "[" + quote(label) + "]"
			here, there = a.table.host.GetLabels()[label], b.table.host.GetLabels()[label]
		}
	}
	clause := "WHERE"
	if a.table.side > 0 {
		clause = "ON"
	}
	return fmt.Sprintf("%s is %s where %s is %s, but %s where it is %s", path, a, column, quote(here), b, quote(there)),
		fmt.Sprintf("narrow the query: add %s = %s to %s", a.table.prefix+column, quote(here), clause)
}

// differingLabel picks a label that tells two builds apart, by choice one that names a version.
func differingLabel(a, b *scrubv1.HostInfo) string {
	for _, label := range []string{"version", "build", "release", "revision", "commit", "track"} {
		if value, ok := a.GetLabels()[label]; ok && value != b.GetLabels()[label] {
			return label
		}
	}
	return ""
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

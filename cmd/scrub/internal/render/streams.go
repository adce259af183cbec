package render

import (
	"path"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Streams lists each stream once, however many schemas it has. Those of one name must be adjacent.
func Streams(streams []*scrubv1.FleetStream) *Listing {
	listing := NewListing("stream", "hosts", "services", "problems")
	for len(streams) > 0 {
		name := streams[0].GetSchema().GetName()
		var hosts int64
		var services, problems []string
		for ; len(streams) > 0 && streams[0].GetSchema().GetName() == name; streams = streams[1:] {
			hosts += int64(streams[0].GetHosts())
			services = append(services, streams[0].GetServices()...)
			if problem := streams[0].GetSchema().GetError(); problem != "" {
				problems = append(problems, problem)
			}
		}
		listing.Add(Text(name), Int(hosts), TextList(sortedSet(services)), TextList(sortedSet(problems)))
	}
	return listing
}

func sortedSet(s []string) []string { return slices.Compact(slices.Sorted(slices.Values(s))) }

// Columns lists the columns in all the schemas of one stream, with nested fields by their paths.
func Columns(streams []*scrubv1.FleetStream) *Listing {
	listing := NewListing("column", "type", "only", "description")
	listing.mostShown = 3
	set := columnSet{byKey: map[columnKey]*column{}}
	var services []string
	for _, s := range streams {
		if s.GetSchema().GetError() == "" {
			services = append(services, s.GetServices()...)
			set.addSchema(s)
		}
	}
	if len(services) == 0 {
		return listing
	}
	services = sortedSet(services)
	set.addFields(origin{services: services}, "", schema.SystemColumns(), nil)

	// Columns that only some methods have follow the others, with their relatives.
	slices.SortStableFunc(set.columns, func(a, b *column) int { return strings.Compare(a.sortKey(), b.sortKey()) })
	methods := len(sortedSet(set.methods))
	for _, c := range set.columns {
		only := sortedSet(c.methods)
		if len(only) == methods {
			only = nil
		}
		if have := sortedSet(c.services); len(only) == 0 && len(have) < len(services) {
			only = have
		}
		listing.Add(Text(c.path), Text(c.kind), TextList(only), Text(c.doc))
	}
	return listing
}

type column struct {
	columnKey
	doc               string
	services, methods []string
}

type columnKey struct{ path, kind string }

func (c *column) sortKey() string {
	if len(c.methods) == 0 {
		return ""
	}
	return c.path
}

// An origin is where some fields were found.
type origin struct {
	structs  []*scrubv1.StructType
	services []string
	method   string
}

// A columnSet holds each pair of path and type once, in the order first seen.
type columnSet struct {
	columns []*column
	byKey   map[columnKey]*column
	methods []string
}

func (s *columnSet) addSchema(stream *scrubv1.FleetStream) {
	from := origin{structs: stream.GetSchema().GetStructs(), services: stream.GetServices()}
	s.addFields(from, "", stream.GetSchema().GetColumns(), nil)
	for _, variant := range stream.GetSchema().GetVariants() {
		from.method = path.Base(variant.GetMethod())
		s.methods = append(s.methods, from.method)
		s.addFields(from, "", variant.GetColumns(), nil)
	}
}

// addFields spells out each struct type once below a top-level column, which
// ends cycles and keeps the listing no longer than the schema.
func (s *columnSet) addFields(from origin, prefix string, fields []*scrubv1.Field, spelled map[uint32]bool) {
	for _, f := range fields {
		if prefix == "" {
			spelled = map[uint32]bool{}
		}
		name := prefix + f.GetName()
		if f.GetSecret() {
			s.add(from, columnKey{name, "secret"}, f.GetDoc())
			continue
		}
		s.add(from, columnKey{name, typeName(f.GetType())}, f.GetDoc())
		t := f.GetType()
		for t.GetKind() == schema.List {
			t = t.GetElement()
		}
		if i := t.GetStructIndex(); t.GetKind() == schema.Struct && int(i) < len(from.structs) && !spelled[i] {
			spelled[i] = true
			s.addFields(from, name+".", from.structs[i].GetFields(), spelled)
		}
	}
}

func (s *columnSet) add(from origin, key columnKey, doc string) {
	c := s.byKey[key]
	if c == nil {
		c = &column{columnKey: key, doc: doc}
		s.columns = append(s.columns, c)
		s.byKey[key] = c
	}
	c.services = append(c.services, from.services...)
	if from.method != "" {
		c.methods = append(c.methods, from.method)
	}
}

func typeName(t *scrubv1.Type) string {
	if t.GetElement() == nil {
		return schema.KindName(t.GetKind())
	}
	return schema.KindName(t.GetKind()) + " of " + typeName(t.GetElement())
}

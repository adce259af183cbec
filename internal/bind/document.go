package bind

import (
	"iter"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// A Document is one JSON value that any number of paths read. An object is scanned once, and only as
// far as the last member that is asked for. One goroutine uses it at a time, and may reuse it.
type Document struct {
	cursor
	passed []jsonMember // by the cursor
}

type jsonMember struct{ name, value string }

// Reset points d at well-formed JSON, which must not change while d or a value read from it is in use.
func (d *Document) Reset(data []byte) {
	doc := raw.String(data)
	d.cursor, d.passed = cursor{doc: doc[skipSpace(doc, 0):]}, d.passed[:0]
}

// IsObject reports whether the document is an object.
func (d *Document) IsObject() bool { return len(d.doc) > 0 && d.doc[0] == '{' }

// Members yields the names and the JSON of an object's members, as they are: secrets are not hidden.
func (d *Document) Members() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for c := (cursor{doc: d.doc}); d.IsObject(); {
			if name, value, ok := c.member(); !ok || !yield(name, value) {
				return
			}
		}
	}
}

// Has reports whether the document is an object with a member of this name, in any case.
func (d *Document) Has(name string) bool {
	if !d.IsObject() {
		return false
	}
	_, value := d.find(name)
	return value != ""
}

// find is the function of that name, for the document's own members.
func (d *Document) find(want string) (name, value string) {
	for i := range d.passed {
		if m := &d.passed[i]; m.name == want {
			return m.name, m.value
		}
	}
	for {
		name, value, ok := d.member()
		if !ok {
			break
		}
		if d.passed = append(d.passed, jsonMember{name, value}); name == want {
			return name, value
		}
	}
	for i := range d.passed {
		if m := &d.passed[i]; strings.EqualFold(m.name, want) {
			return m.name, m.value
		}
	}
	return "", ""
}

// JSONPath returns the way to read path from documents, which is safe for concurrent use. A scalar
// that lies in objects alone is read without allocating, unless it has escapes.
func (b *Binder) JSONPath(path []string) func(*Document) engine.Value {
	guarded := slices.ContainsFunc(path, func(step string) bool { return b.secrets.Has(step) || schema.HoldsURL(step) })
	general := func(value string, rest []string) engine.Value {
		r := reader{Binder: b}
		return r.jsonValue(value, rest)
	}
	if guarded || len(path) == 0 {
		return func(d *Document) engine.Value { return general(d.doc, path) }
	}
	return func(d *Document) engine.Value {
		if !d.IsObject() {
			return general(d.doc, path)
		}
		name, value := d.find(path[0])
		for i := 1; value != ""; i++ {
			switch {
			case name != path[i-1] && b.secrets.Has(name): // Case can set a word apart, as in userPin.
				return engine.Value{}
			case i == len(path) && value[0]|0x20 != '{':
				return jsonScalar(value)
			case i == len(path) || value[0] != '{':
				return general(value, path[i:])
			}
			name, value = find(value, path[i])
		}
		return engine.Value{}
	}
}

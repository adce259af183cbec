package bind

import (
	"iter"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/jsonscan"
	"github.com/scrub/scrub/internal/schema"
)

// A Document is one JSON value that any number of paths read. An object is scanned once, and only as
// far as the last member that is asked for. One goroutine uses it at a time, and may reuse it.
type Document struct {
	doc    string
	cursor jsonscan.Cursor
	passed []jsonMember // by the cursor
}

type jsonMember struct{ name, value string }

// Reset points d at well-formed JSON, which must not change while d or a value read from it is in use.
func (d *Document) Reset(data []byte) {
	d.doc, d.passed = jsonscan.Trim(raw.String(data)), d.passed[:0]
	d.cursor = jsonscan.In(d.doc)
}

// IsObject reports whether the document is an object.
func (d *Document) IsObject() bool { return len(d.doc) > 0 && d.doc[0] == '{' }

// Members yields the names and the JSON of an object's members, as they are: secrets are not hidden.
func (d *Document) Members() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for c := jsonscan.In(d.doc); d.IsObject(); {
			if name, value, ok := c.Member(); !ok || !yield(name, value) {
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

// find is jsonscan.Find for the document's own members.
func (d *Document) find(want string) (name, value string) {
	for i := range d.passed {
		if m := &d.passed[i]; m.name == want {
			return m.name, m.value
		}
	}
	for {
		name, value, ok := d.cursor.Member()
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
	p := b.jsonPath(path)
	return func(d *Document) engine.Value {
		if !p.isQuick(d.doc) {
			return p.general(d.doc, 0)
		}
		return p.below(d.find(path[0]))
	}
}

// rawMessage is JSONPath for the content of a json.RawMessage, which may be malformed.
func (b *Binder) rawMessage(path []string) func([]byte) engine.Value {
	p := b.jsonPath(path)
	return func(data []byte) engine.Value {
		switch doc, fault := checkJSON(data); {
		case doc == "":
			return fault
		case !p.isQuick(doc):
			return p.general(doc, 0)
		default:
			return p.below(jsonscan.Find(doc, path[0]))
		}
	}
}

type jsonPath struct {
	*Binder
	steps []string
	// plain is set if there are steps, and none is a secret or holds URLs.
	plain bool
}

func (b *Binder) jsonPath(steps []string) *jsonPath {
	guarded := slices.ContainsFunc(steps, func(step string) bool { return b.secrets.Has(step) || schema.HoldsURL(step) })
	return &jsonPath{b, steps, len(steps) > 0 && !guarded}
}

func (p *jsonPath) isQuick(doc string) bool { return p.plain && doc != "" && doc[0] == '{' }

// general reads the rest of the path from a value that some steps have led to.
func (p *jsonPath) general(value string, taken int) engine.Value {
	r := reader{Binder: p.Binder}
	return r.jsonValue(value, p.steps[taken:])
}

// below reads the rest of a plain path, given the member that its first step found.
func (p *jsonPath) below(name, value string) engine.Value {
	for i := 1; value != ""; i++ {
		switch {
		case name != p.steps[i-1] && p.secrets.Has(name): // Case can set a word apart, as in userPin.
			return engine.Value{}
		case i == len(p.steps) && value[0]|0x20 != '{':
			return jsonScalar(value)
		case i == len(p.steps) || value[0] != '{':
			return p.general(value, i)
		}
		name, value = jsonscan.Find(value, p.steps[i])
	}
	return engine.Value{}
}

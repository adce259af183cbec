package bind

import (
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/jsonscan"
	"github.com/scrub/scrub/internal/schema"
)

// element reads one element of a list. If it is a pair with a secret label, its value is NULL.
func (r *reader) element(path []string, read func(path []string) engine.Value) engine.Value {
	if len(path) == 0 {
		return r.hidePair(read(nil))
	}
	v := read(path)
	if schema.RoleOf(path[0]) != schema.Labelled || v.IsNull() {
		return v
	}
	for i := range schema.Labels {
		before := r.steps
		label := read(schema.Labels[i : i+1])
		if label.Failed() {
			return label
		} else if r.secretLabel(label, v) {
			return engine.Value{}
		}
		r.steps = max(before, r.steps-2) // Looking for a label that is text is no part of the value.
	}
	return v
}

func (b *Binder) secretLabel(label, value engine.Value) bool {
	return (label.Kind() == schema.String || label.Kind() == schema.Bytes) && b.secrets.HasLabel(label.Text(), value.IsNumber())
}

// hidePair takes the value out of a record, or a list of two strings, whose label is secret.
func (b *Binder) hidePair(v engine.Value) engine.Value {
	switch v.Kind() {
	case schema.Map:
		for key, part := range v.Entries() {
			if schema.RoleOf(key) == schema.Label && b.secretLabel(part, engine.Value{}) {
				v = b.withoutLabelled(v, part)
			}
		}
	case schema.List:
		two := make([]engine.Value, 0, 3)
		for part := range v.Elements() {
			if two = append(two, part); len(two) > 2 {
				break
			}
		}
		if len(two) == 2 && (two[1].Kind() == schema.String || two[1].Kind() == schema.Bytes) && b.secretLabel(two[0], two[1]) {
			var list engine.ListBuilder
			list.Add(two[0])
			list.Add(engine.Value{})
			return list.Value()
		}
	}
	return v
}

func (b *Binder) withoutLabelled(pair, label engine.Value) engine.Value {
	var o object
	for key, part := range pair.Entries() {
		if schema.RoleOf(key) == schema.Labelled && b.secretLabel(label, part) {
			part = engine.Value{}
		}
		if !o.add(key, part) {
			break
		}
	}
	return o.value()
}

// maskPair is hidePair for an element of a JSON array. One with no secret label stays as it is spelled.
func (b *Binder) maskPair(element string) string {
	secret := func(label string) bool {
		return label != "" && label[0] == '"' && b.secrets.Has(jsonscan.Unquote(label))
	}
	c, found := jsonscan.In(element), false
	switch element[0] {
	case '[':
		first, _ := c.Element()
		found = secret(first)
	case '{':
		for name, value, ok := c.Member(); ok && !found; name, value, ok = c.Member() {
			found = schema.RoleOf(name) == schema.Label && secret(value)
		}
	}
	if !found {
		return element
	}
	r := reader{Binder: b}
	switch whole := r.jsonValue(element, nil); {
	case whole.Failed():
		return "null"
	case b.hidePair(whole).Text() != whole.Text():
		return string(engine.AppendJSON(nil, b.hidePair(whole)))
	}
	return element
}

// Package diff compares two answers field by field, and learns which fields of
// an endpoint are noise.
//
// JSON and protobuf are both seen as a lazy tree of [Value]s, so a part whose
// bytes are the same on both sides is never decoded. Values that appear in a
// [Field] have their secrets masked.
package diff

import "fmt"

const (
	// maxDepth bounds the walk. Below it, parts are compared by their bytes.
	maxDepth = 100
	// maxFields bounds what one comparison returns. One more Field, which no
	// noise covers, stands for the rest.
	maxFields  = 200
	moreFields = "(more fields)"
)

// Kind is the way in which a field differs.
type Kind uint8

// The kinds are bits, so that noise can hold a set of them.
const (
	Changed   Kind = 1 << iota // another value of the same type
	Retyped                    // a value of another type
	Missing                    // only in the old answer
	Added                      // only in the new answer
	Reordered                  // a list with its elements in another order
)

func (k Kind) String() string {
	switch k {
	case Changed:
		return "changed"
	case Retyped:
		return "retyped"
	case Missing:
		return "missing"
	case Added:
		return "added"
	case Reordered:
		return "reordered"
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// MarshalText gives the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// Field is one difference. Those that share a Pattern and a Kind are told once,
// by their first example.
type Field struct {
	// Path is where the example is: "items.2.price". It is [WholeBody] for the
	// body itself, and starts with "[n]" in the nth message of a stream.
	Path string `json:"path"`
	// Pattern is Path with "*" for list indexes and for keys that look like
	// ids, as --ignore takes it.
	Pattern string `json:"pattern"`
	Kind    Kind   `json:"kind"`
	// Was and Now are the values as JSON, masked and cut short. One is empty
	// when the field is absent on that side.
	Was   string `json:"was,omitempty"`
	Now   string `json:"now,omitempty"`
	Count int    `json:"count"`
}

// String tells the difference in a line.
func (f Field) String() string {
	switch f.Kind {
	case Missing:
		return fmt.Sprintf("%s: missing, was %s", f.Path, f.Was)
	case Added:
		return fmt.Sprintf("%s: added, now %s", f.Path, f.Now)
	case Reordered:
		return f.Path + ": reordered"
	}
	return fmt.Sprintf("%s: %s -> %s", f.Path, f.Was, f.Now)
}

// Value is a body or a part of one. [HTTP], [Message] and [Stream] make them.
type Value interface {
	shape() shape
	// same reports cheaply whether other is surely equal. False says nothing.
	same(other Value) bool
	// key is equal for two scalars of one shape just when their values are.
	key() string
	// text is a scalar as JSON.
	text() string
	members() []member
	items() []Value
	// zero is what this field's absence means, or nil if absence is a state of
	// its own.
	zero() Value
}

type shape uint8

const (
	shapeNull shape = iota
	shapeBool
	shapeNumber
	shapeString
	shapeOpaque
	shapeObject
	shapeList
	shapeStream
)

// member is a named part of an object.
type member struct {
	name  string
	value Value
	// hidden marks a value that must not be shown, whatever its name.
	hidden bool
}

// walker holds the state of one comparison.
type walker struct {
	rules  *rules
	path   path
	fields []Field
	index  map[fieldKey]int // into fields
	// learning leaves values out, as only the places matter.
	learning bool
	// While probing, a difference is not reported. It sets differs, which ends the walk.
	probing, differs bool
}

type fieldKey struct {
	pattern string
	kind    Kind
}

// compare walks two values at w.path. Either may be nil, for absent.
func (w *walker) compare(was, now Value) {
	if was == nil {
		was = now.zero()
	} else if now == nil {
		now = was.zero()
	}
	if w.differs || was != nil && now != nil && was.same(now) || w.rules.ignores(&w.path) {
		return
	}
	switch {
	case now == nil:
		w.report(Missing, was, nil)
	case was == nil:
		w.report(Added, nil, now)
	case was.shape() != now.shape():
		w.report(Retyped, was, now)
	case was.shape() < shapeObject:
		if !w.rules.covers(w.path.pattern(), Changed) && was.key() != now.key() {
			w.report(Changed, was, now)
		}
	case len(w.path.steps) >= maxDepth:
		w.report(Changed, was, now)
	case was.shape() == shapeObject:
		w.compareMembers(membersToCompare(was, now))
	default:
		w.compareLists(was, now)
	}
}

func membersToCompare(was, now Value) (_, _ []member) {
	if a, ok := asMessage(was); ok {
		if b, ok := asMessage(now); ok {
			return unlikeMembers(&a, &b)
		}
	}
	return was.members(), now.members()
}

func (w *walker) compareMembers(was, now []member) {
	for len(was) > 0 && len(now) > 0 && was[0].name == now[0].name {
		if !was[0].value.same(now[0].value) {
			w.compareAt(was[0].step(), was[0].value, now[0].value)
		}
		was, now = was[1:], now[1:]
	}
	if len(was) == 0 && len(now) == 0 {
		return
	}
	before, after := byName(was), byName(now)
	for _, m := range was {
		if v, ok := before[m.name]; ok {
			w.compareAt(m.step(), v, after[m.name])
			delete(before, m.name)
			delete(after, m.name)
		}
	}
	for _, m := range now {
		if v, ok := after[m.name]; ok {
			w.compareAt(m.step(), nil, v)
			delete(after, m.name)
		}
	}
}

// byName indexes members. Of two with one name the last wins, as in most
// JSON decoders.
func byName(members []member) map[string]Value {
	values := make(map[string]Value, len(members))
	for _, m := range members {
		values[m.name] = m.value
	}
	return values
}

func (w *walker) compareAt(s step, was, now Value) {
	w.path.push(s)
	w.compare(was, now)
	w.path.pop()
}

func (w *walker) report(kind Kind, was, now Value) {
	if w.rules.covers(w.path.pattern(), kind) {
		return
	}
	if w.differs = w.probing; w.differs {
		return
	}
	key := fieldKey{string(w.path.pattern()), kind}
	if _, ok := w.index[key]; !ok && !w.learning && len(w.fields) >= maxFields {
		key = fieldKey{moreFields, Changed}
	}
	if i, ok := w.index[key]; ok {
		w.fields[i].Count++
		return
	}
	if w.index == nil {
		w.index = map[fieldKey]int{}
	}
	w.index[key] = len(w.fields)
	f := Field{Pattern: key.pattern, Kind: kind, Count: 1}
	if key.pattern == moreFields {
		f.Path, f.Was, f.Now = moreFields, "…", "…"
	} else if !w.learning {
		f.Path = w.path.String()
		f.Was, f.Now = w.showPair(was, now)
	}
	w.fields = append(w.fields, f)
}

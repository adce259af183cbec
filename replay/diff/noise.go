package diff

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// maxNoise bounds the patterns learned for one endpoint. Past it, differences
// are reported rather than hidden.
const maxNoise = 1000

// Why says how a field came to be ignored.
type Why string

// The reasons for ignoring a field.
const (
	ByUser         Why = "--ignore"
	Redacted       Why = "redacted"
	VariedBefore   Why = "varies in the recordings"
	VariesBaseline Why = "varies at the baseline"
)

// Ignored is an entry in the list of what was not compared.
type Ignored struct {
	Pattern string `json:"pattern"`
	// What is "value", "type", "presence", "order", several of those joined by
	// commas, or "all".
	What string `json:"what"`
	Why  Why    `json:"why"`
}

// Noise is what to ignore in the answers of one endpoint. The zero value
// ignores nothing. It is safe for concurrent use.
//
// What is learned is as narrow as what was seen. A field whose value varies
// must still be there, with the same type, and a list whose order varies must
// still hold the same elements.
type Noise struct {
	mu    sync.Mutex // serialises changes; readers take a snapshot
	rules atomic.Pointer[rules]
}

// rules is an immutable snapshot of a Noise.
type rules struct {
	patterns []reasonedPattern
	learned  map[string]lesson
}

type reasonedPattern struct {
	Pattern
	why Why
}

type lesson struct {
	kinds Kind
	why   Why
}

var noRules rules

func (n *Noise) snapshot() *rules { return cmp.Or(n.rules.Load(), &noRules) }

func (r *rules) ignores(p *path) bool {
	for i := range r.patterns {
		if matches(r.patterns[i].parts, p.fieldSteps()) {
			return true
		}
	}
	return false
}

// hides reports whether p is a field that was redacted from the recordings.
func (r *rules) hides(p *path) bool {
	return slices.ContainsFunc(r.patterns, func(q reasonedPattern) bool {
		return q.why == Redacted && matches(q.parts, p.fieldSteps())
	})
}

func (r *rules) covers(pattern []byte, kind Kind) bool {
	return r.learned[string(pattern)].kinds&kind != 0
}

// Compare returns the differences between two answers that are not noise.
func (n *Noise) Compare(was, now Value) []Field { return n.walk(was, now, false) }

// paths spares each comparison the growing of its own.
var paths = sync.Pool{New: func() any { return new(path) }}

func (n *Noise) walk(was, now Value, learning bool) []Field {
	p := paths.Get().(*path)
	w := walker{rules: n.snapshot(), path: *p, learning: learning}
	w.compare(was, now)
	*p = w.path
	paths.Put(p)
	return w.fields
}

// Ignore leaves out all that p picks.
func (n *Noise) Ignore(p Pattern, why Why) {
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.snapshot()
	if len(old.patterns) >= maxNoise && why != ByUser ||
		slices.ContainsFunc(old.patterns, func(q reasonedPattern) bool { return q.text == p.text && q.why == why }) {
		return
	}
	n.rules.Store(&rules{append(slices.Clip(old.patterns), reasonedPattern{p, why}), old.learned})
}

// Learn takes two answers that one build gave to one request, and from now on
// ignores the ways in which they differ.
func (n *Noise) Learn(a, b Value, why Why) {
	fields := n.walk(a, b, true)
	if len(fields) == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.snapshot()
	learned := make(map[string]lesson, len(old.learned)+len(fields))
	maps.Copy(learned, old.learned)
	for _, f := range fields {
		if l, known := learned[f.Pattern]; known || len(learned) < maxNoise {
			learned[f.Pattern] = lesson{l.kinds | implied(f), cmp.Or(l.why, why)}
		}
	}
	n.rules.Store(&rules{old.patterns, learned})
}

// implied is the set of differences to expect where f was seen.
func implied(f Field) Kind {
	switch f.Kind {
	case Missing, Added:
		return Missing | Added
	case Retyped:
		return Retyped | Changed
	}
	return f.Kind
}

// Filter removes, in place, the fields that have been learned as noise since
// they were found.
func (n *Noise) Filter(fields []Field) []Field {
	r := n.snapshot()
	return slices.DeleteFunc(fields, func(f Field) bool { return r.learned[f.Pattern].kinds&f.Kind != 0 })
}

// List returns all that is ignored, sorted by pattern.
func (n *Noise) List() []Ignored {
	r := n.snapshot()
	var list []Ignored
	for _, p := range r.patterns {
		list = append(list, Ignored{p.text, "all", p.why})
	}
	for pattern, l := range r.learned {
		list = append(list, Ignored{pattern, l.what(), l.why})
	}
	slices.SortStableFunc(list, func(a, b Ignored) int { return cmp.Compare(a.Pattern, b.Pattern) })
	return list
}

func (l lesson) what() string {
	var what string
	for _, aspect := range []struct {
		kind Kind
		name string
	}{{Changed, "value"}, {Retyped, "type"}, {Missing, "presence"}, {Reordered, "order"}} {
		if l.kinds&aspect.kind != 0 {
			what += ", " + aspect.name
		}
	}
	return what[len(", "):]
}

package engine

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// A test is one term of a filter that needs no Frame. The commonest terms, a field against a
// constant, are decoded ahead of time so that they cost a load and a compare.
type test struct {
	form   form
	negate bool
	offset uintptr
	text   string
	float  float64
	// An integer x is in range if x-low, unsigned, is at most span.
	low, span uint64
	term      *node
}

type form uint8

// The forms, cheapest first, which is the order in which tests run.
const (
	floatBelow form = iota
	intInRange
	textEquals
	// textMayMatch does not settle its term. It only rules out short text that lacks what every match has.
	textMayMatch
	anyTerm
)

func newTest(term *node) test {
	general := test{form: anyTerm, term: term}
	if term.op != opCompare {
		return general
	}
	field, right := &term.args[0], &term.args[1]
	if field.field == notInPlace || right.op != opConstant {
		return general
	}
	t, c := test{offset: field.offset}, right.value
	// Each comparison that accepts "greater" is the negation of one that does not.
	accept := term.accept
	if accept&greater != 0 {
		t.negate, accept = true, ^accept&(less|equal)
	}
	switch {
	case field.layout == layoutString && c.kind == schema.String && accept == equal:
		t.form, t.text = textEquals, c.str
	case field.layout == layoutInt64 && c.kind == schema.Int && !c.big && c.Int() > math.MinInt64,
		field.layout == layoutDuration && c.kind == schema.Duration && c.Int() > math.MinInt64:
		t.form, t.low = intInRange, c.num
		if accept&less != 0 {
			t.low = 1 << 63
		}
		if t.span = c.num - t.low; accept == less {
			t.span--
		}
	case field.layout == layoutFloat64 && c.IsNumber() && accept != equal &&
		c.Float() < math.Inf(1) && Compare(c, Float(c.Float())) == 0:
		if t.form, t.float = floatBelow, c.Float(); accept&equal != 0 {
			t.float = math.Nextafter(t.float, math.Inf(1))
		}
	default:
		return general
	}
	return t
}

// maxScreenedText keeps screens quick, since their time is not measured.
const maxScreenedText = 256

// requiredText returns text that a field must contain for term to be TRUE, if term matches it with a pattern.
func requiredText(term *node) string {
	if term.op != opCall || term.fn.requires == nil || len(term.args) < 2 || term.args[0].field != layoutString {
		return ""
	}
	return term.fn.requires(constantsOf(term.args))
}

// Screen runs the terms of the filter that need no Frame, and reports whether the event passes them.
func (p *Program) Screen(ev raw.Ptr) bool { return Screens{p.tests}.Next(ev, 0) == 0 }

// Screens are the screens of several programs, which one call can run.
type Screens [][]test

// Add adds the screen of p.
func (s *Screens) Add(p *Program) { *s = append(*s, p.tests) }

// Next returns the index of the first screen, from the given one on, that the event passes. If there
// is none, it returns the number of screens.
func (s Screens) Next(ev raw.Ptr, from int) int {
screens:
	for ; uint(from) < uint(len(s)); from++ {
		for tests := s[from]; len(tests) > 0; tests = tests[1:] {
			var holds bool
			t := &tests[0]
			switch t.form {
			case floatBelow:
				holds = ev.Float64(t.offset) < t.float
			case intInRange:
				holds = uint64(ev.Int64(t.offset))-t.low <= t.span
			case textEquals:
				holds = ev.String(t.offset) == t.text
			case textMayMatch:
				holds = len(ev.String(t.offset)) > maxScreenedText || strings.Contains(ev.String(t.offset), t.text)
			default:
				holds = t.term.eval(ev, nil).IsTrue()
			}
			if holds == t.negate {
				continue screens
			}
		}
		break
	}
	return from
}

// setFilter divides the filter's terms between Screen and Stage.
func (p *Program) setFilter(filter node) {
	terms := []node{filter}
	if filter.op == opAnd {
		terms = filter.args
	}
	for i := range terms {
		switch term := &terms[i]; {
		case term.needs != NoFrame || term.value.Failed():
			p.terms, p.needs = append(p.terms, *term), max(p.needs, term.needs, AnyFrame)
			if text := requiredText(term); text != "" {
				p.tests = append(p.tests, test{form: textMayMatch, offset: term.args[0].offset, text: text})
			}
		case !term.value.IsTrue():
			p.tests = append(p.tests, newTest(term))
		}
	}
	slices.SortStableFunc(p.tests, func(a, b test) int { return cmp.Compare(a.form, b.form) })
}

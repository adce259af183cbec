package engine

import (
	"errors"
	"strings"

	"github.com/scrub/scrub/internal/schema"
)

// valueFunctions work on values of any kind, and on the parts of lists and maps. The checker types
// those that have no signature.
var valueFunctions = map[string]function{
	"IS DISTINCT FROM": define(isDistinct).withNulls(),
	"GREATEST":         define(func(a, b, _ Value) Value { return extremeOf(a, b, 1) }).withNulls(),
	"LEAST":            define(func(a, b, _ Value) Value { return extremeOf(a, b, -1) }).withNulls(),
	"ANY":              quantifier(true),
	"ALL":              quantifier(false),
	"[]":               define(subscript),
	".":                define(func(v, name, _ Value) Value { return v.Field(name.str) }),

	"cardinality":     unary(cardinality, Signature{tList, tInt}, Signature{tMap, tInt}),
	"array_to_string": define(joinElements, Signature{tList, tText, tText}),
	"typeof":          unary(func(v Value) Value { return String(schema.KindName(v.kind)) }, Signature{tAny, tText}).withNulls().cheap(),
}

func isDistinct(a, b, _ Value) Value { return Bool(Compare(a, b) != 0) }

// extremeOf returns b if it lies on the given side of a. It passes over NULL.
func extremeOf(a, b Value, side int) Value {
	switch {
	case a.IsNull():
		return b
	case b.IsNull():
		return a
	case !Comparable(a, b):
		return wrongKinds(a, "<", b)
	case Compare(b, a) == side:
		return b
	}
	return a
}

var comparisonOutcomes = map[string]outcomes{
	"=": equal, "<>": less | greater, "<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

// quantifier makes ANY, which one TRUE decides, or ALL, which one FALSE does. The arguments are a
// value, a list and the comparison's symbol.
func quantifier(decisive bool) function {
	build := func(constants []*Value) (scalar, error) {
		symbol, _ := constantAt(constants, 2)
		accept, ok := comparisonOutcomes[symbol.str]
		if !ok {
			return nil, errors.New("ANY and ALL need a comparison")
		}
		return func(v, list, _ Value) Value {
			switch list.kind {
			case tList:
				return quantify(v, list, accept, decisive, maxDepth)
			case schema.Null:
				return list
			}
			return Fail("ANY and ALL need a list, not " + schema.KindName(list.kind))
		}, nil
	}
	return function{build: build, takesNull: true}
}

func quantify(v, list Value, accept outcomes, decisive bool, depth int) Value {
	result := Bool(!decisive)
	for element := range list.Elements() {
		var outcome Value
		switch {
		case element.kind == tList && depth > 0:
			outcome = quantify(v, element, accept, decisive, depth-1)
		case element.kind == tText && (v.kind == tTime || v.kind == tDuration): // JSON holds these as text.
			outcome = accept.compare(v, castTo(element, v.kind))
		default:
			outcome = accept.compare(v, element)
		}
		if outcome.kind != tBool {
			result = unknown(result, outcome)
		} else if outcome.IsTrue() == decisive {
			return outcome
		}
	}
	return result
}

// subscript is a list's element, counted from 1, or the value of a map's key. Otherwise it is NULL.
func subscript(v, index, _ Value) Value {
	switch {
	case v.kind == tList && index.kind == tInt:
		n := index.Int()
		for element := range v.Elements() {
			if n--; n == 0 {
				return element
			}
		}
	case v.kind == tMap:
		if index = castToText(index); index.Failed() {
			return index
		}
		for key, value := range v.Entries() {
			if key == index.str {
				return value
			}
		}
	}
	return Value{}
}

// Field takes one step of a path from a value, as a host does from an event: names ignore case
// where nothing matches exactly, and a step into a list gives one flat list.
func (v Value) Field(name string) Value { return fieldOf(v, name, maxDepth) }

func fieldOf(v Value, name string, depth int) (found Value) {
	switch {
	case v.kind == tMap:
		for key, value := range v.Entries() {
			if key == name {
				return value
			} else if strings.EqualFold(key, name) {
				found = value
			}
		}
	case v.kind == tList && depth > 0:
		var out ListBuilder
		for element := range v.Elements() {
			if part := fieldOf(element, name, depth-1); part.kind != tList {
				out.Add(part)
			} else {
				part.Elements()(out.Add)
			}
		}
		return out.Value()
	}
	return found
}

func cardinality(v Value) Value {
	if v.kind != tList && v.kind != tMap {
		return wrongKind("cardinality", v)
	}
	var n int64
	for range v.Elements() {
		n++
	}
	if v.kind == tMap {
		n /= 2
	}
	return Int(n)
}

func joinElements(list, separator, _ Value) Value {
	if list.kind != tList {
		return wrongKind("array_to_string", list)
	}
	var out strings.Builder
	before := ""
	for element := range list.Elements() {
		if element.IsNull() {
			continue
		}
		if element = castToText(element); element.Failed() || out.Len()+len(before)+len(element.str) > MaxValueBytes {
			return TooLarge
		}
		out.WriteString(before)
		out.WriteString(element.str)
		before = separator.str
	}
	return String(out.String())
}

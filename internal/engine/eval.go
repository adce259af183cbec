package engine

import (
	"slices"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// eval returns the node's value for the event at ev. f may be nil if the node needs none.
//
// It is a switch rather than a tree of closures so that ev does not escape.
func (n *node) eval(ev raw.Ptr, f *Frame) Value {
	switch n.op {
	case opInPlace:
		if ev = ev.Follow(n.hops); ev.IsNil() {
			return Value{}
		}
		return n.layout.Read(ev, n.offset)
	case opMapText:
		return n.mapText(ev)
	case opLoad:
		return n.load(f.Context, f.Event)
	case opNow:
		return UnixNano(f.Now)
	case opRow:
		return f.Row[n.index]
	case opStaged:
		return *f.staged(n.index)
	case opCall:
		return n.call(ev, f)
	case opAnd, opOr:
		return n.logic(ev, f)
	case opNot:
		return not(n.args[0].eval(ev, f))
	case opCompare:
		return n.accept.compare(n.args[0].eval(ev, f), n.args[1].eval(ev, f))
	case opIsNull:
		v := n.args[0].eval(ev, f)
		if v.Failed() {
			return v
		}
		return Bool(v.IsNull())
	case opIn:
		return n.in(ev, f)
	case opCase:
		return n.choose(ev, f)
	case opCoalesce:
		for i := range n.args {
			if v := n.args[i].eval(ev, f); !v.IsNull() {
				return v
			}
		}
	}
	return n.value
}

func (n *node) mapText(ev raw.Ptr) Value {
	if ev = ev.Follow(n.hops); !ev.IsNil() {
		if text, ok := (*raw.At[map[string]string](ev, n.offset))[n.value.str]; ok {
			return String(text)
		}
	}
	return Value{}
}

func (n *node) call(ev raw.Ptr, f *Frame) Value {
	var args [3]Value
	for i := range n.args {
		v := n.args[i].eval(ev, f)
		switch {
		case v.Failed(), v.IsNull() && !n.fn.takesNull:
			return v
		case len(v.str) > MaxValueBytes && !n.fn.anySize:
			return TooLarge
		}
		args[i] = v
	}
	return n.fn.call(args[0], args[1], args[2])
}

// logic is AND or OR. A term that decides the answer hides the failure of any other, so a guard works
// wherever it is written.
func (n *node) logic(ev raw.Ptr, f *Frame) Value {
	decisive := n.op == opOr
	result := Bool(!decisive)
	for i := range n.args {
		v := n.args[i].eval(ev, f)
		if v.kind != schema.Bool {
			result = unknown(result, v)
		} else if v.IsTrue() == decisive {
			return v
		}
	}
	return result
}

// unknown is the result of an operator that a and b do not decide: a failure if either is, else NULL.
func unknown(a, b Value) Value {
	switch {
	case a.Failed():
		return a
	case b.Failed():
		return b
	}
	return Value{}
}

func not(v Value) Value {
	if v.kind != schema.Bool {
		return unknown(v, v)
	}
	return Bool(!v.IsTrue())
}

func (o outcomes) compare(a, b Value) Value {
	if !Comparable(a, b) {
		return unknown(a, b)
	}
	return Bool(o&(less<<(Compare(a, b)+1)) != 0)
}

func (n *node) in(ev raw.Ptr, f *Frame) Value {
	v := n.args[0].eval(ev, f)
	if v.IsNull() || v.Failed() {
		return v
	}
	result := Bool(false)
	if len(n.set) > 0 {
		if _, found := slices.BinarySearchFunc(n.set, v, Compare); found {
			return Bool(true)
		}
		if !Comparable(v, n.set[0]) || !Comparable(v, n.set[len(n.set)-1]) {
			result = Value{}
		}
	}
	for i := 1; i < len(n.args); i++ {
		same := equal.compare(v, n.args[i].eval(ev, f))
		if same.IsTrue() {
			return same
		}
		if same.kind != schema.Bool {
			result = unknown(result, same)
		}
	}
	return result
}

func (n *node) choose(ev raw.Ptr, f *Frame) Value {
	last := len(n.args) - 1
	for i := 0; i < last; i += 2 {
		switch when := n.args[i].eval(ev, f); {
		case when.Failed():
			return when
		case when.IsTrue():
			return n.args[i+1].eval(ev, f)
		}
	}
	return n.args[last].eval(ev, f)
}

package sql

import (
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/schema"
)

// This file finds the queries that read gRPC messages whole, as opposed to fields that they name. Only
// some people may run those.

// exposesMessage reports whether e can give away a call's message, or a message inside one.
func exposesMessage(e *expr) bool {
	if inCall(e) && holdsMessage(e) {
		return true
	}
	// These give no more of their first argument than a part, which was judged above, or a size.
	opaque := e.op == opIsNull || isPart(e) || e.op == opCall && (e.function == "length" || e.function == "cardinality")
	for i, arg := range e.args {
		if opaque && i == 0 && inCall(arg) {
			if slices.ContainsFunc(subscripts(arg), exposesMessage) {
				return true
			}
		} else if exposesMessage(arg) {
			return true
		}
	}
	return false
}

func isPart(e *expr) bool { return e.op == opCall && (e.function == "." || e.function == "[]") }

// subscripts returns the expressions that choose the parts on the way to e.
func subscripts(e *expr) (all []*expr) {
	for ; isPart(e); e = e.args[0] {
		all = append(all, e.args[1:]...)
	}
	return all
}

// inCall reports whether e is a gRPC call's request or response, or a part of one.
func inCall(e *expr) bool {
	for isPart(e) {
		e = e.args[0]
	}
	return e.op == opInput && (e.path[0] == "request" || e.path[0] == "response") &&
		slices.ContainsFunc(e.shapes, func(s shape) bool { return strings.HasPrefix(s.table.schema.GetName(), "grpc.") })
}

// holdsMessage reports whether e is a message, a list or a map of them, or of a kind that could be one.
func holdsMessage(e *expr) bool {
	return slices.ContainsFunc(contents(e), func(s shape) bool {
		t := s.Type
		for t.GetKind() == schema.List || t.GetKind() == schema.Map {
			t = t.GetElement()
		}
		return t.GetKind() == schema.Struct || t.GetKind() == schema.Dynamic
	})
}

package bind

import (
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/scrub/scrub/internal/engine"
)

// This file keeps queries away from logged values that another goroutine may be changing. Reading a
// map during a write ends the process, and no recover can stop it.

// These stand for a logged value that cannot safely be read.
const (
	// Locked is a struct with a mutex. Only its own methods know when to take it.
	Locked = "(has a lock)"
	// NotKept is a logger's attribute that may have changed since the logger was made.
	NotKept = "(not kept)"
)

// unread gives a value's stand-in. A path into the value fails, since NULL would be a wrong answer.
func unread(standIn string, path []string) engine.Value {
	if len(path) > 0 {
		return engine.Fail("a value cannot safely be read " + standIn)
	}
	return engine.String(standIn)
}

func hasMutex(t reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		if f.Type.Kind() == reflect.Pointer {
			f.Type = f.Type.Elem()
		}
		return f.Type == reflect.TypeFor[sync.Mutex]() || f.Type == reflect.TypeFor[sync.RWMutex]()
	})
}

// KeepAttrs makes a logger's attributes safe to read at any later time, in place. slog formats them at
// once, so a program is free to change what they refer to. Such a value is copied if wanted is set, and
// is otherwise NotKept, which costs an idle host no walk through it.
func (b *Binder) KeepAttrs(attrs []slog.Attr, wanted bool) { b.keepAttrs(attrs, wanted, 0) }

func (b *Binder) keepAttrs(attrs []slog.Attr, wanted bool, depth int) {
	for i := range attrs {
		a := &attrs[i]
		if a.Value.Kind() == slog.KindLogValuer {
			a.Value = a.Value.Resolve()
		}
		switch kind := a.Value.Kind(); {
		case kind == slog.KindGroup && depth < maxDepth:
			group := slices.Clone(a.Value.Group())
			b.keepAttrs(group, wanted, depth+1)
			a.Value = slog.GroupValue(group...)
		case kind != slog.KindAny || b.settled(reflect.TypeOf(a.Value.Any())):
		case wanted:
			a.Value = slog.AnyValue(keptValue{b.copyOf(*a)})
		default:
			a.Value = slog.AnyValue(keptValue{})
		}
	}
}

// settled reports whether a value of type t in an interface cannot change. Errors are taken not to.
func (b *Binder) settled(t reflect.Type) bool {
	if t == nil || t.Implements(reflect.TypeFor[error]()) {
		return true
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice, reflect.Interface:
		return false
	case reflect.Array:
		return b.settled(t.Elem())
	}
	gt := b.typeOf(t)
	return gt.class != classMessage && !slices.ContainsFunc(gt.fields.list, func(f *field[reflect.StructField]) bool {
		for n := 1; n < len(f.at.Index); n++ { // The structs that lend it.
			if t.FieldByIndex(f.at.Index[:n]).Type.Kind() == reflect.Pointer {
				return true
			}
		}
		return !b.settled(f.at.Type)
	})
}

func (b *Binder) copyOf(a slog.Attr) (v *engine.Value) {
	defer func() {
		if recover() != nil { // Its value may hold a secret.
			v = new(engine.Fail("reading a logger's attribute panicked"))
		}
	}()
	return new(b.attrReader().attr(a, nil).Clone())
}

// keptValue is a copy of a logger's attribute, with its secrets NULL, or nil if none was made.
type keptValue struct{ value *engine.Value }

func (k keptValue) read(path []string) engine.Value {
	if k.value == nil {
		return unread(NotKept, path)
	}
	v := *k.value
	for ; len(path) > 0 && !v.Failed(); path = path[1:] {
		if v == engine.String(Locked) {
			return unread(Locked, path)
		}
		v = v.Field(path[0])
	}
	return v
}

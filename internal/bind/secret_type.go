package bind

import (
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// secretType reports whether t is, or is a collection of, something that is secret under any name.
func (b *Binder) secretType(t reflect.Type) bool {
	for range maxDepth {
		switch kind := t.Kind(); {
		case kind == reflect.String, slices.Contains([]class{classBytes, classText, classMarshaler}, classOf(t)):
			return b.secretText(t)
		case kind == reflect.Map && b.secretText(t.Key()):
			return true
		case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Array && kind != reflect.Map:
			return t == reflect.TypeFor[http.Cookie]()
		}
		t = t.Elem()
	}
	return false
}

// secretText recognises the likes of "type Password string". Programs give such a type methods that
// mask it, which reading its memory would get round.
func (b *Binder) secretText(t reflect.Type) bool {
	exact, _, _ := strings.Cut(t.Name(), "[") // Type arguments follow.
	name := strings.ToLower(exact)
	for _, suffix := range []string{"string", "bytes", "text", "value"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return b.secrets.Has(exact) || b.secrets.Has(name) || slices.Contains([]string{"sensitive", "redacted", "masked"}, name) ||
		t.Kind() == reflect.String && implements[slog.LogValuer](t)
}

// Opaque stands for a value that only its MarshalText or MarshalJSON could read, where that is not safe.
const Opaque = "(opaque)"

// unsafeToMarshal reports whether a method that marshals t could give away a secret inside it, or wait for
// a lock that the caller holds. MarshalJSON is apt to write whatever an interface holds.
func (b *Binder) unsafeToMarshal(t reflect.Type, as class, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch kind := t.Kind(); {
	case b.secretType(t), classOf(t) == classMessage, t == reflect.TypeFor[sync.Mutex](), t == reflect.TypeFor[sync.RWMutex]():
		return true
	case kind == reflect.Interface:
		return as == classMarshaler
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		return b.unsafeToMarshal(t.Elem(), as, seen)
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if f.Tag.Get("scrub") != "" || b.secrets.Has(f.Name) || b.unsafeToMarshal(f.Type, as, seen) {
				return true
			}
		}
	}
	return false
}

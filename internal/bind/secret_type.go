package bind

import (
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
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
	name := strings.ToLower(t.Name())
	for _, suffix := range []string{"string", "bytes", "text", "value"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return b.secrets.Has(t.Name()) || b.secrets.Has(name) || slices.Contains([]string{"sensitive", "redacted", "masked"}, name) ||
		t.Kind() == reflect.String && implements[slog.LogValuer](t)
}

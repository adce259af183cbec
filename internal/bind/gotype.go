package bind

import (
	"cmp"
	"encoding"
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// class is how values of a Go type are read.
type class uint8

const (
	classNone   class = iota // channels, functions and complex numbers: left out
	classScalar              // what the engine reads in place
	classFloat32
	classBytes
	classText // an encoding.TextMarshaler
	classError
	classURL
	classJSON
	classMarshaler // a json.Marshaler that has no parts to read
	classNumber    // json.Number
	classEnum      // a protobuf enum
	classMessage
	classPointer
	classInterface
	classList
	classMap
	classStruct
)

// goType is what a binder has worked out about a Go type.
type goType struct {
	class  class
	layout engine.Layout
	// fields are all those of a struct, or those of a message that can be read like a struct's.
	fields fields[reflect.StructField]
	// secret is set if the type's values are secret under any name.
	secret bool
	// locked is set for a struct that has a mutex.
	locked bool
	// opaque is set if only a method could read the type, and it is not safe to call.
	opaque bool
}

func (b *Binder) typeOf(t reflect.Type) *goType {
	if known, ok := b.types.Load(t); ok {
		return known.(*goType)
	}
	gt := &goType{class: classOf(t), secret: b.secretType(t)}
	gt.layout, _ = engine.LayoutOf(t)
	gt.opaque = (gt.class == classText || gt.class == classMarshaler) && b.unsafeToMarshal(t, gt.class, map[reflect.Type]bool{})
	switch gt.class {
	case classStruct:
		b.addFields(&gt.fields, t)
		gt.locked = hasMutex(t)
	case classMessage:
		gt.fields = b.generatedFields(t)
	}
	b.types.Store(t, gt)
	return gt
}

var classesByType = map[reflect.Type]class{
	reflect.TypeFor[error]():           classError,
	reflect.TypeFor[url.URL]():         classURL,
	reflect.TypeFor[json.RawMessage](): classJSON,
	reflect.TypeFor[json.Number]():     classNumber,
}

var classesByKind = map[reflect.Kind]class{
	reflect.Float32:   classFloat32,
	reflect.Pointer:   classPointer,
	reflect.Interface: classInterface,
	reflect.Slice:     classList,
	reflect.Array:     classList,
	reflect.Map:       classMap,
	reflect.Struct:    classStruct,
}

func classOf(t reflect.Type) class {
	_, scalar := engine.LayoutOf(t)
	switch kind := t.Kind(); {
	case classesByType[t] != classNone:
		return classesByType[t]
	case t == reflect.TypeFor[time.Time]():
		return classScalar
	case implements[proto.Message](t) && !embeds(t):
		return classMessage
	case scalar && implements[protoreflect.Enum](t):
		return classEnum
	case implements[encoding.TextMarshaler](t) && !hasParts(t):
		return classText
	case scalar:
		return classScalar
	case kind == reflect.Struct && implements[json.Marshaler](t) && !hasParts(t):
		return classMarshaler
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem() == reflect.TypeFor[byte]():
		return classBytes
	}
	return classesByKind[t.Kind()]
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// embeds reports whether t is a struct that may have its methods from an embedded field.
func embeds(t reflect.Type) bool {
	return t.Kind() == reflect.Struct &&
		slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Anonymous })
}

// hasParts reports whether t has named parts. One may be a secret that t's own text would give away.
func hasParts(t reflect.Type) bool {
	return t.Kind() == reflect.Map ||
		t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// addFields lists the columns of a struct. As in encoding/json, an embedded struct with no name in its
// tag lends its fields, and the shallower of two fields with one name wins.
func (b *Binder) addFields(fs *fields[reflect.StructField], t reflect.Type) {
	type embedded struct {
		t      reflect.Type
		index  []int
		secret bool
	}
	queue := []embedded{{t: t}}
	for i := 0; i < len(queue); i++ {
		outer := queue[i]
		for f := range outer.t.Fields() {
			tagged, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			// Anything else in our own tag is taken for a misspelt "redact".
			ours := f.Tag.Get("scrub")
			secret := outer.secret || ours != "" || b.secrets.Has(f.Name) || b.secrets.Has(tagged) || b.secretType(f.Type)
			f.Index = slices.Concat(outer.index, f.Index)
			inner := f.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			switch class := classOf(inner); {
			case ours == "-" || tagged == "-" || class == classNone:
			case f.Anonymous && tagged == "" && class == classStruct:
				if !slices.ContainsFunc(queue, func(e embedded) bool { return e.t == inner }) {
					queue = append(queue, embedded{inner, f.Index, secret})
				}
			case f.IsExported():
				fs.add(cmp.Or(tagged, schema.SnakeCase(f.Name)), secret, f)
			}
		}
	}
}

package bind

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
)

// This file reads generated protobuf messages as the Go structs that they are, where that gives what
// protobuf's reflection would. Everything else, the opaque API included, goes through message.go.

// generatedFields returns the fields of the message t that can be read from its struct.
func (b *Binder) generatedFields(t reflect.Type) (fs fields[reflect.StructField]) {
	byNumber := map[string]reflect.StructField{}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if tag := strings.Split(t.Field(i).Tag.Get("protobuf"), ","); len(tag) > 1 && t.Field(i).IsExported() {
			byNumber[tag[1]] = t.Field(i)
		}
	}
	if len(byNumber) == 0 {
		return fs
	}
	m := b.messageOf(reflect.New(t).Interface().(proto.Message).ProtoReflect().Descriptor())
	for _, f := range m.fields.list {
		if at, ok := byNumber[strconv.Itoa(int(f.at.Number()))]; ok && m.special == ordinary && readsAsGo(f.at) {
			fs.add(f.name, f.secret, at)
		}
	}
	return fs
}

func readsAsGo(f protoreflect.FieldDescriptor) bool {
	if f.IsMap() {
		return f.MapKey().Kind() == protoreflect.StringKind && f.MapValue().Kind() == protoreflect.StringKind
	}
	// Absent bytes are nil just as empty ones may be, and reflection names an enum sooner.
	return !f.IsList() && !f.HasDefault() && f.Kind() != protoreflect.BytesKind && f.Kind() != protoreflect.EnumKind
}

// MessagePath returns a function that reads path from messages of any type. It is safe for concurrent use.
func (b *Binder) MessagePath(path []string) func(proto.Message) engine.Value {
	var inputs sync.Map // reflect.Type to *engine.Input, which is nil unless the type points to a message's struct
	return func(m proto.Message) engine.Value {
		v := reflect.ValueOf(m)
		known, ok := inputs.Load(v.Type())
		if !ok {
			var in *engine.Input
			if v.Kind() == reflect.Pointer && b.typeOf(v.Type().Elem()).class == classMessage {
				in = new(b.Input(v.Type().Elem(), path))
			}
			known, _ = inputs.LoadOrStore(v.Type(), in)
		}
		if in := known.(*engine.Input); in != nil && !v.IsNil() {
			return in.Read(&engine.Frame{Event: raw.Target(v)})
		}
		r := reader{Binder: b}
		return r.message(m.ProtoReflect(), path)
	}
}

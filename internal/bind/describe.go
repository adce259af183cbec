package bind

import (
	"fmt"
	"reflect"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Description builds the schema of one stream.
type Description struct {
	Schema *scrubv1.StreamSchema

	binder *Binder
	// places finds a reflect.Type or a message's descriptor in Schema.Structs.
	places map[any]uint32
}

// Describe starts the schema of a stream whose events are of type t. If t is unusable, the schema says why.
func (b *Binder) Describe(stream string, t reflect.Type) *Description {
	s := &scrubv1.StreamSchema{Name: stream, SecretNames: b.secrets.Extra()}
	d := &Description{Schema: s, binder: b, places: map[any]uint32{}}
	root := d.goType(t, 0)
	if root.GetKind() != schema.Struct {
		s.Structs, s.Error = nil, fmt.Sprintf("an event must be a struct or a generated protobuf message, and %v is not", t)
		return d
	}
	s.Columns = append(s.Columns, s.GetStructs()[root.GetStructIndex()].GetFields()...)
	for _, column := range s.GetColumns() {
		for _, system := range schema.SystemColumns() {
			if strings.EqualFold(column.GetName(), system.GetName()) {
				s.Error = fmt.Sprintf("%v has a column %s, which every stream has already", t, column.GetName())
			}
		}
	}
	return d
}

var kindsByClass = map[class]schema.Kind{
	classFloat32: schema.Float, classBytes: schema.Bytes, classText: schema.String, classError: schema.String,
	classURL: schema.String, classEnum: schema.String,
	classJSON: schema.Dynamic, classMarshaler: schema.Dynamic, classNumber: schema.Dynamic, classInterface: schema.Dynamic,
}

// goType describes t, which lies depth pointers, slices and maps below a struct.
func (d *Description) goType(t reflect.Type, depth int) *scrubv1.Type {
	switch gt := d.binder.typeOf(t); {
	case depth == maxDepth: // A type such as "type T []T".
		return &scrubv1.Type{Kind: schema.Dynamic}
	case gt.class == classScalar && t.Kind() == reflect.Struct:
		return &scrubv1.Type{Kind: schema.Time}
	case gt.class == classScalar:
		return &scrubv1.Type{Kind: gt.layout.Read(raw.Of(reflect.New(t).Elem()), 0).Kind()}
	case gt.class == classPointer:
		return d.goType(t.Elem(), depth+1)
	case gt.class == classList:
		return &scrubv1.Type{Kind: schema.List, Element: d.goType(t.Elem(), depth+1)}
	case gt.class == classMap:
		return &scrubv1.Type{Kind: schema.Map, Element: d.goType(t.Elem(), depth+1)}
	case gt.class == classMessage:
		return d.Message(reflect.New(t).Interface().(proto.Message).ProtoReflect().Descriptor())
	case gt.class == classStruct:
		return describeStruct(d, t, t.Name(), &gt.fields, func(f reflect.StructField) (*scrubv1.Type, string) {
			return d.goType(f.Type, 0), strings.ToValidUTF8(f.Tag.Get("doc"), "")
		})
	default:
		return &scrubv1.Type{Kind: kindsByClass[gt.class]}
	}
}

// Message describes a protobuf message, adding to the schema the structs that it needs.
func (d *Description) Message(m protoreflect.MessageDescriptor) *scrubv1.Type {
	if m == nil { // A dynamic message has no descriptor until it has a value.
		return &scrubv1.Type{Kind: schema.Dynamic}
	}
	switch t := d.binder.messageOf(m); t.special {
	case timestamp:
		return &scrubv1.Type{Kind: schema.Time}
	case duration:
		return &scrubv1.Type{Kind: schema.Duration}
	case choice, packed:
		return &scrubv1.Type{Kind: schema.Dynamic}
	case wrapper:
		return d.protoField(t.fields.list[0].at)
	default:
		return describeStruct(d, m, string(m.FullName()), &t.fields, func(f protoreflect.FieldDescriptor) (*scrubv1.Type, string) {
			return d.protoField(f), enumDoc(f.Enum())
		})
	}
}

// enumDoc lists an enum's first values, since queries have to spell them.
func enumDoc(e protoreflect.EnumDescriptor) string {
	const shown = 8
	if e == nil {
		return ""
	}
	var names []string
	for i := range min(e.Values().Len(), shown) {
		names = append(names, string(e.Values().Get(i).Name()))
	}
	if e.Values().Len() > shown {
		names = append(names, "...")
	}
	return "One of " + strings.Join(names, ", ")
}

var kindsByProtoKind = map[protoreflect.Kind]schema.Kind{
	protoreflect.BoolKind: schema.Bool, protoreflect.BytesKind: schema.Bytes,
	protoreflect.StringKind: schema.String, protoreflect.EnumKind: schema.String,
	protoreflect.FloatKind: schema.Float, protoreflect.DoubleKind: schema.Float,
}

func (d *Description) protoField(f protoreflect.FieldDescriptor) *scrubv1.Type {
	if f.IsMap() {
		return &scrubv1.Type{Kind: schema.Map, Element: d.protoField(f.MapValue())}
	}
	t := &scrubv1.Type{Kind: schema.Int}
	if f.Message() != nil {
		t = d.Message(f.Message())
	} else if kind, ok := kindsByProtoKind[f.Kind()]; ok {
		t.Kind = kind
	}
	if f.IsList() {
		return &scrubv1.Type{Kind: schema.List, Element: t}
	}
	return t
}

// describeStruct adds a struct or a message to the schema, once for each key.
func describeStruct[F any](d *Description, key any, name string, fs *fields[F], describe func(F) (*scrubv1.Type, string)) *scrubv1.Type {
	place, known := d.places[key]
	if !known {
		s := &scrubv1.StructType{Name: name}
		place = uint32(len(d.Schema.GetStructs()))
		d.places[key], d.Schema.Structs = place, append(d.Schema.Structs, s)
		for _, f := range fs.list {
			t, doc := describe(f.at)
			s.Fields = append(s.Fields, &scrubv1.Field{Name: f.name, Type: t, Doc: doc, Secret: f.secret})
		}
	}
	return &scrubv1.Type{Kind: schema.Struct, StructIndex: place}
}

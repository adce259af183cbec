package redact

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// Message cuts secret and unknown fields, and pairs with a secret label, out of an encoded message of
// type d, at any depth and inside each Any. An Any of a type that the program does not know goes whole.
func (r *Redactor) Message(data []byte, d protoreflect.MessageDescriptor, omitted *Omissions) (kept []byte, failure Reason) {
	s := r.begin(*omitted)
	n, why := s.message(data, r.messageOf(d))
	s.fail(why)
	*omitted, failure = s.end()
	return data[:n], failure
}

// message is what a Redactor has worked out about a descriptor.
type message struct {
	descriptor protoreflect.MessageDescriptor
	isAny      bool
	// mayPair is set if it has a field that can be a pair's value, or is a google.protobuf.Struct.
	mayPair bool
	// fields are by number, as far as maxDense.
	fields []*field
}

const (
	maxDense   = 256
	structName = "google.protobuf.Struct"
)

type field struct {
	name          string
	secret, list  bool
	isMap, isText bool
	role          schema.Role
	// nested is the type of a message, of a group or of a map's entries.
	nested protoreflect.MessageDescriptor
	// wire is the field's wire type, though a list of numbers may also be packed.
	wire protowire.Type
}

func (r *Redactor) messageOf(d protoreflect.MessageDescriptor) *message {
	if known, ok := r.messages.Load(d); ok {
		return known.(*message)
	}
	m := &message{descriptor: d, isAny: d.FullName() == "google.protobuf.Any", mayPair: d.FullName() == structName}
	for i := range d.Fields().Len() {
		if f := d.Fields().Get(i); f.Number() < maxDense {
			m.fields = append(m.fields, make([]*field, max(int(f.Number())+1-len(m.fields), 0))...)
			m.fields[f.Number()] = r.newField(f)
			m.mayPair = m.mayPair || schema.RoleOf(string(f.Name())) == schema.Labelled
		}
	}
	r.messages.Store(d, m)
	return m
}

func (r *Redactor) newField(d protoreflect.FieldDescriptor) *field {
	f := &field{name: string(d.Name()), secret: bind.SecretField(r.secrets, d), list: d.IsList(), isMap: d.IsMap(), nested: d.Message()}
	f.role = schema.RoleOf(f.name)
	switch d.Kind() {
	case protoreflect.StringKind, protoreflect.BytesKind:
		f.wire, f.isText = protowire.BytesType, true
	case protoreflect.MessageKind:
		f.wire = protowire.BytesType
	case protoreflect.GroupKind:
		f.wire = protowire.StartGroupType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		f.wire = protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		f.wire = protowire.Fixed64Type
	default:
		f.wire = protowire.VarintType
	}
	return f
}

// fieldOf returns the field that a tag stands for, or nil if a decoder would keep it as unknown.
func (r *Redactor) fieldOf(m *message, number protowire.Number, wire protowire.Type) (f *field) {
	if int(number) < len(m.fields) && m.fields[number] != nil {
		f = m.fields[number]
	} else if d := m.descriptor.Fields().ByNumber(number); d != nil {
		f = r.newField(d)
	} else if extension, err := protoregistry.GlobalTypes.FindExtensionByNumber(m.descriptor.FullName(), number); err == nil {
		f = r.newField(extension.TypeDescriptor())
	}
	if f != nil && (wire == f.wire || wire == protowire.BytesType && f.list && f.nested == nil) {
		return f
	}
	return nil
}

// wireField is one encoded field: its tag, perhaps a length, its content, and perhaps a group's end.
type wireField struct {
	number       protowire.Number
	wire         protowire.Type
	tagSize      int
	content, all []byte
}

// nextField reads the field that data begins with. If it is malformed, all is empty.
func nextField(data []byte) (f wireField) {
	if f.number, f.wire, f.tagSize = protowire.ConsumeTag(data); f.tagSize < 0 {
		return wireField{}
	}
	var size int
	switch rest := data[f.tagSize:]; f.wire {
	case protowire.BytesType:
		f.content, size = protowire.ConsumeBytes(rest)
	case protowire.StartGroupType:
		f.content, size = protowire.ConsumeGroup(f.number, rest)
	default:
		size = protowire.ConsumeFieldValue(f.number, f.wire, rest)
	}
	if size >= 0 {
		f.all = data[:f.tagSize+size]
	}
	return f
}

// moveTo writes the field, with the first size bytes of its content, at the end of out. That is never
// further on in the message than the field was, since nothing grows.
func (f *wireField) moveTo(out []byte, size int) []byte {
	switch {
	case size == len(f.content) && &out[:len(out)+1][len(out)] == &f.all[0]:
		return out[:len(out)+len(f.all)]
	case size == len(f.content):
		return append(out, f.all...)
	case f.wire == protowire.StartGroupType:
		out = append(append(out, f.all[:f.tagSize]...), f.content[:size]...)
		return protowire.AppendTag(out, f.number, protowire.EndGroupType)
	}
	return protowire.AppendBytes(append(out, f.all[:f.tagSize]...), f.content[:size])
}

// message redacts data in place and returns its new size, or else why all of it must go.
func (s *search) message(data []byte, m *message) (size int, why Reason) {
	defer func() { s.depth-- }()
	if !s.descend() {
		return 0, Unparsed
	}
	var packed *message
	if m.isAny && len(data) > 0 {
		t, err := protoregistry.GlobalTypes.FindMessageByURL(string(lastContent(data, 1)))
		if err != nil {
			return 0, Unparsed
		}
		packed = s.messageOf(t.Descriptor())
	}
	out, secret, valued := data[:0], false, false
	for rest := data; len(rest) > 0 && s.failure == Kept; {
		w := nextField(rest)
		if rest = rest[len(w.all):]; len(w.all) == 0 {
			return 0, Unparsed
		}
		switch f := s.fieldOf(m, w.number, w.wire); {
		case f == nil:
			s.omit(UnknownFields)
			continue
		case packed != nil && w.number == 2:
			size, why = s.message(w.content, packed)
		case m.descriptor.IsMapEntry():
			size, why = s.content(w.content, f)
		default:
			if m.mayPair {
				role, label := roleIn(m, f, w.content)
				secret, valued = secret || role == schema.Label && s.secretLabel(raw.String(label)), valued || role == schema.Labelled
			}
			if size, why = s.field(w.content, f); why != Kept {
				continue
			}
		}
		if why != Kept { // An Any or a map's entry makes no sense without its value.
			return 0, why
		}
		out = w.moveTo(out, size)
	}
	if secret && valued {
		return 0, Secret
	}
	return len(out), Kept
}

// stringValue is the field of a google.protobuf.Value that holds text.
const stringValue = 3

// roleIn returns the role of one encoded field of m in a pair, and its text if it has any.
func roleIn(m *message, f *field, content []byte) (schema.Role, []byte) {
	switch {
	case f.isMap && m.descriptor.FullName() == structName:
		const key, value = 1, 2
		return schema.RoleOf(raw.String(lastContent(content, key))), lastContent(lastContent(content, value), stringValue)
	case f.isText:
		return f.role, content
	}
	return f.role, nil
}

// field redacts the content of one field, and lists it if all of it must go.
func (s *search) field(content []byte, f *field) (size int, why Reason) {
	depth := len(s.path)
	s.push(step{name: f.name})
	switch {
	case f.secret:
		why = Secret
	case f.isMap:
		// The key is copied, because it moves if something before it is cut.
		key := mapKey(content, f.nested.Fields().Get(0).Kind())
		if s.push(key); s.secretName(key.name) {
			why = Secret
		}
	case f.list:
		s.push(step{element: true})
	}
	if why == Kept {
		size, why = s.content(content, f)
	}
	if why != Kept {
		s.omit(why)
	}
	s.path = s.path[:depth]
	return size, why
}

func (s *search) content(content []byte, f *field) (size int, why Reason) {
	switch {
	case f.nested != nil && f.nested.FullName() == "google.protobuf.ListValue" && s.isSecretPair(content):
		return 0, Secret
	case f.nested != nil:
		return s.message(content, s.messageOf(f.nested))
	case f.isText && s.hides(raw.String(content)):
		return 0, Secret
	}
	return len(content), Kept
}

// isSecretPair reports whether a ListValue lies in a list, and is a secret label and a string.
func (s *search) isSecretPair(list []byte) bool {
	label := nextField(list)
	value := nextField(list[len(label.all):])
	return len(s.path) >= 2 && s.path[len(s.path)-2].element && len(label.all)+len(value.all) == len(list) &&
		len(lastContent(value.content, stringValue)) > 0 && s.secretLabel(raw.String(lastContent(label.content, stringValue)))
}

// mapKey returns the step to a map's entry. Only text can be secret, so any other key is left open.
func mapKey(entry []byte, kind protoreflect.Kind) step {
	if kind != protoreflect.StringKind {
		return step{element: true}
	}
	return step{name: string(lastContent(entry, 1))}
}

// lastContent returns the bytes that a decoder would find in a field of an encoded message.
func lastContent(data []byte, number protowire.Number) (content []byte) {
	for f := nextField(data); len(f.all) > 0; f = nextField(data) {
		if data = data[len(f.all):]; f.number == number && f.wire == protowire.BytesType {
			content = f.content
		}
	}
	return content
}

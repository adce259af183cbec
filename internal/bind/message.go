package bind

import (
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// special is how a message is read, if not as a struct. The well-known types are read as the
// values that they stand for, as in their JSON form.
type special uint8

const (
	ordinary special = iota
	timestamp
	duration
	wrapper // its first field
	choice  // whichever field is set
	packed  // google.protobuf.Any
)

var specials = map[protoreflect.FullName]special{
	"google.protobuf.Timestamp": timestamp, "google.protobuf.Duration": duration,
	"google.protobuf.Value": choice, "google.protobuf.Any": packed,
	"google.protobuf.Struct": wrapper, "google.protobuf.ListValue": wrapper,
	"google.protobuf.BoolValue": wrapper, "google.protobuf.StringValue": wrapper, "google.protobuf.BytesValue": wrapper,
	"google.protobuf.Int32Value": wrapper, "google.protobuf.Int64Value": wrapper,
	"google.protobuf.UInt32Value": wrapper, "google.protobuf.UInt64Value": wrapper,
	"google.protobuf.FloatValue": wrapper, "google.protobuf.DoubleValue": wrapper,
}

// messageType is what a binder has worked out about a message's descriptor.
type messageType struct {
	special special
	fields  fields[protoreflect.FieldDescriptor]
}

func (b *Binder) messageOf(d protoreflect.MessageDescriptor) *messageType {
	if known, ok := b.messages.Load(d); ok {
		return known.(*messageType)
	}
	t := &messageType{special: specials[d.FullName()]}
	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		t.fields.add(string(f.Name()), SecretField(b.secrets, f), f)
	}
	b.messages.Store(d, t)
	return t
}

// SecretField reports whether a protobuf field is secret: by debug_redact, by its name or JSON name,
// or by the name of its oneof.
func SecretField(secrets schema.Secrets, f protoreflect.FieldDescriptor) bool {
	options, _ := f.Options().(*descriptorpb.FieldOptions)
	oneof := f.ContainingOneof()
	return options.GetDebugRedact() || secrets.Has(string(f.Name())) || secrets.Has(f.JSONName()) ||
		oneof != nil && secrets.Has(string(oneof.Name()))
}

func (r *reader) message(m protoreflect.Message, path []string) engine.Value {
	if !m.IsValid() {
		return engine.Value{}
	}
	t := r.messageOf(m.Descriptor())
	nth := func(i int) protoreflect.Value { return m.Get(t.fields.list[i].at) }
	switch {
	case t.special == ordinary:
		return record(r, &t.fields, path, func(f protoreflect.FieldDescriptor, path []string) engine.Value {
			return r.protoField(m, f, path)
		})
	case t.special == wrapper:
		return r.protoField(m, t.fields.list[0].at, path)
	case t.special == choice:
		if f := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); f != nil && f.Enum() == nil {
			return r.protoField(m, f, path)
		}
	case t.special == packed:
		return r.unpack(nth(0).String(), nth(1).Bytes(), path)
	case len(path) > 0:
	case t.special == timestamp:
		return engine.Time(time.Unix(nth(0).Int(), nth(1).Int()))
	case t.special == duration:
		return engine.Duration((&durationpb.Duration{Seconds: nth(0).Int(), Nanos: int32(nth(1).Int())}).AsDuration())
	}
	return engine.Value{}
}

var badAny = engine.Fail("a google.protobuf.Any does not hold the message that it names")

// unpack reads the message inside an Any. If its type is unknown, so are its secrets, and only "@type" is read.
func (r *reader) unpack(typeURL string, data []byte, path []string) engine.Value {
	t, err := protoregistry.GlobalTypes.FindMessageByURL(typeURL)
	switch {
	case len(path) == 1 && path[0] == "@type":
		return engine.String(typeURL)
	case err != nil && len(path) == 0:
		return engine.Map([]engine.Entry{{Key: "@type", Value: engine.String(typeURL)}})
	case err != nil:
		return engine.Value{}
	case len(data) > engine.MaxValueBytes:
		return engine.TooLarge
	}
	m := t.New()
	if (proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: 4 * maxDepth}).Unmarshal(data, m.Interface()) != nil {
		return badAny
	}
	return r.child(false, func() engine.Value { return r.message(m, path) })
}

func (r *reader) protoField(m protoreflect.Message, f protoreflect.FieldDescriptor, path []string) engine.Value {
	switch {
	case f.IsList():
		list := m.Get(f).List()
		return r.list(list.Len(), path, func(i int, path []string) engine.Value { return r.protoValue(f, list.Get(i), path) })
	case f.IsMap():
		return r.protoMap(f, m.Get(f).Map(), path)
	case isUnset(m, f):
		return engine.Value{}
	}
	return r.protoValue(f, m.Get(f), path)
}

func isUnset(m protoreflect.Message, f protoreflect.FieldDescriptor) bool {
	return f.HasPresence() && !f.HasDefault() && !m.Has(f)
}

func (r *reader) protoMap(f protoreflect.FieldDescriptor, m protoreflect.Map, path []string) engine.Value {
	value := func(key string, v protoreflect.Value, path []string) engine.Value {
		if !v.IsValid() {
			return engine.Value{}
		}
		return r.keyed(key, func() engine.Value { return r.protoValue(f.MapValue(), v, path) })
	}
	switch {
	case len(path) > 0 && f.MapKey().Kind() == protoreflect.StringKind:
		return value(path[0], m.Get(protoreflect.ValueOfString(path[0]).MapKey()), path[1:])
	case m.Len() > maxSteps:
		return tooMany
	case len(path) == 0:
		var o object
		for _, e := range entriesOf(m) {
			if key := e.key.String(); !o.add(key, value(key, e.value, nil)) {
				break
			}
		}
		return o.value()
	}
	for _, e := range entriesOf(m) {
		if e.key.String() == path[0] {
			return value(path[0], e.value, path[1:])
		}
	}
	return engine.Value{}
}

type mapEntry struct {
	key   protoreflect.MapKey
	value protoreflect.Value
}

// entriesOf stands between a reader and Range, whose callback would move every reader to the heap.
func entriesOf(m protoreflect.Map) []mapEntry {
	entries := make([]mapEntry, 0, m.Len())
	for key, value := range m.Range {
		entries = append(entries, mapEntry{key, value})
	}
	return entries
}

// protoValue reads one value of the field f.
func (r *reader) protoValue(f protoreflect.FieldDescriptor, v protoreflect.Value, path []string) engine.Value {
	switch kind := f.Kind(); {
	case kind == protoreflect.MessageKind || kind == protoreflect.GroupKind:
		return r.message(v.Message(), path)
	case len(path) > 0:
		return engine.Value{}
	case kind == protoreflect.StringKind:
		return r.text(v.String())
	}
	return scalar(f, v)
}

// scalar returns a value of the field f, which is not a message.
func scalar(f protoreflect.FieldDescriptor, v protoreflect.Value) engine.Value {
	switch f.Kind() {
	case protoreflect.StringKind:
		return engine.String(v.String())
	case protoreflect.BytesKind:
		return engine.Bytes(raw.String(v.Bytes()))
	case protoreflect.BoolKind:
		return engine.Bool(v.Bool())
	case protoreflect.EnumKind:
		return enum(f.Enum(), v.Enum())
	case protoreflect.FloatKind:
		return shortFloat(v.Float())
	case protoreflect.DoubleKind:
		return engine.Float(v.Float())
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind,
		protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		return engine.Uint(v.Uint())
	}
	return engine.Int(v.Int())
}

// enum returns the name of an enum's value, or the digits of one that has none.
func enum(d protoreflect.EnumDescriptor, n protoreflect.EnumNumber) engine.Value {
	if v := d.Values().ByNumber(n); v != nil {
		return engine.String(string(v.Name()))
	}
	return engine.String(strconv.Itoa(int(n)))
}

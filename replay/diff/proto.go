package diff

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Type describes the messages to be compared. With a nil Message their fields
// are named by number, "#3", and their values are not shown, since any of them
// could be a secret.
type Type struct {
	Message protoreflect.MessageDescriptor
	// Files, which may be nil, resolves what an Any holds.
	Files *protoregistry.Files
}

// Message is one protobuf message in its binary form.
func Message(data []byte, t Type) Value { return &message{data, t} }

// Stream is the series of messages in a streaming answer.
func Stream(messages [][]byte, t Type) Value {
	s := make(stream, len(messages))
	for i, data := range messages {
		s[i] = Message(data, t)
	}
	return s
}

type stream []Value

func (v stream) shape() shape      { return shapeStream }
func (v stream) same(Value) bool   { return false }
func (v stream) key() string       { return "" }
func (v stream) text() string      { return "" }
func (v stream) members() []member { return nil }
func (v stream) items() []Value    { return v }
func (v stream) zero() Value       { return nil }

// record is one tagged value on the wire.
type record struct {
	number protowire.Number
	kind   protowire.Type
	bits   uint64 // a varint or a fixed-size value
	data   []byte // a length-delimited value or a group
}

func (r record) equal(o record) bool {
	return r.kind == o.kind && r.bits == o.bits && bytes.Equal(r.data, o.data)
}

// consume reads the value that follows r's tag, and returns its length, which
// is negative if it is malformed.
func (r *record) consume(b []byte) (n int) {
	switch r.kind {
	case protowire.VarintType:
		r.bits, n = protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		r.bits, n = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(b)
		r.bits = uint64(bits)
	case protowire.BytesType:
		r.data, n = protowire.ConsumeBytes(b)
	case protowire.StartGroupType:
		r.data, n = protowire.ConsumeGroup(r.number, b)
	default:
		n = -1
	}
	return n
}

// split returns a message's records, by field number, and the bytes from the
// first malformed one on.
func split(b []byte) (records []record, rest []byte) { return splitInto(make([]record, 0, 8), b) }

func splitInto(records []record, b []byte) (_ []record, rest []byte) {
	sorted := true
	for len(b) > 0 {
		number, kind, n := protowire.ConsumeTag(b)
		if n < 0 {
			break
		}
		r := record{number: number, kind: kind}
		m := r.consume(b[n:])
		if m < 0 {
			break
		}
		sorted = sorted && (len(records) == 0 || records[len(records)-1].number <= number)
		records, b = append(records, r), b[n+m:]
	}
	if !sorted {
		slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.number, b.number) })
	}
	return records, b
}

// cutField returns the leading records that have the given number, and the rest.
func cutField(records []record, number protowire.Number) (field, rest []record) {
	n := 0
	for n < len(records) && records[n].number == number {
		n++
	}
	return records[:n], records[n:]
}

// message is a protobuf message.
type message struct {
	data []byte
	Type
}

func (v *message) shape() shape   { return shapeObject }
func (v *message) key() string    { return "" }
func (v *message) text() string   { return "" }
func (v *message) items() []Value { return nil }
func (v *message) zero() Value    { return nil }

func (v *message) same(other Value) bool {
	o, ok := other.(*message)
	return ok && bytes.Equal(v.data, o.data)
}

func (v *message) isAny() bool {
	return v.Message != nil && v.Message.FullName() == "google.protobuf.Any"
}

func (v *message) members() []member {
	records, rest := split(v.data)
	if len(rest) > 0 {
		return append(v.membersOf(records), member{name: "#malformed", value: opaque(rest), hidden: true})
	}
	if v.isAny() {
		return v.anyMembers(records)
	}
	return v.membersOf(records)
}

func (v *message) membersOf(records []record) []member {
	members := make([]member, 0, len(records))
	fields := make([]field, 0, len(records))
	for len(records) > 0 {
		var own []record
		own, records = cutField(records, records[0].number)
		fields = append(fields, field{records: own, desc: v.describe(own), files: v.Files})
		if f := &fields[len(fields)-1]; !f.isDefault() {
			members = append(members, f.member())
		}
	}
	return members
}

// unlikeMembers is members for two messages, without the fields that have the
// same bytes in both. In an answer with a little noise, that is nearly all.
func unlikeMembers(a, b *message) (inA, inB []member) {
	var roomA, roomB [24]record
	restA, badA := splitInto(roomA[:0], a.data)
	restB, badB := splitInto(roomB[:0], b.data)
	if len(badA)+len(badB) > 0 || a.isAny() {
		return a.members(), b.members()
	}
	var unlikeA, unlikeB []record
	for len(restA) > 0 && len(restB) > 0 {
		var x, y []record
		number := min(restA[0].number, restB[0].number)
		x, restA = cutField(restA, number)
		y, restB = cutField(restB, number)
		if !slices.EqualFunc(x, y, record.equal) {
			unlikeA, unlikeB = append(unlikeA, x...), append(unlikeB, y...)
		}
	}
	return a.membersOf(append(unlikeA, restA...)), b.membersOf(append(unlikeB, restB...))
}

// asMessage returns the protobuf message that an object is, if it is one.
func asMessage(v Value) (m message, ok bool) {
	switch v := v.(type) {
	case *message:
		return *v, true
	case *field:
		if v.desc == nil {
			return message{data: v.merged()}, true
		}
		if !v.desc.IsMap() {
			return message{v.merged(), Type{v.desc.Message(), v.files}}, true
		}
	}
	return message{}, false
}

// describe returns the descriptor of the field that records belong to, or nil
// if there is none or they do not have its type.
func (v *message) describe(records []record) protoreflect.FieldDescriptor {
	if v.Message == nil {
		return nil
	}
	desc := v.Message.Fields().ByNumber(records[0].number)
	if desc == nil {
		return nil
	}
	kind := wireType(desc.Kind())
	for _, r := range records {
		if r.kind == kind {
			continue
		}
		if packed := r.kind == protowire.BytesType && desc.IsList() && unpack(r.data, kind) != nil; !packed {
			return nil
		}
	}
	return desc
}

// anyMembers shows an Any as JSON does: its type beside the fields of the
// message that it holds.
func (v *message) anyMembers(records []record) []member {
	var url, data []byte
	for _, r := range records {
		switch r.number {
		case 1:
			url = r.data
		case 2:
			data = r.data
		}
	}
	name := protoreflect.FullName(url[bytes.LastIndexByte(url, '/')+1:])
	inner := message{data, Type{Files: v.Files}}
	for _, files := range []*protoregistry.Files{v.Files, protoregistry.GlobalFiles} {
		if desc, err := files.FindDescriptorByName(name); err == nil && inner.Message == nil {
			inner.Message, _ = desc.(protoreflect.MessageDescriptor)
		}
	}
	members := []member{{name: "@type", value: opaque(url)}}
	if inner.Message != nil && strings.HasPrefix(string(name), "google.protobuf.") {
		return append(members, member{name: "value", value: &inner})
	}
	return append(members, inner.members()...)
}

func (f *field) member() member {
	if f.desc == nil {
		return member{name: "#" + strconv.Itoa(int(f.records[0].number)), value: f, hidden: true}
	}
	options, _ := f.desc.Options().(*descriptorpb.FieldOptions)
	return member{name: string(f.desc.Name()), value: f, hidden: options.GetDebugRedact()}
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

// unpack splits a packed list. It returns nil if the list is malformed.
func unpack(b []byte, kind protowire.Type) []record {
	records := []record{}
	for len(b) > 0 {
		r := record{kind: kind}
		n := r.consume(b)
		if n < 0 {
			return nil
		}
		records, b = append(records, r), b[n:]
	}
	return records
}

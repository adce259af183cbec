package diff

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/scrub/scrub/internal/event"
)

// field is all the records of one field of a message, or one element of a list.
type field struct {
	records []record
	desc    protoreflect.FieldDescriptor // nil if unknown
	files   *protoregistry.Files
	element bool
}

func (f *field) isList() bool {
	if f.desc == nil {
		return len(f.records) > 1
	}
	return !f.element && f.desc.IsList()
}

// last is the record that counts: a later scalar replaces an earlier one.
func (f *field) last() record {
	if len(f.records) == 0 {
		return record{}
	}
	return f.records[len(f.records)-1]
}

// isDefault reports whether the field says no more than its absence would.
func (f *field) isDefault() bool {
	if f.desc == nil || f.desc.HasPresence() || f.desc.Cardinality() == protoreflect.Repeated {
		return false
	}
	r := f.last()
	return r.bits == 0 && len(r.data) == 0
}

func (f *field) shape() shape {
	if f.isList() {
		return shapeList
	}
	if f.desc == nil {
		if looksLikeMessage(f.last().data) {
			return shapeObject
		}
		return shapeOpaque
	}
	switch f.desc.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		// A time is one value. As two fields, it would be learned as noise in
		// its nanos and then fail on its seconds.
		if name := f.desc.Message().FullName(); name == "google.protobuf.Timestamp" || name == "google.protobuf.Duration" {
			return shapeString
		}
		return shapeObject
	case protoreflect.StringKind, protoreflect.BytesKind:
		return shapeString
	}
	return shapeNumber
}

func looksLikeMessage(b []byte) bool {
	if len(b) == 0 || utf8.Valid(b) && !slices.ContainsFunc(b, func(c byte) bool { return c < ' ' }) {
		return false
	}
	_, rest := split(b)
	return len(rest) == 0
}

func (f *field) same(other Value) bool {
	o, ok := other.(*field)
	return ok && slices.EqualFunc(f.records, o.records, record.equal)
}

// zero makes an absent number 0 and an absent list empty, as they are to a
// program. An empty string counts as missing.
func (f *field) zero() Value {
	if f.desc == nil || f.element || f.desc.HasPresence() || f.shape() == shapeString {
		return nil
	}
	return &field{desc: f.desc, files: f.files}
}

func (f *field) key() string {
	if f.desc == nil {
		return fmt.Sprintf("%d %x", f.last().bits, f.last().data)
	}
	if f.desc.Kind() == protoreflect.StringKind {
		return string(f.last().data)
	}
	return f.text()
}

func (f *field) text() string {
	if f.desc == nil {
		return ""
	}
	r := f.last()
	switch f.desc.Kind() {
	case protoreflect.StringKind:
		return string(event.AppendString(nil, r.data))
	case protoreflect.BytesKind:
		return `"` + base64.StdEncoding.EncodeToString(r.data) + `"`
	case protoreflect.MessageKind:
		return f.timeText()
	case protoreflect.BoolKind:
		return strconv.FormatBool(r.bits != 0)
	case protoreflect.EnumKind:
		if v := f.desc.Enum().Values().ByNumber(protoreflect.EnumNumber(r.bits)); v != nil {
			return `"` + string(v.Name()) + `"`
		}
		return strconv.Itoa(int(int32(r.bits)))
	case protoreflect.FloatKind:
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(r.bits))), 'g', -1, 32)
	case protoreflect.DoubleKind:
		return strconv.FormatFloat(math.Float64frombits(r.bits), 'g', -1, 64)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return strconv.Itoa(int(int32(r.bits)))
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return strconv.FormatInt(int64(r.bits), 10)
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return strconv.FormatInt(protowire.DecodeZigZag(r.bits), 10)
	}
	return strconv.FormatUint(r.bits, 10)
}

// timeText spells a Timestamp or a Duration.
func (f *field) timeText() string {
	var seconds, nanos int64
	records, _ := split(f.merged())
	for _, r := range records {
		switch r.number {
		case 1:
			seconds = int64(r.bits)
		case 2:
			nanos = int64(int32(r.bits))
		}
	}
	if f.desc.Message().Name() == "Timestamp" {
		return time.Unix(seconds, nanos).UTC().Format(`"` + time.RFC3339Nano + `"`)
	}
	if seconds < 0 || nanos < 0 {
		return fmt.Sprintf(`"-%d.%09ds"`, -seconds, -nanos)
	}
	return fmt.Sprintf(`"%d.%09ds"`, seconds, nanos)
}

// merged is a message field's bytes: a later record adds to an earlier one.
func (f *field) merged() []byte {
	if len(f.records) == 1 {
		return f.records[0].data
	}
	var data []byte
	for _, r := range f.records {
		data = append(data, r.data...)
	}
	return data
}

func (f *field) members() []member {
	if f.shape() != shapeObject {
		return nil
	}
	if m, ok := asMessage(f); ok {
		return m.members()
	}
	return f.entries()
}

// entries lists a map's entries by key, since their order means nothing.
func (f *field) entries() []member {
	members := make([]member, 0, len(f.records))
	at := make(map[string]int, len(f.records))
	for _, entry := range f.records {
		key := field{desc: f.desc.MapKey()}
		value := &field{desc: f.desc.MapValue(), files: f.files, element: true}
		records, _ := split(entry.data)
		for _, r := range records {
			switch r.number {
			case 1:
				key.records = append(key.records, r)
			case 2:
				value.records = append(value.records, r)
			}
		}
		m := member{name: key.key(), value: value}
		if i, ok := at[m.name]; ok {
			members[i] = m
			continue
		}
		at[m.name] = len(members)
		members = append(members, m)
	}
	return members
}

func (f *field) items() []Value {
	records := f.records
	if f.desc != nil {
		if kind := wireType(f.desc.Kind()); kind != protowire.BytesType {
			records = nil
			for _, r := range f.records {
				if r.kind == protowire.BytesType {
					records = append(records, unpack(r.data, kind)...)
				} else {
					records = append(records, r)
				}
			}
		}
	}
	elements := make([]field, len(records))
	items := make([]Value, len(records))
	for i := range records {
		elements[i] = field{records: records[i : i+1], desc: f.desc, files: f.files, element: true}
		items[i] = &elements[i]
	}
	return items
}

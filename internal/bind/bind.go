// Package bind connects events to the engine. It describes Go structs and protobuf messages as
// schemas, and turns each path that a plan names into an engine.Input: a field to read in place where
// it can, and otherwise a bounded walk by reflection.
//
// Every read goes through here, so this is where secrets become NULL.
package bind

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Binder binds events under one list of secret names. It is safe for concurrent use.
type Binder struct {
	secrets  schema.Secrets
	types    sync.Map // reflect.Type to *goType
	messages sync.Map // protoreflect.MessageDescriptor to *messageType
	attrKeys attrKeys
}

// New returns a binder that hides secrets.
func New(secrets schema.Secrets) *Binder { return &Binder{secrets: secrets} }

// Input returns the engine's way to read path from an event of type t.
func (b *Binder) Input(t reflect.Type, path []string) engine.Input {
	at, ok := b.locate(t, path)
	switch {
	case !ok:
		return engine.Input{}
	case b.typeOf(at.t).class == classScalar && len(at.rest) == 0:
		return engine.InPlace(b.typeOf(at.t).layout, at.hops, at.offset)
	case at.t == reflect.TypeFor[map[string]string]() && len(at.rest) == 1 && !b.secrets.Has(at.rest[0]) && !schema.HoldsURL(at.rest[0]):
		return engine.MapText(at.hops, at.offset, at.rest[0])
	case b.typeOf(at.t).class == classJSON:
		read := b.rawMessage(at.rest)
		return at.load(func(holder raw.Ptr) engine.Value { return read(*raw.At[[]byte](holder, at.offset)) })
	}
	return at.load(func(holder raw.Ptr) engine.Value {
		r := reader{Binder: b}
		return r.goValue(holder.Value(at.t, at.offset), at.rest)
	})
}

// location is as far along a path as offsets and pointers lead.
type location struct {
	hops   []uintptr
	offset uintptr
	t      reflect.Type
	rest   []string
}

// locate follows path through structs and pointers. It reports false if the path is always NULL.
func (b *Binder) locate(t reflect.Type, path []string) (location, bool) {
	at := location{t: t, rest: path}
	for len(at.rest) > 0 {
		holder := b.typeOf(at.follow().t)
		f := holder.fields.find(at.rest[0])
		if f == nil && holder.class != classStruct {
			break
		}
		if at = at.follow(); f == nil || f.secret {
			return at, false
		}
		if f.url {
			return at, true
		}
		for _, i := range f.at.Index {
			at = at.follow()
			at.offset, at.t = at.offset+at.t.Field(i).Offset, at.t.Field(i).Type
		}
		at.rest = at.rest[1:]
	}
	if end := at.follow(); b.typeOf(end.t).class == classScalar {
		return end, true
	}
	return at, true
}

// follow returns the location of what at points to, if it is a pointer.
func (at location) follow() location {
	for i := 0; at.t.Kind() == reflect.Pointer && i < maxDepth; i++ {
		at.hops, at.offset, at.t = append(slices.Clip(at.hops), at.offset), 0, at.t.Elem()
	}
	return at
}

// load returns an input that gives read the address to which the location's offset applies.
func (at location) load(read func(holder raw.Ptr) engine.Value) engine.Input {
	return engine.Loaded(func(_ context.Context, event raw.Ptr) engine.Value {
		if holder := event.Follow(at.hops); !holder.IsNil() {
			return read(holder)
		}
		return engine.Value{}
	})
}

// Read returns the value at path inside v, which may be of any type.
func (b *Binder) Read(v any, path []string) engine.Value {
	r := reader{Binder: b}
	return r.dynamic(reflect.ValueOf(v), path)
}

// Check refuses an input that names a secret of s, or that was checked against another type than s has.
// A column that s lacks is no error: it is NULL.
func Check(s *scrubv1.StreamSchema, in *scrubv1.Input) error {
	name, secrets := strings.Join(in.GetPath(), "."), schema.NewSecrets(s.GetSecretNames())
	t, listed := &scrubv1.Type{Kind: schema.Struct}, false
	for i, step := range in.GetPath() {
		for ; t.GetKind() == schema.List; t = t.GetElement() {
			listed = true
		}
		secret := secrets.Has(step) || secrets.Has(strings.ToLower(step)) // Headers are found in any case.
		switch t.GetKind() {
		case schema.Dynamic:
		case schema.Map:
			t = t.GetElement()
		case schema.Struct:
			fields := s.GetColumns()
			if i > 0 {
				fields = s.GetStructs()[t.GetStructIndex()].GetFields()
			}
			at := slices.IndexFunc(fields, func(f *scrubv1.Field) bool { return strings.EqualFold(f.GetName(), step) })
			if at < 0 {
				return nil
			}
			t, secret = fields[at].GetType(), fields[at].GetSecret()
		default:
			return nil
		}
		if secret {
			return fmt.Errorf("%s is a secret on this host", name)
		}
	}
	if have, want := t.GetKind(), in.GetKind(); !listed && family(have) != family(want) &&
		have != schema.Dynamic && want != schema.Dynamic && want != schema.Null {
		return fmt.Errorf("%s is %s on this host, but the query takes it as %s", name, schema.KindName(have), schema.KindName(want))
	}
	return nil
}

// family maps kinds that can stand for each other to one.
func family(k schema.Kind) schema.Kind {
	switch k {
	case schema.Int:
		return schema.Float
	case schema.Struct:
		return schema.Map
	}
	return k
}

// Describe returns the schema of a stream of T, under the default secret names.
func Describe[T any](stream string) *scrubv1.StreamSchema {
	return New(schema.Secrets{}).Describe(stream, reflect.TypeFor[T]()).Schema
}

// NewFilter compiles the filter of a plan that was checked against Describe[T]. The function that it
// returns is safe for concurrent use, and its error is that of an expression that failed.
func NewFilter[T any](plan *scrubv1.Plan) (func(*T) (bool, error), error) {
	b := New(schema.Secrets{})
	var inputs []engine.Input
	for _, in := range plan.GetInputs() {
		inputs = append(inputs, b.Input(reflect.TypeFor[T](), in.GetPath()))
	}
	program, err := engine.NewProgram(plan, inputs)
	if err != nil {
		return nil, err
	}
	var frames Frames[T]
	return func(event *T) (bool, error) {
		if program.Needs() == engine.NoFrame {
			return program.Screen(raw.To(event)), nil
		}
		frame := frames.Get(event)
		defer frames.Put(frame)
		return program.Passes(&frame.Frame)
	}, nil
}

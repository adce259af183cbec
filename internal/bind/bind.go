// Package bind connects events to the engine. It describes Go structs and protobuf messages as
// schemas, and turns each path that a plan names into an engine.Input: a field to read in place where
// it can, and otherwise a bounded walk by reflection.
//
// Every read goes through here, so this is where secrets become NULL.
package bind

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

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
}

// New returns a binder that hides secrets.
func New(secrets schema.Secrets) *Binder { return &Binder{secrets: secrets} }

// Input returns the engine's way to read path from an event of type t.
func (b *Binder) Input(t reflect.Type, path []string) engine.Input {
	if in, ok := b.inPlace(t, path); ok {
		return in
	}
	return engine.Loaded(func(f *engine.Frame) engine.Value {
		r := reader{Binder: b}
		return r.goValue(f.Event.Value(t, 0), path)
	})
}

// inPlace finds a scalar that only structs and pointers lie between.
func (b *Binder) inPlace(t reflect.Type, path []string) (engine.Input, bool) {
	var hops []uintptr
	var offset uintptr
	follow := func() {
		for ; t.Kind() == reflect.Pointer && len(hops) < maxDepth; t = t.Elem() {
			hops, offset = append(hops, offset), 0
		}
	}
	for _, step := range path {
		if follow(); b.typeOf(t).class != classStruct {
			return engine.Input{}, false
		}
		f := b.typeOf(t).fields.find(step)
		if f == nil || f.secret {
			return engine.Input{}, true
		}
		if f.url {
			return engine.Input{}, false
		}
		for _, i := range f.at.Index {
			follow()
			offset, t = offset+t.Field(i).Offset, t.Field(i).Type
		}
	}
	follow()
	return engine.InPlace(b.typeOf(t).layout, hops, offset), b.typeOf(t).class == classScalar
}

// Read returns the value at path inside v, which may be of any type.
func (b *Binder) Read(v any, path []string) engine.Value {
	r := reader{Binder: b}
	return r.dynamic(reflect.ValueOf(v), path)
}

// ReadMessage returns the value at path inside m.
func (b *Binder) ReadMessage(m protoreflect.Message, path []string) engine.Value {
	r := reader{Binder: b}
	return r.message(m, path)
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
		secret := secrets.Has(step)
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
		if !program.Framed() {
			return program.Screen(raw.To(event)), nil
		}
		frame := frames.Get(event)
		defer frames.Put(frame)
		return program.Passes(&frame.Frame)
	}, nil
}

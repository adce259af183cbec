package bind

import (
	"encoding"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

var badMarshaler = engine.Fail("a value's MarshalText or MarshalJSON method failed")

func (r *reader) goValue(v reflect.Value, path []string) engine.Value {
	if !v.IsValid() {
		return engine.Value{}
	}
	t := r.typeOf(v.Type())
	switch {
	case t.secret:
		return engine.Value{}
	case t.locked && r.logged:
		return unread(Locked, path)
	case t.opaque:
		return unread(Opaque, path)
	}
	switch t.class {
	case classInterface:
		return r.dynamic(v.Elem(), path)
	case classPointer:
		return r.unlessCycle(v, path, func() engine.Value { return r.pointee(v.Elem(), path) })
	case classList:
		return r.unlessCycle(v, path, func() engine.Value {
			return r.list(v.Len(), path, func(i int, path []string) engine.Value { return r.goValue(v.Index(i), path) })
		})
	case classMap:
		return r.unlessCycle(v, path, func() engine.Value { return r.goMap(v, path) })
	case classStruct:
		return record(r, &t.fields, path, func(f reflect.StructField, path []string) engine.Value {
			inner, _ := v.FieldByIndexErr(f.Index) // A nil embedded pointer gives the invalid Value.
			return r.goValue(inner, path)
		})
	case classMessage:
		return r.message(as[proto.Message](v).ProtoReflect(), path)
	case classJSON:
		return r.json(v.Bytes(), path)
	case classMarshaler:
		data, err := as[json.Marshaler](v).MarshalJSON()
		if err != nil {
			return badMarshaler
		}
		return r.json(data, path)
	}
	if len(path) > 0 {
		return engine.Value{}
	}
	return r.goScalar(v, t)
}

// pointee reads what a pointer points to. Only a pointer to a pointer or an interface counts as a level.
func (r *reader) pointee(v reflect.Value, path []string) engine.Value {
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		return r.child(false, func() engine.Value { return r.goValue(v, path) })
	}
	return r.goValue(v, path)
}

// dynamic reads the content of an interface.
func (r *reader) dynamic(v reflect.Value, path []string) engine.Value {
	if v.IsValid() && len(path) == 0 && v.Type().Implements(reflect.TypeFor[error]()) {
		return r.errorText(v)
	}
	return r.goValue(v, path)
}

// errorText masks the URL that net/http's client puts in its errors.
func (r *reader) errorText(v reflect.Value) engine.Value {
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return engine.Value{}
	}
	err := v.Interface().(error)
	text := err.Error()
	if failed, ok := errors.AsType[*url.Error](err); ok && failed != nil {
		text = strings.ReplaceAll(text, strconv.Quote(failed.URL), strconv.Quote(r.secrets.RedactURL(failed.URL)))
	}
	return r.text(text)
}

func (r *reader) goScalar(v reflect.Value, t *goType) engine.Value {
	switch t.class {
	case classScalar:
		if v.Kind() == reflect.String {
			return r.text(v.String())
		}
		return t.layout.Read(raw.Of(addressable(v)), 0)
	case classFloat32:
		return shortFloat(v.Float())
	case classBytes:
		return engine.Bytes(raw.String(addressable(v).Bytes()))
	case classNumber:
		return number(v.String())
	case classEnum:
		e := as[protoreflect.Enum](v)
		return enum(e.Descriptor(), e.Number())
	case classError:
		return r.errorText(v.Elem())
	case classURL:
		return engine.String(r.secrets.RedactURL(as[*url.URL](v).String()))
	case classText:
		text, err := as[encoding.TextMarshaler](v).MarshalText()
		if err != nil {
			return badMarshaler
		}
		return r.text(string(text))
	}
	return engine.Value{}
}

// addressable returns v, or a copy of it that has an address.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// as returns a pointer to v, as an I.
func as[I any](v reflect.Value) I { return addressable(v).Addr().Interface().(I) }

// reference identifies what a pointer, a map or a slice refers to.
type reference struct {
	t       reflect.Type
	address uintptr
	length  int
}

func (r *reader) unlessCycle(v reflect.Value, path []string, read func() engine.Value) engine.Value {
	if len(path) > 0 || v.Kind() == reflect.Array || v.IsNil() {
		return read()
	}
	ref := reference{t: v.Type(), address: v.Pointer()}
	if v.Kind() == reflect.Slice {
		ref.length = v.Len()
	}
	if slices.Contains(r.open, ref) {
		return engine.String(Cycle)
	}
	r.open = append(r.open, ref)
	value := read()
	r.open = r.open[:len(r.open)-1]
	return value
}

func (r *reader) goMap(v reflect.Value, path []string) engine.Value {
	t := v.Type()
	headers := t == reflect.TypeFor[http.Header]() || t == reflect.TypeFor[metadata.MD]()
	value := func(key string, element reflect.Value, path []string) engine.Value {
		return r.keyed(key, func() engine.Value {
			r.inURL = r.inURL || headers
			return r.goValue(element, path)
		})
	}
	if len(path) > 0 && t.Key().Kind() == reflect.String {
		key := path[0]
		if t == reflect.TypeFor[http.Header]() {
			key = http.CanonicalHeaderKey(key)
		}
		return value(key, v.MapIndex(reflect.ValueOf(key).Convert(t.Key())), path[1:])
	}
	if len(path) == 0 {
		var o object
		for it := v.MapRange(); it.Next(); {
			if key := r.keyText(it.Key()); !o.add(key, value(key, it.Value(), nil)) {
				break
			}
		}
		return o.value()
	}
	for it := v.MapRange(); it.Next(); {
		if r.steps++; r.steps > maxSteps {
			return tooMany
		}
		if r.keyText(it.Key()) == path[0] {
			return value(path[0], it.Value(), path[1:])
		}
	}
	return engine.Value{}
}

// keyText returns a map's key as text. One with parts is JSON, with its secrets null.
func (r *reader) keyText(key reflect.Value) string {
	if key.Kind() == reflect.Interface && !key.IsNil() {
		key = key.Elem()
	}
	switch t := r.typeOf(key.Type()); {
	case t.secret:
		return schema.Redacted
	case t.opaque:
		return Opaque
	case key.Kind() == reflect.String:
		return key.String()
	case t.class == classText || t.class == classEnum:
		return r.goScalar(key, t).Text()
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10)
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10)
	case key.CanFloat():
		return strconv.FormatFloat(key.Float(), 'g', -1, key.Type().Bits())
	case key.Kind() == reflect.Bool:
		return strconv.FormatBool(key.Bool())
	}
	v := r.child(false, func() engine.Value { return r.goValue(key, nil) })
	return strings.Trim(string(engine.AppendJSON(nil, v)), `"`)
}

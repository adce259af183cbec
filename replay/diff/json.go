package diff

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// HTTP is an HTTP body with no content coding. If it is JSON, whatever its
// declared type, it is compared by value; anything else is compared whole.
func HTTP(body []byte) Value {
	if text := bytes.TrimPrefix(body, []byte("\ufeff")); json.Valid(text) {
		return &jsonValue{gjson.Parse(string(bytes.TrimSpace(text)))}
	}
	return opaque(body)
}

// jsonValue is a part of a valid JSON text.
type jsonValue struct{ gjson.Result }

func (v *jsonValue) shape() shape {
	switch v.Type {
	case gjson.Null:
		return shapeNull
	case gjson.True, gjson.False:
		return shapeBool
	case gjson.Number:
		return shapeNumber
	case gjson.String:
		return shapeString
	}
	if v.IsArray() {
		return shapeList
	}
	return shapeObject
}

func (v *jsonValue) same(other Value) bool {
	o, ok := other.(*jsonValue)
	return ok && v.Raw == o.Raw
}

func (v *jsonValue) key() string {
	switch v.Type {
	case gjson.String:
		return v.Str
	case gjson.Number:
		return canonicalNumber(v.Raw)
	}
	return v.Raw
}

func (v *jsonValue) text() string { return v.Raw }
func (v *jsonValue) zero() Value  { return nil }

func (v *jsonValue) members() []member {
	if !v.IsObject() {
		return nil
	}
	members := make([]member, 0, 8)
	v.ForEach(func(name, value gjson.Result) bool {
		members = append(members, member{name: name.Str, value: &jsonValue{value}})
		return true
	})
	return members
}

func (v *jsonValue) items() (items []Value) {
	v.ForEach(func(_, value gjson.Result) bool {
		items = append(items, &jsonValue{value})
		return true
	})
	return items
}

// canonicalNumber spells equal JSON numbers alike, 1.50 as 15e-1, without the
// rounding that would make two large ids equal.
func canonicalNumber(s string) string {
	mantissa, exponent := s, 0
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		e, err := strconv.ParseInt(s[i+1:], 10, 32)
		if err != nil {
			return s
		}
		mantissa, exponent = s[:i], int(e)
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent += len(digits) - len(significant) - len(fraction)
	return mantissa[:len(mantissa)-len(unsigned)] + significant + "e" + strconv.Itoa(exponent)
}

// opaque is a body with no structure that is known here.
type opaque []byte

func (v opaque) shape() shape      { return shapeOpaque }
func (v opaque) key() string       { return string(v) }
func (v opaque) members() []member { return nil }
func (v opaque) items() []Value    { return nil }
func (v opaque) zero() Value       { return nil }

func (v opaque) same(other Value) bool {
	o, ok := other.(opaque)
	return ok && bytes.Equal(v, o)
}

package diff

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/jsonscan"
)

// HTTP is an HTTP body with no content coding. If it is JSON, whatever its
// declared type, it is compared by value; anything else is compared whole. The
// body must not change while the value is in use.
func HTTP(body []byte) Value {
	if text := bytes.TrimPrefix(body, []byte("\ufeff")); jsonscan.Check(text) == nil {
		return jsonValue(raw.String(bytes.TrimSpace(text)))
	}
	return opaque(body)
}

// jsonValue is the text of a value in valid JSON.
type jsonValue string

func (v jsonValue) shape() shape {
	switch v[0] {
	case 'n':
		return shapeNull
	case 't', 'f':
		return shapeBool
	case '"':
		return shapeString
	case '[':
		return shapeList
	case '{':
		return shapeObject
	}
	return shapeNumber
}

func (v jsonValue) same(other Value) bool { return other == v }
func (v jsonValue) text() string          { return string(v) }
func (v jsonValue) zero() Value           { return nil }

func (v jsonValue) key() string {
	switch v.shape() {
	case shapeString:
		return gjson.Parse(string(v)).Str // which keeps apart bytes that are not UTF-8
	case shapeNumber:
		return canonicalNumber(string(v))
	}
	return string(v)
}

func (v jsonValue) members() []member {
	if v.shape() != shapeObject {
		return nil
	}
	members, c := make([]member, 0, 8), jsonscan.In(string(v))
	for name, value, ok := c.Member(); ok; name, value, ok = c.Member() {
		members = append(members, member{name: name, value: jsonValue(value)})
	}
	return members
}

func (v jsonValue) items() (items []Value) {
	c := jsonscan.In(string(v))
	for value, ok := c.Element(); ok; value, ok = c.Element() {
		items = append(items, jsonValue(value))
	}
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

package bind

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/jsonscan"
	"github.com/scrub/scrub/internal/schema"
)

var badJSON = engine.Fail("a value that should be JSON is not")

// json reads a JSON document. It is parsed, not passed on as bytes, because its keys may be secret.
func (r *reader) json(data []byte, path []string) engine.Value {
	doc, fault := checkJSON(data)
	if doc == "" {
		return fault
	}
	return r.jsonValue(doc, path)
}

// checkJSON returns the value in data, or else "" and what any path into data reads as.
func checkJSON(data []byte) (string, engine.Value) {
	switch {
	case len(data) == 0:
		return "", engine.Value{}
	case len(data) > engine.MaxValueBytes:
		return "", engine.TooLarge
	case jsonscan.Check(data) != nil:
		return "", badJSON
	}
	return jsonscan.Trim(raw.String(data)), engine.Value{}
}

// jsonValue reads a well-formed value with no space around it. Of two members with one name, the first counts.
func (r *reader) jsonValue(doc string, path []string) engine.Value {
	c := jsonscan.In(doc)
	switch {
	case doc == "":
	case doc[0] == '[':
		var elements []string
		for value, ok := c.Element(); ok && len(elements) <= maxSteps; value, ok = c.Element() {
			elements = append(elements, value)
		}
		return r.list(len(elements), path, func(i int, path []string) engine.Value { return r.jsonValue(elements[i], path) })
	case doc[0] == '{' && len(path) > 0:
		name, value := jsonscan.Find(doc, path[0])
		return r.keyed(name, func() engine.Value { return r.jsonValue(value, path[1:]) })
	case doc[0] == '{':
		var o object
		had := map[string]bool{}
		for name, value, ok := c.Member(); ok; name, value, ok = c.Member() {
			if !had[name] && !o.add(name, r.keyed(name, func() engine.Value { return r.jsonValue(value, nil) })) {
				break
			}
			had[name] = true
		}
		return o.value()
	case len(path) > 0:
	case doc[0] == '"':
		return r.text(jsonscan.Unquote(doc))
	default:
		return jsonScalar(doc)
	}
	return engine.Value{}
}

func jsonScalar(value string) engine.Value {
	switch value[0] {
	case '"':
		return engine.String(jsonscan.Unquote(value))
	case 't', 'f':
		return engine.Bool(value[0] == 't')
	case 'n':
		return engine.Value{}
	}
	return number(value)
}

var exactPowersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// number reads a JSON number, exactly if it is an integer of 64 bits.
func number(text string) engine.Value {
	var digits int64
	point, integer := -1, true
	for i := range len(text) {
		switch c := text[i]; {
		case c-'0' <= 9:
			digits = digits*10 + int64(c-'0')
		case c == '.' && point < 0 && i > 0:
			point, integer = i, false
		case c != '-' || i > 0 || len(text) == 1:
			return longNumber(text, false)
		}
	}
	switch {
	case len(text) > len(exactPowersOfTen) || text == "":
		return longNumber(text, integer)
	case integer && text[0] == '-':
		return engine.Int(-digits)
	case integer:
		return engine.Int(digits)
	}
	// Both are exact as floats, so the quotient is rounded once, and rightly.
	f := float64(digits) / exactPowersOfTen[len(text)-1-point]
	if text[0] == '-' {
		f = -f
	}
	return engine.Float(f)
}

func longNumber(text string, integer bool) engine.Value {
	if integer {
		if u, err := strconv.ParseUint(text, 10, 64); err == nil {
			return engine.Uint(u)
		}
		if i, err := strconv.ParseInt(text, 10, 64); err == nil {
			return engine.Int(i)
		}
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return engine.Float(f)
	}
	return engine.Value{}
}

// AppendJSON appends v, which may be of any type, as a query would see it: with its secrets null. A
// json.RawMessage keeps the order of its members and the spelling of its numbers.
func (b *Binder) AppendJSON(dst []byte, v any) ([]byte, error) {
	doc, isJSON := v.(json.RawMessage)
	if !isJSON || len(doc) == 0 {
		value := b.Read(v, nil)
		if value.Failed() {
			return dst, errors.New(value.Text())
		}
		return engine.AppendJSON(dst, value), nil
	}
	if err := jsonscan.Check(doc); err != nil {
		return dst, err
	}
	if dst = b.appendMasked(dst, jsonscan.Trim(raw.String(doc)), false, 0); dst == nil {
		return nil, errors.New(tooDeep.Text())
	}
	return dst, nil
}

// appendMasked returns nil if the value is nested too deep.
func (b *Binder) appendMasked(dst []byte, value string, inURL bool, depth int) []byte {
	switch {
	case depth > maxDepth:
		return nil
	case value[0] == '"' && inURL:
		return event.AppendString(dst, b.secrets.RedactURL(jsonscan.Unquote(value)))
	case value[0]|0x20 != '{':
		return append(dst, value...)
	}
	dst = append(dst, value[0])
	for c, start := jsonscan.In(value), len(dst); dst != nil; {
		name, part, ok := "", "", false
		if value[0] == '{' {
			name, part, ok = c.Member()
		} else {
			part, ok = c.Element()
		}
		if !ok {
			return append(dst, value[len(value)-1])
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if value[0] == '{' {
			if dst = append(event.AppendString(dst, name), ':'); b.secrets.Has(name) {
				part = "null"
			}
		} else {
			part = b.maskPair(part)
		}
		dst = b.appendMasked(dst, part, inURL || schema.HoldsURL(name), depth+1)
	}
	return nil
}
